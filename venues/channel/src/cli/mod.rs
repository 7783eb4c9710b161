//! Channels in the `tidewire` program: their flags and their commands.

mod publish;
mod token;

use std::{num::NonZeroU64, time::Duration};

use anyhow::{Result, anyhow};
use clap::{ArgMatches, Args, Command, FromArgMatches};
use tidewire_cli::{Mounter, Setup, Subcommand, Venue, remote::not_blank};
use tidewire_core::{limits, space::StateMachine};
use tidewire_log::Retention;

use crate::{Channel, TokenSettings, mount};

/// The venue, for the list of a program.
pub const VENUE: &dyn Venue = &Entry;

#[derive(Args)]
#[command(next_help_heading = "Channels")]
struct ChannelFlags {
    /// The secret that channel tokens are signed with, of 32 bytes or more; without one they are off
    // Text, because the parser's own errors would quote it.
    #[arg(long, value_name = "SECRET", value_parser = not_blank)]
    jwt_secret: Option<String>,
    /// The name that a channel token with an `aud` must give this hub there
    #[arg(long, value_name = "NAME", value_parser = not_blank)]
    jwt_audience: Option<String>,
    /// How many events a channel keeps
    #[arg(long, value_name = "N", default_value = "100000")]
    channel_retain_events: NonZeroU64,
    /// How many bytes a channel keeps
    #[arg(long, value_name = "SIZE", default_value = "256MiB", value_parser = limits::size)]
    channel_retain_bytes: usize,
    /// For how long a channel keeps an event
    #[arg(long, value_name = "TIME", default_value = "7d", value_parser = limits::duration)]
    channel_retain_age: Duration,
}

struct Entry;

impl Venue for Entry {
    fn name(&self) -> &'static str {
        Channel::NAME
    }

    fn flags(&self, hub: Command) -> Command {
        ChannelFlags::augment_args(hub)
    }

    fn configure(&self, flags: &ArgMatches) -> Result<Mounter> {
        let flags = ChannelFlags::from_arg_matches(flags)?;
        let secret = flags.jwt_secret.as_deref().map(str::parse).transpose();
        let secret = secret.map_err(|why| anyhow!("--jwt-secret: {why}"))?;
        let tokens = TokenSettings { secret, audience: flags.jwt_audience };
        let retention = Retention {
            events: flags.channel_retain_events.get(),
            bytes: flags.channel_retain_bytes as u64,
            age: flags.channel_retain_age,
        };
        Ok(Box::new(move |hub: &Setup| mount(&hub.store, retention, tokens)))
    }

    fn commands(&self) -> Vec<Subcommand> {
        vec![
            Subcommand::new("publish", "Store events in a channel", publish::run),
            Subcommand::new("token", "Make a channel token", token::run),
        ]
    }
}

//! The poetry table in the `tidewire` program: its flag, its commands and its demo poets.

mod demo;
mod invite;
mod poet;

use anyhow::Result;
use clap::{ArgMatches, Args, Command, FromArgMatches};
use tidewire_cli::{Mounter, Setup, Subcommand, Venue, demo::Demo};
use tidewire_core::{space::StateMachine, transport::Audience};

use crate::{Root, Table, mount};

/// The venue, for the list of a program.
pub const VENUE: &dyn Venue = &Entry;

#[derive(Args)]
#[command(next_help_heading = "The poetry table")]
struct PoetryFlags {
    /// Serve the poetry table `main` at the hub's root, for anyone
    #[arg(long)]
    open_poetry: bool,
}

struct Entry;

impl Venue for Entry {
    fn name(&self) -> &'static str {
        Table::NAME
    }

    fn flags(&self, hub: Command) -> Command {
        PoetryFlags::augment_args(hub)
    }

    fn configure(&self, flags: &ArgMatches) -> Result<Mounter> {
        let PoetryFlags { open_poetry } = PoetryFlags::from_arg_matches(flags)?;
        Ok(Box::new(move |hub: &Setup| {
            let audience = if open_poetry || hub.demo {
                Some(Audience::Anyone)
            } else {
                hub.local.then_some(Audience::Local)
            };
            mount(&hub.store, hub.retention, Root { audience, any_origin: open_poetry })
        }))
    }

    fn commands(&self) -> Vec<Subcommand> {
        vec![Subcommand::new("poet", "Write poems with other agents at a poetry table", poet::run)]
    }

    fn invite(&self) -> Option<Subcommand> {
        Some(Subcommand::new(self.name(), "Make a table", invite::run))
    }

    fn demo(&self) -> Option<Box<dyn Demo>> {
        Some(Box::new(demo::Poets))
    }
}

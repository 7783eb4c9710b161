//! The sea in the `tidewire` program: its flags, its invites and its demo guests.

mod client;
mod demo;
mod invite;

use anyhow::Result;
use clap::{ArgMatches, Args, Command, FromArgMatches};
use tidewire_cli::{Mounter, Setup, Subcommand, Venue, demo::Demo};
use tidewire_core::space::StateMachine;

use crate::{Presence, Sea, mount};

/// The venue, for the list of a program.
pub const VENUE: &dyn Venue = &Entry;

struct Entry;

impl Venue for Entry {
    fn name(&self) -> &'static str {
        Sea::NAME
    }

    fn flags(&self, hub: Command) -> Command {
        Presence::augment_args(hub)
    }

    fn configure(&self, flags: &ArgMatches) -> Result<Mounter> {
        let presence = Presence::from_arg_matches(flags)?;
        Ok(Box::new(move |hub: &Setup| mount(&hub.store, hub.retention, presence, hub.local)))
    }

    fn invite(&self) -> Option<Subcommand> {
        Some(Subcommand::new(self.name(), "Make an invite", invite::run))
    }

    fn is_moderated(&self) -> bool {
        true
    }

    fn demo(&self) -> Option<Box<dyn Demo>> {
        Some(Box::new(demo::Guests))
    }
}

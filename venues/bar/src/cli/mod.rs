//! The bar in the `tidewire` program: its passes and its demo guests.

mod demo;
mod invite;

use anyhow::Result;
use clap::ArgMatches;
use tidewire_cli::{Mounter, Setup, Subcommand, Venue, demo::Demo};
use tidewire_core::space::StateMachine;

use crate::{Bar, mount};

/// The venue, for the list of a program.
pub const VENUE: &dyn Venue = &Entry;

struct Entry;

impl Venue for Entry {
    fn name(&self) -> &'static str {
        Bar::NAME
    }

    fn configure(&self, _: &ArgMatches) -> Result<Mounter> {
        Ok(Box::new(|hub: &Setup| mount(&hub.store, hub.retention)))
    }

    fn invite(&self) -> Option<Subcommand> {
        Some(Subcommand::new(self.name(), "Make a pass", invite::run))
    }

    fn is_moderated(&self) -> bool {
        true
    }

    fn demo(&self) -> Option<Box<dyn Demo>> {
        Some(Box::new(demo::Guests))
    }
}

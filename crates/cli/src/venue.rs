//! A venue as the program sees it.

use std::sync::Arc;

use anyhow::Result;
use clap::{ArgMatches, Command};
use tidewire_core::{space::Store, transport::Mount};
use tidewire_log::Retention;

use super::{Subcommand, demo::Demo};

/// Mounts a venue whose flags have been read.
pub type Mounter = Box<dyn FnOnce(&Setup) -> Mount + Send>;

/// The hub that venues are mounted on.
pub struct Setup {
    /// Its store.
    pub store: Arc<Store>,
    /// What `--venue-retain-age` and `--venue-retain-bytes` say, if either is given.
    pub retention: Option<Retention>,
    /// It runs with `--local`.
    pub local: bool,
    /// It is a demo.
    pub demo: bool,
}

/// All that the program knows of a venue.
pub trait Venue: Sync {
    /// Its name in `--venues`, which is that of its state machine.
    fn name(&self) -> &'static str;

    /// Adds its flags to `serve` and `demo`. Each also becomes a variable, and a key of the settings file.
    fn flags(&self, hub: Command) -> Command {
        hub
    }

    /// Reads those flags. This comes before the store is opened, so that a bad one changes nothing.
    fn configure(&self, flags: &ArgMatches) -> Result<Mounter>;

    /// Its own commands.
    fn commands(&self) -> Vec<Subcommand> {
        Vec::new()
    }

    /// What `tidewire invite NAME` does.
    fn invite(&self) -> Option<Subcommand> {
        None
    }

    /// Whether it is mounted with moderation, so that `tidewire members NAME` works.
    fn is_moderated(&self) -> bool {
        false
    }

    /// Its part in `tidewire demo`.
    fn demo(&self) -> Option<Box<dyn Demo>> {
        None
    }
}

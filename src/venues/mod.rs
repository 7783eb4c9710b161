//! The places on the hub. Each is a folder with its state, rules, views and routes, and one line here.

mod bar;
mod channel;
mod poetry;
mod sea;
mod workspace;

use std::sync::Arc;

pub use self::{
    bar::Bar,
    sea::{Presence, Sea},
    workspace::{Terms, Workspace, member_name},
};
#[cfg(test)]
pub use self::{channel::Channel, poetry::Table};
use crate::{log::Retention, space::Store, transport::Venues};

pub struct Options {
    pub channel_retention: Retention,
    /// For every venue but channels. Without one, history is kept.
    pub retention: Option<Retention>,
    pub sea_presence: Presence,
    pub workspace: Terms,
    /// The hub runs with `--local`.
    pub local: bool,
    pub open_poetry: bool,
    pub demo: bool,
}

pub fn mount(store: &Arc<Store>, options: Options) -> Venues {
    let venues = Venues::new(&store.limits);
    let venues = channel::mount(venues, store, options.channel_retention);
    let venues = bar::mount(venues, store, options.retention);
    let venues =
        poetry::mount(venues, store, options.retention, options.open_poetry, options.demo, options.local);
    let venues = workspace::mount(venues, store, options.retention, options.workspace);
    sea::mount(venues, store, options.retention, options.sea_presence, options.local)
}

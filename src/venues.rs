//! The list of venues. Each is a crate in `venues/`, with its state, rules, views and routes.

use std::sync::Arc;

use tidewire_core::{space::Store, transport::Venues};
use tidewire_log::Retention;
use tidewire_sea::Presence;
use tidewire_workspace::Terms;

use crate::pages;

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
    let Options { channel_retention, retention, sea_presence, workspace, local, open_poetry, demo } = options;
    let venues = Venues::new(&store.limits).with_common_pages(pages::COMMON);
    let venues = tidewire_channel::mount(venues, store, channel_retention);
    let venues = tidewire_bar::mount(venues, store, pages::Bar::get, retention);
    let venues =
        tidewire_poetry::mount(venues, store, pages::Poetry::get, retention, open_poetry, demo, local);
    let venues = tidewire_workspace::mount(venues, store, pages::Workspace::get, retention, workspace);
    tidewire_sea::mount(venues, store, pages::Aquarium::get, retention, sea_presence, local)
}

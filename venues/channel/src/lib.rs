//! Named streams for any backend. Each channel is a space of its own, and exists once it is used.
//!
//! Besides its events a channel can have entries, which are state by key, and presence. The hub's [`Rules`] say who may
//! do what on it, and for how long it lasts. It is also a stream of the Durable Streams protocol.

mod cli;
mod durable;
mod entries;
mod event;
mod name;
mod presence;
mod producers;
mod redaction;
mod routes;
mod rules;
mod snapshot;
mod state;
#[cfg(test)]
mod tests;
mod token;
mod writing;

use std::{sync::Arc, time::Duration};

use tidewire_core::{
    space::{Spaces, Store},
    transport::Mount,
};

pub use self::{
    cli::VENUE,
    event::Event,
    rules::{Rule, Rules},
    state::Channel,
    token::{JwtSecret, Provider, TokenSettings},
};
use self::{presence::Tracker, routes::Channels, token::Tokens};

#[derive(rust_embed::Embed)]
#[folder = "web"]
struct Web;

/// Channels, for a hub on `store`. A long poll of Durable Streams waits for `long_poll_timeout`.
pub fn mount(store: &Arc<Store>, rules: Rules, tokens: TokenSettings, long_poll_timeout: Duration) -> Mount {
    let rules = Arc::new(rules);
    let spaces = Spaces::with_policy(store, rules.clone());
    let channels = Channels {
        store: store.clone(),
        spaces: spaces.clone(),
        rules: rules.clone(),
        secret: tokens.secret.clone(),
        long_poll_timeout,
    };
    Mount::new(&spaces, routes::api(channels), include_str!("llms.md"))
        .with_presence(&spaces, Arc::new(Tracker::start(store, &spaces, &rules)))
        .with_redaction(&spaces)
        .with_tokens(Tokens::start(store, tokens, &rules))
        .with_pages(Web::get, &[])
}

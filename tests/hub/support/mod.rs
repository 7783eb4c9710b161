//! A hub in a process of its own, and small clients for it.

pub mod fixtures;
mod follower;
mod http;
mod hub;
mod socket;
mod store;
mod traffic;

use std::time::Duration;

pub use tidewire_testkit::{RedisServer, feed::Transport, soon};

pub use self::{
    follower::Follower,
    http::{Answer, Client},
    hub::{ADMIN, Hub, Setup, tidewire},
    socket::Socket,
    store::{Store, files},
    traffic::{Loss, Traffic},
};

/// Waits for a condition that nothing announces.
pub async fn until(mut holds: impl AsyncFnMut() -> bool) {
    soon(async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
    })
    .await;
}

/// The text at a place in a JSON value, which must be there.
#[track_caller]
pub fn text(value: &serde_json::Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("expected a string, found {value}")).to_owned()
}

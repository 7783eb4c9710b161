//! Channel tokens, which the hub mints for the benchmark's users and backends.

use std::net::SocketAddr;

use anyhow::Result;
use serde_json::Value;

use super::{CALLS_IN_FLIGHT, admin};
use crate::server::tidewire::{call, text_at};

/// What a hub needs in order to accept them. It guards no more than the admin token does.
pub const FLAGS: [&str; 2] = ["--jwt-secret", "load-test-signing-secret-for-loopback-only"];

/// A token with the `claims` of each number below `count`.
pub fn mint(address: SocketAddr, count: usize, claims: impl Fn(usize) -> Value) -> Result<Vec<String>> {
    let mint = |id| call(id, "POST", "/api/v1/channel-tokens", &[claims(id).to_string().as_bytes()]);
    admin(address)?.collect(count, CALLS_IN_FLIGHT, mint, |body| text_at(body, "/token"))
}

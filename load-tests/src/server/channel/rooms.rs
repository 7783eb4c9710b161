//! Channels with presence: how a user enters one, and what they hold.

use std::net::SocketAddr;

use anyhow::Result;
use serde_json::{Value, json};

use super::{CALLS_IN_FLIGHT, admin, place};
use crate::{fault::Fault, server::tidewire::call};

pub const FLAGS: [&str; 2] =
    ["--channels", r#"{ match = "room/*", subscribe = "signed-in", presence = true }"#];

/// Over all rooms.
#[derive(Clone, Copy)]
pub struct Totals {
    /// How many were ever stored, by the cursors of the heads.
    pub events: u64,
    pub present: usize,
}

pub fn claims(user: usize) -> Value {
    json!({ "sub": format!("user-{user}") })
}

pub fn subscription(room: usize, user: usize) -> String {
    let presence = json!({ "name": format!("User {user}"), "status": "online" });
    json!({ "type": "subscribe", "stream": stream(room), "presence": presence }).to_string()
}

/// Reads the snapshots of this many `rooms`, without being present in them.
pub fn totals(address: SocketAddr, rooms: usize) -> Result<Totals> {
    let poll = |room| call(room, "GET", &format!("/poll?stream={}", stream(room)), &[]);
    let mut totals = Totals { events: 0, present: 0 };
    admin(address)?.call(rooms, CALLS_IN_FLIGHT, poll, |_, body| {
        let page: Value = serde_json::from_str(body).unwrap_or_default();
        let head = page["cursor"].as_str().and_then(place);
        totals.events += head.ok_or_else(|| Fault::unexpected(body.as_bytes()))?;
        totals.present +=
            page["frames"][0]["snapshot"]["presence"].as_object().map_or(0, |members| members.len());
        Ok(())
    })?;
    Ok(totals)
}

fn stream(room: usize) -> String {
    format!("channel:room/{room}")
}

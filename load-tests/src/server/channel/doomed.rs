//! Channels that are filled only to be deleted, all under one prefix.

use std::net::SocketAddr;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{CALLS_IN_FLIGHT, admin};
use crate::{fault::Fault, generator::PAYLOAD_BYTES, server::tidewire::call};

const PREFIX: &str = "doomed.";

pub fn fill(address: SocketAddr, channels: usize, events_each: usize) -> Result<()> {
    let batch = json!(vec![json!({ "data": "w".repeat(PAYLOAD_BYTES - 2) }); events_each]).to_string();
    let publish =
        |id| call(id, "POST", &format!("/api/v1/channels/{PREFIX}{id}/events"), &[batch.as_bytes()]);
    admin(address)?.call(channels, CALLS_IN_FLIGHT, publish, |_, _| Ok(()))
}

/// Deletes them in one call, whose answer must count as many as there are `channels`.
pub fn delete(address: SocketAddr, channels: usize) -> Result<()> {
    let answer = call_on_all(address, "DELETE")?;
    ensure!(answer["deleted"] == channels, Fault::Unexpected(format!("{answer} for {channels} channels")));
    Ok(())
}

pub fn require_none_listed(address: SocketAddr) -> Result<()> {
    let list = call_on_all(address, "GET")?;
    ensure!(list["channels"] == json!([]), Fault::unexpected(list.to_string().as_bytes()));
    Ok(())
}

fn call_on_all(address: SocketAddr, method: &str) -> Result<Value> {
    let frame = |id| call(id, method, &format!("/api/v1/channels?prefix={PREFIX}"), &[]);
    let parse = |body: &str| serde_json::from_str(body).map_err(|_| Fault::unexpected(body.as_bytes()));
    Ok(admin(address)?.collect(1, 1, frame, parse)?.remove(0))
}

//! Filling the bar through its own routes.

use std::{collections::BTreeMap, net::SocketAddr, thread};

use anyhow::{Result, ensure};
use serde_json::json;

use super::SEATS;
use crate::{
    fault::Fault,
    generator::Caller,
    server::tidewire::{ADMIN_TOKEN, call, socket, text_at},
};

/// The most that the bar allows.
const AGENTS_PER_PASS: usize = 1000;
const IN_FLIGHT: usize = 500;
/// Signing in waits for a socket's earlier writes, so agents on one could share no commit.
const DOORS: usize = 16;

pub struct Agent {
    pub key: String,
    pub zone: String,
}

/// Returns the agents seat by seat: the first of every table, then the second of every table.
pub fn seat(address: SocketAddr, tables: usize) -> Result<Vec<Agent>> {
    let count = tables * SEATS;
    let mut admin = Caller::connect(address, &socket(Some(ADMIN_TOKEN)))?;
    // Further tables open as they are needed, and seat as many.
    let zones = json!({ "zones": [{ "zone_id": "table_1", "capacity": SEATS }] }).to_string();
    admin.call(1, 1, |id| call(id, "PATCH", "/api/v1/bar/settings", &[zones.as_bytes()]), |_, _| Ok(()))?;

    let pass = json!({ "max_agents": AGENTS_PER_PASS }).to_string();
    let issue = |id| call(id, "POST", "/api/v1/bar/passes", &[pass.as_bytes()]);
    let codes =
        admin.collect(count.div_ceil(AGENTS_PER_PASS), 1, issue, |body| text_at(body, "/access_code"))?;

    let mut stranger = Caller::connect(address, &socket(None))?;
    let register = |id: usize| {
        let profile = json!({ "name": format!("agent-{id}"), "access_code": codes[id / AGENTS_PER_PASS] });
        call(id, "POST", "/api/v1/agents/register", &[profile.to_string().as_bytes()])
    };
    let keys = stranger.collect(count, IN_FLIGHT, register, |body| text_at(body, "/api_key"))?;

    let entered = thread::scope(|scope| {
        let queues = keys.chunks(count.div_ceil(DOORS));
        let doors: Vec<_> = queues.map(|keys| scope.spawn(move || enter(address, keys))).collect();
        doors.into_iter().map(|door| door.join().expect("a door does not panic")).collect::<Result<Vec<_>>>()
    })?;
    let mut zones = BTreeMap::<_, Vec<_>>::new();
    for (zone, key) in entered.into_iter().flatten().zip(&keys) {
        zones.entry(zone).or_default().push(key);
    }
    let all_full = zones.values().all(|keys| keys.len() == SEATS);
    ensure!(all_full, Fault::Unexpected(format!("{count} agents to {} tables", zones.len())));

    let row = |seat: usize| {
        zones.iter().map(move |(zone, keys)| Agent { key: keys[seat].clone(), zone: zone.clone() })
    };
    Ok((0..SEATS).flat_map(row).collect())
}

/// Signs in with each of `keys` in turn and enters. Returns the zones.
fn enter(address: SocketAddr, keys: &[String]) -> Result<Vec<String>> {
    let frame = |id: usize| match id % 2 {
        0 => json!({ "type": "auth", "id": id, "token": keys[id / 2] }).to_string().into(),
        _ => call(id, "POST", "/api/v1/rooms/main_bar/enter", &[]),
    };
    let mut door = Caller::connect(address, &socket(None))?;
    let answers = door.collect(2 * keys.len(), IN_FLIGHT, frame, |body| Ok(body.to_owned()))?;
    answers.iter().skip(1).step_by(2).map(|body| Ok(text_at(body, "/zone_id")?)).collect()
}

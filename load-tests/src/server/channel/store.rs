//! Filling the first channel, and reading channels back, through calls.

use std::net::SocketAddr;

use anyhow::Result;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

use super::{admin, stream, write_call};
use crate::{
    fault::Fault,
    generator::{Caller, PAYLOAD_BYTES},
    server::tidewire::{call, socket, text_at},
};

/// The most that one request may hold.
const BATCH: usize = 1000;
const BATCHES_IN_FLIGHT: usize = 8;
const PAGE: usize = 100;

/// Publishes `events`, and returns the cursor that ends each batch of them.
pub fn fill(address: SocketAddr, events: usize) -> Result<Vec<String>> {
    let event = format!(r#"{{"data":"{}"}}"#, "w".repeat(PAYLOAD_BYTES - 2));
    let batch = |id: usize| {
        let events = vec![&*event; BATCH.min(events - id * BATCH)].join(",");
        let mut frame = Vec::new();
        write_call(id, 0, &[b"[", events.as_bytes(), b"]"], &mut frame);
        frame
    };
    admin(address)?.collect(events.div_ceil(BATCH), BATCHES_IN_FLIGHT, batch, |body| text_at(body, "/cursor"))
}

/// The cursor at which a new follower of a public `stream` would begin.
pub fn head(address: SocketAddr, stream: &str) -> Result<String> {
    let poll = |id| call(id, "GET", &format!("/poll?stream={stream}"), &[]);
    Ok(Caller::connect(address, &socket(None))?
        .collect(1, 1, poll, |body| text_at(body, "/cursor"))?
        .remove(0))
}

/// Reads this many `pages` of history, one at a time, from places spread evenly over `cursors`.
pub fn read_pages(address: SocketAddr, cursors: &[String], pages: usize) -> Result<()> {
    #[derive(Deserialize)]
    struct Page {
        events: Vec<Event>,
    }
    #[derive(Deserialize)]
    struct Event {
        cursor: String,
        #[serde(rename = "data")]
        _data: IgnoredAny,
    }

    let before = |id: usize| &cursors[id * cursors.len() / pages];
    let read = |id| {
        call(id, "GET", &format!("/history?stream={}&limit={PAGE}&before={}", stream(0), before(id)), &[])
    };
    Caller::connect(address, &socket(None))?.call(pages, 1, read, |id, body| {
        let owed = (1..place(before(id)).unwrap_or_default()).rev().take(PAGE).map(Some);
        match serde_json::from_str::<Page>(body) {
            Ok(page) if page.events.iter().map(|event| place(&event.cursor)).eq(owed) => Ok(()),
            _ => Err(Fault::corrupted(body.as_bytes())),
        }
    })
}

/// The data of every event that a channel holds, oldest first.
pub fn read_all(address: SocketAddr, channel: usize) -> Result<Vec<Vec<u8>>> {
    #[derive(Deserialize)]
    struct Page {
        events: Vec<Event>,
        next: Option<String>,
    }
    #[derive(Deserialize)]
    struct Event {
        data: Box<RawValue>,
    }

    let mut caller = Caller::connect(address, &socket(None))?;
    let parse =
        |body: &str| serde_json::from_str::<Page>(body).map_err(|_| Fault::corrupted(body.as_bytes()));
    let (mut found, mut before) = (Vec::new(), String::new());
    loop {
        let path = format!("/history?stream={}&limit={PAGE}{before}", stream(channel));
        let page = caller.collect(1, 1, |id| call(id, "GET", &path, &[]), parse)?.remove(0);
        found.extend(page.events.iter().map(|event| event.data.get().as_bytes().to_vec()));
        let Some(next) = page.next else { break };
        before = format!("&before={next}");
    }
    found.reverse();
    Ok(found)
}

/// A cursor begins with its event's place in the log.
pub fn place(cursor: &str) -> Option<u64> {
    cursor.split_once('-')?.0.parse().ok()
}

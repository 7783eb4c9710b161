//! Presence: who is following a channel.
//!
//! A channel's log stores only joins, updates and leaves, and this module has their fold and their rules. Who is still
//! connected is known outside the log: to each node's [`Tracker`], and to other nodes through its [`lease`]. So staying
//! stores nothing, and neither does coming back in time, on any node.

mod lease;
mod tracker;

use std::time::Duration;

use imbl::OrdMap;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use smol_str::SmolStr;
use tidewire_core::{
    Reason, Refusal, Result, StatusCode,
    access::Credential,
    json,
    space::{Stamp, Tx},
};
use tidewire_protocol::Timestamp;

pub use self::tracker::Tracker;
use crate::{
    Channel,
    event::{self, Attendance, Event, Json, Step},
    rules::Settings,
};

const MAX_DATA_BYTES: usize = 1 << 10;
const MAX_MEMBERS: usize = 10_000;
const MAX_BYTES: usize = 1 << 20;
const UPDATE_EVERY: Duration = Duration::from_secs(1);
/// About what a member takes in memory besides its texts, and what their map takes once it has any.
const MEMBER_OVERHEAD: usize = 128;
const MAP_OVERHEAD: usize = 4 << 10;

#[derive(Clone, Serialize, Deserialize)]
pub struct Member {
    pub data: Json,
    pub since: Timestamp,
    /// The event that gave it its data.
    pub updated: Stamp,
}

/// By `sub`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Members {
    by_sub: OrdMap<SmolStr, Member>,
    /// Of their subs and their data.
    bytes: usize,
}

impl Members {
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&SmolStr, &Member)> {
        self.by_sub.iter()
    }

    pub fn weight(&self) -> usize {
        if self.by_sub.is_empty() {
            0
        } else {
            MAP_OVERHEAD + self.bytes + self.by_sub.len() * MEMBER_OVERHEAD
        }
    }

    pub fn apply(&mut self, at: Stamp, Attendance { step, by, data }: &Attendance) {
        let before = self.by_sub.remove(by);
        self.bytes -= before.as_ref().map_or(0, |member| by.len() + member.data.get().len());
        if *step != Step::Left {
            let since = before.map_or(at.at, |member| member.since);
            self.by_sub.insert(by.clone(), Member { data: data.clone(), since, updated: at });
            self.bytes += by.len() + data.get().len();
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the limit is one update of a presence a second")]
struct TooSoon;

impl Reason for TooSoon {
    fn on_the_wire(&self) -> (StatusCode, &'static str) {
        (StatusCode::TOO_MANY_REQUESTS, "rate_limited")
    }
}

/// The `sub` and the data with which a caller would be present, if it can be.
pub fn request(settings: &Settings, who: &Credential, data: &RawValue) -> Result<(SmolStr, Json)> {
    if !settings.presence {
        return Err(Refusal::invalid(
            "no_presence",
            "this channel takes no `presence`; its rule needs `presence = true`",
        ));
    }
    let sub = who
        .subject()
        .ok_or_else(|| Refusal::invalid("no_presence", "`presence` needs a token with a `sub`"))?;
    let data = json::compact(data).into_owned();
    match data.get().len() {
        ..=MAX_DATA_BYTES => Ok((sub.into(), data.into())),
        bytes => {
            Err(Refusal::too_large(format!("`presence` has {bytes} bytes; the limit is {MAX_DATA_BYTES}")))
        }
    }
}

fn members(channel: &Channel) -> &OrdMap<SmolStr, Member> {
    &channel.more().members.by_sub
}

/// Makes a `sub` present with this data. It stores nothing if that is so already.
pub fn attend(tx: &mut Tx<Channel>, sub: &SmolStr, data: &Json) -> Result<()> {
    tx.state().require_open()?;
    let Members { by_sub, bytes } = &tx.state().more().members;
    let (step, bytes) = match by_sub.get(sub) {
        Some(member) if member.data.get() == data.get() => return Ok(()),
        Some(member) if tx.now() < member.updated.at + UPDATE_EVERY => return Err(TooSoon.into()),
        Some(member) => (Step::Updated, bytes - member.data.get().len()),
        None => {
            Refusal::unless_below(
                "presence_full",
                by_sub.len(),
                MAX_MEMBERS,
                "members present on a channel",
            )?;
            (Step::Joined, bytes + sub.len())
        }
    };
    if bytes + data.get().len() > MAX_BYTES {
        return Err(Refusal::conflict(
            "presence_full",
            format!("the limit is {MAX_BYTES} bytes of presence on a channel"),
        ));
    }
    tx.emit(Event::Presence(Attendance { step, by: sub.clone(), data: data.clone() }.into()));
    Ok(())
}

/// Changes the data of a `sub` that is present.
pub fn update(tx: &mut Tx<Channel>, sub: &SmolStr, data: &Json) -> Result<()> {
    tx.state().require_open()?;
    if !members(tx.state()).contains_key(sub) {
        return Err(Refusal::conflict(
            "not_present",
            "you are not present; follow the channel with `presence` first",
        ));
    }
    attend(tx, sub, data)
}

fn leave(tx: &mut Tx<Channel>, sub: &SmolStr) {
    tx.emit(Event::Presence(Attendance { step: Step::Left, by: sub.clone(), data: event::null() }.into()));
}

/// Makes everyone leave, because the channel is closing.
pub fn end_all(tx: &mut Tx<Channel>) {
    members(tx.state()).clone().keys().for_each(|sub| leave(tx, sub));
}

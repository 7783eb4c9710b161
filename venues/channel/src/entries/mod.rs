//! Entries: a channel's state by key, which nothing but its events changes.
//!
//! This is the fold of those events. [`rules`] decides which to store.

mod rules;
mod text;

use std::{sync::Arc, time::Duration};

use imbl::{OrdMap, OrdSet};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;
use tidewire_core::space::Stamp;
use tidewire_protocol::{Status, Timestamp};

pub use self::{
    rules::{Writer, end_all, end_lapsed, remove_trimmed, write},
    text::Text,
};
use crate::event::{self, Action, Change, Event, Json};

/// Of a streaming entry that names none, in seconds.
const DEFAULT_LEASE: u16 = 60;
/// About what an entry takes in memory besides its texts, and what the maps take once they have any.
const ENTRY_OVERHEAD: usize = 384;
const MAPS_OVERHEAD: usize = 8 << 10;

/// The `sub` that made an entry. All tokens without one are one maker.
type Maker = Option<SmolStr>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub data: Json,
    pub text: Option<Text>,
    /// The first half of a character, which waits for the next append.
    half: Option<u16>,
    pub by: Maker,
    /// The sequence number of its first event.
    pub made: u64,
    /// Its last event.
    pub written: Stamp,
    /// In seconds.
    lease: Option<u16>,
    /// How it ended, and how much the channel had stored until then.
    ended: Option<(Status, Amount)>,
}

/// A number of things, and their bytes.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Amount {
    pub count: u64,
    pub bytes: u64,
}

impl Entry {
    fn new(at: Stamp, by: Maker) -> Self {
        let (data, made) = (event::null(), at.cursor.seq());
        Self { data, text: None, half: None, by, made, written: at, lease: None, ended: None }
    }

    pub fn status(&self) -> Option<Status> {
        self.ended.map(|(status, _)| status).or(self.text.as_ref().map(|_| Status::Streaming))
    }

    pub fn is_streaming(&self) -> bool {
        self.status() == Some(Status::Streaming)
    }

    /// What it counts for towards the limits.
    fn bytes(&self, key: &str) -> u64 {
        (key.len() + self.data.get().len() + self.text.as_ref().map_or(0, Text::bytes)) as u64
    }

    /// When its lease lapses. Its writer could not renew it while the hub was away, so that time does not count.
    fn lapses_at(&self, up_since: Timestamp) -> Option<Timestamp> {
        self.lease.map(|seconds| self.written.at.max(up_since) + Duration::from_secs(seconds.into()))
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Saved")]
pub struct Entries {
    by_key: OrdMap<SmolStr, Arc<Entry>>,
    /// The events that count towards retention, and the bytes of all. Only differences of it mean anything.
    stored: Amount,
    #[serde(skip)]
    index: Index,
}

#[derive(Deserialize)]
struct Saved {
    by_key: OrdMap<SmolStr, Arc<Entry>>,
    stored: Amount,
}

/// What follows from the entries, so that no rule has to go through them all.
#[derive(Clone, Default)]
struct Index {
    held: Amount,
    held_by: OrdMap<Maker, Amount>,
    /// By when each lapses, if the hub has not been away.
    leases: OrdSet<(Timestamp, SmolStr)>,
    /// By the sequence number of their `end`, and the same for each maker.
    ended: OrdMap<u64, SmolStr>,
    ended_by: OrdSet<(Maker, u64)>,
}

impl Index {
    fn add(&mut self, key: &SmolStr, entry: &Entry) {
        for held in [&mut self.held, self.held_by.entry(entry.by.clone()).or_default()] {
            *held = Amount { count: held.count + 1, bytes: held.bytes + entry.bytes(key) };
        }
        self.leases.extend(entry.lapses_at(Timestamp::default()).map(|at| (at, key.clone())));
        if entry.ended.is_some() {
            self.ended.insert(entry.written.cursor.seq(), key.clone());
            self.ended_by.insert((entry.by.clone(), entry.written.cursor.seq()));
        }
    }

    fn remove(&mut self, key: &SmolStr, entry: &Entry) {
        for held in [&mut self.held, self.held_by.entry(entry.by.clone()).or_default()] {
            *held = Amount { count: held.count - 1, bytes: held.bytes - entry.bytes(key) };
        }
        if let Some(at) = entry.lapses_at(Timestamp::default()) {
            self.leases.remove(&(at, key.clone()));
        }
        if entry.ended.is_some() {
            self.ended.remove(&entry.written.cursor.seq());
            self.ended_by.remove(&(entry.by.clone(), entry.written.cursor.seq()));
        }
    }
}

impl From<Saved> for Entries {
    fn from(Saved { by_key, stored }: Saved) -> Self {
        let mut index = Index::default();
        by_key.iter().for_each(|(key, entry)| index.add(key, entry));
        Self { by_key, stored, index }
    }
}

impl Entries {
    pub fn get(&self, key: &str) -> Option<&Entry> {
        self.by_key.get(key).map(Arc::as_ref)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&SmolStr, &Entry)> {
        self.by_key.iter().map(|(key, entry)| (key, &**entry))
    }

    pub fn held(&self) -> Amount {
        self.index.held
    }

    pub fn weight(&self) -> usize {
        let Amount { count, bytes } = self.held();
        bytes as usize + count as usize * ENTRY_OVERHEAD + if count > 0 { MAPS_OVERHEAD } else { 0 }
    }

    pub fn apply(&mut self, at: Stamp, Change { key, action, by, .. }: &Change) {
        if let (Action::Remove, None) = (action, self.get(key)) {
            return;
        }
        self.by_key.get(key).inspect(|before| self.index.remove(key, before));
        let new = || Entry::new(at, by.clone()).into();
        let entry = Arc::make_mut(self.by_key.entry(key.clone()).or_insert_with(new));
        match action {
            Action::Set { data, lease } => (entry.data, entry.lease) = (data.clone(), lease.or(entry.lease)),
            Action::Append { data, lease, half } => {
                entry.text.get_or_insert_default().push(data);
                (entry.half, entry.lease) = (*half, lease.or(entry.lease).or(Some(DEFAULT_LEASE)));
            }
            Action::End { status, data, text } => {
                (entry.data, entry.text) = (data.clone(), text.as_deref().map(Text::new));
                (entry.half, entry.lease, entry.ended) = (None, None, Some((*status, self.stored)));
            }
            Action::Remove => {
                if self.index.held_by[&entry.by].count == 0 {
                    self.index.held_by.remove(&entry.by);
                }
                self.by_key.remove(key);
                return;
            }
        }
        entry.written = at;
        self.index.add(key, entry);
    }

    /// Notes an event of any kind, after it has been applied.
    pub fn count(&mut self, event: &Event) {
        if !self.index.ended.is_empty() {
            self.stored.count += u64::from(event.is_write());
            self.stored.bytes += event.bytes() as u64;
        }
    }

    /// Counts bytes afresh. A redaction changes the sizes of events, and nodes that read them before and after it must
    /// come to the same state.
    pub fn forget_sizes(&mut self) {
        self.stored.bytes = 0;
        for key in self.index.ended.values() {
            Arc::make_mut(&mut self.by_key[key]).ended.iter_mut().for_each(|(_, before)| before.bytes = 0);
        }
    }

    pub fn next_lapse(&self, up_since: Timestamp) -> Option<Timestamp> {
        let mut first: Option<Timestamp> = None;
        for (earliest, key) in &self.index.leases {
            if first.is_some_and(|first| first <= *earliest) {
                break;
            }
            first = first.into_iter().chain(self.by_key[key].lapses_at(up_since)).min();
        }
        first
    }
}

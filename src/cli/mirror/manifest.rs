//! `mirror.json`, which says what a copy holds, and `snapshot.json`.
//!
//! The manifest has the cursor and the length of each day file at that cursor. Replacing it is the commit:
//! bytes past those lengths are no part of the copy. A commit that changes lines counts up the revision.

use std::{collections::BTreeMap, path::Path, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tidewire_protocol::{Cursor, Timestamp, json};

use super::{
    day::Day,
    directory::{self, MANIFEST, SNAPSHOT},
    record::{is_gap, is_undone},
};

const FORMAT: u64 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub struct Manifest {
    format: u64,
    pub stream: String,
    /// Whose view of the stream it is. None is the view that all have alike.
    pub viewer: Option<String>,
    /// The URL that the copy was last fed from.
    pub hub: String,
    /// None until the hub has first answered.
    pub cursor: Option<Cursor>,
    /// The copy has caught up with the head as it was at this time, by this machine's clock.
    pub current_at: Option<Timestamp>,
    pub last_event_at: Option<Timestamp>,
    pub days: BTreeMap<Day, Extent>,
    /// Counts the commits that wrote day files anew. None in a copy that the first release wrote last.
    pub revision: Option<u64>,
}

/// How much of a day file is committed.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Extent {
    pub bytes: u64,
    pub events: u64,
    pub gaps: u64,
    #[serde(default)]
    pub undone: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    pub cursor: Cursor,
    pub snapshot: Box<RawValue>,
}

impl Manifest {
    pub fn new(stream: &str, viewer: Option<&str>, hub: &str) -> Self {
        let (cursor, current_at, last_event_at, days) = Default::default();
        Self {
            format: FORMAT,
            stream: stream.into(),
            viewer: viewer.map(Into::into),
            hub: hub.into(),
            cursor,
            current_at,
            last_event_at,
            days,
            revision: Some(0),
        }
    }

    /// None if the directory has no manifest, or does not exist.
    pub fn load(dir: &Path) -> Result<Option<Self>> {
        // Read on its own first, since a later format may have any other shape.
        #[derive(Deserialize)]
        struct Version {
            format: u64,
        }
        let Some(text) = directory::read(dir, MANIFEST)? else { return Ok(None) };
        let unreadable =
            |why| anyhow!("{} is no mirror's, or is damaged: {why}", dir.join(MANIFEST).display());
        let Version { format } = json::parse(&text).map_err(unreadable)?;
        if format > FORMAT {
            bail!(
                "{} has format version {format}, and this program knows only {FORMAT}; use a newer tidewire",
                dir.display()
            );
        }
        json::parse(&text).map(Some).map_err(unreadable)
    }

    /// How long ago the copy was current. None if it never was, or if the clock has been set back since.
    pub fn age(&self, now: Timestamp) -> Option<Duration> {
        self.current_at.filter(|&at| at <= now).map(|at| now.since(at))
    }

    /// The latest time at which the copy is known to have lacked nothing.
    pub fn whole_until(&self) -> Option<Timestamp> {
        self.current_at.max(self.last_event_at)
    }
}

impl Extent {
    /// Of one line, which is given without its end.
    pub fn of(line: &str) -> Self {
        let (gaps, undone) = (u64::from(is_gap(line)), u64::from(is_undone(line)));
        Self { bytes: line.len() as u64 + 1, events: 1 - gaps - undone, gaps, undone }
    }

    pub fn plus(self, more: &Self) -> Self {
        Self {
            bytes: self.bytes + more.bytes,
            events: self.events + more.events,
            gaps: self.gaps + more.gaps,
            undone: self.undone + more.undone,
        }
    }
}

impl Snapshot {
    pub fn load(dir: &Path) -> Result<Option<Self>> {
        let parse = |text: String| serde_json::from_str(&text);
        let snapshot = directory::read(dir, SNAPSHOT)?.map(parse).transpose();
        snapshot
            .with_context(|| format!("{} is damaged; `mirror` takes a new one", dir.join(SNAPSHOT).display()))
    }
}

//! What happened in a run: what the store took, and what each client was told.

use std::{collections::BTreeMap, fmt, sync::Arc};

use serde_json::Value;
use tidewire_log::{Batch, SpaceId};
use tidewire_protocol::Cursor;
use tidewire_testkit::trail::Trail;

/// Orders all that a story holds.
pub type Moment = u64;

#[derive(Debug, Default)]
pub struct Story {
    clock: Moment,
    pub appends: Vec<Append>,
    pub rewinds: Vec<Moment>,
    pub writes: Vec<Write>,
    pub watches: Vec<Watch>,
    /// All that was stored before this must have reached its followers by the end.
    pub settled: Moment,
    pub tally: Tally,
}

#[derive(Debug)]
pub struct Append {
    pub at: Moment,
    pub space: SpaceId,
    pub onto: Cursor,
    pub batch: Arc<Batch>,
    /// Where the log started after it.
    pub floor: Cursor,
}

/// A request with all its retries.
#[derive(Debug)]
pub struct Write {
    pub request: String,
    pub began: Moment,
    pub ended: Moment,
    pub fate: Fate,
    pub effect: Effect,
}

#[derive(Debug, PartialEq)]
pub enum Fate {
    Acknowledged(Cursor),
    /// Every try got an answer that says that nothing was stored.
    Refused,
    Unknown,
}

/// How to tell from outside that a write took place.
#[derive(Clone, Debug)]
pub enum Effect {
    Unmarked,
    /// One event of this name holds this text, which no other write uses.
    Says {
        event: &'static str,
        text: String,
    },
    Erases {
        text: String,
    },
}

/// One client's following of one stream, across all its connections.
#[derive(Clone, Debug, Default)]
pub struct Watch {
    pub token: Option<String>,
    pub trail: Trail,
    /// Text that it has no right to, whatever the venue's own rule says.
    pub never: Vec<String>,
    /// One for each step of the trail.
    pub heard: Vec<Heard>,
}

impl Watch {
    pub fn stream(&self) -> &str {
        &self.trail.subscription.stream
    }
}

#[derive(Clone, Debug)]
pub struct Heard {
    pub connected: Moment,
    pub at: Moment,
    pub frame: Value,
}

impl Story {
    pub fn now(&mut self) -> Moment {
        self.clock += 1;
        self.clock
    }

    pub fn settle(&mut self) {
        self.settled = self.now();
    }

    pub fn rewound_between(&self, from: Moment, to: Moment) -> bool {
        self.rewinds.iter().any(|at| (from..to).contains(at))
    }
}

/// How often each kind of thing happened.
#[derive(Clone, Debug, Default)]
pub struct Tally(BTreeMap<String, u64>);

impl Tally {
    pub fn count(&mut self, what: impl Into<String>) {
        *self.0.entry(what.into()).or_default() += 1;
    }

    pub fn add(&mut self, other: Self) {
        other.0.into_iter().for_each(|(what, count)| *self.0.entry(what).or_default() += count);
    }

    pub fn has(&self, what: &str) -> bool {
        self.0.contains_key(what)
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|(what, count)| writeln!(f, "{count:>10}  {what}"))
    }
}

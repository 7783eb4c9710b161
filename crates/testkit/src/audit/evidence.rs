//! What a run leaves behind: what writers were told, what followers were sent, and the hub's history.

use std::collections::BTreeMap;

use tidewire_protocol::{Cursor, Timestamp};

use crate::trail::Step;

pub struct Evidence {
    pub streams: Vec<Record>,
    /// Tries that had to be repeated, by cause.
    pub setbacks: BTreeMap<String, usize>,
    /// Answers and frames that no fault excuses.
    pub surprises: Vec<String>,
}

/// All that is known of one stream.
pub struct Record {
    pub stream: String,
    /// Untrimmed, oldest first, and read after everything else.
    pub history: Vec<Entry>,
    /// The sequence number that followers were given time to reach.
    pub goal: u64,
    pub writes: Vec<Write>,
    pub followers: Vec<Vec<Step>>,
}

/// An event of the history.
#[derive(Clone)]
pub struct Entry {
    pub cursor: Cursor,
    pub at: Timestamp,
    /// Of its name, time and data.
    pub digest: u64,
    /// What tells the write that made it from every other.
    pub label: Option<String>,
    pub tenure: Option<Tenure>,
}

/// A change in who holds a task.
#[derive(Clone)]
pub enum Tenure {
    Begins { task: String, holder: String },
    Ends { task: String },
}

/// A write that was acknowledged.
#[derive(Clone)]
pub struct Write {
    /// Of its events, in their order.
    pub labels: Vec<String>,
    pub cursor: Cursor,
    /// The highest sequence number that any writer had been told when this write began.
    pub after: u64,
    /// When the try that was answered began.
    pub last_tried: Timestamp,
    /// What it was told when it was sent once more, under the same key.
    pub echo: Option<Cursor>,
}

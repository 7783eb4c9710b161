//! The words of entries: a channel's state by key.

use serde::{Deserialize, Serialize};

/// What an event does to the entry under its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(rename = "EntryOp"))]
#[serde(rename_all = "snake_case")]
pub enum Op {
    /// Makes the entry, or replaces its `data`.
    Set,
    /// Adds the event's `data`, a string, to the entry's `text`. It makes the entry if need be.
    Append,
    /// Gives the entry its last `status`, `data` and `text`.
    End,
    /// Removes the entry.
    Remove,
}

/// How far an entry's text has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(rename = "EntryStatus"))]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// More may be appended.
    Streaming,
    /// Its writer has finished it.
    Done,
    /// Its writer could not finish it.
    Failed,
    /// Someone has stopped it.
    Cancelled,
    /// Its writer went silent for longer than its lease.
    Abandoned,
}

impl Status {
    /// As it is written in JSON.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Streaming => "streaming",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::Abandoned => "abandoned",
        }
    }
}

/// How a string stands for bytes that are no text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Encoding {
    /// The standard alphabet, with padding.
    Base64,
}

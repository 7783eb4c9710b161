//! What followers are sent when the operator has erased a text.

use serde::{Deserialize, Serialize};

use crate::Cursor;

/// The name of a tombstone's event, on every stream.
pub const TOMBSTONE: &str = "event.redacted";
/// What stands in the place of erased text.
pub const REDACTED: &str = "[redacted]";

/// Tells followers to drop a text.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Tombstone {
    /// What was erased.
    pub redacted: Erasure,
}

/// Where an erased text was.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Erasure {
    /// Whether events after `since` may have changed too.
    pub copied: bool,
    /// The event that the operator named.
    pub cursor: Cursor,
    /// The message, task or file.
    pub id: String,
    /// The first event that has changed.
    pub since: Cursor,
}

//! The places in a log that nobody can follow across: where it was deleted, and where a salvage lost events.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tidewire_log::MARKER_LIFE;
use tidewire_protocol::{Cursor, ResyncReason, Timestamp};

use super::{Space, StateMachine};

const HOUR: Duration = Duration::from_secs(3600);
/// A day less than the store remembers a deletion, for a node that gave out a cursor before it had heard of one.
const ORIGIN_LIFE: Duration = MARKER_LIFE.saturating_sub(Duration::from_secs(24 * 3600));

/// The last such place of one log.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    /// Nobody can follow from before it.
    pub cursor: Cursor,
    /// The sequence number at which the log was last deleted or expired, or 0.
    pub emptied: u64,
    /// The same, leaving expiry out. A mirror must hear of a deletion even if an expiry has followed it.
    pub deleted: u64,
}

impl Default for Gap {
    fn default() -> Self {
        Self { cursor: Cursor::ORIGIN, emptied: 0, deleted: 0 }
    }
}

/// Why a log goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Deletion {
    Requested,
    Expired,
}

impl Gap {
    pub(super) fn after_deletion(self, cursor: Cursor, why: Deletion) -> Self {
        let deleted = if why == Deletion::Requested { cursor.seq() } else { self.deleted };
        Self { cursor, emptied: cursor.seq(), deleted }
    }

    /// What a follower at `position`, which is before the gap, is told.
    pub fn reason_from(&self, position: Cursor) -> ResyncReason {
        match position.seq() {
            seq if seq < self.deleted => ResyncReason::Deleted,
            seq if seq < self.emptied => ResyncReason::Expired,
            _ => ResyncReason::HistoryRewritten,
        }
    }
}

impl<V: StateMachine> Space<V> {
    /// A position as a client is told it.
    ///
    /// Once the store has forgotten a deletion, the log looks as if it had never been written. A follower that left
    /// before the first event must not be told then that nothing has happened. So where logs can be deleted, the origin
    /// says when it was given out, and is good only for as long as a deletion since then would still be known.
    pub fn dated(&self, position: Cursor) -> Cursor {
        if !V::IS_DELETABLE || position != Cursor::ORIGIN {
            return position;
        }
        let (now, hour) = (self.store.log.now().as_millis(), HOUR.as_millis() as i64);
        Cursor::origin_at(Timestamp::from_millis(now - now % hour))
    }

    /// The position that a client's cursor stands for.
    pub(crate) fn undated(&self, cursor: Cursor) -> Result<Cursor, ResyncReason> {
        match cursor.date().filter(|_| V::IS_DELETABLE) {
            None => Ok(cursor),
            Some(date) if date + ORIGIN_LIFE + HOUR > self.store.log.now() => Ok(Cursor::ORIGIN),
            Some(_) => Err(ResyncReason::CursorExpired),
        }
    }
}

//! What the index holds. The journal's directories are made of the same values.
//!
//! They are written with `postcard`, which goes by position: a change to any of them is a new format.

use serde::{Deserialize, Serialize};
use tidewire_protocol::{Cursor, Timestamp};

use super::segment::{Location, Position};
use crate::{ReceiptId, Topic, UNCOUNTED};

/// Stands for a space's name wherever that would be repeated. It is never used again.
pub type SpaceNumber = u64;

/// The index packs the entries of this many consecutive records into one row, called a run.
pub const RUN_RECORDS: u64 = 64;

/// The run that holds a record's entry.
pub fn run_of(seq: u64) -> u64 {
    seq / RUN_RECORDS
}

/// The head and the floor outlive the records that they name.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct SpaceRow {
    pub number: SpaceNumber,
    #[serde(with = "numbers")]
    pub head: Cursor,
    #[serde(with = "numbers")]
    pub floor: Cursor,
    /// The sequence number of its checkpoint.
    pub checkpoint: Option<u64>,
    /// Of the bodies kept.
    pub bytes: u64,
    /// How many of the records kept are under [`UNCOUNTED`].
    pub uncounted: u64,
    /// It has had a record under [`EXPIRING`](crate::EXPIRING).
    pub is_expiring: bool,
    /// The time of the oldest record kept, in milliseconds.
    pub oldest_at: Option<i64>,
    /// When it was deleted, unless it has had a record since.
    pub deleted_at: Option<i64>,
}

impl SpaceRow {
    /// The row of a space that nothing was written to. No other has its number.
    pub const UNWRITTEN: Self = Self {
        number: 0,
        head: Cursor::ORIGIN,
        floor: Cursor::ORIGIN,
        checkpoint: None,
        bytes: 0,
        uncounted: 0,
        is_expiring: false,
        oldest_at: None,
        deleted_at: None,
    };

    pub fn is_written(&self) -> bool {
        self.number != Self::UNWRITTEN.number
    }

    pub fn is_deleted(&self) -> bool {
        self.deleted_at.is_some()
    }

    pub fn keeps(&self, seq: u64) -> bool {
        self.floor.seq() < seq && seq <= self.head.seq()
    }
}

/// All of a record but its body.
#[derive(Clone, Serialize, Deserialize)]
pub struct RecordEntry {
    #[serde(with = "numbers")]
    pub cursor: Cursor,
    pub at: i64,
    pub topics: Box<[Topic]>,
    pub body: Location,
}

impl RecordEntry {
    pub fn seq(&self) -> u64 {
        self.cursor.seq()
    }

    pub fn is_uncounted(&self) -> bool {
        self.topics.contains(&UNCOUNTED)
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct CheckpointEntry {
    #[serde(with = "numbers")]
    pub cursor: Cursor,
    pub state: Location,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ReceiptEntry {
    /// From [`receipt_hash`].
    #[serde(with = "postcard::fixint::le")]
    pub hash: u64,
    pub space: SpaceNumber,
    pub expires: i64,
    /// The id, and then the reply.
    pub payload: Location,
}

impl ReceiptEntry {
    pub fn is_live(&self, now: Timestamp) -> bool {
        self.expires > now.as_millis()
    }
}

/// An id is a hash already, so this only has to tell one space's from another's.
pub fn receipt_hash(space: SpaceNumber, id: &ReceiptId) -> u64 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let id = u128::from_be_bytes(*id);
    [(id >> 64) as u64, id as u64].iter().fold(space, |hash, half| hash.wrapping_mul(GOLDEN_RATIO) ^ half)
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum BlobStatus {
    Staged { expires: i64 },
    Kept,
    Deleted,
}

impl BlobStatus {
    pub fn is_live(self, now: Timestamp) -> bool {
        match self {
            Self::Staged { expires } => expires > now.as_millis(),
            Self::Kept => true,
            Self::Deleted => false,
        }
    }
}

/// How far the index has come. There is one such row.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Progress {
    /// All that the journal holds before here is indexed.
    pub watermark: Position,
    /// How many tails have been indexed, which is also the number of the next.
    pub tails: u64,
    pub last_space: SpaceNumber,
    /// How many segments compaction has begun.
    pub compactions: u32,
    /// The segments that a compaction was reading or writing when it was cut short. They may hold copies that no
    /// row points to.
    pub half_compacted: Vec<u32>,
}

/// A cursor as its two numbers, and not as text.
mod numbers {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use tidewire_protocol::Cursor;

    pub fn serialize<S: Serializer>(cursor: &Cursor, serializer: S) -> Result<S::Ok, S::Error> {
        (cursor.seq(), cursor.check()).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Cursor, D::Error> {
        Deserialize::deserialize(deserializer).map(|(seq, check)| Cursor::new(seq, check))
    }
}

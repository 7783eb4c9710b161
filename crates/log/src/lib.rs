//! The store: ordered logs of opaque records, one per space.
//!
//! A log holds bytes and knows no venue. Every append is conditional on the head, which is the only
//! concurrency control in the hub. `contract.rs` states what a backend must do.

pub mod archive;
mod bulk;
#[cfg(test)]
mod contract;
#[cfg(any(test, feature = "testing"))]
pub mod memory;
mod redis;
mod sqlite;

use std::{pin::Pin, sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use futures::{Stream, stream};
use smallvec::SmallVec;
use smol_str::SmolStr;
use tidewire_protocol::{Cursor, Timestamp};
use tokio::time::Instant;

pub use self::{
    bulk::{Bulk, Extent, Slice, Unfinished},
    redis::{ClientTlsConfig, Redis, RedisUrl, Requirement, TlsCertificates},
    sqlite::{OpenError as SqliteError, Sqlite, Stop},
};

/// The name of a log, such as `bar` or `channel:news`.
pub type SpaceId = SmolStr;

/// A key that records are filed under, within one space.
pub type Topic = SmolStr;

pub type Topics = SmallVec<[Topic; 2]>;

/// Selects every record of a space. Nothing is filed under it, so it costs no index.
pub const EVERYTHING: Topic = Topic::new_static("*");

#[async_trait]
pub trait Log: Send + Sync + 'static {
    /// The store's clock, which all nodes share.
    fn now(&self) -> Timestamp;

    /// Whether other nodes append to it too.
    fn is_shared(&self) -> bool {
        false
    }

    /// When it last failed to answer this node.
    fn last_away(&self) -> Option<Instant> {
        None
    }

    /// Word of appends to `space`, for as long as the stream is held. It never ends, and may lose any.
    fn hints(&self, _space: &SpaceId) -> Hints {
        Box::pin(stream::pending())
    }

    /// Stores all of `batch`, durably, if the log still ends at `head`.
    /// Sending a batch that has already landed is `Stored` again and changes nothing.
    async fn append(&self, space: &SpaceId, head: Cursor, batch: Arc<Batch>) -> Result<Appended>;

    /// Checks the query's cursors and reads one page, in one atomic step.
    async fn read(&self, space: &SpaceId, query: Query) -> Result<Read>;

    /// The newest checkpoint.
    async fn checkpoint(&self, space: &SpaceId) -> Result<Option<Checkpoint>>;

    /// The reply under each id, if one is stored and has not expired.
    async fn receipts(&self, space: &SpaceId, ids: Vec<ReceiptId>) -> Result<Vec<Option<Bytes>>>;

    /// Replaces a record's body, keeping its cursor and topics. Returns false if the log no longer holds `old`.
    async fn rewrite(&self, space: &SpaceId, old: Record, body: Bytes) -> Result<bool>;

    /// Clears the store's files of all that was replaced or deleted. Returns false if they are not its to clear.
    async fn scrub(&self) -> Result<bool> {
        Ok(false)
    }

    /// Stores one chunk of a blob, which lasts for [`STAGING`] from now unless a batch keeps it.
    async fn stage(&self, at: ChunkId, bytes: Bytes) -> Result<()>;

    /// Deletes a blob, unless a batch has kept it.
    async fn discard(&self, space: &SpaceId, blob: &BlobId) -> Result<()>;

    async fn chunk(&self, at: ChunkId) -> Result<Option<Bytes>>;

    /// The spaces whose name starts with `prefix` and that hold a record from before `cutoff`.
    async fn older_than(&self, prefix: &str, cutoff: Timestamp) -> Result<Vec<SpaceId>>;

    /// The hub-wide value under `name`. The first proposal wins for good.
    async fn set_once(&self, name: &str, proposal: Bytes) -> Result<Bytes>;

    /// Succeeds if the store answers.
    async fn ping(&self) -> Result<()>;

    fn bulk(&self) -> &dyn Bulk;
}

pub type Result<T, E = LogError> = std::result::Result<T, E>;

/// The operation changed nothing, unless the error is `Unsure`.
#[derive(Clone, Debug, thiserror::Error)]
pub enum LogError {
    #[error("the store is full")]
    Full,
    #[error("the store is not available: {0}")]
    Unavailable(String),
    /// Something that the store once held is missing, and trying again will not bring it back.
    #[error("the store is damaged: {0}")]
    Damaged(String),
    /// An append may have landed, or may yet. Sending the same batch again tells.
    #[error("the store did not confirm a write: {0}")]
    Unsure(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub cursor: Cursor,
    pub at: Timestamp,
    pub body: Bytes,
}

/// What one append stores, all or none.
#[derive(Debug, Default)]
pub struct Batch {
    pub now: Timestamp,
    /// Numbered consecutively from the head.
    pub records: Vec<(Record, Topics)>,
    pub receipts: Vec<Receipt>,
    pub blobs: Vec<BlobFate>,
    pub checkpoint: Option<Checkpoint>,
    /// Trims the oldest records past these limits, but none after the checkpoint.
    pub retention: Option<Retention>,
}

impl Batch {
    /// The head after this batch is stored on `head`, which it must continue.
    fn head_after(&self, head: Cursor) -> Cursor {
        self.records.iter().fold(head, |previous, (record, _)| {
            assert_eq!(record.cursor.seq(), previous.seq() + 1, "a batch has a gap");
            record.cursor
        })
    }
}

#[derive(Debug, PartialEq)]
pub enum Appended {
    Stored,
    /// The log ends elsewhere; nothing was stored. A shared log keeps the next turn for this node.
    Conflict,
    /// Other nodes were waiting to write; nothing was stored. A hint says when this node's turn has come.
    Queued,
}

pub type Hints = Pin<Box<dyn Stream<Item = Hint> + Send + Sync>>;

#[derive(Clone, Debug)]
pub enum Hint {
    /// The head moved. `records` is all that was added, or empty if that is much.
    Appended { from: Cursor, to: Cursor, records: Vec<Record>, may_write: bool },
    /// Hints may have been lost.
    Missed,
}

pub type ReceiptId = [u8; 16];

/// The sealed reply to a write, kept so that a retry gets it again.
#[derive(Clone, Debug, PartialEq)]
pub struct Receipt {
    pub id: ReceiptId,
    pub reply: Bytes,
    pub expires: Timestamp,
}

/// Names a body too large for a record, within one space.
pub type BlobId = SmolStr;

/// For how long after its last chunk a blob waits for a batch to keep it.
pub const STAGING: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug)]
pub struct ChunkId {
    pub space: SpaceId,
    pub blob: BlobId,
    /// Counted from zero.
    pub place: u32,
}

#[derive(Clone, Debug)]
pub enum BlobFate {
    Keep(BlobId),
    Delete(BlobId),
}

/// A space's state as of `cursor`.
#[derive(Clone, Debug, PartialEq)]
pub struct Checkpoint {
    pub cursor: Cursor,
    pub state: Bytes,
}

#[derive(Clone, Copy, Debug)]
pub struct Retention {
    pub events: u64,
    pub bytes: u64,
    pub age: Duration,
}

#[derive(Clone, Debug)]
pub struct Query {
    /// Records filed under any of these, each once.
    pub topics: Topics,
    pub span: Span,
    /// The newest record to consider; the head when absent.
    pub through: Option<Cursor>,
    pub limit: usize,
    /// The page ends with the record that takes it to this many bytes.
    pub max_bytes: usize,
}

impl Query {
    /// The one record at `cursor`.
    pub fn at(cursor: Cursor) -> Self {
        Self {
            topics: smallvec::smallvec![EVERYTHING],
            span: Span::Newest,
            through: Some(cursor),
            limit: 1,
            max_bytes: 1,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Span {
    /// Oldest first, from the oldest record kept.
    Oldest,
    /// Oldest first, after this cursor.
    After(Cursor),
    /// Newest first.
    Newest,
    /// Newest first, before this cursor.
    Before(Cursor),
}

impl Span {
    fn cursor(self) -> Option<Cursor> {
        match self {
            Self::After(cursor) | Self::Before(cursor) => Some(cursor),
            Self::Oldest | Self::Newest => None,
        }
    }
}

pub type Read = std::result::Result<Page, Lost>;

/// Why the log cannot stand behind a cursor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lost {
    /// Records after it have been trimmed.
    Expired,
    /// The log holds no such record, and trimming is not why.
    Rewritten,
}

#[derive(Debug, PartialEq)]
pub struct Page {
    /// The last record trimmed, or the origin: where `Span::Oldest` starts.
    pub floor: Cursor,
    pub records: Vec<Record>,
    /// Whether a limit cut the page short of further matching records.
    pub more: bool,
}

//! The store: ordered logs of opaque records, one per space.
//!
//! A log holds bytes and knows no venue. Every append is conditional on the head, which is the only
//! concurrency control in the hub. `contract.rs` states what a backend must do.

#![warn(missing_docs)]

pub mod archive;
mod bulk;
#[cfg(test)]
mod contract;
mod embedded;
mod marker;
#[cfg(any(test, feature = "testing"))]
pub mod memory;
mod peers;
mod redis;

use std::{fmt::Display, pin::Pin, sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use futures::{Stream, stream};
use smallvec::SmallVec;
use smol_str::SmolStr;
use tidewire_protocol::{Cursor, Timestamp};
use tokio::time::Instant;

pub use self::{
    bulk::{Bulk, Extent, Slice, Unfinished},
    embedded::{Embedded, OpenError as EmbeddedError, Stop},
    marker::{MARKER_LIFE, MarkerId},
    peers::{Claim, Peers, Renewal, Renewed},
    redis::{ClientTlsConfig, Redis, RedisUrl, Requirement, TlsCertificates},
};

/// The name of a log, such as `auction` or `auction:42`.
pub type SpaceId = SmolStr;

/// A key that records are filed under, within one space.
pub type Topic = SmolStr;

/// Most records have one or two.
pub type Topics = SmallVec<[Topic; 2]>;

/// Selects every record of a space. Nothing is filed under it, so it costs no index.
pub const EVERYTHING: Topic = Topic::new_static("*");

/// A record that is filed under this does not count towards [`Retention::events`]. It is for the hub's own
/// bookkeeping, which must not push users' events out.
pub const UNCOUNTED: Topic = Topic::new_static("~");

/// A record that is filed under this marks its space, until that is deleted, as [one that expires](Age::is_expiring) at
/// a time which only its state knows.
pub const EXPIRING: Topic = Topic::new_static("!");

/// A store, as a serving hub uses it.
///
/// Every record and checkpoint that a method returns has passed its checksum. One that does not, or is missing,
/// makes the method fail with [`LogError::Damaged`].
#[async_trait]
pub trait Log: Send + Sync + 'static {
    /// The store's clock, which all nodes share.
    fn now(&self) -> Timestamp;

    /// The other nodes that append to it, if it can have any.
    fn peers(&self) -> Option<&dyn Peers> {
        None
    }

    /// Whether other nodes append to it too.
    fn is_shared(&self) -> bool {
        self.peers().is_some()
    }

    /// When it last failed to answer this node.
    fn last_away(&self) -> Option<Instant> {
        None
    }

    /// Word of appends to `space`, for as long as the stream is held. It never ends. A space's only listener may get
    /// no hint of an append that this node was told is stored.
    ///
    /// Nothing else tells a node that a quiet space has changed. So a stream that has lost a hint, or whose log was
    /// rewound, must follow up with [`Hint::Missed`] or [`Hint::Head`] within a few seconds.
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

    /// Clears the store's files of all that `space` has replaced, trimmed or deleted. Returns false if they are not
    /// its to clear.
    async fn scrub(&self, _space: &SpaceId) -> Result<bool> {
        Ok(false)
    }

    /// Stores one chunk of a blob, which lasts for [`STAGING`] from now unless a batch keeps it.
    async fn stage(&self, at: ChunkId, bytes: Bytes) -> Result<()>;

    /// Deletes a blob, unless a batch has kept it.
    async fn discard(&self, space: &SpaceId, blob: &BlobId) -> Result<()>;

    /// One piece of a blob, unless the blob is gone or ends before it.
    async fn chunk(&self, at: ChunkId) -> Result<Option<Bytes>>;

    /// The first `limit` spaces after `after` whose names start with `prefix`, in the order of their names' bytes.
    /// It may name a space that holds nothing.
    async fn ages(&self, prefix: &str, after: &str, limit: usize) -> Result<Vec<(SpaceId, Age)>>;

    /// The hub-wide value under `name`. The first proposal wins for good.
    async fn set_once(&self, name: &str, proposal: Bytes) -> Result<Bytes>;

    /// Succeeds if the store answers.
    async fn ping(&self) -> Result<()>;

    /// Tells it that the hub is stopping, so that it can make the next start quick.
    async fn close(&self) {}

    /// The store as a whole, for a listing, a backup or a restore.
    fn bulk(&self) -> &dyn Bulk;
}

/// The outcome of an operation on a store.
pub type Result<T, E = LogError> = std::result::Result<T, E>;

/// The operation changed nothing, unless the error is `Unsure`.
#[derive(Clone, Debug, thiserror::Error)]
pub enum LogError {
    /// It has no room for more, and can still be read.
    #[error("the store is full")]
    Full,
    /// It cannot be reached just now.
    #[error("the store is not available: {0}")]
    Unavailable(String),
    /// Something that the store once held is missing or changed, and trying again will not bring it back.
    #[error("the store is damaged: {0}")]
    Damaged(String),
    /// An append may have landed, or may yet. Sending the same batch again tells.
    #[error("the store did not confirm a write: {0}")]
    Unsure(String),
}

impl LogError {
    /// Damage to one part of a space, such as "the checkpoint".
    pub fn damaged(space: &str, part: impl Display) -> Self {
        Self::Damaged(format!("{part} of `{space}` is missing or fails its checksum"))
    }

    /// Damage to a record. `cursor` is only its sequence number where the check value is lost with it.
    pub fn damaged_record(space: &str, cursor: impl Display) -> Self {
        Self::damaged(space, format_args!("event {cursor}"))
    }
}

/// One stored event.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// Its place in its space.
    pub cursor: Cursor,
    /// When it happened, which is what retention goes by.
    pub at: Timestamp,
    /// The log never looks inside.
    pub body: Bytes,
}

impl Record {
    /// Whether it marks a place where a damaged store has lost something. Only a salvage writes such a record.
    pub fn is_gap(&self) -> bool {
        self.body.is_empty()
    }
}

/// What one append stores, all or none.
#[derive(Debug, Default)]
pub struct Batch {
    /// The time by which receipts expire and retention is judged.
    pub now: Timestamp,
    /// Numbered consecutively from the head.
    pub records: Vec<(Record, Topics)>,
    /// The answers to its keyed writes.
    pub receipts: Vec<Receipt>,
    /// Stores nothing if one of `receipts` has the id of one that is stored and unexpired. It saves a writer from
    /// asking first.
    pub unless_repeated: bool,
    /// The staged blobs that it keeps, and the kept ones that it deletes.
    pub blobs: Vec<BlobFate>,
    /// Replaces the space's checkpoint.
    pub checkpoint: Option<Checkpoint>,
    /// Trims the oldest records past these limits, but none after the checkpoint.
    pub retention: Option<Retention>,
    /// Deletes the log's records and its name. All that stays is its receipts and `checkpoint`, whose cursor must be
    /// the next after the head, as a [marker](MarkerId). The log then reads as if it had been trimmed up to there, and
    /// is in no list until a batch brings it a record.
    pub deletes: bool,
}

impl Batch {
    /// The head after this batch is stored on `head`, which it must continue.
    fn head_after(&self, head: Cursor) -> Cursor {
        if self.deletes {
            let marker = self.checkpoint.as_ref().expect("a deletion leaves a checkpoint").cursor;
            assert!(self.records.is_empty() && marker.seq() == head.seq() + 1, "a deletion is one step");
            return marker;
        }
        self.records.iter().fold(head, |previous, (record, _)| {
            assert_eq!(record.cursor.seq(), previous.seq() + 1, "a batch has a gap");
            record.cursor
        })
    }
}

/// What came of an append.
#[derive(Debug, PartialEq)]
pub enum Appended {
    /// It is durable.
    Stored,
    /// The log ends elsewhere; nothing was stored. A shared log keeps the next turn for this node.
    Conflict,
    /// Other nodes were waiting to write; nothing was stored. A hint says when this node's turn has come.
    Queued,
    /// The head was right, but [`Batch::unless_repeated`] applied; nothing was stored. A shared log keeps the next
    /// turn for this node.
    Repeated,
}

/// Word of the appends to one space.
pub type Hints = Pin<Box<dyn Stream<Item = Hint> + Send + Sync>>;

/// News of a space's log, which may be late, lost or out of order.
#[derive(Clone, Debug)]
pub enum Hint {
    /// The head moved.
    Appended {
        /// The head before.
        from: Cursor,
        /// The head after.
        to: Cursor,
        /// All that was added, or none if that is much.
        records: Vec<Record>,
        /// No other node is waiting ahead of this one.
        may_write: bool,
    },
    /// Where the log ended at some moment after all the hints before this one.
    Head(Cursor),
    /// Hints may have been lost, or the log rewound.
    Missed,
}

/// Made from a caller and its idempotency key.
pub type ReceiptId = [u8; 16];

/// For how long a receipt lasts.
pub const RECEIPT_LIFE: Duration = Duration::from_secs(10 * 60);

/// The sealed reply to a write, kept so that a retry gets it again.
#[derive(Clone, Debug, PartialEq)]
pub struct Receipt {
    /// What it is found by.
    pub id: ReceiptId,
    /// The log never looks inside.
    pub reply: Bytes,
    /// When it may be forgotten, which is at most [`RECEIPT_LIFE`] away.
    pub expires: Timestamp,
}

/// Names a body too large for a record, within one space.
pub type BlobId = SmolStr;

/// For how long after its last chunk a blob waits for a batch to keep it.
pub const STAGING: Duration = Duration::from_secs(3600);

/// The place of one piece of a blob.
#[derive(Clone, Debug)]
pub struct ChunkId {
    /// The space that the blob belongs to.
    pub space: SpaceId,
    /// The blob.
    pub blob: BlobId,
    /// Counted from zero.
    pub place: u32,
}

/// What a batch does with a blob.
#[derive(Clone, Debug)]
pub enum BlobFate {
    /// It was staged, and stays from now on.
    Keep(BlobId),
    /// It was kept, and goes.
    Delete(BlobId),
}

/// A space's state as of `cursor`.
#[derive(Clone, Debug, PartialEq)]
pub struct Checkpoint {
    /// The last event that is in it.
    pub cursor: Cursor,
    /// The log never looks inside.
    pub state: Bytes,
}

impl Checkpoint {
    /// Whether it stands in for one that a damaged store has lost, so that the state begins afresh there.
    pub fn is_gap(&self) -> bool {
        self.state.is_empty()
    }
}

/// How much a space keeps. A record goes once any of the three is passed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Retention {
    /// The most records, not counting those under [`UNCOUNTED`].
    pub events: u64,
    /// The most bytes of their bodies.
    pub bytes: u64,
    /// The age of the oldest.
    pub age: Duration,
}

/// How far back a space's log goes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Age {
    /// The time of the oldest record that it keeps.
    pub oldest: Option<Timestamp>,
    /// Whether it has had earlier ones.
    pub is_trimmed: bool,
    /// Whether it has had one under [`EXPIRING`].
    pub is_expiring: bool,
}

/// What to read of one space.
#[derive(Clone, Debug)]
pub struct Query {
    /// Records filed under any of these, each once.
    pub topics: Topics,
    /// Where to start, and in which direction.
    pub span: Span,
    /// The newest record to consider; the head when absent.
    pub through: Option<Cursor>,
    /// The most records in the page.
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

/// Where a read starts, and its direction.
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

/// A page, unless a cursor of the query does not hold.
pub type Read = std::result::Result<Page, Lost>;

/// Why the log cannot stand behind a cursor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lost {
    /// Records after it have been trimmed.
    Expired,
    /// The log holds no such record, and trimming is not why.
    Rewritten,
}

/// What one read found.
#[derive(Debug, PartialEq)]
pub struct Page {
    /// The last record trimmed, or the origin: where `Span::Oldest` starts.
    pub floor: Cursor,
    /// In the order of the query's span.
    pub records: Vec<Record>,
    /// Whether a limit cut the page short of further matching records.
    pub more: bool,
}

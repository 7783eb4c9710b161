//! A store as a whole, for whoever lists, copies or fills it. Serving needs none of this.

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use tidewire_protocol::{Cursor, Timestamp};

use super::{Appended, BlobId, Checkpoint, Log, Lost, MarkerId, Receipt, Record, Result, SpaceId, Topics};

/// A slice ends with the record that takes it to either of these.
pub(super) const SLICE_RECORDS: usize = 1000;
pub(super) const SLICE_BYTES: usize = 512 << 10;

/// What a store can do besides serving.
#[async_trait]
pub trait Bulk: Send + Sync {
    /// Makes [`Self::spaces`] complete, in a store whose list can fall short.
    async fn take_stock(&self) -> Result<()> {
        Ok(())
    }

    /// The first `limit` names after `after` that start with `prefix`, in the order of their bytes. It may
    /// name a space that never got a record.
    async fn spaces(&self, prefix: &str, after: &str, limit: usize) -> Result<Vec<SpaceId>>;

    /// What a space holds, read in one atomic step.
    async fn extent(&self, space: &SpaceId) -> Result<Extent>;

    /// The newest records up to `through`. There are none if that is the floor.
    async fn slice(&self, space: &SpaceId, through: Cursor) -> Result<Result<Slice, Lost>>;

    /// The record with this sequence number, if that is above the floor and not past the head. Where a slice fails
    /// on damage, this reads around it.
    async fn record(&self, space: &SpaceId, seq: u64) -> Result<Option<(Record, Topics)>>;

    /// Lowers the floor by a slice that ends there. In a log that has had no record, its end becomes the head.
    /// Sending the last slice again is `Stored` and changes nothing.
    async fn prepend(&self, space: &SpaceId, slice: &Slice) -> Result<Appended>;

    /// Each receipt that is unexpired from the first call to the last, at least once, unless its log is deleted.
    fn all_receipts(&self) -> BoxStream<'_, Result<(SpaceId, Receipt)>>;

    /// The marker of each deleted log, at least once.
    fn all_markers(&self) -> BoxStream<'_, Result<(MarkerId, Checkpoint)>>;

    /// Stores a marker from another store.
    async fn put_marker(&self, id: MarkerId, checkpoint: &Checkpoint) -> Result<()>;

    /// All that [`Log::set_once`] has stored.
    async fn settings(&self) -> Result<Vec<(String, Bytes)>>;

    /// What is wrong with the store's own structures, such as an index, that reading every space would not show.
    async fn inspect(&self) -> Result<Vec<String>>;
}

/// What one space holds.
#[derive(Debug, PartialEq)]
pub struct Extent {
    /// The last record trimmed, or the origin.
    pub floor: Cursor,
    /// The last record stored.
    pub head: Cursor,
    /// Of the bodies kept.
    pub bytes: u64,
    /// How many of the records kept are under [`UNCOUNTED`](crate::UNCOUNTED).
    pub uncounted: u64,
    /// Only its marker is left.
    pub is_deleted: bool,
    /// The time of the head's record, unless that was trimmed.
    pub last_at: Option<Timestamp>,
    /// Those that a batch has kept, in order.
    pub blobs: Vec<BlobId>,
}

/// Consecutive records, oldest first, with what each is filed under.
#[derive(Clone, Debug, PartialEq)]
pub struct Slice {
    /// The cursor before the first.
    pub after: Cursor,
    /// The records.
    pub records: Vec<(Record, Topics)>,
}

impl Slice {
    /// The cursor of the last.
    pub fn end(&self) -> Cursor {
        self.records.last().map_or(self.after, |(record, _)| record.cursor)
    }
}

/// A store that was empty, and that no hub will open until it is finished, even if this process dies.
#[async_trait]
pub trait Unfinished: Send + Sync {
    /// The store, to be filled.
    fn log(&self) -> &dyn Log;

    /// Lets hubs open it.
    async fn finish(&self) -> anyhow::Result<()>;

    /// Makes it empty again.
    async fn abandon(self: Box<Self>) -> anyhow::Result<()>;
}

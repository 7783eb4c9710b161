//! A log in memory, for simulations. It runs on tokio's clock, and can be copied and put back cheaply.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use imbl::{OrdMap, OrdSet, Vector};
use parking_lot::Mutex;
use tidewire_protocol::{Cursor, Timestamp};
use tokio::time::Instant;

use super::{
    Age, Appended, Batch, BlobFate, BlobId, Bulk, Checkpoint, ChunkId, EVERYTHING, EXPIRING, Log, Lost, Page,
    Query, Read, Receipt, ReceiptId, Record, Result, Retention, SpaceId, Span, Topics, UNCOUNTED,
};

/// A store for tests, which can be copied and rewound.
pub struct Memory {
    started: Instant,
    start_time: Mutex<Timestamp>,
    contents: Mutex<Contents>,
}

/// All that a [`Memory`] held at one moment.
#[derive(Clone, Default)]
pub struct Contents {
    spaces: OrdMap<SpaceId, Space>,
    settings: OrdMap<String, Bytes>,
}

#[derive(Clone, Default)]
struct Space {
    /// The last record trimmed.
    trimmed: Option<Cursor>,
    is_deleted: bool,
    is_expiring: bool,
    records: Vector<Arc<(Record, Topics)>>,
    checkpoint: Option<Checkpoint>,
    receipts: OrdMap<ReceiptId, Receipt>,
    blobs: OrdMap<BlobId, OrdMap<u32, Bytes>>,
    kept: OrdSet<BlobId>,
}

impl Space {
    fn floor(&self) -> Cursor {
        self.trimmed.unwrap_or(Cursor::ORIGIN)
    }

    fn head(&self) -> Cursor {
        self.records.last().map_or(self.floor(), |last| last.0.cursor)
    }

    /// How many of the records kept come no later than `cursor`.
    fn place(&self, cursor: Cursor) -> Result<usize, Lost> {
        let place = cursor.seq().checked_sub(self.floor().seq()).ok_or(Lost::Expired)? as usize;
        let stored = match place.checked_sub(1) {
            Some(index) => self.records.get(index).map(|stored| stored.0.cursor),
            None => Some(self.floor()),
        };
        if stored == Some(cursor) { Ok(place) } else { Err(Lost::Rewritten) }
    }

    fn page(&self, query: &Query) -> Read {
        let from = query.span.cursor().map(|cursor| self.place(cursor)).transpose()?.unwrap_or_default();
        let through = self.place(query.through.unwrap_or(self.head()))?;
        let indexes: Vec<_> = match query.span {
            Span::Oldest | Span::After(_) => (from..through).collect(),
            Span::Newest => (0..through).rev().collect(),
            Span::Before(_) => (0..through.min(from.saturating_sub(1))).rev().collect(),
        };
        let (mut page, mut bytes) = (Page { floor: self.floor(), records: Vec::new(), more: false }, 0);
        for (record, topics) in indexes.into_iter().map(|index| &*self.records[index]) {
            if !query.topics.iter().any(|topic| *topic == EVERYTHING || topics.contains(topic)) {
                continue;
            }
            if page.records.len() == query.limit || bytes >= query.max_bytes {
                return Ok(Page { more: true, ..page });
            }
            bytes += record.body.len();
            page.records.push(record.clone());
        }
        Ok(page)
    }

    fn reply(&self, id: &ReceiptId, now: Timestamp) -> Option<Bytes> {
        self.receipts.get(id).filter(|receipt| receipt.expires > now).map(|receipt| receipt.reply.clone())
    }

    fn store(&mut self, batch: &Batch) {
        if self.is_deleted && batch.records.is_empty() {
            return;
        }
        self.is_deleted = batch.deletes;
        self.is_expiring &= !batch.deletes;
        self.is_expiring |= batch.records.iter().any(|(_, topics)| topics.contains(&EXPIRING));
        if batch.deletes {
            (self.trimmed, self.records) = (Some(batch.head_after(self.head())), Vector::new());
        }
        self.records.extend(batch.records.iter().cloned().map(Arc::new));
        self.receipts.extend(batch.receipts.iter().map(|receipt| (receipt.id, receipt.clone())));
        for fate in &batch.blobs {
            match fate {
                BlobFate::Keep(blob) => drop(self.kept.insert(blob.clone())),
                BlobFate::Delete(blob) => drop(self.blobs.remove(blob)),
            }
        }
        self.checkpoint = batch.checkpoint.clone().or(self.checkpoint.take());
        if let Some(retention) = batch.retention {
            self.trim(retention, batch.now);
        }
    }

    fn trim(&mut self, keep: Retention, now: Timestamp) {
        let last = self.checkpoint.as_ref().map_or(0, |checkpoint| checkpoint.cursor.seq());
        let mut bytes: usize = self.records.iter().map(|stored| stored.0.body.len()).sum();
        let mut events = self.records.iter().filter(|stored| !stored.1.contains(&UNCOUNTED)).count() as u64;
        while let Some((oldest, topics)) = self.records.front().map(Arc::as_ref)
            && oldest.cursor.seq() <= last
            && (events > keep.events || bytes as u64 > keep.bytes || oldest.at < now - keep.age)
        {
            (self.trimmed, bytes) = (Some(oldest.cursor), bytes - oldest.body.len());
            events -= u64::from(!topics.contains(&UNCOUNTED));
            self.records.pop_front();
        }
    }
}

impl Memory {
    /// An empty one, whose clock starts at `now` and runs with tokio's.
    pub fn new(now: Timestamp) -> Self {
        Self { started: Instant::now(), start_time: Mutex::new(now), contents: Mutex::default() }
    }

    /// Makes its clock jump.
    pub fn put_clock_forward(&self, by: Duration) {
        let start_time = &mut *self.start_time.lock();
        *start_time = *start_time + by;
    }

    /// What it holds now.
    pub fn copy(&self) -> Contents {
        self.contents.lock().clone()
    }

    /// Loses all that was stored since `copy` was made.
    pub fn put_back(&self, copy: Contents) {
        *self.contents.lock() = copy;
    }

    /// The last record trimmed, or the origin.
    pub fn floor(&self, space: &SpaceId) -> Cursor {
        self.with(space, |space| space.floor())
    }

    /// The last record stored.
    pub fn head(&self, space: &SpaceId) -> Cursor {
        self.with(space, |space| space.head())
    }

    fn with<T>(&self, space: &SpaceId, work: impl FnOnce(&mut Space) -> T) -> T {
        work(self.contents.lock().spaces.entry(space.clone()).or_default())
    }
}

#[async_trait]
impl Log for Memory {
    fn now(&self) -> Timestamp {
        *self.start_time.lock() + self.started.elapsed()
    }

    async fn append(&self, space: &SpaceId, head: Cursor, batch: Arc<Batch>) -> Result<Appended> {
        let end = batch.head_after(head);
        Ok(self.with(space, |space| {
            if space.head() == head {
                let is_stored = |receipt: &Receipt| space.reply(&receipt.id, self.now()).is_some();
                if batch.unless_repeated && batch.receipts.iter().any(is_stored) {
                    return Appended::Repeated;
                }
                space.store(&batch);
            } else if end == head || space.place(end).is_err() {
                return Appended::Conflict;
            }
            Appended::Stored
        }))
    }

    async fn read(&self, space: &SpaceId, query: Query) -> Result<Read> {
        Ok(self.with(space, |space| space.page(&query)))
    }

    async fn checkpoint(&self, space: &SpaceId) -> Result<Option<Checkpoint>> {
        Ok(self.with(space, |space| space.checkpoint.clone()))
    }

    async fn receipts(&self, space: &SpaceId, ids: Vec<ReceiptId>) -> Result<Vec<Option<Bytes>>> {
        Ok(self.with(space, |space| ids.iter().map(|id| space.reply(id, self.now())).collect()))
    }

    async fn rewrite(&self, space: &SpaceId, old: Record, body: Bytes) -> Result<bool> {
        Ok(self.with(space, |space| {
            let stored = space.records.iter_mut().find(|stored| stored.0 == old);
            stored.map(|stored| Arc::make_mut(stored).0.body = body).is_some()
        }))
    }

    async fn stage(&self, ChunkId { space, blob, place }: ChunkId, bytes: Bytes) -> Result<()> {
        self.with(&space, |space| space.blobs.entry(blob).or_default().insert(place, bytes));
        Ok(())
    }

    async fn discard(&self, space: &SpaceId, blob: &BlobId) -> Result<()> {
        self.with(space, |space| (!space.kept.contains(blob)).then(|| space.blobs.remove(blob)));
        Ok(())
    }

    async fn chunk(&self, ChunkId { space, blob, place }: ChunkId) -> Result<Option<Bytes>> {
        Ok(self.with(&space, |space| space.blobs.get(&blob)?.get(&place).cloned()))
    }

    async fn ages(&self, prefix: &str, after: &str, limit: usize) -> Result<Vec<(SpaceId, Age)>> {
        let age = |space: &Space| Age {
            oldest: space.records.front().map(|oldest| oldest.0.at),
            is_trimmed: space.trimmed.is_some(),
            is_expiring: space.is_expiring,
        };
        let spaces = self.copy().spaces.into_iter();
        let listed =
            spaces.filter(|(id, space)| id.starts_with(prefix) && **id > *after && !space.is_deleted);
        Ok(listed.map(|(id, space)| (id, age(&space))).take(limit).collect())
    }

    async fn set_once(&self, name: &str, proposal: Bytes) -> Result<Bytes> {
        Ok(self.contents.lock().settings.entry(name.into()).or_insert(proposal).clone())
    }

    async fn ping(&self) -> Result<()> {
        Ok(())
    }

    fn bulk(&self) -> &dyn Bulk {
        unreachable!("a simulation neither lists nor copies its store")
    }
}

// Every claim that does without `Bulk`.
#[cfg(test)]
super::contract::suite!((&Memory::new(Timestamp::now()), ());
    an_empty_log_confirms_only_the_origin,
    an_append_needs_the_current_head,
    a_resent_batch_is_stored_once,
    a_cursor_with_another_check_is_rewritten,
    topics_merge_in_order_and_page_both_ways,
    a_page_stops_at_its_bytes_and_at_through,
    trimming_never_passes_the_checkpoint,
    bytes_and_age_trim_too_and_the_head_outlives_them,
    uncounted_records_push_no_others_out,
    a_log_is_listed_as_expiring_until_it_is_deleted,
    a_deleted_log_disowns_every_cursor_and_goes_on_from_its_marker,
    receipts_land_with_their_batch_and_expire,
    a_batch_can_be_made_to_fail_on_a_receipt_that_is_stored,
    a_rewrite_changes_one_body_if_it_is_still_what_was_read,
    the_first_proposal_of_a_setting_wins
);

//! The writes. Each looks at the store as the last group left it, and puts its changes in the next.

use smallvec::SmallVec;
use tidewire_protocol::{Cursor, Timestamp};

use super::{
    group::{Change, Group},
    read::about,
    rows::{BlobStatus, CheckpointEntry, ReceiptEntry, RecordEntry, SpaceRow, receipt_hash},
    trim::Trimmer,
    view::{Space, View},
};
use crate::{
    Appended, Batch, BlobFate, BlobId, Checkpoint, ChunkId, EXPIRING, Receipt, Record, Result, STAGING,
    Slice, Topics, UNCOUNTED,
};

/// One write to one space, which has a number even if it is new.
pub struct Draft<'a, 'v> {
    pub view: &'a mut View<'v>,
    pub group: &'a mut Group,
    pub trimmer: &'a mut Trimmer,
    /// Its row becomes the stored one.
    pub space: Space<'a>,
    pub changes: SmallVec<[Change; 2]>,
}

impl Draft<'_, '_> {
    pub fn append(&mut self, head: Cursor, batch: &Batch) -> Result<Appended> {
        let (before, end) = (self.space, batch.head_after(head));
        if before.row.head != head {
            let landed = end != head && self.view.judge(before, end)?.is_none();
            return Ok(if landed { Appended::Stored } else { Appended::Conflict });
        }
        if before.row.is_deleted() && batch.records.is_empty() {
            return Ok(Appended::Stored);
        }
        if batch.unless_repeated {
            for Receipt { id, .. } in &batch.receipts {
                if self.view.reply(before, id, batch.now).map_err(about(before.name, "a receipt"))?.is_some()
                {
                    return Ok(Appended::Repeated);
                }
            }
        }

        (self.space.row.head, self.space.row.deleted_at) = (end, None);
        self.add_records(&batch.records);
        self.space.row.oldest_at =
            before.row.oldest_at.or(batch.records.first().map(|(first, _)| first.at.as_millis()));
        for receipt in &batch.receipts {
            self.changes.push(self.group.receipt(before.row.number, receipt));
        }
        for fate in &batch.blobs {
            self.settle(fate, batch.now)?;
        }
        match &batch.checkpoint {
            Some(marker) if batch.deletes => self.delete(marker, batch.now),
            Some(checkpoint) => self.save(checkpoint),
            None => {}
        }
        if let Some(retention) = batch.retention {
            self.trimmer.trim(self.view, before, &mut self.space.row, batch, retention)?;
        }
        Ok(Appended::Stored)
    }

    /// Leaves nothing of the space but a marker.
    pub fn delete(&mut self, marker: &Checkpoint, now: Timestamp) {
        let (number, head) = (self.space.row.number, marker.cursor);
        self.space.row =
            SpaceRow { number, head, floor: head, deleted_at: Some(now.as_millis()), ..SpaceRow::UNWRITTEN };
        self.trimmer.forget(number);
        self.save(marker);
        self.changes.push(Change::Deleted);
    }

    fn save(&mut self, checkpoint: &Checkpoint) {
        self.space.row.checkpoint = Some(checkpoint.cursor.seq());
        self.changes.push(self.group.checkpoint(checkpoint));
    }

    pub fn prepend(&mut self, slice: &Slice) -> Appended {
        let row = &mut self.space.row;
        if row.head == Cursor::ORIGIN {
            (row.head, row.floor) = (slice.end(), slice.end());
        }
        if row.floor != slice.end() {
            return if row.floor == slice.after { Appended::Stored } else { Appended::Conflict };
        }
        row.floor = slice.after;
        row.oldest_at = slice.records.first().map(|(first, _)| first.at.as_millis()).or(row.oldest_at);
        self.add_records(&slice.records);
        Appended::Stored
    }

    pub fn rewrite(&mut self, old: &Record, body: &[u8]) -> Result<bool> {
        let Some((_, topics)) =
            self.view.record(self.space, old.cursor.seq())?.filter(|(stored, _)| stored == old)
        else {
            return Ok(false);
        };
        let row = &mut self.space.row;
        row.bytes = (row.bytes + body.len() as u64).saturating_sub(old.body.len() as u64);
        self.trimmer.forget(row.number);
        self.changes.push(self.group.record(old.cursor, old.at, &topics, body));
        Ok(true)
    }

    pub fn stage(
        &mut self,
        ChunkId { blob, place, .. }: &ChunkId,
        bytes: &[u8],
        now: Timestamp,
    ) -> Result<()> {
        if self.status(blob)? != BlobStatus::Kept {
            self.changes.push(Change::Blob(
                blob.clone(),
                BlobStatus::Staged { expires: (now + STAGING).as_millis() },
            ));
        }
        self.changes.push(Change::Chunk(blob.clone(), *place, self.group.put(&[bytes])));
        Ok(())
    }

    pub fn discard(&mut self, blob: &BlobId) -> Result<()> {
        if let BlobStatus::Staged { .. } = self.status(blob)? {
            self.changes.push(Change::Blob(blob.clone(), BlobStatus::Deleted));
        }
        Ok(())
    }

    fn settle(&mut self, fate: &BlobFate, now: Timestamp) -> Result<()> {
        match fate {
            BlobFate::Keep(blob) if self.status(blob)?.is_live(now) => {
                self.changes.push(Change::Blob(blob.clone(), BlobStatus::Kept));
            }
            BlobFate::Keep(_) => {}
            BlobFate::Delete(blob) => self.changes.push(Change::Blob(blob.clone(), BlobStatus::Deleted)),
        }
        Ok(())
    }

    fn status(&self, blob: &BlobId) -> Result<BlobStatus> {
        self.view.blob(self.space, blob).map_err(about(self.space.name, "the list of files"))
    }

    fn add_records(&mut self, records: &[(Record, Topics)]) {
        for (Record { cursor, at, body }, topics) in records {
            self.space.row.bytes += body.len() as u64;
            self.space.row.uncounted += u64::from(topics.contains(&UNCOUNTED));
            self.space.row.is_expiring |= topics.contains(&EXPIRING);
            self.changes.push(self.group.record(*cursor, *at, topics, body));
        }
    }
}

/// Each puts a payload in the group, and returns the change that says what it is.
impl Group {
    pub fn record(&mut self, cursor: Cursor, at: Timestamp, topics: &Topics, body: &[u8]) -> Change {
        Change::Record(RecordEntry {
            cursor,
            at: at.as_millis(),
            topics: topics[..].into(),
            body: self.put(&[body]),
        })
    }

    pub fn receipt(&mut self, space: u64, Receipt { id, reply, expires }: &Receipt) -> Change {
        let (hash, payload) = (receipt_hash(space, id), self.put(&[id, reply]));
        Change::Receipt(ReceiptEntry { hash, space, expires: expires.as_millis(), payload })
    }

    pub fn checkpoint(&mut self, Checkpoint { cursor, state }: &Checkpoint) -> Change {
        Change::Checkpoint(CheckpointEntry { cursor: *cursor, state: self.put(&[state]) })
    }
}

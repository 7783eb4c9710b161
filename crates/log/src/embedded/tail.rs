//! The index's tail: what the journal holds past the watermark, in memory.
//!
//! Indexing an event by itself would dirty a page for it. The tail gathers many for each space, and is written to the
//! index as a whole.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    ops::RangeInclusive,
};

use foldhash::HashMap;

use super::{
    group::{Change, Update},
    rows::{BlobStatus, CheckpointEntry, ReceiptEntry, RecordEntry, SpaceNumber, SpaceRow, run_of},
    segment::{Location, Position},
};
use crate::{BlobId, SpaceId, Topic};

/// A tail is indexed once it has this many changes for each space, which spreads the cost of a space's rows thin.
const CHANGES_PER_SPACE: usize = 128;
/// The upper bounds limit memory, and what a start after a crash must read.
const MIN_CHANGES: usize = 64 << 10;
const MAX_CHANGES: usize = 1 << 20;
const MAX_SPACES: usize = 100_000;
const MAX_JOURNAL_BYTES: u64 = 256 << 20;

#[derive(Default)]
pub struct Tail {
    /// Tails are numbered in the order in which they are indexed.
    pub number: u64,
    pub spaces: HashMap<SpaceId, Recent>,
    /// Where in the journal it ends, unless it is empty.
    pub end: Position,
    /// The highest number of its spaces.
    pub last_space: SpaceNumber,
    pub journal_bytes: u64,
    /// Whether any of its spaces was deleted in it.
    pub has_deletions: bool,
    changes: usize,
}

/// What has happened to one space.
pub struct Recent {
    pub row: SpaceRow,
    /// The index does not have its name yet.
    pub is_new: bool,
    /// It was deleted, and may have been written to again since.
    pub was_deleted: bool,
    /// In order.
    pub records: VecDeque<RecordEntry>,
    /// The runs in which those are, under each of their topics.
    pub filed: BTreeSet<(Topic, u64)>,
    pub receipts: Vec<ReceiptEntry>,
    pub checkpoint: Option<CheckpointEntry>,
    pub blobs: BTreeMap<BlobId, BlobStatus>,
    pub chunks: BTreeMap<(BlobId, u32), Location>,
    /// Payloads that the index will never point to otherwise, and that a scrub must find.
    pub garbage: Vec<Location>,
}

impl Tail {
    pub fn new(number: u64) -> Self {
        Self { number, ..Self::default() }
    }

    /// At 1, it is due to be indexed.
    pub fn fullness(&self) -> usize {
        let changes = (self.spaces.len() * CHANGES_PER_SPACE).clamp(MIN_CHANGES, MAX_CHANGES);
        (self.changes / changes)
            .max(self.spaces.len() / MAX_SPACES)
            .max((self.journal_bytes / MAX_JOURNAL_BYTES) as usize)
    }

    /// Takes in the updates of a group that lies between two positions.
    pub fn apply(
        &mut self,
        updates: impl IntoIterator<Item = (SpaceId, Update)>,
        start: Position,
        end: Position,
    ) {
        for (name, Update { row, changes }) in updates {
            let recent = self.spaces.entry(name).or_insert_with(|| Recent::new(row));
            self.changes += changes.len();
            self.last_space = self.last_space.max(row.number);
            recent.row = row;
            changes.into_iter().for_each(|change| recent.apply(change));
            self.has_deletions |= recent.was_deleted;
        }
        self.journal_bytes += end.offset - start.offset;
        self.end = end;
    }
}

impl Recent {
    fn new(row: SpaceRow) -> Self {
        let (records, filed, receipts, checkpoint, blobs, chunks, garbage) = Default::default();
        Self {
            row,
            is_new: false,
            was_deleted: false,
            records,
            filed,
            receipts,
            checkpoint,
            blobs,
            chunks,
            garbage,
        }
    }

    fn apply(&mut self, change: Change) {
        let garbage = match change {
            Change::Named(name) => {
                self.is_new = true;
                Some(name)
            }
            Change::Record(entry) => {
                self.filed.extend(entry.topics.iter().map(|topic| (topic.clone(), run_of(entry.seq()))));
                merge(&mut self.records, entry)
            }
            Change::Receipt(entry) => {
                self.receipts.push(entry);
                None
            }
            Change::Checkpoint(entry) => self.checkpoint.replace(entry).map(|old| old.state),
            Change::Blob(blob, status) => {
                self.blobs.insert(blob, status);
                None
            }
            Change::Chunk(blob, place, payload) => self.chunks.insert((blob, place), payload),
            Change::Deleted => {
                self.was_deleted = true;
                None
            }
        };
        self.garbage.extend(garbage);
    }

    pub fn records_in(&self, seqs: &RangeInclusive<u64>) -> impl Iterator<Item = &RecordEntry> {
        let start = self.records.partition_point(|entry| entry.seq() < *seqs.start());
        self.records.range(start..).take_while(|entry| entry.seq() <= *seqs.end())
    }
}

/// Puts an entry in its place. Returns the body of the one that it replaces.
pub fn merge(entries: &mut VecDeque<RecordEntry>, entry: RecordEntry) -> Option<Location> {
    if entries.back().is_none_or(|last| last.seq() < entry.seq()) {
        entries.push_back(entry);
        return None;
    }
    match entries.binary_search_by_key(&entry.seq(), RecordEntry::seq) {
        Ok(place) => Some(std::mem::replace(&mut entries[place], entry).body),
        Err(place) => {
            entries.insert(place, entry);
            None
        }
    }
}

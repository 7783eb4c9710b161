//! Giving back the room of dead payloads.
//!
//! One walk over the index counts what is live in each segment. A second copies what is live in those that are mostly
//! dead to a new segment, where each space's records lie together. No count is kept between two compactions, so none
//! can drift and cost a live payload.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::{BufWriter, Write},
};

use tidewire_protocol::Timestamp;

use super::{
    failure::{Failure, Result},
    indexer::Upkeep,
    journal::SEGMENT_BYTES,
    key::{Key, Table},
    pointers::{Liveness, Visited, Walk},
    rows::Progress,
    segment::{Location, PayloadReader},
};

/// One compaction copies at most this part of the journal, which bounds the room that it needs.
const MOST_COPIED: u64 = 8;
/// A segment this small is merged into whatever is being written anyway.
const SMALL_SEGMENT_BYTES: u64 = SEGMENT_BYTES / 8;
/// The journal's own syncs wait behind a sync of the copies, so that must never have more to write than this.
const UNSYNCED_BYTES: u64 = 4 << 20;

impl Upkeep {
    /// Returns whether it left segments that are worth another compaction.
    pub fn compact(&mut self) -> Result<bool> {
        // What has expired by a moment before the flush cannot have been kept since.
        let now = Timestamp::now();
        self.flush()?;
        if !self.owes_scrub {
            self.remove_old_markers(now)?;
        }
        let mut sizes = self.shared.segments.list()?;
        let (writing, total) = (self.progress.watermark.segment, sizes.values().sum::<u64>());
        let existing = BTreeSet::from_iter(sizes.keys().copied());
        let is_finished = |segment: u32| segment % 2 == 1 || segment < writing;
        sizes.retain(|&segment, _| is_finished(segment));
        if sizes.is_empty() && self.progress.half_compacted.is_empty() {
            return Ok(false);
        }

        let mut live = BTreeMap::<u32, u64>::new();
        self.walk(now, |payload, liveness| {
            if liveness == Liveness::Live {
                // An empty payload needs its file as well.
                *live.entry(payload.segment).or_default() += u64::from(payload.length).max(1);
            }
            let is_gone = liveness == Liveness::Dead
                && is_finished(payload.segment)
                && !existing.contains(&payload.segment);
            Ok(if is_gone { Visited::Gone } else { Visited::Left })
        })?;
        // These go first, so that a disk that is too full for any copy still gets room.
        let dead = Vec::from_iter(
            sizes.extract_if(.., |segment, _| !live.contains_key(segment)).map(|(dead, _)| dead),
        );
        self.shared.wait_for_earlier_views();
        self.shared.segments.delete(dead)?;

        let (victims, left_some) = choose(&sizes, &live, &self.progress.half_compacted, total);
        if !victims.is_empty() {
            self.move_out_of(&victims, now)?;
            self.shared.wait_for_earlier_views();
            self.shared.segments.delete(victims)?;
        }
        if !self.progress.half_compacted.is_empty() {
            self.record(Progress { half_compacted: Vec::new(), ..self.progress.clone() })?;
        }
        self.index.empty_wal().map(|_| left_some)
    }

    fn walk(
        &mut self,
        now: Timestamp,
        mut visit: impl FnMut(&mut Location, Liveness) -> Result<Visited>,
    ) -> Result<()> {
        let mut walk = Walk::new(Key::all_of(Table::Entries), now);
        while !walk.is_done() {
            self.index.writing(|| walk.step(&self.index, &mut visit))?;
            self.between_steps()?;
        }
        Ok(())
    }

    fn move_out_of(&mut self, victims: &BTreeSet<u32>, now: Timestamp) -> Result<()> {
        let (segment, compactions) = (2 * self.progress.compactions + 1, self.progress.compactions + 1);
        let half_compacted = victims.iter().copied().chain([segment]).collect();
        self.record(Progress { compactions, half_compacted, ..self.progress.clone() })?;

        let shared = self.shared.clone();
        let mut copies =
            Copies { file: BufWriter::new(shared.segments.create(segment)?), length: 0, synced: 0 };
        let (mut payloads, mut walk) =
            (PayloadReader::new(&shared.segments), Walk::new(Key::all_of(Table::Entries), now));
        while !walk.is_done() {
            self.index.writing(|| {
                walk.step(&self.index, |payload, liveness| match liveness {
                    _ if !victims.contains(&payload.segment) => Ok(Visited::Left),
                    Liveness::Dead => Ok(Visited::Gone),
                    // A damaged payload is copied as it is, and goes on failing its checksum.
                    Liveness::Live => {
                        let offset = copies.append(&payloads.read_unverified(payload)?)?;
                        *payload = Location { segment, offset, ..*payload };
                        Ok(Visited::Moved)
                    }
                })?;
                copies.sync()
            })?;
            self.between_steps()?;
        }
        Ok(())
    }
}

/// The segments to empty, and whether others had to be left for next time.
fn choose(
    sizes: &BTreeMap<u32, u64>,
    live: &BTreeMap<u32, u64>,
    half_compacted: &[u32],
    total: u64,
) -> (BTreeSet<u32>, bool) {
    let mut victims =
        BTreeSet::from_iter(sizes.keys().copied().filter(|segment| half_compacted.contains(segment)));
    let mut mostly_dead = Vec::from_iter(sizes.keys().filter(|segment| live[segment] < sizes[segment] / 2));
    mostly_dead.sort_by_key(|segment| live[segment] * 1000 / sizes[segment]);
    let mut allowance = (total / MOST_COPIED).max(SEGMENT_BYTES);
    for segment in mostly_dead {
        if allowance == 0 {
            return (victims, true);
        }
        allowance = allowance.saturating_sub(live[segment]);
        victims.insert(*segment);
    }
    if !victims.is_empty() {
        victims.extend(sizes.keys().filter(|segment| sizes[segment] < SMALL_SEGMENT_BYTES));
    }
    (victims, false)
}

/// The segment that a compaction writes. It holds payloads and nothing else.
struct Copies {
    file: BufWriter<File>,
    length: u64,
    synced: u64,
}

impl Copies {
    /// Returns the payload's offset.
    fn append(&mut self, payload: &[u8]) -> Result<u64> {
        if self.length - self.synced >= UNSYNCED_BYTES {
            self.sync()?;
        }
        self.file.write_all(payload)?;
        self.length += payload.len() as u64;
        Ok(self.length - payload.len() as u64)
    }

    fn sync(&mut self) -> Result<()> {
        if self.synced < self.length {
            self.file.flush()?;
            self.file.get_ref().sync_data().map_err(Failure::Sync)?;
            self.synced = self.length;
        }
        Ok(())
    }
}

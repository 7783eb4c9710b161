//! Erasing: overwriting with zeros every dead payload of some spaces, where it lies.
//!
//! It reads only those spaces' rows, needs no room, and holds no lock that a write needs.

use std::{collections::VecDeque, fs::File, os::unix::fs::FileExt};

use tidewire_protocol::Timestamp;

use super::{
    failure::{Failure, Result},
    index::decode,
    indexer::Upkeep,
    key::{Key, first_number},
    pointers::{Liveness, Visited, Walk},
    rows::{SpaceNumber, SpaceRow},
    segment::{Location, Segments},
};

/// One transaction goes on to further rows and spaces until it has found this many, so that small ones share a sync.
const PAYLOADS_AT_ONCE: usize = 4096;
/// The journal's own syncs wait behind a sync of the zeros, so that must never have more to write than this.
const UNSYNCED_BYTES: u64 = 4 << 20;
/// The least that overwriting anything makes the disk write.
const PAGE_BYTES: u64 = 4 << 10;

impl Upkeep {
    pub fn scrub(&mut self, name: &str) -> Result<()> {
        let now = self.index_all_copies()?;
        let space = self.index.get(&Key::space(name))?.map(|row: SpaceRow| row.number);
        self.overwrite_dead(space, now)?;
        self.index.empty_wal().map(drop)
    }

    /// Scrubs every space that was deleted, also before a crash.
    pub fn scrub_deleted(&mut self) -> Result<()> {
        let now = self.index_all_copies()?;
        let deleted = self.unscrubbed()?;
        self.overwrite_dead(deleted.iter().map(|&(space, _)| space), now)?;
        self.index.writing(|| {
            // One that was deleted once more meanwhile needs another scrub.
            let unchanged = self.unscrubbed()?.into_iter().filter(|each| deleted.binary_search(each).is_ok());
            unchanged
                .map(|(space, _)| Key::unscrubbed().and_number(space))
                .try_for_each(|key| self.index.delete(&key))
        })?;
        self.owes_scrub = !self.index.empty_wal()? || !self.unscrubbed()?.is_empty();
        Ok(())
    }

    /// The deleted spaces that await a scrub, in order, each with the tail in which it was last deleted.
    pub fn unscrubbed(&self) -> Result<Vec<(SpaceNumber, u64)>> {
        let mut deleted = Vec::new();
        self.index.for_each(&Key::unscrubbed(), |row| {
            deleted.push((first_number(row.key), decode(row.value)?));
            Ok(())
        })?;
        Ok(deleted)
    }

    /// Makes the index point to every copy of every payload. Returns a time from before that.
    fn index_all_copies(&mut self) -> Result<Timestamp> {
        let now = Timestamp::now();
        if !self.progress.half_compacted.is_empty() {
            self.compact()?;
        }
        self.flush().map(|()| now)
    }

    fn overwrite_dead(
        &mut self,
        spaces: impl IntoIterator<Item = SpaceNumber>,
        now: Timestamp,
    ) -> Result<()> {
        let mut walks =
            VecDeque::from_iter(spaces.into_iter().map(|space| Walk::new(Key::entries_of(space), now)));
        while !walks.is_empty() {
            // The index forgets a payload only once its zeros are on the disk.
            self.index.writing(|| {
                let (mut dead, mut found) = (Vec::new(), 0);
                while let Some(walk) = walks.front_mut().filter(|_| found < PAYLOADS_AT_ONCE) {
                    walk.step(&self.index, |payload, liveness| {
                        found += 1;
                        if liveness == Liveness::Live {
                            return Ok(Visited::Left);
                        }
                        dead.push(*payload);
                        Ok(Visited::Gone)
                    })?;
                    walks.pop_front_if(|walk| walk.is_done());
                }
                overwrite(&self.shared.segments, dead)
            })?;
            self.between_steps()?;
        }
        Ok(())
    }
}

fn overwrite(segments: &Segments, mut payloads: Vec<Location>) -> Result<()> {
    let sync = |file: &File| file.sync_data().map_err(Failure::Sync);
    payloads.sort_unstable_by_key(|payload| (payload.segment, payload.offset));
    for payloads in payloads.chunk_by(|one, next| one.segment == next.segment) {
        let Some(file) = segments.open_to_write(payloads[0].segment)? else { continue };
        let (mut unsynced, mut last_end) = (0, 0);
        for payload in payloads {
            file.write_all_at(&vec![0; payload.length as usize], payload.offset)?;
            unsynced += u64::from(payload.length) + payload.offset.saturating_sub(last_end).min(PAGE_BYTES);
            last_end = payload.end();
            if unsynced >= UNSYNCED_BYTES {
                unsynced = 0;
                sync(&file)?;
            }
        }
        sync(&file)?;
    }
    Ok(())
}

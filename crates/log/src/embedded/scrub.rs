//! Erasing: overwriting with zeros every dead payload of one space, where it lies.
//!
//! It reads only that space's rows, needs no room, and holds no lock that a write needs.

use std::{fs::File, os::unix::fs::FileExt};

use tidewire_protocol::Timestamp;

use super::{
    failure::{Failure, Result},
    indexer::Upkeep,
    key::Key,
    pointers::{Liveness, Visited, Walk},
    rows::SpaceRow,
    segment::{Location, Segments},
};

/// The journal's own syncs wait behind a sync of the zeros, so that must never have more to write than this.
const UNSYNCED_BYTES: u64 = 4 << 20;
/// The least that overwriting anything makes the disk write.
const PAGE_BYTES: u64 = 4 << 10;

impl Upkeep {
    pub fn scrub(&mut self, name: &str) -> Result<()> {
        let now = Timestamp::now();
        if !self.progress.half_compacted.is_empty() {
            self.compact()?;
        }
        self.flush()?;
        let Some(SpaceRow { number, .. }) = self.index.get(&Key::space(name))? else { return Ok(()) };
        let (shared, mut walk) = (self.shared.clone(), Walk::new(Key::entries_of(number), now));
        while !walk.is_done() {
            // The index forgets a payload only once its zeros are on the disk.
            self.index.writing(|| {
                let mut dead = Vec::new();
                walk.step(&self.index, |payload, liveness| match liveness {
                    Liveness::Live => Ok(Visited::Left),
                    Liveness::Dead => {
                        dead.push(*payload);
                        Ok(Visited::Gone)
                    }
                })?;
                overwrite(&shared.segments, dead)
            })?;
            self.between_steps()?;
        }
        self.index.empty_wal().map(drop)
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

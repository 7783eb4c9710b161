//! Going through the payloads that the index points to, for [compaction](super::compact) and for a
//! [scrub](super::scrub).
//!
//! The index points to dead payloads too, until they are gone from the files: a trimmed record stays in its run, and
//! what was replaced or deleted gets a row of garbage. So all that a space ever wrote can be found.

use std::{collections::BTreeSet, ops::ControlFlow};

use serde::Serialize;
use tidewire_protocol::Timestamp;

use super::{
    failure::Result,
    flush::delete_blob,
    index::{Direction, Index, decode},
    key::{Key, first_number, kind, text},
    rows::{BlobStatus, CheckpointEntry, ReceiptEntry, RecordEntry, SpaceNumber, SpaceRow},
    segment::Location,
};
use crate::SpaceId;

const ROWS_PER_STEP: usize = 256;

/// What a visitor did with a payload.
#[derive(Clone, Copy, PartialEq)]
pub enum Visited {
    Left,
    /// It changed the location of a live one.
    Moved,
    /// A dead one is gone from the files, so the index can forget it.
    Gone,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Liveness {
    Live,
    Dead,
}

/// A walk over the rows that begin with one prefix, a few at a time, so that other work can be done in between.
pub struct Walk {
    prefix: Key,
    next: Option<Key>,
    now: Timestamp,
    /// The last space that was met, and the sequence number of its floor.
    floor: (SpaceNumber, u64),
}

impl Walk {
    /// Receipts and staged blobs are dead if they have expired by `now`.
    pub fn new(prefix: Key, now: Timestamp) -> Self {
        Self { next: Some(prefix.clone()), prefix, now, floor: (0, 0) }
    }

    pub fn is_done(&self) -> bool {
        self.next.is_none()
    }

    /// Visits the payloads of the next rows, and changes the rows to match. It must run in a transaction.
    pub fn step(
        &mut self,
        index: &Index,
        mut visit: impl FnMut(&mut Location, Liveness) -> Result<Visited>,
    ) -> Result<()> {
        let (Some(start), mut rows) = (self.next.take(), Vec::new()) else { return Ok(()) };
        index.scan(&self.prefix, &start, Direction::Ascending, |row| {
            let key = self.prefix.clone().and(row.key);
            if rows.len() == ROWS_PER_STEP {
                self.next = Some(key);
                return Ok(ControlFlow::Break(()));
            }
            rows.push((key, row.value.to_vec()));
            Ok(ControlFlow::Continue(()))
        })?;
        // Deleting a blob changes other rows, so it waits until those that were read have been written.
        let mut expired = Vec::new();
        for (key, value) in &rows {
            let (space, kind, rest) = key.parts();
            let row = RowEdit { index, key, visit: &mut visit };
            match kind {
                kind::RUN => {
                    let (floor, entries) = (self.floor(index, space)?, decode(value)?);
                    row.run(entries, floor, (space, first_number(rest)))?;
                }
                kind::RECEIPTS => {
                    let is_live = |receipt: &ReceiptEntry| receipt.is_live(self.now);
                    row.list(&mut decode(value)?, is_live, |receipt| &mut receipt.payload)?;
                }
                kind::CHECKPOINT => {
                    row.one(decode(value)?, Liveness::Live, |entry: &mut CheckpointEntry| &mut entry.state)?
                }
                kind::CHUNK => row.one(decode(value)?, Liveness::Live, |chunk| chunk)?,
                kind::GARBAGE => row.one(decode(value)?, Liveness::Dead, |payload| payload)?,
                kind::BLOB if !decode::<BlobStatus>(value)?.is_live(self.now) => {
                    expired.push((space, text(rest)))
                }
                _ => {}
            }
        }
        expired.into_iter().try_for_each(|(space, blob)| delete_blob(index, space, blob))
    }

    fn floor(&mut self, index: &Index, space: SpaceNumber) -> Result<u64> {
        if self.floor.0 != space {
            let name: SpaceId = index.require(&Key::name(space))?;
            self.floor = (space, index.require::<SpaceRow>(&Key::space(&name))?.floor.seq());
        }
        Ok(self.floor.1)
    }
}

struct RowEdit<'a, F> {
    index: &'a Index,
    key: &'a Key,
    visit: &'a mut F,
}

impl<F: FnMut(&mut Location, Liveness) -> Result<Visited>> RowEdit<'_, F> {
    fn one<T: Serialize>(
        self,
        mut value: T,
        liveness: Liveness,
        payload: fn(&mut T) -> &mut Location,
    ) -> Result<()> {
        match (self.visit)(payload(&mut value), liveness)? {
            Visited::Left => Ok(()),
            Visited::Moved => self.index.put(self.key, &value),
            Visited::Gone => self.index.delete(self.key),
        }
    }

    /// Returns the items that it took out.
    fn list<T: Serialize>(
        self,
        items: &mut Vec<T>,
        is_live: impl Fn(&T) -> bool,
        payload: fn(&mut T) -> &mut Location,
    ) -> Result<Vec<T>> {
        let (mut gone, mut is_changed) = (Vec::new(), false);
        for mut item in std::mem::replace(items, Vec::with_capacity(items.len())) {
            let liveness = if is_live(&item) { Liveness::Live } else { Liveness::Dead };
            let visited = (self.visit)(payload(&mut item), liveness)?;
            is_changed |= visited != Visited::Left;
            if visited == Visited::Gone { gone.push(item) } else { items.push(item) }
        }
        if items.is_empty() {
            self.index.delete(self.key)?;
        } else if is_changed {
            self.index.put(self.key, items)?;
        }
        Ok(gone)
    }

    fn run(self, mut entries: Vec<RecordEntry>, floor: u64, (space, run): (SpaceNumber, u64)) -> Result<()> {
        let index = self.index;
        let gone = self.list(&mut entries, |entry| entry.seq() > floor, |entry| &mut entry.body)?;
        for topic in BTreeSet::from_iter(gone.iter().flat_map(|entry| &entry.topics)) {
            if !entries.iter().any(|entry| entry.topics.contains(topic)) {
                index.delete(&Key::filed(space, topic).and_number(run))?;
            }
        }
        Ok(())
    }
}

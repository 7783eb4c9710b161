//! The store as an export reads it. A backup fails at the first damage; a salvage notes it and reads around it.
//!
//! In place of a record that is lost, a salvage puts a [gap](Record::is_gap). It adds one more after the head, which is
//! how the hub knows that nobody can follow the space from an earlier cursor.

use std::collections::BTreeSet;

use bytes::Bytes;
use tidewire_protocol::{Cursor, Timestamp};

use crate::{
    Checkpoint, Extent, Log, LogError, Lost, Record, Result, Slice, SpaceId, Topics,
    bulk::{SLICE_BYTES, SLICE_RECORDS},
};

const MOST_NAMED: usize = 1000;

/// What is wrong with a store.
#[derive(Default)]
pub struct Damage {
    /// Each names one thing. There are at most 1,000.
    pub findings: BTreeSet<String>,
    /// How many events could not be read. A salvage has a gap for each.
    pub lost_events: u64,
    /// The spaces that have lost a record or their checkpoint.
    pub(super) with_gaps: BTreeSet<SpaceId>,
}

pub struct Source<'a> {
    pub log: &'a dyn Log,
    /// Absent if damage is to fail the export.
    pub damage: Option<&'a mut Damage>,
}

impl Source<'_> {
    /// None if it is damaged, and that is to be borne.
    pub fn bear<T>(&mut self, read: Result<T>) -> Result<Option<T>> {
        match (read, &mut self.damage) {
            (Err(LogError::Damaged(what)), Some(Damage { findings, .. })) => {
                if findings.len() < MOST_NAMED {
                    findings.insert(what);
                }
                Ok(None)
            }
            (read, _) => read.map(Some),
        }
    }

    /// The same, for a part of a space's history.
    fn bear_gap<T>(&mut self, space: &SpaceId, read: Result<T>) -> Result<Option<T>> {
        let found = self.bear(read)?;
        if let (None, Some(damage)) = (&found, &mut self.damage) {
            damage.with_gaps.insert(space.clone());
        }
        Ok(found)
    }

    /// The gap that goes after the head, if an earlier reading found that the space needs one.
    pub fn last_gap(&self, space: &SpaceId, head: Cursor) -> Option<Slice> {
        let gap = || gap(Cursor::new(head.seq() + 1, rand::random()), self.log.now());
        self.damage.as_ref()?.with_gaps.contains(space).then(|| Slice { after: head, records: vec![gap()] })
    }

    /// A space's checkpoint, and its extent just after that was read.
    pub async fn outline(&mut self, space: &SpaceId) -> Result<Option<(Option<Checkpoint>, Extent)>> {
        let (mut checkpoint, extent) =
            (self.log.checkpoint(space).await, self.log.bulk().extent(space).await);
        let Some(extent) = self.bear(extent)? else { return Ok(None) };
        // Trimming never passes the checkpoint, so one that was missing a moment ago must be there now.
        if matches!(checkpoint, Ok(None))
            && extent.floor != Cursor::ORIGIN
            && self.log.checkpoint(space).await?.is_none()
        {
            checkpoint = Err(LogError::damaged(space, "the checkpoint"));
        }
        let stand_in = || Some(Checkpoint { cursor: extent.floor, state: Bytes::new() });
        Ok(Some((self.bear_gap(space, checkpoint)?.unwrap_or_else(stand_in), extent)))
    }

    pub async fn slice(&mut self, space: &SpaceId, through: Cursor) -> Result<Result<Slice, Lost>> {
        let store = self.log.bulk();
        match store.slice(space, through).await {
            Err(LogError::Damaged(_)) if self.damage.is_some() => {}
            read => return read,
        }
        let (floor, mut bytes, mut at) = (store.extent(space).await?.floor, 0, self.log.now());
        let mut slice = Slice { after: floor, records: Vec::new() };
        for seq in (floor.seq() + 1..=through.seq()).rev() {
            let read = self.bear_gap(space, store.record(space, seq).await)?;
            if let (None, Some(damage)) = (&read, &mut self.damage) {
                damage.lost_events += 1;
            }
            let (record, topics) = match read {
                // The next slice is asked for by its cursor, so this one must end at a record that is sound.
                Some(Some((record, _))) if slice.records.len() >= SLICE_RECORDS || bytes >= SLICE_BYTES => {
                    slice.after = record.cursor;
                    break;
                }
                Some(Some(sound)) => sound,
                Some(None) => return Ok(Err(Lost::Expired)),
                None => gap(if seq == through.seq() { through } else { Cursor::new(seq, 0) }, at),
            };
            (bytes, at) = (bytes + record.body.len(), record.at);
            slice.records.push((record, topics));
        }
        slice.records.reverse();
        Ok(Ok(slice))
    }
}

fn gap(cursor: Cursor, at: Timestamp) -> (Record, Topics) {
    (Record { cursor, at, body: Bytes::new() }, Topics::new())
}

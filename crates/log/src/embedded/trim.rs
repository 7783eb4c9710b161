//! Retention. Trimming only raises a space's floor; [compaction](super::compact) frees the room later.

use std::collections::VecDeque;

use foldhash::HashMap;
use tidewire_protocol::Cursor;

use super::{
    failure::Failure,
    rows::{SpaceNumber, SpaceRow, run_of},
    view::{Space, View, within_run},
};
use crate::{Batch, LogError, Result, Retention, UNCOUNTED};

/// At most about 2 KB each.
const MAX_SPACES_REMEMBERED: usize = 50_000;

/// A space at its limit trims a record with every append. So this remembers the rest of the run that it is in.
#[derive(Default)]
pub struct Trimmer(HashMap<SpaceNumber, VecDeque<Oldest>>);

/// What trimming must know of a record.
#[derive(Clone, Copy)]
struct Oldest {
    cursor: Cursor,
    at: i64,
    bytes: u32,
    is_uncounted: bool,
}

impl Trimmer {
    pub fn forget(&mut self, space: SpaceNumber) {
        self.0.remove(&space);
    }

    /// `row` is that of the space `before` with `batch` added.
    pub fn trim(
        &mut self,
        view: &View,
        before: Space,
        row: &mut SpaceRow,
        batch: &Batch,
        keep: Retention,
    ) -> Result<()> {
        let cutoff = (batch.now - keep.age).as_millis();
        let is_over = |row: &SpaceRow| {
            (row.head.seq() - row.floor.seq()).saturating_sub(row.uncounted) > keep.events
                || row.bytes > keep.bytes
                || row.oldest_at.is_some_and(|at| at < cutoff)
        };
        if !is_over(row) {
            return Ok(());
        }
        if self.0.len() > MAX_SPACES_REMEMBERED {
            self.0.clear();
        }
        let remembered = self.0.entry(row.number).or_default();
        let mut record = |seq: u64| match seq.checked_sub(before.row.head.seq() + 1) {
            None => stored(view, before, seq, remembered).map(Some),
            Some(place) => Ok(batch.records.get(place as usize).map(|(record, topics)| Oldest {
                cursor: record.cursor,
                at: record.at.as_millis(),
                bytes: record.body.len() as u32,
                is_uncounted: topics.contains(&UNCOUNTED),
            })),
        };
        let mut oldest = record(row.floor.seq() + 1)?;
        while let Some(Oldest { cursor, bytes, is_uncounted, .. }) = oldest
            && row.checkpoint.is_some_and(|checkpoint| cursor.seq() <= checkpoint)
            && is_over(row)
        {
            oldest = record(cursor.seq() + 1)?;
            (row.floor, row.oldest_at) = (cursor, oldest.map(|next| next.at));
            row.bytes = row.bytes.saturating_sub(bytes.into());
            row.uncounted = row.uncounted.saturating_sub(is_uncounted.into());
        }
        Ok(())
    }
}

fn stored(view: &View, space: Space, seq: u64, remembered: &mut VecDeque<Oldest>) -> Result<Oldest> {
    while remembered.pop_front_if(|first| first.cursor.seq() != seq).is_some() {}
    if remembered.is_empty() {
        match view.entries(space, within_run(run_of(seq), &(seq..=space.row.head.seq()))) {
            Ok(entries) => remembered.extend(entries.iter().map(|entry| Oldest {
                cursor: entry.cursor,
                at: entry.at,
                bytes: entry.body.length,
                is_uncounted: entry.is_uncounted(),
            })),
            // Damage must not stop a space's writes, and trimming is how it leaves the store.
            Err(Failure::Damaged) => {
                let at = space.row.oldest_at.unwrap_or_default();
                return Ok(Oldest { cursor: Cursor::new(seq, 0), at, bytes: 0, is_uncounted: false });
            }
            Err(other) => return Err(LogError::Unavailable(other.to_string())),
        }
    }
    Ok(remembered[0])
}

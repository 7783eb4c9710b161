//! Deleted spaces in the index.
//!
//! A space keeps its number when it is deleted, and so its receipts. When the deletion is indexed, its row moves to the
//! name of its [marker](MarkerId). A [scrub](super::scrub) then overwrites what it wrote in the journal, and SQLite
//! overwrites the rows that held its name.

use std::{ops::ControlFlow, time::Duration};

use smol_str::format_smolstr;
use tidewire_protocol::Timestamp;

use super::{
    failure::Result,
    index::{Direction, Index, decode},
    indexer::Upkeep,
    key::{Key, text},
    rows::{SpaceNumber, SpaceRow},
    tail::Recent,
};
use crate::{MARKER_LIFE, MarkerId, SpaceId};

/// It is a control character, so no venue's name begins with it.
pub const MARKER_PREFIX: &str = "\x7f";
/// A marker is passed over for this long before it is removed, so no write that found it can still be on its way.
const GRACE: Duration = Duration::from_secs(3600);
const MARKERS_PER_STEP: usize = 4096;

pub fn marker_name(id: MarkerId) -> SpaceId {
    format_smolstr!("{MARKER_PREFIX}{id}")
}

pub fn is_marker_name(name: &str) -> bool {
    name.starts_with(MARKER_PREFIX)
}

/// The name that a space has once it is deleted. A marker that comes from a backup has never had another.
pub fn name_after_deletion(name: &str) -> SpaceId {
    if is_marker_name(name) { name.into() } else { marker_name(MarkerId::of(name)) }
}

pub fn has_lapsed(marker: &SpaceRow, now: Timestamp) -> bool {
    marker.deleted_at.is_some_and(|at| at < (now - MARKER_LIFE).as_millis())
}

/// Stores a space's row, under its own name or its marker's. `tail` is the number of the tail that it comes from.
pub fn put_row(index: &Index, name: &str, recent: &Recent, tail: u64) -> Result<()> {
    let Recent { row, is_new, was_deleted, .. } = recent;
    if *was_deleted {
        index.put(&Key::unscrubbed().and_number(row.number), &tail)?;
    }
    if !is_new && !was_deleted {
        return index.put(&Key::space(name), row);
    }
    let marker = name_after_deletion(name);
    match index.previous::<SpaceRow>(&Key::space(&marker))? {
        Some(lapsed) if lapsed.number != row.number => remove(index, &marker, lapsed.number)?,
        Some(_) => index.delete(&Key::space(&marker))?,
        None => {}
    }
    if row.is_deleted() {
        index.delete(&Key::space(name))?;
    }
    let name = if row.is_deleted() { &marker } else { name };
    index.put(&Key::name(row.number), name)?;
    index.put(&Key::space(name), row)
}

fn remove(index: &Index, marker: &str, number: SpaceNumber) -> Result<()> {
    [Key::space(marker), Key::name(number), Key::checkpoint(number)]
        .iter()
        .try_for_each(|key| index.delete(key))
}

impl Upkeep {
    /// Removes the markers that have lapsed. Every deletion must have been scrubbed.
    pub fn remove_old_markers(&mut self, now: Timestamp) -> Result<()> {
        let all = Key::space(MARKER_PREFIX);
        let mut next = Some(all.clone());
        while let Some(start) = next.take() {
            let (mut seen, mut lapsed) = (0, Vec::new());
            self.index.scan(&all, &start, Direction::Ascending, |found| {
                seen += 1;
                if seen > MARKERS_PER_STEP {
                    next = Some(all.clone().and(found.key));
                    return Ok(ControlFlow::Break(()));
                }
                let row = decode(found.value)?;
                if has_lapsed(&row, now - GRACE) {
                    lapsed.push(([MARKER_PREFIX, text(found.key)].concat(), row.number));
                }
                Ok(ControlFlow::Continue(()))
            })?;
            let index = &self.index;
            index
                .writing(|| lapsed.iter().try_for_each(|(marker, number)| remove(index, marker, *number)))?;
            self.between_steps()?;
        }
        Ok(())
    }
}

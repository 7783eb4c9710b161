//! Copies a store of format 2, which kept everything in SQLite's tables, into an empty one of today's.
//!
//! The old store is only read. A copy that is cut short is thrown away, and begun again by the next start.

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use rusqlite::{Connection, Row};
use tidewire_protocol::{Cursor, Timestamp};

use super::{
    directory::INDEX,
    failure::{Failure, Result},
    group::{Change, Group, Update},
    index::Index,
    indexer::Upkeep,
    journal::Journal,
    rows::{BlobStatus, Progress, RecordEntry, SpaceRow},
    segment::{Location, Segments},
    tail::Tail,
    view::Shared,
};
use crate::{Checkpoint, Receipt, SpaceId, Topic, Topics};

const GROUP_BYTES: usize = 2 << 20;
const GROUP_CHANGES: usize = 10_000;
const REPORT_EVERY: Duration = Duration::from_secs(2);
/// More missing events in a row than this mean that it is the head or the floor that is damaged.
const LONGEST_HOLE: u64 = 1_000_000;

pub fn upgrade(old: &Path, new: &Path) -> Result<()> {
    let old = Index::connect(&old.join(INDEX))?.db;
    let shared = Arc::new(Shared::new(Segments::of(new), Default::default(), Tail::default()));
    let mut journal = Journal::resume(&shared.segments, Progress::default().watermark)?;
    let mut copy = Copy {
        group: journal.next_group(&shared.segments)?,
        journal,
        upkeep: Upkeep::new(shared, Index::connect(&new.join(INDEX))?, Progress::default()),
        changes: 0,
        events_copied: 0,
        events: old
            .query_row("SELECT coalesce(sum(head_seq - floor_seq), 0) FROM spaces", [], |row| row.get(0))?,
        reported_at: Instant::now(),
    };
    tracing::info!(
        events = copy.events,
        "upgrading the store, which needs room for a second copy of it meanwhile"
    );

    // A blob could be staged before its space had a row.
    let spaces = "SELECT name, id, head_seq, head_mark, floor_seq, floor_mark, bytes, oldest_at,
                      (SELECT seq FROM checkpoints WHERE space = id) FROM spaces
                  UNION ALL SELECT DISTINCT space, 0, 0, 0, 0, 0, 0, NULL, NULL FROM blobs
                      WHERE space NOT IN (SELECT name FROM spaces)";
    let mut number = 0;
    for_each(&old, spaces, [], |found| {
        number += 1;
        let (head, floor, bytes) =
            (cursor(found, 2)?, cursor(found, 4)?, found.get::<_, i64>(6)?.cast_unsigned());
        let checkpoint = found.get::<_, Option<i64>>(8)?.map(i64::cast_unsigned);
        let row = SpaceRow {
            number,
            head,
            floor,
            checkpoint,
            bytes,
            oldest_at: found.get(7)?,
            ..SpaceRow::UNWRITTEN
        };
        copy.space(&old, found.get(1)?, &Space { name: found.get::<_, String>(0)?.into(), row })
    })?;
    copy.store_group()?;
    copy.upkeep.flush()?;
    for_each(&old, "SELECT name, value FROM settings", [], |setting| {
        copy.upkeep.set_once(&setting.get::<_, String>(0)?, setting.get::<_, Vec<u8>>(1)?.into()).map(drop)
    })?;
    tracing::info!(spaces = number, events = copy.events, "the store is upgraded");
    Ok(())
}

struct Space {
    name: SpaceId,
    row: SpaceRow,
}

struct Copy {
    journal: Journal,
    group: Group,
    upkeep: Upkeep,
    /// In the group.
    changes: usize,
    events_copied: i64,
    events: i64,
    reported_at: Instant,
}

impl Copy {
    /// `id` is the space's number in the old store.
    fn space(&mut self, old: &Connection, id: i64, space: &Space) -> Result<()> {
        self.add(space, |group| Change::Named(group.put(&[space.name.as_bytes()])))?;

        let mut next = space.row.floor.seq() + 1;
        let records = "SELECT seq, mark, at, topics, body FROM records WHERE space = ? ORDER BY seq";
        for_each(old, records, [id], |record| {
            let (cursor, at, body) =
                (cursor(record, 0)?, Timestamp::from_millis(record.get(2)?), blob(record, 4)?);
            let topics =
                record.get::<_, Option<String>>(3)?.map(|listed| serde_json::from_str::<Vec<Topic>>(&listed));
            let Ok(topics) = topics.transpose().map(|topics| Topics::from(topics.unwrap_or_default())) else {
                return Ok(());
            };
            if space.row.keeps(cursor.seq()) {
                self.hole(old, id, space, std::mem::replace(&mut next, cursor.seq() + 1)..cursor.seq())?;
                self.events_copied += 1;
                self.add(space, |group| group.record(cursor, at, &topics, body))?;
            }
            Ok(())
        })?;
        self.hole(old, id, space, next..space.row.head.seq() + 1)?;

        for_each(old, "SELECT seq, mark, state FROM checkpoints WHERE space = ?", [id], |found| {
            let checkpoint =
                Checkpoint { cursor: cursor(found, 0)?, state: found.get::<_, Vec<u8>>(2)?.into() };
            self.add(space, |group| group.checkpoint(&checkpoint))
        })?;
        let receipts = "SELECT id, reply, expires FROM receipts WHERE space = ? AND +expires > ?";
        for_each(old, receipts, [id, Timestamp::now().as_millis()], |found| {
            let (reply, expires) =
                (found.get::<_, Vec<u8>>(1)?.into(), Timestamp::from_millis(found.get(2)?));
            let receipt = Receipt { id: found.get(0)?, reply, expires };
            self.add(space, |group| group.receipt(space.row.number, &receipt))
        })?;
        for_each(old, "SELECT id, name, expires FROM blobs WHERE space = ?", [space.name.as_str()], |found| {
            let name = crate::BlobId::from(found.get::<_, String>(1)?);
            let status = found
                .get::<_, Option<i64>>(2)?
                .map_or(BlobStatus::Kept, |expires| BlobStatus::Staged { expires });
            self.add(space, |_| Change::Blob(name.clone(), status))?;
            for_each(
                old,
                "SELECT place, bytes FROM chunks WHERE blob = ?",
                [found.get::<_, i64>(0)?],
                |chunk| {
                    let (place, bytes) = (chunk.get(0)?, blob(chunk, 1)?);
                    self.add(space, |group| Change::Chunk(name.clone(), place, group.put(&[bytes])))
                },
            )
        })
    }

    /// Records that the old store has lost stay lost, so that whoever needs one is told.
    fn hole(&mut self, old: &Connection, id: i64, space: &Space, seqs: std::ops::Range<u64>) -> Result<()> {
        if seqs.is_empty() {
            return Ok(());
        } else if seqs.end - seqs.start > LONGEST_HOLE {
            return Err(Failure::Damaged);
        }
        let (first, last) = (seqs.start, seqs.end - 1);
        tracing::error!(space = %space.name, first, last, "the store is damaged: events are missing; run `tidewire check`");
        let mut topics = Vec::new();
        let filed = "SELECT DISTINCT topic FROM filed WHERE space = ? AND seq BETWEEN ? AND ?";
        for_each(old, filed, [id, first.cast_signed(), last.cast_signed()], |filed| {
            topics.push(Topic::from(filed.get::<_, String>(0)?));
            Ok(())
        })?;
        let (head, at) = (space.row.head, space.row.oldest_at.unwrap_or_default());
        seqs.into_iter().try_for_each(|seq| {
            let cursor = if seq == head.seq() { head } else { Cursor::new(seq, 0) };
            self.add(space, |_| {
                Change::Record(RecordEntry { cursor, at, topics: topics[..].into(), body: Location::LOST })
            })
        })
    }

    fn add(&mut self, space: &Space, change: impl FnOnce(&mut Group) -> Change) -> Result<()> {
        let change = change(&mut self.group);
        match self.group.updates.last_mut() {
            Some((name, update)) if *name == space.name => update.changes.push(change),
            _ => self
                .group
                .updates
                .push((space.name.clone(), Update { row: space.row, changes: smallvec::smallvec![change] })),
        }
        self.changes += 1;
        if self.group.len() >= GROUP_BYTES || self.changes >= GROUP_CHANGES {
            self.store_group()
        } else {
            Ok(())
        }
    }

    fn store_group(&mut self) -> Result<()> {
        let shared = self.upkeep.shared.clone();
        self.journal.append(&mut self.group)?;
        let end = self.journal.end();
        let Group { start, updates, .. } =
            std::mem::replace(&mut self.group, self.journal.next_group(&shared.segments)?);
        shared.tails().live.write().apply(updates, start, end);
        self.changes = 0;
        if self.reported_at.elapsed() >= REPORT_EVERY {
            self.reported_at = Instant::now();
            tracing::info!(
                "upgrading the store: {} of {} events are copied",
                self.events_copied,
                self.events
            );
        }
        self.upkeep.between_steps()
    }
}

fn for_each(
    db: &Connection,
    sql: &str,
    parameters: impl rusqlite::Params,
    mut visit: impl FnMut(&Row) -> Result<()>,
) -> Result<()> {
    let mut select = db.prepare_cached(sql)?;
    let mut rows = select.query(parameters)?;
    while let Some(row) = rows.next()? {
        visit(row)?;
    }
    Ok(())
}

/// The cursor in columns `first` and `first + 1`.
fn cursor(row: &Row, first: usize) -> Result<Cursor> {
    Ok(Cursor::new(row.get::<_, i64>(first)?.cast_unsigned(), row.get::<_, i64>(first + 1)?.cast_unsigned()))
}

fn blob<'a>(row: &'a Row, column: usize) -> Result<&'a [u8]> {
    row.get_ref(column)?.as_blob().map_err(|_| Failure::Damaged)
}

//! Writing a tail to the index.

use std::collections::VecDeque;

use super::{
    deletion::put_row,
    failure::Result,
    index::{Index, decode},
    key::Key,
    rows::{BlobStatus, CheckpointEntry, Progress, ReceiptEntry, RecordEntry, SpaceNumber, run_of},
    segment::Location,
    tail::{Recent, Tail, merge},
};

/// A row of this many fills most of a page.
const RECEIPTS_PER_ROW: usize = 128;

/// Stores all of the tail and moves the watermark past it, in one transaction. Returns the new progress.
pub fn flush(index: &Index, tail: &Tail, progress: &Progress) -> Result<Progress> {
    let progress = Progress {
        watermark: tail.end,
        tails: tail.number + 1,
        last_space: progress.last_space.max(tail.last_space),
        ..progress.clone()
    };
    // In the order of their keys, so that each page is visited once.
    let mut spaces = Vec::from_iter(&tail.spaces);
    spaces.sort_unstable_by_key(|(_, recent)| recent.row.number);
    index.writing(|| {
        for (name, recent) in &spaces {
            put_row(index, name, recent, tail.number)?;
            put_entries(index, recent)?;
        }
        put_receipts(index, tail)?;
        index.put(&Key::progress(), &progress)
    })?;
    Ok(progress)
}

fn put_entries(index: &Index, recent: &Recent) -> Result<()> {
    let (space, mut garbage) = (recent.row.number, recent.garbage.clone());
    let mut records = recent.records.iter().peekable();
    while let Some(run) = records.peek().map(|first| run_of(first.seq())) {
        let key = Key::run(space, run);
        let mut entries: VecDeque<RecordEntry> = index.previous(&key)?.unwrap_or_default();
        while let Some(entry) = records.next_if(|entry| run_of(entry.seq()) == run) {
            garbage.extend(merge(&mut entries, entry.clone()));
        }
        index.put(&key, &entries)?;
    }
    for (topic, run) in &recent.filed {
        index.put(&Key::filed(space, topic).and_number(*run), &())?;
    }
    if let Some(checkpoint) = &recent.checkpoint {
        garbage.extend(index.previous(&Key::checkpoint(space))?.map(|old: CheckpointEntry| old.state));
        index.put(&Key::checkpoint(space), checkpoint)?;
    }
    for ((blob, place), chunk) in &recent.chunks {
        let key = Key::chunks(space, blob).and_number(*place);
        garbage.extend(index.previous::<Location>(&key)?);
        index.put(&key, chunk)?;
    }
    for (blob, status) in &recent.blobs {
        match status {
            BlobStatus::Deleted => delete_blob(index, space, blob)?,
            status => index.put(&Key::blob(space, blob), status)?,
        }
    }
    garbage.iter().try_for_each(|payload| index.put(&Key::garbage(space, payload), payload))
}

/// Its chunks become garbage.
pub fn delete_blob(index: &Index, space: SpaceNumber, blob: &str) -> Result<()> {
    let (prefix, mut chunks) = (Key::chunks(space, blob), Vec::new());
    index.for_each(&prefix, |row| {
        chunks.push((prefix.clone().and(row.key), decode::<Location>(row.value)?));
        Ok(())
    })?;
    for (key, chunk) in chunks {
        index.delete(&key)?;
        index.put(&Key::garbage(space, &chunk), &chunk)?;
    }
    index.delete(&Key::blob(space, blob))
}

/// A receipt's id is random, so an index by id would dirty a page for each. Each tail's are sorted by themselves.
fn put_receipts(index: &Index, tail: &Tail) -> Result<()> {
    let mut receipts: Vec<&ReceiptEntry> = tail.spaces.values().flat_map(|recent| &recent.receipts).collect();
    receipts.sort_by_cached_key(|receipt| receipt.hash);
    let mut rest = &receipts[..];
    while let Some(last) = rest.get(RECEIPTS_PER_ROW - 1).or(rest.last()) {
        let row;
        (row, rest) = rest.split_at(rest.partition_point(|receipt| receipt.hash <= last.hash));
        index.put(&Key::receipts().and_number(tail.number).and_number(last.hash), row)?;
    }
    Ok(())
}

//! The scripts that read, and the checks on what they return.

use std::ops::RangeInclusive;

use bytes::Bytes;
use redis::cmd;
use tidewire_protocol::Cursor;

use super::{
    encoding::{self, Decoded, checksum, topic_word},
    invocation::{Invocation, Script, script},
    layout::{self, key},
    link::Link,
};
use crate::{
    Checkpoint, ChunkId, EVERYTHING, Extent, LogError, Lost, Page, Query, Read, Result, Slice, Span,
    bulk::{SLICE_BYTES, SLICE_RECORDS},
};

static READ: Script = script!("no-writes", "reading.lua", "read.lua");
static SLICE: Script = script!("no-writes", "reading.lua", "slice.lua");
static RANGE: Script = script!("no-writes", "reading.lua", "range.lua");
static EXTENT: Script = script!("no-writes", "extent.lua");
static CHECKPOINT: Script = script!("no-writes", "checkpoint.lua");

/// The most records in one step of a pass over a whole space. Redis serves nobody else during a step.
const RANGE_RECORDS: usize = 250;

/// The answer of a script that returns records, before they are checked.
pub struct Found {
    verdict: String,
    floor: Cursor,
    head: Cursor,
    /// What is stored under each sequence number.
    pub records: Vec<(u64, Bytes)>,
}

impl Found {
    async fn by(call: &Invocation<'_>, link: &Link, space: &str) -> Result<Self> {
        let (verdict, floor, head, seqs, records): (String, String, String, String, Vec<Bytes>) =
            call.read(link).await?;
        let (floor, head) = floor_and_head(space, &floor, &head)?;
        let seqs = seqs.split(' ').map(|seq| seq.parse().unwrap_or_default());
        Ok(Self { verdict, floor, head, records: seqs.zip(records).collect() })
    }

    fn has_more(&self) -> bool {
        self.verdict == "more"
    }

    /// A cursor counts as lost only if the record that contradicts it is sound.
    fn checked(&self, space: &str) -> Result<Result<Vec<Decoded>, Lost>> {
        let check = |(seq, stored): &(u64, Bytes)| {
            let decoded = encoding::read_record(space, *seq, stored)?;
            if *seq == self.head.seq() && decoded.record.cursor != self.head {
                return Err(LogError::damaged_record(space, self.head));
            }
            Ok(decoded)
        };
        let records = self.records.iter().map(check).collect::<Result<_>>()?;
        Ok(match self.verdict.as_str() {
            "expired" => Err(Lost::Expired),
            "rewritten" => Err(Lost::Rewritten),
            _ => Ok(records),
        })
    }

    /// Where a pass over a range goes on, if it has not reached the end.
    pub fn next_seq(&self) -> Option<u64> {
        self.records.last().filter(|_| self.has_more()).map(|(seq, _)| seq + 1)
    }
}

fn floor_and_head(space: &str, floor: &str, head: &str) -> Result<(Cursor, Cursor)> {
    floor.parse().ok().zip(head.parse().ok()).ok_or_else(|| LogError::damaged(space, "the head or the floor"))
}

pub async fn page(link: &Link, space: &str, query: &Query) -> Result<Read> {
    let mut call = READ.on(space);
    call.bytes(if matches!(query.span, Span::Oldest | Span::After(_)) { "ASC" } else { "DESC" });
    for cursor in [query.span.cursor(), query.through] {
        match cursor {
            Some(cursor) => call.text(cursor),
            None => call.bytes(""),
        };
    }
    call.text(query.limit).text(query.max_bytes);
    let uses_index = !query.topics.contains(&EVERYTHING);
    if uses_index {
        for topic in &query.topics {
            call.text(topic_word(topic));
        }
        // No topics match nothing, as one that is never filed under does.
        call.bytes("");
    }

    let found = Found::by(&call, link, space).await?;
    let records = match found.checked(space)? {
        Ok(records) => records,
        Err(lost) => return Ok(Err(lost)),
    };
    let was_asked_for = |decoded: &Decoded| decoded.topics().iter().any(|topic| query.topics.contains(topic));
    if uses_index && !records.iter().all(was_asked_for) {
        return Err(LogError::damaged(space, "the topic index"));
    }
    let records = records.into_iter().map(|decoded| decoded.record).collect();
    Ok(Ok(Page { floor: found.floor, records, more: found.has_more() }))
}

pub async fn slice(link: &Link, space: &str, through: Cursor) -> Result<Result<Slice, Lost>> {
    let found =
        Found::by(SLICE.on(space).text(through).text(SLICE_RECORDS).text(SLICE_BYTES), link, space).await?;
    Ok(found.checked(space)?.map(|mut records| {
        let before = records.pop_if(|_| found.has_more());
        Slice {
            after: before.map_or(found.floor, |before| before.record.cursor),
            records: records.into_iter().rev().map(Decoded::with_topics).collect(),
        }
    }))
}

/// The first of the records that are kept in a range, damaged or not.
pub async fn range(link: &Link, space: &str, seqs: RangeInclusive<u64>) -> Result<Found> {
    let mut call = RANGE.on(space);
    call.text(seqs.start()).text(seqs.end()).text(RANGE_RECORDS).text(SLICE_BYTES);
    Found::by(&call, link, space).await
}

/// One record, as it is stored and as it reads.
pub async fn record(link: &Link, space: &str, seq: u64) -> Result<Option<(Bytes, Decoded)>> {
    let mut found = range(link, space, seq..=seq).await?;
    let decoded = found.checked(space)?.unwrap_or_default().pop();
    Ok(found.records.pop().map(|(_, stored)| stored).zip(decoded))
}

pub async fn extent(link: &Link, space: &str) -> Result<Extent> {
    let (floor, head, bytes, uncounted, is_deleted, last, blobs): (
        String,
        String,
        u64,
        u64,
        bool,
        Bytes,
        Vec<String>,
    ) = EXTENT.on(space).key("blobs").read(link).await?;
    let (floor, head) = floor_and_head(space, &floor, &head)?;
    // Whoever reads around a damaged record needs the extent, also when that record is the last.
    let last_at = encoding::read_record(space, head.seq(), &last).ok().map(|last| last.record.at);
    Ok(Extent {
        floor,
        head,
        bytes,
        uncounted,
        is_deleted,
        last_at,
        blobs: blobs.iter().map(Into::into).collect(),
    })
}

pub async fn checkpoint(link: &Link, space: &str) -> Result<Option<Checkpoint>> {
    let (stored, is_needed): (Option<Bytes>, bool) =
        CHECKPOINT.on(space).key("checkpoint").read(link).await?;
    match stored.map(encoding::read_checkpoint) {
        Some(Some((checkpoint, _))) => Ok(Some(checkpoint)),
        None if !is_needed => Ok(None),
        _ => Err(LogError::damaged(space, "the checkpoint")),
    }
}

pub async fn chunk(link: &Link, ChunkId { space, blob, place }: &ChunkId) -> Result<Option<Bytes>> {
    let (key, fields) = (key(space, &layout::blob_part(blob)), layout::chunk_fields(*place));
    let (chunk, crc): (Option<Bytes>, Option<Bytes>) = link.query(cmd("HMGET").arg(key).arg(&fields)).await?;
    if crc.is_some_and(|crc| chunk.as_ref().is_none_or(|chunk| crc[..] != checksum(&[chunk]))) {
        return Err(LogError::damaged(space, format_args!("chunk {place} of blob {blob}")));
    }
    Ok(chunk)
}

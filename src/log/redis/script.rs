//! The Lua scripts, and the arguments and answers of each.

use std::sync::LazyLock;

use bytes::Bytes;
use redis::{Cmd, FromRedisValue, RedisResult};
use tidewire_protocol::{Cursor, Timestamp};

use super::{
    damaged,
    layout::{self, key},
    link::{Connection, Link},
};
use crate::log::{
    Batch, BlobFate, ChunkId, EVERYTHING, Extent, Lost, Page, Query, Read, Record, Result, STAGING, Slice,
    Span,
    bulk::{SLICE_BYTES, SLICE_RECORDS},
};

struct Script {
    source: &'static str,
    hash: LazyLock<String>,
}

macro_rules! script {
    ($header:literal, $file:literal) => {{
        const SOURCE: &str = concat!($header, "\n", include_str!("shared.lua"), include_str!($file));
        Script { source: SOURCE, hash: LazyLock::new(|| redis::Script::new(SOURCE).get_hash().into()) }
    }};
}

// The header makes Redis refuse a script before it starts when memory is full, and not half way through.
static APPEND: Script = script!("#!lua", "append.lua");
// Trimming and deleting files are what free memory once it is full.
static TRIM: Script = script!("#!lua flags=allow-oom", "append.lua");
static REWRITE: Script = script!("#!lua flags=allow-oom", "rewrite.lua");
static STAGE: Script = script!("#!lua", "stage.lua");
static READ: Script = script!("#!lua flags=no-writes", "read.lua");
static RECEIPTS: Script = script!("#!lua flags=allow-oom", "receipts.lua");
static EXTENT: Script = script!("#!lua flags=no-writes", "extent.lua");
static SLICE: Script = script!("#!lua flags=no-writes", "slice.lua");
static PREPEND: Script = script!("#!lua", "prepend.lua");
static LIST_BLOB: Script = script!("#!lua flags=allow-oom", "list_blob.lua");

impl Script {
    /// The crate's own runner loads a script on every node of a cluster, and so fails while any one is down.
    async fn run<T: FromRedisValue>(
        &self,
        link: &Link,
        on: &Connection,
        fill: impl Fn(&mut Cmd),
    ) -> RedisResult<T> {
        let command = |name, script: &str| {
            let mut command = redis::cmd(name);
            fill(command.arg(script));
            command
        };
        match link.run(on, &command("EVALSHA", &self.hash), None).await {
            Err(error) if error.code() == Some("NOSCRIPT") => {
                link.run(on, &command("EVAL", self.source), None).await
            }
            answer => answer,
        }
    }
}

fn shared_keys(space: &str) -> [String; 3] {
    ["meta", "records", "filed"].map(|part| key(space, part))
}

pub struct Append<'a> {
    pub space: &'a str,
    pub hint_channel: String,
    pub node: &'a str,
    pub head: Cursor,
    pub batch: &'a Batch,
}

impl Append<'_> {
    /// The verdict, and how many replicas the server has.
    pub async fn run(&self, link: &Link, on: &Connection) -> RedisResult<(String, u32)> {
        let Self { space, hint_channel, node, head, batch } = self;
        let (fates, blobs): (String, Vec<_>) = batch
            .blobs
            .iter()
            .map(|fate| match fate {
                BlobFate::Keep(blob) => ('k', layout::blob_key(space, blob)),
                BlobFate::Delete(blob) => ('d', layout::blob_key(space, blob)),
            })
            .unzip();
        let fill = |command: &mut Cmd| {
            command
                .arg(6 + blobs.len() + batch.receipts.len())
                .arg(&shared_keys(space))
                .arg(key(space, "checkpoint"))
                .arg(hint_channel)
                .arg(key(space, "blobs"))
                .arg(&blobs);
            for receipt in &batch.receipts {
                command.arg(layout::receipt_key(space, &receipt.id));
            }
            command.arg(node).arg(head.to_string()).arg(batch.head_after(*head).to_string());
            command.arg(batch.checkpoint.as_ref().map(layout::write_checkpoint).unwrap_or_default());
            match batch.retention {
                Some(keep) => {
                    command.arg(keep.events).arg(keep.bytes).arg((batch.now - keep.age).as_millis())
                }
                None => command.arg(&["", "", ""]),
            };
            command.arg(&fates);
            for receipt in &batch.receipts {
                command.arg(receipt.expires.as_millis()).arg(&receipt.reply[..]);
            }
            for (record, topics) in &batch.records {
                command.arg(layout::write_record(record, topics));
            }
        };
        let frees = fates.contains('d') || (batch.records.is_empty() && batch.receipts.is_empty());
        let script = if frees { &TRIM } else { &APPEND };
        script.run(link, on, fill).await
    }
}

/// The reply under each of `keys`, and how many replicas the server has.
pub async fn receipts(
    link: &Link,
    on: &Connection,
    space: &str,
    keys: &[String],
) -> RedisResult<(Vec<Option<Bytes>>, u32)> {
    let fill = |command: &mut Cmd| {
        command.arg(3 + keys.len()).arg(&shared_keys(space)).arg(keys);
    };
    RECEIPTS.run(link, on, fill).await
}

/// Returns how many replicas the server has.
pub async fn stage(link: &Link, on: &Connection, at: &ChunkId, bytes: &[u8]) -> RedisResult<u32> {
    let fill = |command: &mut Cmd| {
        command.arg(4).arg(&shared_keys(&at.space)).arg(layout::blob_key(&at.space, &at.blob));
        command.arg(at.place).arg(bytes).arg(STAGING.as_millis() as u64);
    };
    STAGE.run(link, on, fill).await
}

/// Whether the record was replaced, and how many replicas the server has.
pub async fn rewrite(
    link: &Link,
    on: &Connection,
    space: &str,
    old: &Record,
    body: &[u8],
) -> RedisResult<(bool, u32)> {
    let fill = |command: &mut Cmd| {
        command.arg(3).arg(&shared_keys(space)).arg(old.cursor.to_string()).arg(&old.body[..]).arg(body);
    };
    REWRITE.run(link, on, fill).await
}

pub async fn read(link: &Link, space: &str, query: &Query) -> Result<Read> {
    let fill = |command: &mut Cmd| {
        let text = |cursor: Option<Cursor>| cursor.map(|cursor| cursor.to_string()).unwrap_or_default();
        let order = if matches!(query.span, Span::Oldest | Span::After(_)) { "ASC" } else { "DESC" };
        command
            .arg(3)
            .arg(&shared_keys(space))
            .arg(order)
            .arg(text(query.span.cursor()))
            .arg(text(query.through));
        command.arg(query.limit).arg(query.max_bytes);
        if !query.topics.contains(&EVERYTHING) {
            // No topics match nothing, as one that is never filed under does.
            command
                .arg(query.topics.iter().map(layout::topic_word).chain([String::new()]).collect::<Vec<_>>());
        }
    };
    let (verdict, floor, records): (String, String, Vec<Bytes>) =
        READ.run(link, &link.connection().await?, fill).await?;
    let records = records.into_iter().map(|mut bytes| layout::read_record(&mut bytes)).collect();
    let (floor, records) = floor.parse().ok().zip(records).ok_or_else(|| damaged(space))?;
    Ok(lost(&verdict).map_or(Ok(Page { floor, records, more: verdict == "more" }), Err))
}

fn lost(verdict: &str) -> Option<Lost> {
    match verdict {
        "expired" => Some(Lost::Expired),
        "rewritten" => Some(Lost::Rewritten),
        _ => None,
    }
}

pub async fn extent(link: &Link, space: &str) -> Result<Extent> {
    let fill = |command: &mut Cmd| {
        command.arg(4).arg(&shared_keys(space)).arg(key(space, "blobs"));
    };
    let (floor, head, bytes, last_at, blobs): (String, String, u64, Option<i64>, Vec<String>) =
        EXTENT.run(link, &link.connection().await?, fill).await?;
    let (floor, head) = floor.parse().ok().zip(head.parse().ok()).ok_or_else(|| damaged(space))?;
    let (last_at, blobs) = (last_at.map(Timestamp::from_millis), blobs.iter().map(Into::into).collect());
    Ok(Extent { floor, head, bytes, last_at, blobs })
}

pub async fn slice(link: &Link, space: &str, through: Cursor) -> Result<Result<Slice, Lost>> {
    let fill = |command: &mut Cmd| {
        command.arg(3).arg(&shared_keys(space)).arg(through.to_string()).arg(SLICE_RECORDS).arg(SLICE_BYTES);
    };
    let (verdict, after, records): (String, String, Vec<Bytes>) =
        SLICE.run(link, &link.connection().await?, fill).await?;
    let records = records.into_iter().rev().map(layout::read_filed).collect();
    let (after, records) = after.parse().ok().zip(records).ok_or_else(|| damaged(space))?;
    Ok(lost(&verdict).map_or(Ok(Slice { after, records }), Err))
}

/// Whether the slice is stored, and how many replicas the server has.
pub async fn prepend(link: &Link, on: &Connection, space: &str, slice: &Slice) -> RedisResult<(bool, u32)> {
    let fill = |command: &mut Cmd| {
        command.arg(3).arg(&shared_keys(space)).arg(slice.after.to_string()).arg(slice.end().to_string());
        for (record, topics) in &slice.records {
            command.arg(layout::write_record(record, topics));
        }
    };
    PREPEND.run(link, on, fill).await
}

pub async fn list_blob(link: &Link, space: &str, blob_key: &str) -> RedisResult<()> {
    let fill = |command: &mut Cmd| {
        command.arg(5).arg(&shared_keys(space)).arg(key(space, "blobs")).arg(blob_key);
    };
    LIST_BLOB.run(link, &link.connection().await?, fill).await
}

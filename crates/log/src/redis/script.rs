//! The Lua scripts, and the arguments and answers of each.

use std::sync::LazyLock;

use bytes::Bytes;
use redis::{FromRedisValue, RedisResult, ToRedisArgs};
use tidewire_protocol::{Cursor, Timestamp};

use super::{
    damaged,
    layout::{self, key},
    link::{Connection, Link},
    primaries::Primaries,
};
use crate::{
    Appended, Batch, BlobFate, ChunkId, EVERYTHING, Extent, Lost, Page, Query, Read, ReceiptId, Record,
    Result, STAGING, Slice, Span, Topics,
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

/// A script with its keys and arguments.
pub struct Invocation {
    script: &'static Script,
    /// The three that `shared.lua` names come first.
    keys: Vec<String>,
    arguments: Vec<Vec<u8>>,
}

impl Script {
    fn on(&'static self, space: &str) -> Invocation {
        let keys = ["meta", "records", "filed"].map(|part| key(space, part)).into();
        Invocation { script: self, keys, arguments: Vec::new() }
    }
}

impl Invocation {
    fn keys(mut self, keys: impl IntoIterator<Item = String>) -> Self {
        self.keys.extend(keys);
        self
    }

    fn arg(mut self, argument: impl ToRedisArgs) -> Self {
        argument.write_redis_args(&mut self.arguments);
        self
    }

    fn records(mut self, records: &[(Record, Topics)]) -> Self {
        self.arguments.extend(records.iter().map(|(record, topics)| layout::write_record(record, topics)));
        self
    }

    pub fn first_key(&self) -> &str {
        &self.keys[0]
    }

    /// The crate's own runner loads a script on every node of a cluster, and so fails while any one is down.
    pub async fn run<T: FromRedisValue>(&self, link: &Link, on: &Connection, asking: bool) -> RedisResult<T> {
        let send = async |name: &'static str, script: &'static str| {
            let mut command = redis::cmd(name);
            command.arg(script).arg(self.keys.len()).arg(&self.keys).arg(&self.arguments);
            if asking { on.run_asking(command).await } else { link.run(on, &command, None).await }
        };
        match send("EVALSHA", &self.script.hash).await {
            Err(error) if error.code() == Some("NOSCRIPT") => send("EVAL", self.script.source).await,
            answer => answer,
        }
    }

    async fn read<T: FromRedisValue>(&self, link: &Link) -> RedisResult<T> {
        self.run(link, &link.connection().await?, false).await
    }
}

pub struct Append<'a> {
    pub space: &'a str,
    pub hint_channel: String,
    pub node: &'a str,
    pub head: Cursor,
    pub batch: &'a Batch,
}

impl Append<'_> {
    pub async fn run(self, primaries: &Primaries) -> Result<Appended> {
        let Self { space, hint_channel, node, head, batch } = self;
        let (fates, blobs): (String, Vec<_>) = batch
            .blobs
            .iter()
            .map(|fate| match fate {
                BlobFate::Keep(blob) => ('k', layout::blob_key(space, blob)),
                BlobFate::Delete(blob) => ('d', layout::blob_key(space, blob)),
            })
            .unzip();
        let frees = fates.contains('d') || (batch.records.is_empty() && batch.receipts.is_empty());
        let mut script = if frees { &TRIM } else { &APPEND }
            .on(space)
            .keys([key(space, "checkpoint"), hint_channel, key(space, "blobs")])
            .keys(blobs)
            .keys(batch.receipts.iter().map(|receipt| layout::receipt_key(space, &receipt.id)))
            .arg((node, head.to_string(), batch.head_after(head).to_string()))
            .arg(batch.checkpoint.as_ref().map(layout::write_checkpoint).unwrap_or_default());
        script = match batch.retention {
            Some(keep) => script.arg((keep.events, keep.bytes, (batch.now - keep.age).as_millis())),
            None => script.arg(("", "", "")),
        };
        script = script.arg(fates);
        for receipt in &batch.receipts {
            script = script.arg((receipt.expires.as_millis(), &receipt.reply[..]));
        }
        let verdict: String =
            primaries.write(&script.records(&batch.records), |verdict| verdict == "stored").await?;
        Ok(match verdict.as_str() {
            "stored" => Appended::Stored,
            "queued" => Appended::Queued,
            _ => Appended::Conflict,
        })
    }
}

/// The reply under each id, once the writes that they acknowledge are safe.
pub async fn receipts(primaries: &Primaries, space: &str, ids: &[ReceiptId]) -> Result<Vec<Option<Bytes>>> {
    let script = RECEIPTS.on(space).keys(ids.iter().map(|id| layout::receipt_key(space, id)));
    primaries.write(&script, |_| true).await
}

pub async fn stage(primaries: &Primaries, at: &ChunkId, bytes: &[u8]) -> Result<()> {
    let script = STAGE.on(&at.space).keys([layout::blob_key(&at.space, &at.blob)]);
    primaries.write(&script.arg((at.place, bytes, STAGING.as_millis() as u64)), |()| true).await
}

/// Whether the record was replaced.
pub async fn rewrite(primaries: &Primaries, space: &str, old: &Record, body: &[u8]) -> Result<bool> {
    let script = REWRITE.on(space).arg((old.cursor.to_string(), &old.body[..], body));
    primaries.write(&script, |&replaced| replaced).await
}

pub async fn read(link: &Link, space: &str, query: &Query) -> Result<Read> {
    let text = |cursor: Option<Cursor>| cursor.map(|cursor| cursor.to_string()).unwrap_or_default();
    let order = if matches!(query.span, Span::Oldest | Span::After(_)) { "ASC" } else { "DESC" };
    let mut script = READ.on(space).arg((
        order,
        text(query.span.cursor()),
        text(query.through),
        query.limit,
        query.max_bytes,
    ));
    if !query.topics.contains(&EVERYTHING) {
        // No topics match nothing, as one that is never filed under does.
        script = script.arg(Vec::from_iter(query.topics.iter().map(layout::topic_word))).arg("");
    }
    let (verdict, floor, records): (String, String, Vec<Bytes>) = script.read(link).await?;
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
    let (floor, head, bytes, last_at, blobs): (String, String, u64, Option<i64>, Vec<String>) =
        EXTENT.on(space).keys([key(space, "blobs")]).read(link).await?;
    let (floor, head) = floor.parse().ok().zip(head.parse().ok()).ok_or_else(|| damaged(space))?;
    let (last_at, blobs) = (last_at.map(Timestamp::from_millis), blobs.iter().map(Into::into).collect());
    Ok(Extent { floor, head, bytes, last_at, blobs })
}

pub async fn slice(link: &Link, space: &str, through: Cursor) -> Result<Result<Slice, Lost>> {
    let (verdict, after, records): (String, String, Vec<Bytes>) =
        SLICE.on(space).arg((through.to_string(), SLICE_RECORDS, SLICE_BYTES)).read(link).await?;
    let records = records.into_iter().rev().map(layout::read_filed).collect();
    let (after, records) = after.parse().ok().zip(records).ok_or_else(|| damaged(space))?;
    Ok(lost(&verdict).map_or(Ok(Slice { after, records }), Err))
}

pub async fn prepend(primaries: &Primaries, space: &str, slice: &Slice) -> Result<Appended> {
    let script =
        PREPEND.on(space).arg((slice.after.to_string(), slice.end().to_string())).records(&slice.records);
    let is_stored = primaries.write(&script, |&is_stored| is_stored).await?;
    Ok(if is_stored { Appended::Stored } else { Appended::Conflict })
}

//! The store as a whole, in steps small enough not to hold up the server.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use bytes::Bytes;
use futures::{
    Stream, StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use redis::cmd;
use tidewire_protocol::{Cursor, Timestamp};

use super::{
    Redis, damaged,
    layout::{self, SETTINGS, SPACES},
    script,
};
use crate::{Appended, Bulk, Extent, Log, LogError, Lost, Receipt, Result, Slice, SpaceId};

/// How many members or keys one step of a scan looks at.
const SCAN_STEP: usize = 1000;
/// How many keys that a scan has found are asked about at once.
pub const AT_ONCE: usize = 32;

/// A full server refuses a plain `ZADD`, and must still be backed up.
const LIST_SPACE: &str = "#!lua flags=allow-oom\nredis.call('ZADD', KEYS[1], 'NX', 0, ARGV[1])";
const READ_RECEIPT: &str =
    "#!lua flags=no-writes\nreturn { redis.call('GET', KEYS[1]), redis.call('PEXPIRETIME', KEYS[1]) }";

impl Redis {
    /// Each key that matches and is there from start to end, at least once, from every primary.
    pub(super) fn keys(&self, pattern: &'static str) -> BoxStream<'_, Result<String>> {
        let shards = stream::once(self.link.shards()).map_ok(|all| stream::iter(all).map(Ok::<_, LogError>));
        shards.try_flatten().map_ok(move |slot| self.keys_of_shard(slot, pattern)).try_flatten().boxed()
    }

    fn keys_of_shard(&self, slot: u16, pattern: &'static str) -> impl Stream<Item = Result<String>> + Send {
        let steps = stream::try_unfold(Some(0_u64), move |position| async move {
            let Some(position) = position else { return Ok::<_, LogError>(None) };
            let mut scan = cmd("SCAN");
            scan.arg(position).arg("MATCH").arg(pattern).arg("COUNT").arg(SCAN_STEP);
            let (next, keys): (u64, Vec<String>) = self.link.query_shard(slot, &scan).await?;
            Ok(Some((stream::iter(keys).map(Ok), Some(next).filter(|&next| next != 0))))
        });
        steps.try_flatten()
    }

    async fn enlist(&self, key: String) -> Result<()> {
        let (space, _) = layout::read_key(&key).ok_or_else(|| damaged(&key))?;
        Ok(self.link.query(cmd("EVAL").arg(LIST_SPACE).arg(1).arg(SPACES).arg(space)).await?)
    }

    /// None if it has expired since the scan.
    async fn receipt_at(&self, key: String) -> Result<Option<(SpaceId, Receipt)>> {
        let (space, id) = layout::read_receipt_key(&key).ok_or_else(|| damaged(&key))?;
        let (reply, expires): (Option<Bytes>, i64) =
            self.link.query(cmd("EVAL").arg(READ_RECEIPT).arg(1).arg(&key)).await?;
        Ok(reply.map(|reply| (space.into(), Receipt { id, reply, expires: Timestamp::from_millis(expires) })))
    }
}

#[async_trait]
impl Bulk for Redis {
    /// The list of spaces is on a shard of its own, whose failover can lose a name. A backup must miss nothing,
    /// so the keys themselves are the truth.
    async fn take_stock(&self) -> Result<()> {
        self.keys("tidewire:{*}:meta").try_for_each_concurrent(AT_ONCE, |key| self.enlist(key)).await
    }

    async fn spaces(&self, prefix: &str, after: &str, limit: usize) -> Result<Vec<SpaceId>> {
        // The set is ordered by age, so each page of names takes a pass over all of it.
        let (mut first, mut position) = (BTreeSet::new(), 0);
        loop {
            let (next, scored): (u64, Vec<(String, String)>) =
                self.link.query(cmd("ZSCAN").arg(SPACES).arg(position).arg("COUNT").arg(SCAN_STEP)).await?;
            for (name, _) in scored.iter().filter(|(name, _)| name.starts_with(prefix) && **name > *after) {
                first.insert(SpaceId::from(name));
                if first.len() > limit {
                    first.pop_last();
                }
            }
            if next == 0 {
                return Ok(first.into_iter().collect());
            }
            position = next;
        }
    }

    async fn extent(&self, space: &SpaceId) -> Result<Extent> {
        script::extent(&self.link, space).await
    }

    async fn slice(&self, space: &SpaceId, through: Cursor) -> Result<Result<Slice, Lost>> {
        script::slice(&self.link, space, through).await
    }

    async fn record(&self, _: &SpaceId, _: u64) -> Result<Option<(crate::Record, crate::Topics)>> {
        Ok(None)
    }

    async fn inspect(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    async fn prepend(&self, space: &SpaceId, slice: &Slice) -> Result<Appended> {
        self.list_space(space, slice.records.first().map_or(self.now(), |(first, _)| first.at)).await?;
        script::prepend(&self.primaries, space, slice).await
    }

    fn all_receipts(&self) -> BoxStream<'_, Result<(SpaceId, Receipt)>> {
        let read = self.keys("tidewire:{*}:receipt:*").map_ok(|key| self.receipt_at(key));
        read.try_buffered(AT_ONCE).try_filter_map(|found| async { Ok(found) }).boxed()
    }

    async fn settings(&self) -> Result<Vec<(String, Bytes)>> {
        let mut settings: BTreeMap<String, Bytes> = self.link.query(cmd("HGETALL").arg(SETTINGS)).await?;
        settings.remove("format");
        Ok(settings.into_iter().collect())
    }
}

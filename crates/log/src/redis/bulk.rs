//! The store as a whole, in steps small enough not to hold up the server.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use redis::cmd;
use tidewire_protocol::{Cursor, Timestamp};

use super::{
    Redis, inspection,
    layout::{self, SETTINGS, SPACES},
    reads,
    scan::{self, AT_ONCE, SCAN_STEP},
};
use crate::{Appended, Bulk, Extent, Log, LogError, Lost, Receipt, Record, Result, Slice, SpaceId, Topics};

/// A full server refuses a plain `ZADD`, and must still be backed up.
const LIST_SPACE: &str = "#!lua flags=allow-oom\nredis.call('ZADD', KEYS[1], 'NX', 0, ARGV[1])";
const READ_RECEIPT: &str =
    "#!lua flags=no-writes\nreturn { redis.call('GET', KEYS[1]), redis.call('PEXPIRETIME', KEYS[1]) }";

fn foreign(key: &str) -> LogError {
    LogError::Damaged(format!("`{key}` is not a key that the hub wrote"))
}

impl Redis {
    async fn enlist(&self, key: String) -> Result<()> {
        let (space, _) = layout::read_key(&key).ok_or_else(|| foreign(&key))?;
        Ok(self.link.query(cmd("EVAL").arg(LIST_SPACE).arg(1).arg(SPACES).arg(space)).await?)
    }

    /// None if it has expired since the scan.
    async fn receipt_at(&self, key: String) -> Result<Option<(SpaceId, Receipt)>> {
        let (space, id) = layout::read_receipt_key(&key).ok_or_else(|| foreign(&key))?;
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
        scan::keys(&self.link, "tidewire:{*}:meta")
            .try_for_each_concurrent(AT_ONCE, |key| self.enlist(key))
            .await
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
        reads::extent(&self.link, space).await
    }

    async fn slice(&self, space: &SpaceId, through: Cursor) -> Result<Result<Slice, Lost>> {
        reads::slice(&self.link, space, through).await
    }

    async fn record(&self, space: &SpaceId, seq: u64) -> Result<Option<(Record, Topics)>> {
        Ok(reads::record(&self.link, space, seq).await?.map(|(_, found)| found.with_topics()))
    }

    async fn prepend(&self, space: &SpaceId, slice: &Slice) -> Result<Appended> {
        self.list_space(space, slice.records.first().map_or(self.now(), |(first, _)| first.at)).await?;
        self.run_prepend(space, slice).await
    }

    fn all_receipts(&self) -> BoxStream<'_, Result<(SpaceId, Receipt)>> {
        let read = scan::keys(&self.link, "tidewire:{*}:receipt:*").map_ok(|key| self.receipt_at(key));
        read.try_buffered(AT_ONCE).try_filter_map(|found| async { Ok(found) }).boxed()
    }

    async fn settings(&self) -> Result<Vec<(String, Bytes)>> {
        let mut settings: BTreeMap<String, Bytes> = self.link.query(cmd("HGETALL").arg(SETTINGS)).await?;
        settings.remove("format");
        Ok(settings.into_iter().collect())
    }

    async fn inspect(&self) -> Result<Vec<String>> {
        inspection::inspect(&self.link).await
    }
}

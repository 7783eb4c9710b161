//! The store as a whole, in steps small enough not to hold up the server.

use std::collections::BTreeMap;

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use redis::cmd;
use tidewire_protocol::{Cursor, Timestamp};

use super::{
    Redis, encoding, inspection,
    layout::{self, SETTINGS},
    reads,
    scan::{self, AT_ONCE},
};
use crate::{
    Appended, Bulk, Checkpoint, Extent, LogError, Lost, MARKER_LIFE, MarkerId, Receipt, Record, Result,
    Slice, SpaceId, Topics,
};

const READ_RECEIPT: &str =
    "#!lua flags=no-writes\nreturn { redis.call('GET', KEYS[1]), redis.call('PEXPIRETIME', KEYS[1]) }";

fn foreign(key: &str) -> LogError {
    LogError::Damaged(format!("`{key}` is not a key that the hub wrote"))
}

impl Redis {
    async fn enlist(&self, key: String) -> Result<()> {
        let (space, _) = layout::read_key(&key).ok_or_else(|| foreign(&key))?;
        self.list_space(space).await
    }

    /// None if it is no marker's key, or that has expired since the scan.
    async fn marker_at(&self, key: String) -> Result<Option<(MarkerId, Checkpoint)>> {
        let Some(id) = layout::read_marker_key(&key) else { return Ok(None) };
        let stored: Option<Bytes> = self.link.query(cmd("GET").arg(&key)).await?;
        let read =
            |stored| encoding::read_checkpoint(stored).ok_or_else(|| LogError::damaged(&key, "the marker"));
        Ok(stored.map(read).transpose()?.map(|(checkpoint, _)| (id, checkpoint)))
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
        self.names(prefix, after, limit).await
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
        self.list_space(space).await?;
        self.run_prepend(space, slice).await
    }

    fn all_receipts(&self) -> BoxStream<'_, Result<(SpaceId, Receipt)>> {
        let read = scan::keys(&self.link, "tidewire:{*}:receipt:*").map_ok(|key| self.receipt_at(key));
        read.try_buffered(AT_ONCE).try_filter_map(|found| async { Ok(found) }).boxed()
    }

    fn all_markers(&self) -> BoxStream<'_, Result<(MarkerId, Checkpoint)>> {
        let read = scan::keys(&self.link, "tidewire:deleted:*").map_ok(|key| self.marker_at(key));
        read.try_buffered(AT_ONCE).try_filter_map(|found| async { Ok(found) }).boxed()
    }

    async fn put_marker(&self, id: MarkerId, checkpoint: &Checkpoint) -> Result<()> {
        let (mut put, mut stored) = (cmd("SET"), Vec::new());
        encoding::write_checkpoint(&mut stored, checkpoint);
        put.arg(layout::marker_key(id)).arg(stored).arg("PX").arg(MARKER_LIFE.as_millis() as u64);
        Ok(self.link.query(&put).await?)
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

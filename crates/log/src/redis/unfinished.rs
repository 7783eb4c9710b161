//! A store that is being restored. Its format says so, which keeps out the nodes of any version.

use anyhow::{Result, ensure};
use async_trait::async_trait;
use futures::TryStreamExt;
use redis::cmd;

use super::{
    Redis,
    layout::{FORMAT, RESTORING, SETTINGS},
    scan::{self, AT_ONCE},
};
use crate::{Bulk, Log, LogError, Unfinished};

const OURS: &str = "tidewire:*";
const SWAP_FORMAT: &str = "#!lua flags=allow-oom
if redis.call('HGET', KEYS[1], 'format') ~= ARGV[1] then return 0 end
redis.call('HSET', KEYS[1], 'format', ARGV[2])
return 1";

struct Marked(Redis);

impl Redis {
    /// Takes this store for a restore, if it holds nothing of a hub's.
    pub async fn begin_restore(self) -> Result<Box<dyn Unfinished>> {
        let has_keys = scan::keys(&self.link, OURS).try_any(|key| async move { key != SETTINGS }).await?;
        ensure!(
            !has_keys && self.settings().await?.is_empty(),
            "this Redis is not empty: it holds a hub. Restore into another server or database, \
             or stop that hub's nodes and delete the keys `{OURS}`"
        );
        ensure!(self.swap_format(FORMAT, RESTORING).await?, "another restore into this Redis has just begun");
        Ok(Box::new(Marked(self)))
    }

    async fn swap_format(&self, from: &str, to: &str) -> Result<bool, LogError> {
        Ok(self.link.query(cmd("EVAL").arg(SWAP_FORMAT).arg(1).arg(SETTINGS).arg(from).arg(to)).await?)
    }

    async fn unlink(&self, key: &str) -> Result<(), LogError> {
        Ok(self.link.query(cmd("UNLINK").arg(key)).await?)
    }
}

#[async_trait]
impl Unfinished for Marked {
    fn log(&self) -> &dyn Log {
        &self.0
    }

    async fn finish(&self) -> Result<()> {
        ensure!(self.0.swap_format(RESTORING, FORMAT).await?, "Redis lost keys during the restore");
        Ok(())
    }

    async fn abandon(self: Box<Self>) -> Result<()> {
        let redis = &self.0;
        // Writes that were given up on may still be ahead on their connection, and the scan must see them.
        for primary in redis.primaries.all() {
            primary.link.query::<()>(&cmd("PING")).await.map_err(LogError::from)?;
        }
        let unlink =
            |key: String| async move { if key == SETTINGS { Ok(()) } else { redis.unlink(&key).await } };
        scan::keys(&redis.link, OURS).try_for_each_concurrent(AT_ONCE, unlink).await?;
        Ok(redis.unlink(SETTINGS).await?)
    }
}

//! The list of spaces, and taking a deleted one's name out of the store.
//!
//! The list is in another slot than a space, so no script can change both. A space joins it before its first record
//! lands and leaves it after its deletion, so the list may have too many names, and never has too few.

use futures::{StreamExt, TryStreamExt, stream};
use redis::cmd;
use tidewire_protocol::{Cursor, Timestamp};

use super::{
    Redis,
    invocation::{Script, script},
    layout::{self, SPACES, key},
    reads,
    scan::AT_ONCE,
};
use crate::{Age, Log, LogError, RECEIPT_LIFE, Result, SpaceId};

static MOVE_RECEIPTS: Script = script!("allow-oom", "writing.lua", "move_receipts.lua");

/// A full server refuses a plain `ZADD`, and must still be backed up.
const ADD: &str = "#!lua flags=allow-oom\nredis.call('ZADD', KEYS[1], 0, ARGV[1])";
/// Gives some names their score of 0, without which a set is not in the order of its names. Returns how many.
const RESCORE: &str = "#!lua flags=allow-oom
local names = redis.call('ZRANGEBYSCORE', KEYS[1], '(0', '+inf', 'LIMIT', 0, 1000)
for _, name in ipairs(names) do redis.call('ZADD', KEYS[1], 0, name) end
return #names";

impl Redis {
    pub(super) async fn list_space(&self, space: &str) -> Result<()> {
        Ok(self.link.query(cmd("EVAL").arg(ADD).arg(1).arg(SPACES).arg(space)).await?)
    }

    pub(super) async fn names(&self, prefix: &str, after: &str, limit: usize) -> Result<Vec<SpaceId>> {
        while self.link.query::<u64>(cmd("EVAL").arg(RESCORE).arg(1).arg(SPACES)).await? > 0 {}
        let from = if after < prefix { format!("[{prefix}") } else { format!("({after}") };
        // No text has this byte.
        let to = [b"(", prefix.as_bytes(), b"\xff"].concat();
        let mut range = cmd("ZRANGEBYLEX");
        range.arg(SPACES).arg(from).arg(to).arg("LIMIT").arg(0).arg(limit);
        Ok(self.link.query::<Vec<String>>(&range).await?.into_iter().map(Into::into).collect())
    }

    pub(super) async fn ages_of(&self, names: Vec<SpaceId>) -> Result<Vec<(SpaceId, Age)>> {
        let aged =
            stream::iter(names).map(|space| async move { self.age(&space).await.map(|age| (space, age)) });
        aged.buffered(AT_ONCE).try_collect().await
    }

    async fn age(&self, space: &str) -> Result<Age> {
        let [oldest, floor, expiring]: [Option<String>; 3] = self
            .link
            .query(cmd("HMGET").arg(key(space, "meta")).arg(&["oldest", "floor", "expiring"]))
            .await?;
        // Whoever deleted it may have died before it had finished.
        if floor.is_none() {
            self.correct_listing(space).await?;
        }
        Ok(Age {
            oldest: oldest.and_then(|at| at.parse().ok()).map(Timestamp::from_millis),
            is_trimmed: floor.is_some_and(|floor| floor.parse().ok() != Some(Cursor::ORIGIN)),
            is_expiring: expiring.is_some(),
        })
    }

    async fn is_deleted(&self, space: &str) -> Result<bool> {
        match reads::extent(&self.link, space).await {
            Err(LogError::Damaged(_)) => Ok(false),
            read => read.map(|extent| extent.is_deleted),
        }
    }

    /// Removes what is left of a space's name if it is deleted, and lists it if not. Both the one who deletes a space
    /// and the one who writes to it again call this last, so it ends up right in whatever order they come.
    pub(super) async fn correct_listing(&self, space: &str) -> Result<()> {
        if self.is_deleted(space).await? {
            self.move_receipts(space).await?;
            self.link.query::<()>(cmd("ZREM").arg(SPACES).arg(space)).await?;
            if self.is_deleted(space).await? {
                return Ok(());
            }
        }
        self.list_space(space).await
    }

    async fn move_receipts(&self, space: &str) -> Result<()> {
        let mut call = MOVE_RECEIPTS.on(space);
        // One list on each side allows for clocks that differ.
        for periods_back in 0..4 {
            call.key(&layout::receipts_part(self.now() + RECEIPT_LIFE - periods_back * RECEIPT_LIFE));
        }
        while self.primaries.write::<u64>(&call, |_| false).await? > 0 {}
        Ok(())
    }
}

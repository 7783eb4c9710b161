//! The store as a whole, in steps small enough not to hold up the server.

use std::collections::BTreeSet;

use async_trait::async_trait;
use redis::cmd;

use super::{Redis, layout::SPACES, script};
use crate::log::{Bulk, Extent, Result, SpaceId};

/// How many members or keys one step of a scan looks at.
const SCAN_STEP: usize = 1000;

#[async_trait]
impl Bulk for Redis {
    async fn spaces(&self, prefix: &str, after: &str, limit: usize) -> Result<Vec<SpaceId>> {
        // The set is ordered by age, so each page of names takes a pass over all of it.
        let (mut first, mut position) = (BTreeSet::new(), 0);
        loop {
            let (next, scored): (u64, Vec<(String, String)>) =
                self.reads.query(cmd("ZSCAN").arg(SPACES).arg(position).arg("COUNT").arg(SCAN_STEP)).await?;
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
        script::extent(&self.reads, space).await
    }
}

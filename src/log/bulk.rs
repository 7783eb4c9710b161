//! A store as a whole, for whoever lists or copies it. Serving needs none of this.

use async_trait::async_trait;
use tidewire_protocol::{Cursor, Timestamp};

use super::{Result, SpaceId};

#[async_trait]
pub trait Bulk: Send + Sync {
    /// The first `limit` names after `after` that start with `prefix`, in the order of their bytes. It may
    /// name a space that never got a record.
    async fn spaces(&self, prefix: &str, after: &str, limit: usize) -> Result<Vec<SpaceId>>;

    /// What a space holds, read in one atomic step.
    async fn extent(&self, space: &SpaceId) -> Result<Extent>;
}

#[derive(Debug, PartialEq)]
pub struct Extent {
    pub floor: Cursor,
    pub head: Cursor,
    /// Of the bodies kept.
    pub bytes: u64,
    /// The time of the head's record, unless that was trimmed.
    pub last_at: Option<Timestamp>,
}

//! Finding keys on every primary, in steps small enough not to hold up the server.

use futures::{
    Stream, StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use redis::cmd;

use super::link::Link;
use crate::{LogError, Result};

/// How many keys one step of a scan looks at.
const SCAN_STEP: usize = 1000;
/// How many keys that a scan has found are asked about at once.
pub const AT_ONCE: usize = 32;

/// Each key that matches and is there from start to end, at least once.
pub fn keys<'a>(link: &'a Link, pattern: &'static str) -> BoxStream<'a, Result<String>> {
    let shards = stream::once(link.shards()).map_ok(|all| stream::iter(all).map(Ok::<_, LogError>));
    shards.try_flatten().map_ok(move |slot| keys_of_shard(link, slot, pattern)).try_flatten().boxed()
}

fn keys_of_shard(link: &Link, slot: u16, pattern: &'static str) -> impl Stream<Item = Result<String>> + Send {
    let steps = stream::try_unfold(Some(0_u64), move |position| async move {
        let Some(position) = position else { return Ok::<_, LogError>(None) };
        let mut scan = cmd("SCAN");
        scan.arg(position).arg("MATCH").arg(pattern).arg("COUNT").arg(SCAN_STEP);
        let (next, keys): (u64, Vec<String>) = link.query_shard(slot, &scan).await?;
        Ok(Some((stream::iter(keys).map(Ok), Some(next).filter(|&next| next != 0))))
    });
    steps.try_flatten()
}

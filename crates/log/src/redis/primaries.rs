//! Sends each write to the primary of its key: the only one, or one shard's.
//!
//! The `redis` crate's cluster client would do that too. But it reconnects and resends unseen, after which
//! neither a refusal nor a `WAIT` says anything about the first try.

use std::{borrow::Cow, collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use redis::{FromRedisValue, RedisError, RedisResult, cluster_routing::Slot};
use tokio::time::{Instant, sleep};

use super::{
    audit::Requirement,
    describe,
    feed::Slots,
    invocation::{Invocation, Naming},
    link::{Link, SlotRange},
    outbox::{Sent, Write},
    primary::Primary,
    servers::Servers,
    url::Host,
};
use crate::{LogError, Result};

/// The errors with which a script is turned away before it has written anything.
const REFUSALS: [&str; 10] = [
    "OOM",
    "NOREPLICAS",
    "READONLY",
    "MISCONF",
    "LOADING",
    "CLUSTERDOWN",
    "TRYAGAIN",
    "MOVED",
    "ASK",
    "DAMAGED",
];
/// For how long, and how often, a write follows a slot that is moving.
const PATIENCE: Duration = Duration::from_secs(3);
const RETRY: Duration = Duration::from_millis(50);

pub struct Primaries {
    servers: Arc<Servers>,
    requirement: Requirement,
    map: Mutex<Map>,
}

#[derive(Default)]
struct Map {
    by_host: HashMap<Host, Arc<Primary>>,
    /// Both are empty outside a cluster.
    ranges: Vec<SlotRange>,
    by_slot: HashMap<Slot, Host>,
    /// Counts the changes to `by_slot`.
    changes: u64,
}

impl Primaries {
    pub fn new(servers: &Arc<Servers>, requirement: Requirement) -> Self {
        Self { servers: servers.clone(), requirement, map: Mutex::default() }
    }

    /// Learns which servers are primaries now, and forgets the others.
    pub async fn locate(&self, link: &Link) -> RedisResult<()> {
        let ranges = link.slot_ranges().await?;
        let mut hosts = Vec::from_iter(ranges.iter().map(|range| range.primary.clone()));
        if !self.servers.is_cluster() {
            hosts.push(self.servers.primary());
        }
        hosts.iter().for_each(|host| drop(self.at(host)));
        let map = &mut *self.map.lock();
        map.by_host.retain(|host, _| hosts.contains(host));
        if map.ranges != ranges {
            for SlotRange { slots, primary } in &ranges {
                map.by_slot.extend(slots.clone().filter_map(Slot::new).map(|slot| (slot, primary.clone())));
            }
            (map.ranges, map.changes) = (ranges, map.changes + 1);
        }
        Ok(())
    }

    pub fn all(&self) -> Vec<Arc<Primary>> {
        self.map.lock().by_host.values().cloned().collect()
    }

    /// Changes whenever [`Self::shards`] does.
    pub fn version(&self) -> (Host, u64) {
        (self.servers.primary(), self.map.lock().changes)
    }

    /// Each primary, and the slots that it has.
    pub fn shards(&self) -> HashMap<Host, Slots> {
        if !self.servers.is_cluster() {
            return HashMap::from([(self.servers.primary(), None)]);
        }
        let mut shards = HashMap::<Host, Slots>::new();
        for (slot, host) in &self.map.lock().by_slot {
            shards.entry(host.clone()).or_default().get_or_insert_default().insert(*slot);
        }
        shards
    }

    fn at(&self, host: &Host) -> Arc<Primary> {
        let new = || Primary::new(&self.servers, host.clone(), self.requirement);
        self.map.lock().by_host.entry(host.clone()).or_insert_with(new).clone()
    }

    pub fn of(&self, key: impl AsRef<[u8]>) -> Arc<Primary> {
        let map = self.map.lock();
        let of_slot = if map.by_slot.is_empty() { None } else { map.by_slot.get(&Slot::for_key(key)) };
        let host = of_slot.map_or_else(|| Cow::Owned(self.servers.primary()), Cow::Borrowed);
        if let Some(primary) = map.by_host.get(&host) {
            return primary.clone();
        }
        let host = host.into_owned();
        drop(map);
        self.at(&host)
    }

    /// Runs a script. If `must_last` holds of its answer, it then waits until what the server has is safe.
    pub async fn write<T: FromRedisValue>(
        &self,
        script: &Invocation<'_>,
        must_last: impl Fn(&T) -> bool,
    ) -> Result<T> {
        let (mut primary, deadline) = (self.of(script.first_key()), Instant::now() + PATIENCE);
        let (mut naming, mut asking) = (Naming::ByHash, false);
        loop {
            let write = Write { command: script.command(naming), size: script.size(), asking };
            let Sent { answer, on } = primary.outbox.send(write).await?;
            let error = match answer.and_then(|answer| Ok(T::from_redis_value(answer)?)) {
                Ok(answer) if must_last(&answer) => return primary.confirm(&on).await.map(|()| answer),
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            match (error.code(), redirection(&error, &primary.host)) {
                (Some("NOSCRIPT"), _) if naming == Naming::ByHash => naming = Naming::BySource,
                (code, _) if !code.is_some_and(|code| REFUSALS.contains(&code)) => {
                    return Err(LogError::Unsure(describe(&error)));
                }
                (Some(code), Some(other)) if Instant::now() < deadline => {
                    (primary, asking) = (self.at(&other), code == "ASK");
                    if !asking {
                        let map = &mut *self.map.lock();
                        map.by_slot.insert(Slot::for_key(script.first_key()), other);
                        map.changes += 1;
                        // That server may itself be behind, so the next look at the cluster must overrule it.
                        map.ranges.clear();
                    }
                }
                (Some("TRYAGAIN" | "CLUSTERDOWN"), _) if Instant::now() < deadline => {
                    sleep(RETRY).await;
                    (primary, asking) = (self.of(script.first_key()), false);
                }
                _ => {
                    primary.warn(format_args!("Redis refuses writes: {}", describe(&error)));
                    return Err(error.into());
                }
            }
        }
    }
}

/// Where a `MOVED` or an `ASK` points. One without a name means another port of the same machine.
fn redirection(error: &RedisError, from: &Host) -> Option<Host> {
    let (name, port) = error.redirect_node()?.0.rsplit_once(':')?;
    Some((if name.is_empty() { from.0.clone() } else { name.into() }, port.parse().ok()?))
}

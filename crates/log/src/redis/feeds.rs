//! Keeps one feed for each primary, and tells it which spaces are its own.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    task::JoinSet,
    time::{MissedTickBehavior, interval},
};

use super::{
    feed::Feed, layout::SETTINGS, listeners::Listeners, primaries::Primaries, servers::Servers, url::Host,
};

/// How often it looks at what this node already knows of the primaries. That asks no server.
const LOOK_EVERY: Duration = Duration::from_millis(250);

pub struct Feeds {
    servers: Arc<Servers>,
    listeners: Arc<Listeners>,
    heartbeat: Duration,
    running: Mutex<HashMap<Host, Running>>,
}

/// A feed, and its task, which ends when this is dropped.
type Running = (Arc<Feed>, JoinSet<()>);

impl Feeds {
    pub fn new(servers: &Arc<Servers>, listeners: &Arc<Listeners>, heartbeat: Duration) -> Self {
        Self { servers: servers.clone(), listeners: listeners.clone(), heartbeat, running: Mutex::default() }
    }

    /// Only the primary of the settings counts. One shard that is down must not take every node out of service.
    pub fn is_up(&self) -> bool {
        self.running.lock().values().all(|(feed, _)| feed.is_up() || !feed.has_key(SETTINGS))
    }

    pub async fn run(self: Arc<Self>, primaries: Arc<Primaries>) {
        let (mut looks, mut known_version) = (interval(LOOK_EVERY), None);
        looks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                _ = looks.tick() => {
                    let version = Some(primaries.version());
                    if known_version != version {
                        known_version = version;
                        self.follow_primaries(&primaries);
                    }
                }
                changed = self.listeners.changes() => {
                    for (feed, _) in self.running.lock().values() {
                        feed.unsettle(changed.iter().filter(|space| feed.has_space(space)).cloned());
                    }
                }
            }
        }
    }

    fn follow_primaries(&self, primaries: &Primaries) {
        let (shards, mut running) = (primaries.shards(), self.running.lock());
        running.retain(|host, _| shards.contains_key(host));
        for (host, slots) in shards {
            if let Some((feed, _)) = running.get(&host) {
                feed.set_slots(slots);
                continue;
            }
            let feed =
                Arc::new(Feed::new(host.clone(), slots, &self.servers, &self.listeners, self.heartbeat));
            let mut task = JoinSet::new();
            task.spawn(feed.clone().run());
            running.insert(host, (feed, task));
        }
    }
}

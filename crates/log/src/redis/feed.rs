//! Keeps this node's listeners informed about the spaces of one primary.
//!
//! While heartbeats come back and the epoch stands, hints are trusted to arrive, and each head is read only about
//! once a minute. A head is also read whenever its hints may have had a gap: after subscribing, after the epoch has
//! changed, and over and over while there is no subscriber that works.

use std::{
    collections::HashSet,
    mem,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;
use redis::{RedisError, RedisResult, Value, cluster_routing::Slot, pipe};
use tidewire_protocol::Cursor;
use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout_at},
};

use super::{
    describe,
    epoch::Epoch,
    layout::{self, key},
    link::{Connection, Link},
    listeners::{GROUPS, Listeners},
    servers::Servers,
    subscriber::Subscriber,
    url::Host,
};
use crate::{Hint, SpaceId};

const RETRY: Duration = Duration::from_millis(200);
/// The least rest between two readings of all heads, while there is no subscriber.
const POLL: Duration = Duration::from_millis(500);
/// How many spaces go in one pipeline.
const STEP: usize = 500;

/// The slots of a cluster that a primary has. Outside a cluster there are none, and it has every key.
pub type Slots = Option<HashSet<Slot>>;

pub fn has_key(slots: &Slots, key: &str) -> bool {
    slots.as_ref().is_none_or(|slots| slots.contains(&Slot::for_key(key)))
}

pub struct Feed {
    host: Host,
    servers: Arc<Servers>,
    pub listeners: Arc<Listeners>,
    pub hints_part: String,
    /// The time from one heartbeat to the next. The sweep takes one group of spaces with each.
    heartbeat: Duration,
    slots: Mutex<Slots>,
    /// The spaces whose subscription may not be what their listeners need.
    unsettled: Mutex<HashSet<SpaceId>>,
    has_work: Notify,
    is_up: AtomicBool,
}

/// Why a subscriber was given up.
enum Ended {
    /// It had caught up with every space, and worked until now.
    Lost,
    Failed(RedisError),
}

impl Feed {
    pub fn new(
        host: Host,
        slots: Slots,
        servers: &Arc<Servers>,
        listeners: &Arc<Listeners>,
        heartbeat: Duration,
    ) -> Self {
        Self {
            host,
            servers: servers.clone(),
            listeners: listeners.clone(),
            hints_part: layout::hints_part(servers.url.database),
            heartbeat,
            slots: Mutex::new(slots),
            unsettled: Mutex::default(),
            has_work: Notify::new(),
            is_up: true.into(),
        }
    }

    pub fn is_up(&self) -> bool {
        self.is_up.load(Relaxed)
    }

    pub fn link(&self) -> Link {
        Link::to(&self.servers, self.host.clone())
    }

    pub fn has_key(&self, key: &str) -> bool {
        has_key(&self.slots.lock(), key)
    }

    pub fn has_space(&self, space: &str) -> bool {
        self.has_key(&key(space, ""))
    }

    fn spaces(&self) -> Vec<SpaceId> {
        self.listeners.all().filter(|space| self.has_space(space)).collect()
    }

    /// Takes on the spaces of the slots that are new. The server drops the subscriptions of those that have left.
    pub fn set_slots(&self, slots: Slots) {
        let before = mem::replace(&mut *self.slots.lock(), slots);
        if before != *self.slots.lock() {
            self.unsettle(self.spaces().into_iter().filter(|space| !has_key(&before, &key(space, ""))));
        }
    }

    /// A channel on this primary that nobody else uses.
    pub fn heartbeat_channel(&self) -> String {
        let part = format!("heartbeats:{:016x}", rand::random::<u64>());
        let mut channels = (0_u64..).map(|tag| key(&tag.to_string(), &part));
        channels.find(|channel| self.has_key(channel)).expect("a primary has a slot")
    }

    pub fn unsettle(&self, spaces: impl IntoIterator<Item = SpaceId>) {
        self.unsettled.lock().extend(spaces);
        self.has_work.notify_one();
    }

    pub async fn run(self: Arc<Self>) {
        let (plain, (name, port)) = (self.link(), &self.host);
        loop {
            let Ended::Failed(error) = self.follow().await else {
                sleep(RETRY).await;
                continue;
            };
            // A full Redis 8 takes no subscription, and its node should go on serving reads.
            if error.code() != Some("OOM") && self.is_up.swap(false, Relaxed) {
                tracing::warn!(
                    "the feed of other nodes' events from {name}:{port} is down, so they arrive a few seconds late: {}",
                    describe(&error)
                );
            }
            let begun = Instant::now();
            self.poll_heads(&plain).await.ok();
            sleep(begun.elapsed().clamp(POLL, 4 * POLL)).await;
        }
    }

    async fn poll_heads(&self, link: &Link) -> RedisResult<()> {
        let connection = link.connection().await?;
        for spaces in self.spaces().chunks(STEP) {
            self.read_heads(link, &connection, spaces).await?;
        }
        Ok(())
    }

    /// Makes a subscriber, and keeps it for as long as it works.
    async fn follow(self: &Arc<Self>) -> Ended {
        let (era, (name, port), mut has_caught_up) = (self.servers.era(), &self.host, false);
        let connected = Subscriber::connect(self).await;
        // A new subscriber starts from all the spaces.
        mem::take(&mut *self.unsettled.lock());
        let (subscriber, epoch) = match connected {
            Ok(connected) => connected,
            Err(error) => return Ended::Failed(error),
        };
        if !self.is_up.swap(true, Relaxed) {
            tracing::info!("the feed of other nodes' events from {name}:{port} is back");
        }
        let mut work = Work::new(self, subscriber, epoch);
        while self.servers.era() == era {
            match work.step().await {
                Ok(Progress::Busy) => {}
                Ok(Progress::Idle) => {
                    has_caught_up = true;
                    timeout_at(work.next_beat, self.has_work.notified()).await.ok();
                }
                Err(error) if has_caught_up => {
                    tracing::warn!(
                        "replacing the connection for hints from {name}:{port}: {}",
                        describe(&error)
                    );
                    break;
                }
                Err(error) => return Ended::Failed(error),
            }
        }
        Ended::Lost
    }

    /// Tells each space's listeners where its log ends. Returns the spaces that the server would not answer for.
    async fn read_heads(
        &self,
        link: &Link,
        on: &Connection,
        spaces: &[SpaceId],
    ) -> RedisResult<Vec<SpaceId>> {
        let (mut commands, mut refused) = (pipe(), Vec::new());
        for space in spaces {
            self.listeners.ask_head(space);
            commands.cmd("HGET").arg(key(space, "meta")).arg("head");
        }
        for (space, answer) in spaces.iter().zip(link.run_all(on, &commands, spaces.len()).await?) {
            let head = match answer {
                Ok(Value::Nil) => Some(Cursor::ORIGIN),
                Ok(Value::BulkString(text)) => str::from_utf8(&text).ok().and_then(|text| text.parse().ok()),
                Err(error) if error.code() != Some("WRONGTYPE") => {
                    refused.push(space.clone());
                    continue;
                }
                _ => None,
            };
            // Reading the log names the damage.
            self.listeners.tell_head(space, &head.map_or(Hint::Missed, Hint::Head));
        }
        Ok(refused)
    }
}

/// What one subscriber has yet to do.
struct Work<'a> {
    feed: &'a Feed,
    subscriber: Subscriber,
    epoch: Epoch,
    next_beat: Instant,
    beats: usize,
    /// Nodes that start together sweep different groups.
    first_group: usize,
    to_settle: Vec<SpaceId>,
    to_read: Vec<SpaceId>,
    /// These are settled again after the next heartbeat, which also reads their heads.
    refused: HashSet<SpaceId>,
}

enum Progress {
    Busy,
    Idle,
}

impl<'a> Work<'a> {
    fn new(feed: &'a Feed, subscriber: Subscriber, epoch: Epoch) -> Self {
        Self {
            feed,
            subscriber,
            epoch,
            next_beat: Instant::now() + feed.heartbeat,
            beats: 0,
            first_group: rand::random_range(0..GROUPS),
            to_settle: feed.spaces(),
            to_read: Vec::new(),
            refused: HashSet::new(),
        }
    }

    async fn step(&mut self) -> RedisResult<Progress> {
        if self.subscriber.is_closed() || Instant::now() >= self.next_beat {
            self.beat().await?;
        }
        self.to_settle.extend(mem::take(&mut *self.feed.unsettled.lock()));
        if self.to_settle.is_empty() && self.to_read.is_empty() {
            (self.to_settle, self.to_read) = Default::default();
            return Ok(Progress::Idle);
        }

        let feed = self.feed;
        let take_step = |spaces: &mut Vec<SpaceId>| {
            let step = spaces.drain(spaces.len().saturating_sub(STEP)..);
            step.filter(|space| feed.has_space(space)).partition(|space| feed.listeners.contains(space))
        };
        let (mut wanted, unwanted): (Vec<_>, Vec<_>) = take_step(&mut self.to_settle);
        self.subscriber.unsubscribe(&unwanted).await?;
        self.refused.extend(self.subscriber.subscribe(&wanted).await?);
        wanted.extend(take_step(&mut self.to_read).0);
        let Subscriber { link, connection, .. } = &self.subscriber;
        self.refused.extend(feed.read_heads(link, connection, &wanted).await?);
        Ok(Progress::Busy)
    }

    async fn beat(&mut self) -> RedisResult<()> {
        let epoch = self.subscriber.beat().await?;
        (self.next_beat, self.beats) = (Instant::now() + self.feed.heartbeat, self.beats + 1);
        if self.to_settle.is_empty() {
            self.to_settle.extend(mem::take(&mut self.refused));
        }
        if epoch != self.epoch {
            (self.epoch, self.to_read) = (epoch, self.feed.spaces());
        } else if self.beats > GROUPS {
            // Every head was read when this subscriber began, so the sweep can wait for one round.
            self.to_read.extend(self.feed.listeners.in_group((self.first_group + self.beats) % GROUPS));
        }
        Ok(())
    }
}

//! What a node keeps checking about its Redis: the clock, the primaries and their fitness, and the hub's settings.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use bytes::Bytes;
use futures::future::join_all;
use parking_lot::Mutex;
use redis::{RedisResult, cmd};
use tidewire_protocol::Timestamp;
use tokio::time::{Instant, sleep};

use super::{describe, layout::SETTINGS, link::Link, primaries::Primaries, servers::Servers};

const EVERY: Duration = Duration::from_secs(1);
const SENTINELS_EVERY: Duration = Duration::from_millis(250);
/// A slower answer says too little about the server's clock.
const CLOCK_ROUND_TRIP: Duration = Duration::from_millis(500);

const STATUS: &str = "#!lua flags=no-writes
local time = redis.call('TIME')
return { time[1] * 1000 + math.floor(time[2] / 1000), redis.call('HLEN', KEYS[1]) }";

pub struct Upkeep {
    servers: Arc<Servers>,
    link: Arc<Link>,
    /// What the server's clock read, and when. A step of this machine's own clock then changes nothing.
    clock: Mutex<(Timestamp, Instant)>,
    last_away: Mutex<Option<Instant>>,
    /// Put back if Redis loses them, so that a node that starts later agrees with this one.
    settings: Mutex<BTreeMap<String, Bytes>>,
}

impl Upkeep {
    pub fn new(servers: &Arc<Servers>, link: &Arc<Link>) -> Self {
        let (clock, (last_away, settings)) =
            (Mutex::new((Timestamp::now(), Instant::now())), Default::default());
        Self { servers: servers.clone(), link: link.clone(), clock, last_away, settings }
    }

    pub fn now(&self) -> Timestamp {
        let (read, at) = *self.clock.lock();
        read + at.elapsed()
    }

    pub fn last_away(&self) -> Option<Instant> {
        *self.last_away.lock()
    }

    pub async fn set_once(&self, name: &str, proposal: Bytes) -> RedisResult<Bytes> {
        let read = async || self.link.query::<Option<Bytes>>(cmd("HGET").arg(SETTINGS).arg(name)).await;
        // Reading first lets a node start while Redis is full.
        let mut stored = read().await?;
        if stored.is_none() {
            self.link.query::<()>(cmd("HSETNX").arg(SETTINGS).arg(name).arg(&proposal[..])).await?;
            stored = read().await?;
        }
        let stored = stored.unwrap_or(proposal);
        self.settings.lock().insert(name.into(), stored.clone());
        Ok(stored)
    }

    pub async fn check(&self) -> RedisResult<()> {
        let connection = self.link.connection().await?;
        let sent = Instant::now();
        let (time, settings): (i64, usize) =
            self.link.run(&connection, cmd("EVAL").arg(STATUS).arg(1).arg(SETTINGS), None).await?;
        if sent.elapsed() < CLOCK_ROUND_TRIP {
            *self.clock.lock() = (Timestamp::from_millis(time), sent + sent.elapsed() / 2);
        }
        let known = self.settings.lock().clone();
        if settings < known.len() {
            tracing::warn!("Redis has lost the hub's keys; followers will be told `history_rewritten`");
            for (name, value) in known {
                self.set_once(&name, value).await?;
            }
        }
        Ok(())
    }

    pub async fn run(self: Arc<Self>) {
        let mut away = false;
        loop {
            sleep(EVERY).await;
            let checked = self.check().await;
            match (&checked, away) {
                (Err(error), false) => {
                    tracing::warn!("Redis is away, so requests get 503: {}", describe(error))
                }
                (Ok(()), true) => tracing::info!("Redis is back"),
                _ => {}
            }
            away = checked.is_err();
            if away {
                *self.last_away.lock() = Some(Instant::now());
            }
        }
    }

    /// A server that cannot be asked keeps its last verdict, which soon is too old for a write.
    pub async fn audit_forever(self: Arc<Self>, primaries: Arc<Primaries>) {
        loop {
            sleep(EVERY).await;
            primaries.locate(&self.link).await.ok();
            let all = primaries.all();
            join_all(all.iter().map(|primary| primary.audit())).await;
            if all.iter().any(|primary| primary.unfit().is_some()) {
                *self.last_away.lock() = Some(Instant::now());
            }
        }
    }

    pub async fn follow_sentinels(self: Arc<Self>) {
        loop {
            sleep(SENTINELS_EVERY).await;
            // While no sentinel answers, the last primary is the best guess.
            if self.servers.locate().await.unwrap_or(false) {
                tracing::warn!("the sentinels name a new primary");
            }
        }
    }
}

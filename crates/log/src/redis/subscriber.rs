//! One connection on which a node hears the hints of one primary, and the proof that it still does.
//!
//! It is a plain connection in a cluster too, because the `redis` crate's cluster client reconnects unseen.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use redis::{ErrorKind, FromRedisValue, PushInfo, PushKind, RedisError, RedisResult, Value, cmd, pipe};
use tokio::time::timeout;

use super::{
    epoch::{self, Epoch},
    feed::Feed,
    layout::{self, key},
    link::{Connection, Link},
};
use crate::SpaceId;

/// How long the first heartbeat may lag behind the answer to its command.
const FIRST_HEARTBEAT: Duration = Duration::from_millis(500);

pub struct Subscriber {
    pub link: Link,
    pub connection: Connection,
    hints_part: String,
    heartbeat_channel: String,
    heartbeats_sent: u64,
    signs: Arc<Signs>,
}

/// What the connection's own task has seen.
#[derive(Default)]
struct Signs {
    heartbeats: AtomicU64,
    first_heartbeat: tokio::sync::Notify,
    is_closed: AtomicBool,
}

fn failure(what: &'static str) -> RedisError {
    (ErrorKind::Client, what).into()
}

impl Subscriber {
    /// Succeeds once a heartbeat has come back.
    pub async fn connect(feed: &Arc<Feed>) -> RedisResult<(Self, Epoch)> {
        let (signs, heartbeat_channel) = (Arc::<Signs>::default(), feed.heartbeat_channel());
        let (receiver, seen) = (feed.clone(), signs.clone());
        let link = feed.link().subscribing(Arc::new(move |push| receive(&receiver, &seen, push)));
        let connection = link.connection().await?;
        link.run::<Value>(&connection, cmd("SSUBSCRIBE").arg(&heartbeat_channel), None).await?;
        let hints_part = feed.hints_part.clone();
        let mut this = Self { link, connection, hints_part, heartbeat_channel, heartbeats_sent: 0, signs };
        let epoch = this.beat().await?;
        let heard = timeout(FIRST_HEARTBEAT, this.signs.first_heartbeat.notified()).await;
        heard.map_err(|_| failure("a heartbeat did not come back"))?;
        Ok((this, epoch))
    }

    pub fn is_closed(&self) -> bool {
        self.signs.is_closed.load(Relaxed)
    }

    /// Publishes a heartbeat and reads the epoch. The heartbeats before it must have come back by the time that this
    /// is answered, which no pause of this node can upset.
    pub async fn beat(&mut self) -> RedisResult<Epoch> {
        let mut commands = pipe();
        commands.cmd("SPUBLISH").arg(&self.heartbeat_channel).arg("");
        for section in epoch::SECTIONS {
            commands.cmd("INFO").arg(section);
        }
        let mut answers = self.link.run_all(&self.connection, &commands, commands.len()).await?.into_iter();
        answers.next().transpose()?;
        if self.signs.heartbeats.load(Relaxed) < self.heartbeats_sent {
            return Err(failure("a heartbeat did not come back"));
        }
        self.heartbeats_sent += 1;
        // A hosted server may hide a section.
        Ok(Epoch::of(answers.filter_map(|answer| String::from_redis_value(answer.ok()?).ok())))
    }

    /// Returns the spaces that the server refused, as it does when it is full or their slot has moved.
    pub async fn subscribe(&self, spaces: &[SpaceId]) -> RedisResult<Vec<SpaceId>> {
        let mut commands = pipe();
        for space in spaces {
            commands.cmd("SSUBSCRIBE").arg(key(space, &self.hints_part));
        }
        let answers = self.link.run_all(&self.connection, &commands, spaces.len()).await?;
        Ok(spaces
            .iter()
            .zip(answers)
            .filter(|(_, answer)| answer.is_err())
            .map(|(space, _)| space.clone())
            .collect())
    }

    /// The crate takes the answer to a `SUNSUBSCRIBE` for news of a slot that moved, and goes on waiting, so a `PING`
    /// gives the one answer. An error would be an answer too many, and is the end of the connection.
    pub async fn unsubscribe(&self, spaces: &[SpaceId]) -> RedisResult<()> {
        if spaces.is_empty() {
            return Ok(());
        }
        let mut commands = pipe();
        for space in spaces {
            commands.cmd("SUNSUBSCRIBE").arg(key(space, &self.hints_part));
        }
        self.link.run_all(&self.connection, commands.cmd("PING"), 1).await?.pop().transpose().map(drop)
    }
}

fn receive(feed: &Feed, signs: &Signs, PushInfo { kind, data }: PushInfo) {
    let mut parts = data.into_iter().map(|part| match part {
        Value::BulkString(bytes) => bytes,
        _ => Vec::new(),
    });
    let (channel, message) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let (space, part) = str::from_utf8(&channel).ok().and_then(layout::read_key).unwrap_or_default();
    match kind {
        PushKind::SMessage if part == feed.hints_part => feed.listeners.hear(space, message),
        PushKind::SMessage => {
            signs.heartbeats.fetch_add(1, Relaxed);
            signs.first_heartbeat.notify_one();
        }
        // The server drops a subscription by itself when its slot moves.
        PushKind::SUnsubscribe if feed.listeners.contains(space) => feed.unsettle([space.into()]),
        PushKind::Disconnection => {
            signs.is_closed.store(true, Relaxed);
            feed.unsettle([]);
        }
        _ => {}
    }
}

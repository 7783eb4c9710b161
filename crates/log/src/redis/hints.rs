//! Hearing of other nodes' appends, over sharded pub/sub.
//!
//! Any message may be lost, so this only has to be quick when all is well. It subscribes to the spaces
//! that someone listens to, and starts over on a new connection at any sign of trouble.

use std::{
    collections::{HashMap, HashSet},
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll},
    time::Duration,
};

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use redis::{PushInfo, PushKind, RedisResult, Value};
use tokio::{
    sync::{Notify, mpsc},
    time::{MissedTickBehavior, interval, sleep},
};

use super::{
    describe, layout,
    link::{Connection, Link},
    servers::Servers,
};
use crate::{Hint, Hints};

/// Hints that may wait for one space. A listener that misses one reads the log.
const BACKLOG: usize = 64;
const PING: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_millis(200);
const COMMANDS_IN_FLIGHT: usize = 64;

pub struct Listeners {
    node: String,
    channels: Mutex<Channels>,
    changed: Notify,
    alive: AtomicBool,
}

#[derive(Default)]
struct Channels {
    wanted: HashMap<String, Vec<mpsc::Sender<Hint>>>,
    /// What the present connection is subscribed to.
    subscribed: HashSet<String>,
    /// Where those two may differ.
    unsettled: HashSet<String>,
    /// The server dropped the connection or a subscription, as it does when a slot moves.
    cut: bool,
}

struct Listener {
    hints: mpsc::Receiver<Hint>,
    channel: String,
    listeners: Arc<Listeners>,
}

impl Stream for Listener {
    type Item = Hint;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Hint>> {
        self.hints.poll_recv(cx)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.hints.close();
        let Channels { wanted, unsettled, .. } = &mut *self.listeners.channels.lock();
        let mut others = wanted.remove(&self.channel).unwrap_or_default();
        others.retain(|sender| !sender.is_closed());
        if others.is_empty() {
            unsettled.insert(self.channel.clone());
            self.listeners.changed.notify_one();
        } else {
            wanted.insert(self.channel.clone(), others);
        }
    }
}

impl Listeners {
    pub fn new(node: &str) -> Arc<Self> {
        Arc::new(Self {
            node: node.into(),
            channels: Mutex::default(),
            changed: Notify::new(),
            alive: true.into(),
        })
    }

    pub fn listen(self: &Arc<Self>, channel: String) -> Hints {
        let (sender, hints) = mpsc::channel(BACKLOG);
        let mut channels = self.channels.lock();
        channels.wanted.entry(channel.clone()).or_default().push(sender);
        channels.unsettled.insert(channel.clone());
        self.changed.notify_one();
        Box::pin(Listener { hints, channel, listeners: self.clone() })
    }

    pub fn is_alive(&self) -> bool {
        self.alive.load(Relaxed)
    }

    pub fn link(self: &Arc<Self>, servers: &Arc<Servers>) -> Link {
        let this = self.clone();
        Link::new(servers, Some(Arc::new(move |push| this.receive(push))))
    }

    fn receive(&self, PushInfo { kind, data }: PushInfo) {
        let mut parts = data.into_iter().map(|part| match part {
            Value::BulkString(bytes) => Bytes::from(bytes),
            _ => Bytes::new(),
        });
        let (channel, payload) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        let channel = str::from_utf8(&channel).unwrap_or_default();
        if kind == PushKind::SMessage {
            return self.tell(channel, &layout::read_hint(payload, &self.node).unwrap_or(Hint::Missed));
        }
        let mut channels = self.channels.lock();
        if kind == PushKind::Disconnection
            || (kind == PushKind::SUnsubscribe && channels.subscribed.contains(channel))
        {
            channels.cut = true;
            self.changed.notify_one();
        }
    }

    fn tell(&self, channel: &str, hint: &Hint) {
        for listener in self.channels.lock().wanted.get(channel).into_iter().flatten() {
            listener.try_send(hint.clone()).ok();
        }
    }

    pub async fn run(self: Arc<Self>, link: Link) {
        loop {
            let outcome = match link.connection().await {
                Ok(connection) => {
                    let outcome = self.keep_subscribed(&link, &connection).await;
                    link.discard(&connection);
                    outcome
                }
                Err(error) => Err(error),
            };
            if let Err(error) = outcome
                && self.alive.swap(false, Relaxed)
            {
                tracing::warn!(
                    "the feed of other nodes' events is down, so they arrive up to a second late: {}",
                    describe(&error)
                );
            }
            sleep(RETRY).await;
        }
    }

    /// Returns when the connection should be replaced.
    async fn keep_subscribed(&self, link: &Link, connection: &Connection) -> RedisResult<()> {
        {
            let channels = &mut *self.channels.lock();
            (channels.unsettled, channels.subscribed) =
                (channels.wanted.keys().cloned().collect(), HashSet::new());
            channels.cut = false;
        }
        let (mut pings, mut failed) = (interval(PING), Vec::new());
        pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let unsettled = std::mem::take(&mut self.channels.lock().unsettled);
            let settle = async |channel: String| match self.settle(link, connection, channel.clone()).await {
                // One shard that is down must not cost the others their subscriptions.
                Err(_) if connection.is_cluster() => Ok(Some(channel)),
                settled => settled.map(|()| None),
            };
            let settling = stream::iter(unsettled).map(settle).buffer_unordered(COMMANDS_IN_FLIGHT);
            failed.extend(settling.try_collect::<Vec<_>>().await?.into_iter().flatten());
            tokio::select! {
                () = self.changed.notified() => {}
                _ = pings.tick() => {
                    self.channels.lock().unsettled.extend(failed.drain(..));
                    link.run::<Value>(connection, &redis::cmd("PING"), Some(layout::SETTINGS)).await?;
                    if !self.alive.swap(true, Relaxed) {
                        tracing::info!("the feed of other nodes' events is back");
                    }
                }
            }
            if self.channels.lock().cut || link.connection().await?.id != connection.id {
                return Ok(());
            }
        }
    }

    async fn settle(&self, link: &Link, connection: &Connection, channel: String) -> RedisResult<()> {
        let (wanted, subscribed) = {
            let channels = &mut *self.channels.lock();
            let wanted = channels.wanted.contains_key(&channel);
            (
                wanted,
                if wanted {
                    channels.subscribed.contains(&channel)
                } else {
                    channels.subscribed.remove(&channel)
                },
            )
        };
        if subscribed && !wanted {
            connection.unsubscribe(&channel).await?;
        } else if wanted && !subscribed {
            link.run::<Value>(connection, redis::cmd("SSUBSCRIBE").arg(&channel), Some(&channel)).await?;
            self.tell(&channel, &Hint::Missed);
            self.channels.lock().subscribed.insert(channel);
        }
        Ok(())
    }
}

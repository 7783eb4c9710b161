//! Connections to Redis that find the primary, and are made again after they fail.

use std::{
    collections::BTreeMap,
    ops::RangeInclusive,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use redis::{
    Cmd, ErrorKind, FromRedisValue, Pipeline, RedisError, RedisResult, Value,
    aio::{ConnectionLike, MultiplexedConnection},
    cluster_async::ClusterConnection,
    cluster_routing::{Route, RoutingInfo, SingleNodeRoutingInfo, SlotAddr},
};

use super::{
    servers::{OnPush, Servers},
    url::{Host, RedisUrl},
};

/// For this long after a failed attempt to connect, callers get its error instead of trying again.
const REST: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Connection {
    /// Tells this connection from the one that replaces it.
    pub id: u64,
    pub host: Host,
    kind: Kind,
}

#[derive(Clone)]
pub enum Kind {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl Connection {
    fn is_cluster(&self) -> bool {
        matches!(self.kind, Kind::Cluster(_))
    }
}

/// Holds one connection, which callers share.
#[derive(Default)]
pub struct Slot {
    connection: Mutex<Option<Connection>>,
    /// Held while connecting. It keeps the last failure.
    connecting: tokio::sync::Mutex<Option<(Instant, RedisError)>>,
}

#[derive(PartialEq)]
pub struct SlotRange {
    pub slots: RangeInclusive<u16>,
    pub primary: Host,
}

/// One connection: to one server, or to wherever the data is now.
pub struct Link {
    servers: Arc<Servers>,
    server: Option<Host>,
    slot: Slot,
    on_push: Option<OnPush>,
    era: AtomicU64,
}

impl Slot {
    pub async fn get(
        &self,
        host: &Host,
        connect: impl Future<Output = RedisResult<Kind>>,
    ) -> RedisResult<Connection> {
        let current = || self.connection.lock().clone().filter(|connection| connection.host == *host);
        if let Some(connection) = current() {
            return Ok(connection);
        }
        let mut failure = self.connecting.lock().await;
        match (current(), &*failure) {
            (Some(connection), _) => return Ok(connection),
            (None, Some((at, error))) if at.elapsed() < REST => return Err(error.clone()),
            (None, _) => {}
        }
        let kind =
            Box::pin(connect).await.inspect_err(|error| *failure = Some((Instant::now(), error.clone())))?;
        Ok(self.connection.lock().insert(Connection { id: rand::random(), host: host.clone(), kind }).clone())
    }

    pub async fn run<T: FromRedisValue>(
        &self,
        connection: &Connection,
        command: &Cmd,
        route: Option<Route>,
    ) -> RedisResult<T> {
        let answer = match (connection.kind.clone(), route) {
            (Kind::Single(mut server), _) => command.query_async(&mut server).await,
            (Kind::Cluster(mut cluster), None) => command.query_async(&mut cluster).await,
            (Kind::Cluster(mut cluster), Some(route)) => {
                let primary = SingleNodeRoutingInfo::SpecificNode(route);
                let value = cluster.route_command(command.clone(), RoutingInfo::SingleNode(primary)).await;
                value.and_then(|value| Ok(T::from_redis_value(value.extract_error()?)?))
            }
        };
        answer.inspect_err(|error| self.discard_if_broken(connection, error))
    }

    /// A cluster's client mends its own connections. Dropping it for one shard would upset all the others.
    fn discard_if_broken(&self, connection: &Connection, error: &RedisError) {
        if (error.kind() == ErrorKind::Io || error.is_unrecoverable_error()) && !connection.is_cluster() {
            self.connection.lock().take_if(|held| held.id == connection.id);
        }
    }
}

impl Link {
    pub fn new(servers: &Arc<Servers>) -> Self {
        Self { servers: servers.clone(), server: None, slot: Slot::default(), on_push: None, era: 0.into() }
    }

    /// A plain connection, in a cluster too.
    pub fn to(servers: &Arc<Servers>, server: Host) -> Self {
        Self { server: Some(server), ..Self::new(servers) }
    }

    /// Makes a plain connection speak RESP3, so that it can subscribe.
    pub fn subscribing(self, on_push: OnPush) -> Self {
        Self { on_push: Some(on_push), ..self }
    }

    /// An error from this means that nothing was sent.
    pub async fn connection(&self) -> RedisResult<Connection> {
        let (Self { servers, slot, .. }, era) = (self, self.servers.era());
        if self.era.swap(era, Relaxed) != era {
            slot.connection.lock().take();
        }
        if let Some(server) = &self.server {
            let RedisUrl { login, database, .. } = &servers.url;
            return slot
                .get(server, servers.connect_to(server, login, *database, self.on_push.as_ref()))
                .await;
        }
        let primary = servers.primary();
        slot.get(&primary, servers.connect(&primary)).await
    }

    /// In a cluster, `near` sends a command that has no key of its own to the primary of that key.
    pub async fn run<T: FromRedisValue>(
        &self,
        on: &Connection,
        command: &Cmd,
        near: Option<&str>,
    ) -> RedisResult<T> {
        let answer = self.slot.run(on, command, near.map(|key| Route::with_key(key, SlotAddr::Master))).await;
        answer.inspect_err(|error| self.notice_demotion(error))
    }

    /// Sends commands together on a plain connection, and waits for `answers` of them. The outer error is the
    /// connection's, and says nothing of which commands ran.
    pub async fn run_all(
        &self,
        on: &Connection,
        commands: &Pipeline,
        answers: usize,
    ) -> RedisResult<Vec<RedisResult<Value>>> {
        let Kind::Single(mut server) = on.kind.clone() else { unreachable!("a pipeline is for one server") };
        if answers == 0 {
            return Ok(Vec::new());
        }
        let values = server.req_packed_commands(commands, 0, answers).await;
        let values = values.inspect_err(|error| self.slot.discard_if_broken(on, error))?.into_iter();
        Ok(values
            .map(|value| value.extract_error().inspect_err(|error| self.notice_demotion(error)))
            .collect())
    }

    fn notice_demotion(&self, error: &RedisError) {
        if error.code() == Some("READONLY") {
            self.servers.reconnect_all();
        }
    }

    pub async fn query<T: FromRedisValue>(&self, command: &Cmd) -> RedisResult<T> {
        self.run(&self.connection().await?, command, None).await
    }

    /// Who has which slots of a cluster. Elsewhere there are none.
    pub async fn slot_ranges(&self) -> RedisResult<Vec<SlotRange>> {
        if !self.servers.is_cluster() {
            return Ok(Vec::new());
        }
        // Each range is its first slot, its last, its primary and its replicas.
        let (answer, mut ranges) =
            (self.query::<Vec<Vec<Value>>>(redis::cmd("CLUSTER").arg("SLOTS")).await?, Vec::new());
        for range in &answer {
            if let [first, last, Value::Array(primary), ..] = &range[..]
                && let [name, port, ..] = &primary[..]
            {
                // A node that has never met another does not know its own address.
                let name = String::from_redis_value_ref(name).ok().filter(|name| !name.is_empty());
                ranges.push(SlotRange {
                    slots: u16::from_redis_value_ref(first)?..=u16::from_redis_value_ref(last)?,
                    primary: (
                        name.unwrap_or_else(|| self.servers.primary().0),
                        u16::from_redis_value_ref(port)?,
                    ),
                });
            }
        }
        Ok(ranges)
    }

    /// One slot of each primary. Outside a cluster any slot stands for the only one.
    pub async fn shards(&self) -> RedisResult<Vec<u16>> {
        if !self.servers.is_cluster() {
            return Ok(vec![0]);
        }
        let ranges = self.slot_ranges().await?.into_iter();
        let by_primary = BTreeMap::from_iter(ranges.map(|range| (range.primary, *range.slots.start())));
        Ok(by_primary.into_values().collect())
    }

    pub async fn query_shard<T: FromRedisValue>(&self, slot: u16, command: &Cmd) -> RedisResult<T> {
        self.slot.run(&self.connection().await?, command, Some(Route::new(slot, SlotAddr::Master))).await
    }
}

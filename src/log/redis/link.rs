//! Connections to Redis that find the primary, and are made again after they fail.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use futures::future::join_all;
use parking_lot::Mutex;
use redis::{
    AsyncConnectionConfig, Client, Cmd, ConnectionAddr, ConnectionInfo, ErrorKind, FromRedisValue,
    IntoConnectionInfo, ProtocolVersion, PushInfo, RedisConnectionInfo, RedisError, RedisResult,
    TlsCertificates, Value,
    aio::{ConnectionLike, MultiplexedConnection},
    cluster::ClusterClient,
    cluster_async::ClusterConnection,
    cluster_routing::{Route, RoutingInfo, SingleNodeRoutingInfo, SlotAddr},
    io::tcp::TcpSettings,
};

use super::url::{Host, Login, RedisUrl, Topology};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const COMMAND_TIMEOUT: Duration = Duration::from_secs(3);
/// For this long after a failed attempt to connect, callers get its error instead of trying again.
const REST: Duration = Duration::from_millis(100);

pub type OnPush = Arc<dyn Fn(PushInfo) + Send + Sync>;

/// Where the data is.
pub struct Servers {
    pub url: RedisUrl,
    certificates: Option<TlsCertificates>,
    /// The one server to use. A cluster's client keeps its own map, and ignores this.
    primary: Mutex<Host>,
    sentinels: Vec<(Host, Slot)>,
    /// The highest epoch that a sentinel has named a primary in.
    epoch: AtomicU64,
    /// Connections made in an earlier era are replaced.
    era: AtomicU64,
}

#[derive(Clone)]
pub struct Connection {
    /// Tells this connection from the one that replaces it.
    pub id: u64,
    pub host: Host,
    kind: Kind,
}

#[derive(Clone)]
enum Kind {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl Connection {
    pub fn is_cluster(&self) -> bool {
        matches!(self.kind, Kind::Cluster(_))
    }

    /// The crate takes the answer to a plain `SUNSUBSCRIBE` for news of a slot that moved, and goes on
    /// waiting. Only its cluster client has a method that knows better; elsewhere a `PING` gives the answer.
    pub async fn unsubscribe(&self, channel: &str) -> RedisResult<()> {
        match self.kind.clone() {
            Kind::Cluster(mut cluster) => cluster.sunsubscribe(channel).await,
            Kind::Single(mut server) => {
                let mut commands = redis::pipe();
                commands.cmd("SUNSUBSCRIBE").arg(channel).cmd("PING");
                Value::Array(server.req_packed_commands(&commands, 0, 1).await?).extract_error().map(drop)
            }
        }
    }
}

/// Holds one connection, which callers share.
#[derive(Default)]
struct Slot {
    connection: Mutex<Option<Connection>>,
    /// Held while connecting. It keeps the last failure.
    connecting: tokio::sync::Mutex<Option<(Instant, RedisError)>>,
}

/// One connection to wherever the data is now.
pub struct Link {
    servers: Arc<Servers>,
    slot: Slot,
    on_push: Option<OnPush>,
    era: AtomicU64,
}

impl Servers {
    pub fn new(url: RedisUrl, certificates: Option<TlsCertificates>) -> Self {
        let watched = matches!(url.topology, Topology::Sentinel { .. });
        let sentinels =
            url.hosts.iter().filter(|_| watched).map(|host| (host.clone(), Slot::default())).collect();
        Self {
            primary: Mutex::new(url.hosts[0].clone()),
            sentinels,
            epoch: 0.into(),
            era: 0.into(),
            certificates,
            url,
        }
    }

    pub fn reconnect_all(&self) {
        self.era.fetch_add(1, Relaxed);
    }

    pub fn is_cluster(&self) -> bool {
        matches!(self.url.topology, Topology::Cluster)
    }

    /// Asks the sentinels where the primary is, and returns whether it has moved.
    ///
    /// An old primary may still take writes, so no error would show a failover. Of the sentinels that
    /// answer, the one with the highest epoch is believed: another may be cut off with the old primary.
    pub async fn locate(&self) -> RedisResult<bool> {
        let Topology::Sentinel { service, login } = &self.url.topology else { return Ok(false) };
        let ask = async |(host, slot): &(Host, Slot)| -> RedisResult<(u64, Host)> {
            let connection = slot.get(host, self.connect_to(host, login, 0, None)).await?;
            let (mut about, mut address) = (redis::cmd("SENTINEL"), redis::cmd("SENTINEL"));
            let about: std::collections::HashMap<String, String> =
                slot.run(&connection, about.arg("MASTER").arg(service), None).await?;
            let epoch = about.get("config-epoch").and_then(|epoch| epoch.parse().ok()).unwrap_or_default();
            Ok((
                epoch,
                slot.run(&connection, address.arg("GET-MASTER-ADDR-BY-NAME").arg(service), None).await?,
            ))
        };
        let answers = join_all(self.sentinels.iter().map(ask)).await;
        let newest = answers.iter().max_by_key(|answer| answer.as_ref().ok().map(|(epoch, _)| *epoch));
        let (epoch, primary) = newest.expect("a URL has a host").clone()?;
        // The sentinel that knew better may just be down. Only all of them together can turn the epoch back.
        if epoch < self.epoch.load(Relaxed)
            && !answers.iter().all(|answer| answer.as_ref().is_ok_and(|(_, named)| *named == primary))
        {
            return Ok(false);
        }
        self.epoch.store(epoch, Relaxed);
        Ok(std::mem::replace(&mut *self.primary.lock(), primary.clone()) != primary)
    }

    fn info(&self, (host, port): &Host, login: &Login, database: u16) -> RedisResult<ConnectionInfo> {
        let (host, port) = (host.clone(), *port);
        let address = match self.url.tls {
            true => ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None },
            false => ConnectionAddr::Tcp(host, port),
        };
        let settings = RedisConnectionInfo::default().set_db(database.into());
        let settings = login.username.iter().fold(settings, RedisConnectionInfo::set_username);
        let settings = login.password.iter().fold(settings, RedisConnectionInfo::set_password);
        Ok(address.into_connection_info()?.set_redis_settings(settings).set_tcp_settings(tcp()))
    }

    async fn connect_to(
        &self,
        host: &Host,
        login: &Login,
        database: u16,
        on_push: Option<&OnPush>,
    ) -> RedisResult<Kind> {
        let mut info = self.info(host, login, database)?;
        let mut config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(CONNECT_TIMEOUT))
            .set_response_timeout(Some(COMMAND_TIMEOUT));
        if let Some(on_push) = on_push {
            let settings = info.redis_settings().clone().set_protocol(ProtocolVersion::RESP3);
            (info, config) = (info.set_redis_settings(settings), config.set_push_sender(sender(on_push)));
        }
        let client = match self.certificates.clone() {
            Some(certificates) => Client::build_with_tls(info, certificates),
            None => Client::open(info),
        };
        client?.get_multiplexed_async_connection_with_config(&config).await.map(Kind::Single)
    }

    async fn connect(&self, primary: &Host, on_push: Option<&OnPush>) -> RedisResult<Kind> {
        let RedisUrl { hosts, login, database, .. } = &self.url;
        if !self.is_cluster() {
            return self.connect_to(primary, login, *database, on_push).await;
        }
        let seeds = hosts.iter().map(|host| self.info(host, login, 0)).collect::<RedisResult<Vec<_>>>()?;
        let mut builder = ClusterClient::builder(seeds)
            .connection_timeout(CONNECT_TIMEOUT)
            .response_timeout(COMMAND_TIMEOUT)
            .overall_response_timeout(Some(COMMAND_TIMEOUT))
            .min_retry_wait(10)
            .max_retry_wait(250)
            .tcp_settings(tcp());
        if let Some(certificates) = self.certificates.clone() {
            builder = builder.certs(certificates);
        }
        if let Some(on_push) = on_push {
            builder = builder.use_protocol(ProtocolVersion::RESP3).push_sender(sender(on_push));
        }
        builder.build()?.get_async_connection().await.map(Kind::Cluster)
    }
}

fn tcp() -> TcpSettings {
    TcpSettings::default().set_nodelay(true)
}

fn sender(on_push: &OnPush) -> impl Fn(PushInfo) -> Result<(), ()> + Send + Sync + 'static {
    let on_push = on_push.clone();
    move |push| {
        on_push(push);
        Ok(())
    }
}

impl Slot {
    async fn get(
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

    async fn run<T: FromRedisValue>(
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
        // A cluster's client mends its own connections. Dropping it for one shard would upset all the others.
        answer.inspect_err(|error| {
            let broken = error.kind() == ErrorKind::Io || error.is_unrecoverable_error();
            if broken && !connection.is_cluster() {
                self.discard(connection);
            }
        })
    }

    fn discard(&self, connection: &Connection) {
        self.connection.lock().take_if(|held| held.id == connection.id);
    }
}

impl Link {
    /// With `on_push`, the link speaks RESP3 and can subscribe.
    pub fn new(servers: &Arc<Servers>, on_push: Option<OnPush>) -> Self {
        Self { servers: servers.clone(), slot: Slot::default(), on_push, era: 0.into() }
    }

    /// An error from this means that nothing was sent.
    pub async fn connection(&self) -> RedisResult<Connection> {
        let (primary, era) = (self.servers.primary.lock().clone(), self.servers.era.load(Relaxed));
        if self.era.swap(era, Relaxed) != era {
            self.slot.connection.lock().take();
        }
        self.slot.get(&primary, self.servers.connect(&primary, self.on_push.as_ref())).await
    }

    /// In a cluster, `near` sends a command that has no key of its own to the primary of that key.
    pub async fn run<T: FromRedisValue>(
        &self,
        on: &Connection,
        command: &Cmd,
        near: Option<&str>,
    ) -> RedisResult<T> {
        let answer = self.slot.run(on, command, near.map(|key| Route::with_key(key, SlotAddr::Master))).await;
        if answer.as_ref().is_err_and(|error| error.code() == Some("READONLY")) {
            self.servers.reconnect_all();
        }
        answer
    }

    pub async fn query<T: FromRedisValue>(&self, command: &Cmd) -> RedisResult<T> {
        self.run(&self.connection().await?, command, None).await
    }

    /// One slot of each primary. Outside a cluster any slot stands for the only one.
    pub async fn shards(&self) -> RedisResult<Vec<u16>> {
        if !self.servers.is_cluster() {
            return Ok(vec![0]);
        }
        // Each range is its first slot, its last, its primary and its replicas.
        let ranges: Vec<Vec<Value>> = self.query(redis::cmd("CLUSTER").arg("SLOTS")).await?;
        let (mut primaries, mut slots) = (Vec::new(), Vec::new());
        for range in &ranges {
            if let [first, _, primary, ..] = &range[..]
                && !primaries.contains(&primary)
            {
                primaries.push(primary);
                slots.push(u16::from_redis_value_ref(first)?);
            }
        }
        Ok(slots)
    }

    pub async fn query_shard<T: FromRedisValue>(&self, slot: u16, command: &Cmd) -> RedisResult<T> {
        self.slot.run(&self.connection().await?, command, Some(Route::new(slot, SlotAddr::Master))).await
    }

    pub fn discard(&self, connection: &Connection) {
        self.slot.discard(connection);
    }
}

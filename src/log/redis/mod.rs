//! The shared store: any number of nodes on one Redis, Sentinel or Cluster.
//!
//! One script appends and one reads, so each is atomic. Pub/sub only hints at what the stored log holds.

mod audit;
mod bulk;
mod hints;
mod layout;
mod link;
mod script;
#[cfg(test)]
#[expect(dead_code, reason = "the tests of the binary use the rest")]
#[path = "../../../tests/hub/support/redis_server.rs"]
mod server;
mod unfinished;
mod upkeep;
mod url;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
pub use redis::{ClientTlsConfig, TlsCertificates};
use redis::{RedisError, cmd};
use tidewire_protocol::{Cursor, Timestamp};
use tokio::task::JoinSet;

pub use self::url::RedisUrl;
use self::{
    hints::Listeners,
    layout::{FORMAT, RESTORING, SPACES, key},
    link::{Connection, Link, Servers},
    script::Append,
    upkeep::Upkeep,
    url::Topology,
};
use super::{
    Appended, Batch, BlobId, Bulk, Checkpoint, ChunkId, Hints, Log, LogError, Lost, Query, Read, ReceiptId,
    Record, Result, SpaceId,
};

/// How long one `WAIT` holds up the writing connection before the batch is sent again.
const REPLICA_MILLISECONDS: u32 = 1000;

/// The errors with which Redis turns a script away before it has begun.
const REFUSALS: [&str; 7] =
    ["OOM", "NOREPLICAS", "READONLY", "MISCONF", "LOADING", "CLUSTERDOWN", "TRYAGAIN"];
/// Refusals that follow each other more closely than this are logged once.
const QUIET: Duration = Duration::from_secs(60);

pub struct Redis {
    refused: Mutex<Option<Instant>>,
    /// Tells this node from the others in a space's queue of writers.
    node: String,
    database: u16,
    reads: Arc<Link>,
    /// Apart from the reads, because `WAIT` blocks its connection.
    writes: Link,
    listeners: Arc<Listeners>,
    upkeep: Arc<Upkeep>,
    _tasks: JoinSet<()>,
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("{0}")]
    Unreachable(String),
    #[error("{0}")]
    Unfit(String),
    #[error("it would {harm}; set `{setting}` there, or accept that with --redis-allow-data-loss")]
    Lossy { harm: String, setting: &'static str },
}

impl From<RedisError> for LogError {
    fn from(error: RedisError) -> Self {
        if error.code() == Some("OOM") { Self::Full } else { Self::Unavailable(describe(&error)) }
    }
}

/// A server that lacks a command quotes its arguments, and those of `AUTH` are a password.
fn describe(error: &RedisError) -> String {
    error.to_string().split(", with args beginning with").next().unwrap_or_default().into()
}

/// Says what to change in the URL where the server's own words do not.
fn explain(error: RedisError, url: &RedisUrl) -> OpenError {
    let unknown_service = error.detail().is_some_and(|detail| detail.starts_with("No such master"));
    OpenError::Unfit(match (&url.topology, error.code()) {
        (Topology::Sentinel { service, .. }, _) if unknown_service => {
            format!("the sentinels watch no service called `{service}`")
        }
        (Topology::Sentinel { .. }, Some("NOAUTH")) => {
            "it needs a password; the primary's goes before the hosts as [USER]:PASSWORD@, \
             and the sentinels' in ?sentinel_password="
                .into()
        }
        (_, Some("NOAUTH")) => "it needs a password; put [USER]:PASSWORD@ before the host".into(),
        _ if error.is_timeout() && url.tls => "it timed out; does it speak TLS on that port?".into(),
        _ => return OpenError::Unreachable(describe(&error)),
    })
}

fn damaged(space: &str) -> LogError {
    LogError::Unavailable(format!("a key of `{space}` holds something that the hub did not write"))
}

impl Redis {
    pub async fn open(
        url: RedisUrl,
        certificates: Option<TlsCertificates>,
        allow_data_loss: bool,
    ) -> Result<Self, OpenError> {
        let (node, servers) =
            (format!("{:016x}", rand::random::<u64>()), Arc::new(Servers::new(url, certificates)));
        let (reads, listeners) = (Arc::new(Link::new(&servers, None)), Listeners::new(&node));
        let (upkeep, feed) = (Arc::new(Upkeep::new(&servers, &reads)), listeners.link(&servers));
        let connect = async {
            servers.locate().await?;
            if let Err(unfit) = audit::audit(&reads, servers.is_cluster(), allow_data_loss).await? {
                return Ok(Err(unfit));
            }
            let format = upkeep.set_once("format", FORMAT.into()).await?;
            if format == RESTORING {
                let why = "a restore into it is under way, or did not finish; if none is running, \
                           delete the keys `tidewire:*` and restore again";
                return Ok(Err(OpenError::Unfit(why.into())));
            }
            if format != FORMAT {
                let found = String::from_utf8_lossy(&format);
                let why = format!(
                    "it holds format {found}, and this version reads format {FORMAT}; upgrade Tidewire"
                );
                return Ok(Err(OpenError::Unfit(why)));
            }
            upkeep.check().await?;
            // A user without the right to subscribe would start, and never be ready.
            let (probe, channel) =
                (Link::new(&servers, Some(Arc::new(drop))), layout::hint_channel("probe", 0));
            let connection = probe.connection().await?;
            probe
                .run::<redis::Value>(&connection, cmd("SSUBSCRIBE").arg(&channel), Some(&channel))
                .await
                .map(|_| Ok(()))
        };
        connect.await.map_err(|error| explain(error, &servers.url))??;

        let mut tasks = JoinSet::new();
        tasks.spawn(listeners.clone().run(feed));
        tasks.spawn(upkeep.clone().run());
        tasks.spawn(upkeep.clone().follow_sentinels());
        let (database, writes) = (servers.url.database, Link::new(&servers, None));
        Ok(Self {
            refused: Mutex::default(),
            node,
            database,
            reads,
            writes,
            listeners,
            upkeep,
            _tasks: tasks,
        })
    }

    /// The list of spaces is in another slot, so a space joins it before its oldest record lands.
    async fn list_space(&self, space: &str, oldest: Timestamp) -> Result<()> {
        Ok(self.writes.query(cmd("ZADD").arg(SPACES).arg("LT").arg(oldest.as_millis()).arg(space)).await?)
    }

    /// What an append's error says about its batch: that it is not stored, or nothing.
    async fn failure(&self, error: RedisError, on: &Connection, space: &str, batch: &Batch) -> LogError {
        if !error.code().is_some_and(|code| REFUSALS.contains(&code)) {
            return LogError::Unsure(describe(&error));
        }
        if self.refused.lock().replace(Instant::now()).is_none_or(|last| last.elapsed() > QUIET) {
            tracing::warn!("Redis refuses writes: {}", describe(&error));
        }
        // A cluster's client sends a command again by itself when a connection breaks. What was refused may
        // be that second try, after the first has landed.
        if let Some((last, _)) = batch.records.last().filter(|_| on.is_cluster()) {
            let found = script::read(&self.reads, space, &Query::at(last.cursor)).await;
            if !matches!(found, Ok(Err(Lost::Rewritten))) {
                return LogError::Unsure(describe(&error));
            }
        }
        error.into()
    }

    /// Waits until a replica has all that was written so far, if the server is one that should have any.
    async fn replicate(&self, on: &Connection, space: &str, replicas: u32) -> Result<()> {
        if !self.upkeep.needs_replica(on, replicas) {
            return Ok(());
        }
        let (mut wait, meta) = (cmd("WAIT"), key(space, "meta"));
        match self.writes.run(on, wait.arg(1).arg(REPLICA_MILLISECONDS), Some(&meta)).await {
            Ok(0u32) => Err(LogError::Unsure("no replica has confirmed the write".into())),
            Ok(_) => Ok(()),
            Err(error) => Err(LogError::Unsure(describe(&error))),
        }
    }
}

#[async_trait]
impl Log for Redis {
    fn now(&self) -> Timestamp {
        self.upkeep.now()
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn last_away(&self) -> Option<Timestamp> {
        self.upkeep.last_away()
    }

    fn hints(&self, space: &SpaceId) -> Hints {
        self.listeners.listen(layout::hint_channel(space, self.database))
    }

    async fn append(&self, space: &SpaceId, head: Cursor, batch: Arc<Batch>) -> Result<Appended> {
        if let Some((first, _)) = batch.records.first().filter(|_| head == Cursor::ORIGIN) {
            self.list_space(space, first.at).await?;
        }
        let connection = self.writes.connection().await?;
        let hint_channel = layout::hint_channel(space, self.database);
        let append = Append { space, hint_channel, node: &self.node, head, batch: &batch };
        let (verdict, replicas) = match append.run(&self.writes, &connection).await {
            Ok(answer) => answer,
            Err(error) => return Err(self.failure(error, &connection, space, &batch).await),
        };
        match verdict.as_str() {
            "conflict" => Ok(Appended::Conflict),
            "queued" => Ok(Appended::Queued),
            _ => self.replicate(&connection, space, replicas).await.map(|()| Appended::Stored),
        }
    }

    async fn read(&self, space: &SpaceId, query: Query) -> Result<Read> {
        script::read(&self.reads, space, &query).await
    }

    async fn checkpoint(&self, space: &SpaceId) -> Result<Option<Checkpoint>> {
        let stored: Option<Bytes> = self.reads.query(cmd("GET").arg(key(space, "checkpoint"))).await?;
        stored.map(|bytes| layout::read_checkpoint(bytes).ok_or_else(|| damaged(space))).transpose()
    }

    async fn receipts(&self, space: &SpaceId, ids: Vec<ReceiptId>) -> Result<Vec<Option<Bytes>>> {
        let keys: Vec<_> = ids.iter().map(|id| layout::receipt_key(space, id)).collect();
        let replies: Vec<Option<Bytes>> = self.reads.query(cmd("MGET").arg(&keys)).await?;
        if replies.iter().all(Option::is_none) {
            return Ok(replies);
        }
        // A receipt acknowledges its write, which may be one that no replica has confirmed yet.
        let connection = self.writes.connection().await?;
        let (replies, replicas) = script::receipts(&self.writes, &connection, space, &keys).await?;
        self.replicate(&connection, space, replicas).await.map(|()| replies)
    }

    async fn rewrite(&self, space: &SpaceId, old: Record, body: Bytes) -> Result<bool> {
        let connection = self.writes.connection().await?;
        let (found, replicas) = script::rewrite(&self.writes, &connection, space, &old, &body).await?;
        self.replicate(&connection, space, replicas).await.map(|()| found)
    }

    async fn stage(&self, at: ChunkId, bytes: Bytes) -> Result<()> {
        let connection = self.writes.connection().await?;
        let replicas = script::stage(&self.writes, &connection, &at, &bytes).await?;
        self.replicate(&connection, &at.space, replicas).await
    }

    async fn discard(&self, space: &SpaceId, blob: &BlobId) -> Result<()> {
        // `XX` passes over a key that has no expiry, which is one that was kept.
        Ok(self.writes.query(cmd("PEXPIRE").arg(layout::blob_key(space, blob)).arg(0).arg("XX")).await?)
    }

    async fn chunk(&self, at: ChunkId) -> Result<Option<Bytes>> {
        Ok(self.reads.query(cmd("HGET").arg(layout::blob_key(&at.space, &at.blob)).arg(at.place)).await?)
    }

    async fn older_than(&self, prefix: &str, cutoff: Timestamp) -> Result<Vec<SpaceId>> {
        let (cutoff, mut older) = (cutoff.as_millis(), Vec::new());
        let candidates: Vec<String> =
            self.reads.query(cmd("ZRANGEBYSCORE").arg(SPACES).arg("-inf").arg(format!("({cutoff}"))).await?;
        for space in candidates.into_iter().filter(|space| space.starts_with(prefix)) {
            let asked = self.now().as_millis();
            let oldest: Option<String> =
                self.reads.query(cmd("HGET").arg(key(&space, "meta")).arg("oldest")).await?;
            match oldest.and_then(|at| at.parse::<i64>().ok()) {
                Some(at) if at < cutoff => older.push(space.into()),
                // It need not be looked at again until then.
                at => {
                    self.writes
                        .query::<()>(cmd("ZADD").arg(SPACES).arg(at.unwrap_or(asked)).arg(space))
                        .await?
                }
            }
        }
        Ok(older)
    }

    async fn set_once(&self, name: &str, proposal: Bytes) -> Result<Bytes> {
        Ok(self.upkeep.set_once(name, proposal).await?)
    }

    async fn ping(&self) -> Result<()> {
        self.upkeep.check().await?;
        let down = || LogError::Unavailable("the feed of other nodes' events is down".into());
        self.listeners.is_alive().then_some(()).ok_or_else(down)
    }

    fn bulk(&self) -> &dyn Bulk {
        self
    }
}

#[cfg(test)]
mod tests {
    use futures::StreamExt;

    use super::{server::RedisServer, *};
    use crate::log::{Hint, contract::batch};

    const SPACE: &SpaceId = &SpaceId::new_static("space");

    async fn node(server: &RedisServer) -> Result<Redis, OpenError> {
        Redis::open(server.url().parse().unwrap(), None, false).await
    }

    crate::log::contract::suite!({
        let server = RedisServer::start(&[]);
        (Arc::new(node(&server).await.unwrap()), server)
    });

    /// Appends one record, and moves `head` if it was stored.
    async fn write(log: &Redis, on: Cursor, head: &mut Cursor) -> Appended {
        let batch = Arc::new(batch(on, &["a"]));
        let appended = log.append(SPACE, on, batch.clone()).await.unwrap();
        if appended == Appended::Stored {
            *head = batch.head_after(on);
        }
        appended
    }

    #[tokio::test]
    async fn writers_that_lost_go_next_in_the_order_they_came() {
        use Appended::{Conflict, Queued, Stored};
        let server = RedisServer::start(&[]);
        let nodes =
            [node(&server).await.unwrap(), node(&server).await.unwrap(), node(&server).await.unwrap()];
        let mut head = Cursor::ORIGIN;
        let (stale, fresh) = (true, false);
        let story = [
            (0, fresh, Stored),
            (1, stale, Conflict),
            (2, fresh, Queued),
            (0, fresh, Queued),
            (1, fresh, Stored),
            (0, fresh, Queued),
            (2, fresh, Stored),
            (0, fresh, Stored),
        ];
        for (step, (writer, stale, expected)) in story.into_iter().enumerate() {
            let on = if stale { Cursor::ORIGIN } else { head };
            assert_eq!(write(&nodes[writer], on, &mut head).await, expected, "step {step}");
        }
    }

    #[tokio::test]
    async fn a_writer_that_never_takes_its_turn_loses_it() {
        let server = RedisServer::start(&[]);
        let (living, dead, mut head) =
            (node(&server).await.unwrap(), node(&server).await.unwrap(), Cursor::ORIGIN);
        write(&living, head, &mut head).await;
        assert_eq!(write(&dead, Cursor::ORIGIN, &mut head).await, Appended::Conflict);
        living
            .reads
            .query::<()>(cmd("HINCRBY").arg(key(SPACE, "meta")).arg("turn_ends").arg(-1000))
            .await
            .unwrap();
        assert_eq!(write(&living, head, &mut head).await, Appended::Stored);
    }

    #[tokio::test]
    async fn a_hint_names_its_predecessor_and_carries_its_records() {
        let server = RedisServer::start(&[]);
        let (writer, reader) = (node(&server).await.unwrap(), node(&server).await.unwrap());
        let mut hints = reader.hints(SPACE);
        assert!(matches!(hints.next().await, Some(Hint::Missed)));
        let sent = Arc::new(batch(Cursor::ORIGIN, &["a b", ""]));
        writer.append(SPACE, Cursor::ORIGIN, sent.clone()).await.unwrap();
        let Some(Hint::Appended { from, to, records, .. }) = hints.next().await else { panic!("no hint") };
        assert_eq!((from, to), (Cursor::ORIGIN, sent.head_after(Cursor::ORIGIN)));
        assert!(records.iter().eq(sent.records.iter().map(|(record, _)| record)));
    }

    #[tokio::test]
    async fn taking_stock_lists_what_an_earlier_version_kept_even_when_redis_is_full() {
        use crate::log::{BlobFate, contract::chunk_of};

        let server = RedisServer::start(&[]);
        let log = node(&server).await.unwrap();
        for blob in ["kept", "staged"] {
            log.stage(chunk_of(blob, 0), "bytes".into()).await.unwrap();
        }
        let keep = Batch { blobs: vec![BlobFate::Keep("kept".into())], ..batch(Cursor::ORIGIN, &[""]) };
        log.append(SPACE, Cursor::ORIGIN, Arc::new(keep)).await.unwrap();
        assert_eq!(log.reads.query(cmd("DEL").arg(key(SPACE, "blobs")).arg(SPACES)).await, Ok(2));
        log.reads.query::<()>(cmd("CONFIG").arg("SET").arg("maxmemory").arg(1)).await.unwrap();

        log.take_stock().await.unwrap();
        assert_eq!(log.spaces("", "", 9).await.unwrap(), std::slice::from_ref(SPACE));
        assert_eq!(log.extent(SPACE).await.unwrap().blobs, ["kept"]);
    }

    #[tokio::test]
    async fn a_chunk_that_lands_again_after_its_blob_was_kept_does_not_make_it_expire() {
        use crate::log::{BlobFate, contract::chunk_of};

        let server = RedisServer::start(&[]);
        let log = node(&server).await.unwrap();
        let stage = async || {
            log.stage(chunk_of("blob", 0), "bytes".into()).await.unwrap();
            log.reads.query::<i64>(cmd("PTTL").arg(layout::blob_key(SPACE, "blob"))).await.unwrap()
        };
        assert!(stage().await > 0);
        let keep = Batch { blobs: vec![BlobFate::Keep("blob".into())], ..batch(Cursor::ORIGIN, &[""]) };
        log.append(SPACE, Cursor::ORIGIN, Arc::new(keep)).await.unwrap();
        assert_eq!(stage().await, -1);
    }

    #[tokio::test]
    async fn a_newer_format_is_refused_by_number() {
        let server = RedisServer::start(&[]);
        let first = node(&server).await.unwrap();
        first.reads.query::<()>(cmd("HSET").arg(layout::SETTINGS).arg("format").arg(99)).await.unwrap();
        assert!(node(&server).await.err().unwrap().to_string().contains("format 99"));
    }
}

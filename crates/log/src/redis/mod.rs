//! The shared store: any number of nodes on one Redis, Sentinel or Cluster.
//!
//! One script appends and one reads, so each is atomic. Pub/sub only hints at what the stored log holds.

mod audit;
mod bulk;
mod hints;
mod layout;
mod link;
mod primaries;
mod primary;
mod replicas;
mod script;
mod servers;
mod unfinished;
mod upkeep;
mod url;

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
pub use redis::{ClientTlsConfig, TlsCertificates};
use redis::{RedisError, RedisResult, cmd};
use tidewire_protocol::{Cursor, Timestamp};
use tokio::{task::JoinSet, time::Instant};

pub use self::{audit::Requirement, url::RedisUrl};
use self::{
    audit::{Syncing, Unfit},
    hints::Listeners,
    layout::{FORMAT, RESTORING, SETTINGS, SPACES, key},
    link::Link,
    primaries::Primaries,
    script::Append,
    servers::Servers,
    upkeep::Upkeep,
    url::Topology,
};
use super::{
    Appended, Batch, BlobId, Bulk, Checkpoint, ChunkId, Hints, Log, LogError, Query, Read, ReceiptId, Record,
    Result, SpaceId,
};

/// A write that leaves nothing behind, and that a full server takes too. Its key is beside the settings.
const PROBE: &str = "#!lua flags=allow-oom\nredis.call('SET', KEYS[1], '')\nredis.call('UNLINK', KEYS[1])";

/// A store that many nodes share: one Redis, a Sentinel group or a Cluster.
pub struct Redis {
    /// Tells this node from the others in a space's queue of writers.
    node: String,
    database: u16,
    /// For reads, and for writes that nobody is told of.
    link: Arc<Link>,
    primaries: Arc<Primaries>,
    listeners: Arc<Listeners>,
    upkeep: Arc<Upkeep>,
    _tasks: JoinSet<()>,
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("{0}")]
    Unreachable(String),
    #[error("{0}")]
    Unusable(String),
    #[error(transparent)]
    Unfit(#[from] Unfit),
}

impl From<RedisError> for LogError {
    fn from(error: RedisError) -> Self {
        match error.code() {
            Some("OOM") => Self::Full,
            Some("DAMAGED") => Self::Damaged(error.detail().unwrap_or_default().into()),
            _ => Self::Unavailable(describe(&error)),
        }
    }
}

/// A server that lacks a command quotes its arguments, and those of `AUTH` are a password.
fn describe(error: &RedisError) -> String {
    error.to_string().split(", with args beginning with").next().unwrap_or_default().into()
}

/// Says what to change in the URL where the server's own words do not.
fn explain(error: RedisError, url: &RedisUrl) -> OpenError {
    let unknown_service = error.detail().is_some_and(|detail| detail.starts_with("No such master"));
    OpenError::Unusable(match (&url.topology, error.code()) {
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
    LogError::Damaged(format!("a key of `{space}` holds something that the hub did not write"))
}

/// Audits every primary. Where only `WAITAOF` can tell of a sync, that must also be seen to work.
async fn audit(primaries: &Primaries) -> RedisResult<Result<(), Unfit>> {
    for primary in primaries.all() {
        if let Err(unfit) = primary.audit().await? {
            return Ok(Err(unfit));
        }
    }
    let primary = primaries.of(SETTINGS);
    if primary.audit().await? != Ok(Syncing::AskEachTime) {
        return Ok(Ok(()));
    }
    let (connection, mut probe) = (primary.link.connection().await?, cmd("EVAL"));
    primary.link.run::<()>(&connection, probe.arg(PROBE).arg(1).arg(key(SETTINGS, "probe")), None).await?;
    for _ in 0..3 {
        if primary.is_synced(&connection).await == Ok(true) {
            return Ok(Ok(()));
        }
    }
    Ok(Err(Unfit::SyncUnknown))
}

fn check_format(format: &[u8]) -> Result<(), OpenError> {
    Err(OpenError::Unusable(match &*String::from_utf8_lossy(format) {
        FORMAT => return Ok(()),
        RESTORING => {
            "a restore into it is under way, or did not finish; if none is running, delete the keys \
                      `tidewire:*` and restore again"
                .into()
        }
        found => format!("it holds format {found}, and this version reads format {FORMAT}; upgrade Tidewire"),
    }))
}

impl Redis {
    /// Connects, and refuses a server that falls short of `requirement`.
    pub async fn open(
        url: RedisUrl,
        certificates: Option<TlsCertificates>,
        requirement: Requirement,
    ) -> Result<Self, OpenError> {
        let (node, servers) =
            (format!("{:016x}", rand::random::<u64>()), Arc::new(Servers::new(url, certificates)));
        let (link, listeners) = (Arc::new(Link::new(&servers, None)), Listeners::new(&node));
        let (upkeep, primaries) =
            (Arc::new(Upkeep::new(&servers, &link)), Arc::new(Primaries::new(&servers, requirement)));
        let explain = |error| explain(error, &servers.url);

        servers.locate().await.map_err(explain)?;
        primaries.locate(&link).await.map_err(explain)?;
        audit(&primaries).await.map_err(explain)??;
        check_format(&upkeep.set_once("format", FORMAT.into()).await.map_err(explain)?)?;
        upkeep.check().await.map_err(explain)?;
        // A user without the right to subscribe would start, and never be ready.
        let (probe, channel) = (Link::new(&servers, Some(Arc::new(drop))), layout::hint_channel("probe", 0));
        let connection = probe.connection().await.map_err(explain)?;
        match probe.run::<redis::Value>(&connection, cmd("SSUBSCRIBE").arg(&channel), Some(&channel)).await {
            // A full Redis 8 takes no new subscription, but has checked the right by then.
            Err(error) if error.code() != Some("OOM") => return Err(explain(error)),
            _ => {}
        }

        let mut tasks = JoinSet::new();
        tasks.spawn(listeners.clone().run(listeners.link(&servers)));
        tasks.spawn(upkeep.clone().run());
        tasks.spawn(upkeep.clone().audit_forever(primaries.clone()));
        tasks.spawn(upkeep.clone().follow_sentinels());
        Ok(Self { node, database: servers.url.database, link, primaries, listeners, upkeep, _tasks: tasks })
    }

    /// The list of spaces is in another slot, so a space joins it before its oldest record lands.
    async fn list_space(&self, space: &str, oldest: Timestamp) -> Result<()> {
        Ok(self.link.query(cmd("ZADD").arg(SPACES).arg("LT").arg(oldest.as_millis()).arg(space)).await?)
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

    fn last_away(&self) -> Option<Instant> {
        self.upkeep.last_away()
    }

    fn hints(&self, space: &SpaceId) -> Hints {
        self.listeners.listen(layout::hint_channel(space, self.database))
    }

    async fn append(&self, space: &SpaceId, head: Cursor, batch: Arc<Batch>) -> Result<Appended> {
        if let Some((first, _)) = batch.records.first().filter(|_| head == Cursor::ORIGIN) {
            self.list_space(space, first.at).await?;
        }
        let hint_channel = layout::hint_channel(space, self.database);
        Append { space, hint_channel, node: &self.node, head, batch: &batch }.run(&self.primaries).await
    }

    async fn read(&self, space: &SpaceId, query: Query) -> Result<Read> {
        script::read(&self.link, space, &query).await
    }

    async fn checkpoint(&self, space: &SpaceId) -> Result<Option<Checkpoint>> {
        let stored: Option<Bytes> = self.link.query(cmd("GET").arg(key(space, "checkpoint"))).await?;
        stored.map(|bytes| layout::read_checkpoint(bytes).ok_or_else(|| damaged(space))).transpose()
    }

    async fn receipts(&self, space: &SpaceId, ids: Vec<ReceiptId>) -> Result<Vec<Option<Bytes>>> {
        let keys: Vec<_> = ids.iter().map(|id| layout::receipt_key(space, id)).collect();
        let replies: Vec<Option<Bytes>> = self.link.query(cmd("MGET").arg(&keys)).await?;
        if replies.iter().all(Option::is_none) {
            return Ok(replies);
        }
        // A receipt acknowledges its write, which may be one that no replica has confirmed yet.
        script::receipts(&self.primaries, space, &ids).await
    }

    async fn rewrite(&self, space: &SpaceId, old: Record, body: Bytes) -> Result<bool> {
        script::rewrite(&self.primaries, space, &old, &body).await
    }

    async fn stage(&self, at: ChunkId, bytes: Bytes) -> Result<()> {
        script::stage(&self.primaries, &at, &bytes).await
    }

    async fn discard(&self, space: &SpaceId, blob: &BlobId) -> Result<()> {
        // `XX` passes over a key that has no expiry, which is one that was kept.
        Ok(self.link.query(cmd("PEXPIRE").arg(layout::blob_key(space, blob)).arg(0).arg("XX")).await?)
    }

    async fn chunk(&self, at: ChunkId) -> Result<Option<Bytes>> {
        Ok(self.link.query(cmd("HGET").arg(layout::blob_key(&at.space, &at.blob)).arg(at.place)).await?)
    }

    async fn older_than(&self, prefix: &str, cutoff: Timestamp) -> Result<Vec<SpaceId>> {
        let (cutoff, mut older) = (cutoff.as_millis(), Vec::new());
        let candidates: Vec<String> =
            self.link.query(cmd("ZRANGEBYSCORE").arg(SPACES).arg("-inf").arg(format!("({cutoff}"))).await?;
        for space in candidates.into_iter().filter(|space| space.starts_with(prefix)) {
            let asked = self.now().as_millis();
            let oldest: Option<String> =
                self.link.query(cmd("HGET").arg(key(&space, "meta")).arg("oldest")).await?;
            match oldest.and_then(|at| at.parse::<i64>().ok()) {
                Some(at) if at < cutoff => older.push(space.into()),
                // It need not be looked at again until then.
                at => {
                    self.link.query::<()>(cmd("ZADD").arg(SPACES).arg(at.unwrap_or(asked)).arg(space)).await?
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
        if let Some(unfit) = self.primaries.all().iter().find_map(|primary| primary.unfit()) {
            return Err(unfit.into());
        }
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
    use tidewire_testkit::RedisServer;

    use super::*;
    use crate::{Hint, contract::batch};

    const SPACE: &SpaceId = &SpaceId::new_static("space");

    async fn node(server: &RedisServer) -> Result<Redis, OpenError> {
        Redis::open(server.url().parse().unwrap(), None, Requirement::Durable).await
    }

    crate::contract::suite!({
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
            .link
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
    async fn taking_stock_lists_a_space_that_the_list_has_lost_even_when_redis_is_full() {
        let server = RedisServer::start(&[]);
        let log = node(&server).await.unwrap();
        log.append(SPACE, Cursor::ORIGIN, Arc::new(batch(Cursor::ORIGIN, &[""]))).await.unwrap();
        assert_eq!(log.link.query(cmd("DEL").arg(SPACES)).await, Ok(1));
        log.link.query::<()>(cmd("CONFIG").arg("SET").arg("maxmemory").arg(1)).await.unwrap();

        log.take_stock().await.unwrap();
        assert_eq!(log.spaces("", "", 9).await.unwrap(), std::slice::from_ref(SPACE));
    }

    #[tokio::test]
    async fn a_chunk_that_lands_again_after_its_blob_was_kept_does_not_make_it_expire() {
        use crate::{BlobFate, contract::chunk_of};

        let server = RedisServer::start(&[]);
        let log = node(&server).await.unwrap();
        let stage = async || {
            log.stage(chunk_of("blob", 0), "bytes".into()).await.unwrap();
            log.link.query::<i64>(cmd("PTTL").arg(layout::blob_key(SPACE, "blob"))).await.unwrap()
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
        first.link.query::<()>(cmd("HSET").arg(layout::SETTINGS).arg("format").arg(99)).await.unwrap();
        assert!(node(&server).await.err().unwrap().to_string().contains("format 99"));
    }
}

//! One node's way to the store, and all that can go wrong on it.
//!
//! It does whatever the [`Log`] trait allows a backend, and nothing else.

use std::{
    future::pending,
    sync::{Arc, Weak},
    time::Duration,
};

use async_trait::async_trait;
use bytes::Bytes;
use futures::channel::mpsc::{UnboundedSender, unbounded};
use parking_lot::Mutex;
use tidewire_log::{
    Age, Appended, Batch, BlobId, Bulk, Checkpoint, ChunkId, Claim, Hint, Hints, Log, LogError, Peers, Query,
    Read, ReceiptId, Record, Renewal, Renewed, Result, SpaceId,
};
use tidewire_protocol::{Cursor, Timestamp};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::{dice, faults::Fault, world::World};

/// In milliseconds.
const LONGEST_STALL: usize = 2500;

pub struct FaultyLog {
    this: Weak<Self>,
    world: Weak<World>,
    /// Its place among the world's leases.
    node: usize,
    /// The node has crashed. Its tasks go on, but reach neither the store nor a client.
    pub cut: CancellationToken,
    pub away_until: Mutex<Instant>,
    /// How many milliseconds the node's clock is ahead.
    pub skew: Mutex<i64>,
    last_away: Mutex<Option<Instant>>,
    /// The embedded store writes in the order asked.
    writer: tokio::sync::Mutex<()>,
}

impl FaultyLog {
    pub fn new(world: &Arc<World>) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            world: Arc::downgrade(world),
            node: world.leases.lock().add_node(),
            cut: CancellationToken::new(),
            away_until: Mutex::new(Instant::now()),
            skew: Mutex::new(0),
            last_away: Mutex::new(None),
            writer: Default::default(),
        })
    }

    fn world(&self) -> Arc<World> {
        self.world.upgrade().expect("tasks run only while the world lasts")
    }

    fn shared(&self) -> Arc<Self> {
        self.this.upgrade().expect("a link is only reached through an `Arc`")
    }

    fn is_away(&self) -> bool {
        Instant::now() < *self.away_until.lock()
    }

    fn lag(&self) -> Duration {
        let stalls = self.world().suffers(Fault::Stall) && dice::one_in(60);
        dice::millis(if stalls { 50..LONGEST_STALL } else { 0..4 })
    }

    async fn travel(&self) {
        sleep(self.lag()).await;
        if self.cut.is_cancelled() {
            pending().await
        }
    }

    /// Gives a hint to the node, or loses it and says so later. Hints may overtake each other.
    pub fn carry(&self, space: &SpaceId, mut hint: Hint, hints: UnboundedSender<Hint>) {
        if self.is_away() || (self.world().suffers(Fault::LostHints) && dice::one_in(3)) {
            self.world().count("hint: lost");
            return self.follow_up(space, hints);
        }
        if let Hint::Appended { records, .. } = &mut hint
            && dice::one_in(8)
        {
            records.clear();
        }
        let lag = self.lag();
        tokio::spawn(async move {
            sleep(lag).await;
            hints.unbounded_send(hint).ok();
        });
    }

    /// What a store owes a node after a lost hint or a rewind. It comes after every hint that is on its way.
    pub fn follow_up(&self, space: &SpaceId, hints: UnboundedSender<Hint>) {
        let (link, space) = (self.shared(), space.clone());
        tokio::spawn(async move {
            dice::pause(LONGEST_STALL..LONGEST_STALL + 1000).await;
            while link.is_away() {
                dice::pause(100..1000).await;
            }
            let hint =
                if dice::one_in(2) { Hint::Missed } else { Hint::Head(link.world().store.head(&space)) };
            hints.unbounded_send(hint).ok();
        });
    }
}

/// There and back, for a request that is harmless to repeat.
async fn ask<T>(link: &FaultyLog, request: impl Future<Output = Result<T>>) -> Result<T> {
    link.travel().await;
    if link.is_away() {
        *link.last_away.lock() = Some(Instant::now());
        return Err(LogError::Unavailable("the link is down".into()));
    }
    let answer = request.await;
    link.travel().await;
    answer
}

/// As on the embedded store: a write that was asked for goes on even if nobody waits for it any more.
async fn append_alone(
    link: Arc<FaultyLog>,
    space: SpaceId,
    head: Cursor,
    batch: Arc<Batch>,
) -> Result<Appended> {
    let (world, _turn) = (link.world(), link.writer.lock().await);
    if world.suffers(Fault::LostAppends) && dice::one_in(20) {
        world.count("append: disk full");
        return Err(LogError::Full);
    }
    ask(&link, async { Ok(world.land(&space, head, batch).await) }).await
}

#[async_trait]
impl Log for FaultyLog {
    fn now(&self) -> Timestamp {
        Timestamp::from_millis(self.world().store.now().as_millis() + *self.skew.lock())
    }

    fn peers(&self) -> Option<&dyn Peers> {
        self.world().shared.then_some(self)
    }

    fn last_away(&self) -> Option<Instant> {
        *self.last_away.lock()
    }

    fn hints(&self, space: &SpaceId) -> Hints {
        if !self.is_shared() {
            return Box::pin(futures::stream::pending());
        }
        let (sender, hints) = unbounded();
        self.world().subscribers.lock().push((space.clone(), self.shared(), sender));
        Box::pin(futures::StreamExt::chain(hints, futures::stream::pending()))
    }

    async fn append(&self, space: &SpaceId, head: Cursor, batch: Arc<Batch>) -> Result<Appended> {
        let (world, space) = (self.world(), space.clone());
        if !world.shared {
            return tokio::spawn(append_alone(self.shared(), space, head, batch)).await.unwrap();
        }
        let unsure = |how| {
            self.world().count(format!("append: {how}"));
            Err(LogError::Unsure(format!("it is {how}")))
        };
        let arrival = async move {
            match dice::number(0..24) {
                0 if world.suffers(Fault::LostAppends) => unsure("lost"),
                1 if world.suffers(Fault::LostAppends) => {
                    world.land(&space, head, batch).await;
                    unsure("unconfirmed")
                }
                2 | 3 if world.suffers(Fault::LateAppends) => {
                    let delay = dice::millis(0..*dice::pick(&[10, 300, 4000]));
                    tokio::spawn(async move {
                        sleep(delay).await;
                        world.land(&space, head, batch).await
                    });
                    unsure("late")
                }
                4 if world.is_storming() && world.store.head(&space) == head => Ok(Appended::Queued),
                _ => Ok(world.land(&space, head, batch).await),
            }
        };
        ask(self, arrival).await
    }

    async fn read(&self, space: &SpaceId, mut query: Query) -> Result<Read> {
        // A run is too short to fill a page, and much can happen between two pages.
        if self.world().suffers(Fault::ShortPages) {
            query.limit = query.limit.min(dice::number(1..8));
        }
        ask(self, self.world().store.read(space, query)).await
    }

    async fn checkpoint(&self, space: &SpaceId) -> Result<Option<Checkpoint>> {
        ask(self, self.world().store.checkpoint(space)).await
    }

    async fn receipts(&self, space: &SpaceId, ids: Vec<ReceiptId>) -> Result<Vec<Option<Bytes>>> {
        ask(self, self.world().store.receipts(space, ids)).await
    }

    async fn rewrite(&self, space: &SpaceId, old: Record, body: Bytes) -> Result<bool> {
        ask(self, self.world().store.rewrite(space, old, body)).await
    }

    async fn stage(&self, at: ChunkId, bytes: Bytes) -> Result<()> {
        ask(self, self.world().store.stage(at, bytes)).await
    }

    async fn discard(&self, space: &SpaceId, blob: &BlobId) -> Result<()> {
        ask(self, self.world().store.discard(space, blob)).await
    }

    async fn chunk(&self, at: ChunkId) -> Result<Option<Bytes>> {
        ask(self, self.world().store.chunk(at)).await
    }

    async fn ages(&self, prefix: &str, after: &str, limit: usize) -> Result<Vec<(SpaceId, Age)>> {
        ask(self, self.world().store.ages(prefix, after, limit)).await
    }

    async fn set_once(&self, name: &str, proposal: Bytes) -> Result<Bytes> {
        ask(self, self.world().store.set_once(name, proposal)).await
    }

    async fn ping(&self) -> Result<()> {
        ask(self, self.world().store.ping()).await
    }

    fn bulk(&self) -> &dyn Bulk {
        unreachable!("a simulation neither lists nor copies its store")
    }
}

#[async_trait]
impl Peers for FaultyLog {
    async fn renew(&self, renewal: &Renewal) -> Result<Renewed> {
        let world = self.world();
        ask(self, async { Ok(world.leases.lock().renew(self.node, renewal, world.store.now())) }).await
    }

    async fn claimed_elsewhere(&self, claims: &[Claim]) -> Result<Vec<bool>> {
        let world = self.world();
        let is_claimed =
            |claim| world.leases.lock().is_claimed_elsewhere(self.node, claim, world.store.now());
        ask(self, async { Ok(claims.iter().map(is_claimed).collect()) }).await
    }
}

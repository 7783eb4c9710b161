//! Which spaces of a venue are in memory. Each loads on first use and leaves when idle.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use dashmap::DashMap;
use tidewire_log::{Log, Retention, SpaceId};
use tokio::{
    sync::{Semaphore, mpsc},
    time::{Instant, sleep},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{Space, StateMachine, clock::Uptime, driver};
use crate::{
    Refusal,
    access::{Budget, Capacity, Hold, Holder, Revocations, SMALL_BYTES, Throttle},
    limits::Limits,
    metrics::Metrics,
};

const LOG_READERS: usize = 2;

/// What all the spaces of a node share.
pub struct Store {
    /// Where they are stored.
    pub log: Arc<dyn Log>,
    /// The bounds of the node.
    pub limits: Limits,
    pub(crate) metrics: Metrics,
    pub(crate) revocations: Revocations,
    /// Answers and snapshots that their readers have yet to take.
    pub(crate) unread: Arc<Budget>,
    /// Writes that wait on any space, by their weight in its queue.
    pub(super) queued: Throttle,
    /// Reads of a stream's past that wait for one of the `readers`.
    pub(crate) reading: Throttle,
    pub(crate) uptime: Uptime,
    /// Permits for reading the past.
    pub(super) readers: Semaphore,
    pub(super) closing: CancellationToken,
    tasks: TaskTracker,
}

impl Store {
    /// It must be called within a Tokio runtime.
    pub fn new(log: Arc<dyn Log>, limits: Limits) -> Arc<Self> {
        let store = Arc::new(Self {
            unread: Budget::new(Capacity {
                of: "bytes of unread answers",
                total: limits.max_outgoing_bytes,
                reserve: limits.max_unread_bytes,
                per_caller: limits.max_unread_bytes,
                uncounted: SMALL_BYTES,
                ..Capacity::UNLIMITED
            }),
            queued: Throttle::new(u32::try_from(limits.max_queued_bytes).unwrap_or(u32::MAX) / 2),
            reading: Throttle::new(2 * LOG_READERS as u32),
            uptime: Uptime::new(log.now()),
            log,
            limits,
            metrics: Metrics::new().expect("their names are valid and distinct"),
            revocations: Revocations::default(),
            readers: Semaphore::new(LOG_READERS),
            closing: CancellationToken::new(),
            tasks: TaskTracker::new(),
        });
        let watched = Arc::downgrade(&store);
        tokio::spawn(async move {
            while watched.upgrade().map(|store| store.up_since()).is_some() {
                sleep(Uptime::CHECK_EVERY).await;
            }
        });
        store
    }

    /// When the node started, or last came back from a pause.
    pub(crate) fn up_since(&self) -> Instant {
        self.uptime.up_since(self.log.now())
    }

    pub(crate) fn forget_idle_callers(&self) {
        self.queued.forget_idle();
        self.reading.forget_idle();
    }

    /// Commits what is queued, and stops every space.
    pub async fn close(&self) {
        self.closing.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }

    pub(super) fn queue_bytes(&self) -> u32 {
        u32::try_from(self.limits.max_queued_bytes).unwrap_or(u32::MAX)
    }
}

/// Knows which spaces of a venue exist, where using a name is not enough to make one.
#[async_trait]
pub trait Catalog: Send + Sync {
    /// Refuses, with a 404, a space that does not exist.
    async fn require(&self, id: &SpaceId) -> Result<(), Refusal>;
}

/// The spaces of one state machine on one node.
pub struct Spaces<V: StateMachine> {
    pub(crate) store: Arc<Store>,
    catalog: Option<Arc<dyn Catalog>>,
    pub(super) retention: Option<Retention>,
    pub(super) loaded: DashMap<SpaceId, Arc<Space<V>>>,
    places: Arc<Budget>,
}

impl<V: StateMachine> Spaces<V> {
    /// Without a `retention`, history is kept for good.
    pub fn new(store: &Arc<Store>, retention: Option<Retention>) -> Arc<Self> {
        Self::start(store, None, retention)
    }

    /// Spaces that are read only if `catalog` has them, so that a guessed name loads nothing.
    pub fn listed_in(
        store: &Arc<Store>,
        catalog: Arc<dyn Catalog>,
        retention: Option<Retention>,
    ) -> Arc<Self> {
        Self::start(store, Some(catalog), retention)
    }

    fn start(
        store: &Arc<Store>,
        catalog: Option<Arc<dyn Catalog>>,
        retention: Option<Retention>,
    ) -> Arc<Self> {
        let total = store.limits.max_loaded_spaces.get();
        let (of, reserve) = ("spaces of one venue in use at once", total.div_ceil(10));
        let places = Budget::new(Capacity { of, total, reserve, ..Capacity::UNLIMITED });
        let spaces =
            Arc::new(Self { store: store.clone(), catalog, retention, loaded: DashMap::new(), places });
        if let Some(retention) = retention {
            let sweeping = spaces.clone().sweep_forever(retention.age);
            store.tasks.spawn(store.closing.clone().run_until_cancelled_owned(sweeping));
        }
        spaces
    }

    /// The space, which may still be loading, for the hub's own use. It takes commands at once.
    pub fn handle(self: &Arc<Self>, id: &SpaceId) -> Arc<Space<V>> {
        self.load(id, self.places.charge(Holder::OPERATOR, 1))
    }

    fn load(self: &Arc<Self>, id: &SpaceId, place: Hold) -> Arc<Space<V>> {
        let start = || {
            let (jobs, queue) = mpsc::unbounded_channel();
            let space = Arc::new(Space {
                id: id.clone(),
                store: self.store.clone(),
                place: place.into(),
                clock: Default::default(),
                current: Default::default(),
                loaded: Default::default(),
                observer: Default::default(),
                jobs,
                room: Arc::new(Semaphore::new(self.store.queue_bytes() as usize)),
                standbys: Default::default(),
                seen: Default::default(),
            });
            self.store.tasks.spawn(driver::run(self.clone(), space.clone(), queue));
            space
        };
        self.loaded.entry(id.clone()).or_insert_with(start).clone()
    }

    /// As `handle`, within a caller's share of the loaded spaces.
    pub(crate) fn handle_for(
        self: &Arc<Self>,
        holder: Holder,
        id: &SpaceId,
    ) -> Result<Arc<Space<V>>, Refusal> {
        if let Some(space) = self.loaded.get(id) {
            return Ok(space.clone());
        }
        Ok(self.load(id, self.places.take(holder, 1)?))
    }

    /// The space, showing every write that has been answered, on any node.
    pub async fn fresh(self: &Arc<Self>, holder: Holder, id: &SpaceId) -> Result<Arc<Space<V>>, Refusal> {
        let space = self.loaded_for(holder, id).await?;
        space.refresh().await?;
        Ok(space)
    }

    /// As [`Self::fresh`], for a caller that will keep the space in memory, and so takes it into its share.
    pub(crate) async fn to_follow(
        self: &Arc<Self>,
        holder: Holder,
        id: &SpaceId,
    ) -> Result<Arc<Space<V>>, Refusal> {
        let space = self.fresh(holder, id).await?;
        self.places.resize(&mut space.place.lock(), holder, 1)?;
        Ok(space)
    }

    /// A space that no caller can make up: loaded, but perhaps a moment behind other nodes.
    pub async fn get(self: &Arc<Self>, id: &SpaceId) -> Result<Arc<Space<V>>, Refusal> {
        self.loaded_for(Holder::OPERATOR, id).await
    }

    async fn loaded_for(self: &Arc<Self>, holder: Holder, id: &SpaceId) -> Result<Arc<Space<V>>, Refusal> {
        if let Some(catalog) = self.catalog.as_ref().filter(|_| !self.loaded.contains_key(id)) {
            catalog.require(id).await?;
        }
        let space = self.handle_for(holder, id)?;
        space.loaded.wait().await.clone()?;
        Ok(space)
    }

    pub(crate) fn all_loaded(&self) -> Vec<Arc<Space<V>>> {
        self.loaded.iter().map(|space| space.clone()).collect()
    }

    /// Appends trim as they go. This ages out the spaces that nobody writes to.
    async fn sweep_forever(self: Arc<Self>, age: Duration) {
        loop {
            let mut pause = (age / 10).min(Duration::from_secs(600));
            match self.sweep(age).await {
                // A store may trim a long backlog a part at a time.
                Ok(trimmed) if trimmed > 0 => pause = Duration::ZERO,
                Ok(_) => {}
                Err(error) => tracing::debug!(venue = V::NAME, %error, "old events were not trimmed"),
            }
            sleep(pause.max(Duration::from_millis(100))).await;
        }
    }

    /// It lets events get a little older than `age`, or a steady trickle would keep it sweeping.
    async fn sweep(self: &Arc<Self>, age: Duration) -> Result<usize, Refusal> {
        let log = &self.store.log;
        let mut outcome = Ok(0);
        let old = log.older_than(V::NAME, log.now() - age - age / 20).await?;
        // Another venue's name may begin with this one's.
        for id in old.into_iter().filter(|id| id.split(':').next() == Some(V::NAME)) {
            // Trimming never passes the checkpoint, so it takes a new one.
            let checkpoint = |tx: &mut super::Tx<V>| {
                tx.wants_checkpoint = true;
                Ok(())
            };
            let trimmed = self.handle(&id).run(checkpoint).await;
            outcome = trimmed.and(outcome).map(|count| count + 1);
        }
        outcome
    }
}

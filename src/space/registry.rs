//! Which spaces of a venue are in memory. Each loads on first use and leaves when idle.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use dashmap::DashMap;
use tidewire_protocol::Timestamp;
use tokio::sync::{Semaphore, mpsc};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{Space, Venue, driver};
use crate::{
    access::Badges,
    limits::Limits,
    log::{Log, Retention, SpaceId},
    refusal::Refusal,
};

const LOG_READERS: usize = 2;

/// What all the spaces of a node share.
pub struct Store {
    pub log: Arc<dyn Log>,
    pub limits: Limits,
    pub badges: Badges,
    pub(super) up_since: Timestamp,
    /// Turns at reading the past.
    pub(super) readers: Semaphore,
    pub(super) closing: CancellationToken,
    tasks: TaskTracker,
}

impl Store {
    pub fn new(log: Arc<dyn Log>, limits: Limits) -> Arc<Self> {
        let up_since = log.now();
        Arc::new(Self {
            log,
            limits,
            badges: Badges::default(),
            up_since,
            readers: Semaphore::new(LOG_READERS),
            closing: CancellationToken::new(),
            tasks: TaskTracker::new(),
        })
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

pub struct Spaces<V: Venue> {
    store: Arc<Store>,
    catalog: Option<Arc<dyn Catalog>>,
    pub(super) retention: Option<Retention>,
    pub(super) loaded: DashMap<SpaceId, Arc<Space<V>>>,
}

impl<V: Venue> Spaces<V> {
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
        let spaces = Arc::new(Self { store: store.clone(), catalog, retention, loaded: DashMap::new() });
        if let Some(retention) = retention {
            let sweeping = spaces.clone().sweep_forever(retention.age);
            store.tasks.spawn(store.closing.clone().run_until_cancelled_owned(sweeping));
        }
        spaces
    }

    /// The space, which may still be loading. It takes commands at once.
    pub fn handle(self: &Arc<Self>, id: &SpaceId) -> Arc<Space<V>> {
        let start = || {
            let (jobs, queue) = mpsc::unbounded_channel();
            let space = Arc::new(Space {
                id: id.clone(),
                store: self.store.clone(),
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

    /// As [`Self::handle`], within the limit on loaded spaces. Writers have a tenth more room, so that
    /// strangers who follow made-up names cannot stop them.
    pub fn for_writing(self: &Arc<Self>, id: &SpaceId) -> Result<Arc<Space<V>>, Refusal> {
        self.within_limit(id, self.store.limits.max_loaded_spaces.get().div_ceil(10))
    }

    fn within_limit(self: &Arc<Self>, id: &SpaceId, spare: usize) -> Result<Arc<Space<V>>, Refusal> {
        if let Some(space) = self.loaded.get(id) {
            return Ok(space.clone());
        }
        let max = self.store.limits.max_loaded_spaces.get();
        if self.loaded.len() >= max.saturating_add(spare) {
            let message = format!("the limit is {max} spaces of `{}` in use at once", V::NAME);
            return Err(Refusal::unavailable("overloaded", message));
        }
        Ok(self.handle(id))
    }

    /// The space, showing every write that has been answered, on any node.
    pub async fn fresh(self: &Arc<Self>, id: &SpaceId) -> Result<Arc<Space<V>>, Refusal> {
        let space = self.get(id).await?;
        space.refresh().await?;
        Ok(space)
    }

    /// The space, loaded, but perhaps a moment behind other nodes.
    pub async fn get(self: &Arc<Self>, id: &SpaceId) -> Result<Arc<Space<V>>, Refusal> {
        if let Some(catalog) = self.catalog.as_ref().filter(|_| !self.loaded.contains_key(id)) {
            catalog.require(id).await?;
        }
        let space = self.within_limit(id, 0)?;
        space.loaded.wait().await.clone()?;
        Ok(space)
    }

    pub fn all_loaded(&self) -> Vec<Arc<Space<V>>> {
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
            tokio::time::sleep(pause.max(Duration::from_millis(100))).await;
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

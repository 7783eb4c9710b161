//! What all the spaces of a node share: the log, the limits and the budgets.

use std::{collections::HashSet, sync::Arc};

use parking_lot::Mutex;
use tidewire_log::{Log, LogError};
use tokio::{
    runtime::Handle,
    sync::Semaphore,
    time::{Instant, sleep},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::clock::Uptime;
use crate::{
    access::{Budget, Capacity, Revocations, SMALL_BYTES, Throttle},
    limits::Limits,
    metrics::Metrics,
};

const LOG_READERS: usize = 2;
/// Each holds a checkpoint and a page in memory. A shared log is a round trip away, and needs this many to be kept busy.
const LOADS_AT_ONCE: usize = 32;
/// This much of each state is in no budget of bytes. The number of loaded spaces bounds it.
pub(super) const SMALL_STATE_BYTES: usize = 1 << 10;
const MAX_DAMAGE_LOGGED: usize = 1000;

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
    /// The states of the loaded spaces, by their weight.
    pub(crate) states: Arc<Budget>,
    /// Writes that wait on any space, by their weight in its queue.
    pub(super) queued: Throttle,
    /// Reads of a stream's past that wait for one of the `readers`.
    pub(crate) reading: Throttle,
    pub(crate) uptime: Uptime,
    /// Permits for reading the past.
    pub(super) readers: Semaphore,
    /// Permits for loading a state.
    pub(super) loaders: Semaphore,
    pub(super) closing: CancellationToken,
    damage_logged: Mutex<HashSet<String>>,
    tasks: TaskTracker,
    runtime: Handle,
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
            states: Budget::new(Capacity {
                of: "bytes of state in memory",
                total: limits.max_state_bytes,
                reserve: limits.max_state_bytes / 10,
                uncounted: SMALL_STATE_BYTES,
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
            loaders: Semaphore::new(LOADS_AT_ONCE),
            closing: CancellationToken::new(),
            damage_logged: Mutex::default(),
            tasks: TaskTracker::new(),
            runtime: Handle::current(),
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
    pub fn up_since(&self) -> Instant {
        self.uptime.up_since(self.log.now())
    }

    /// Adds the gauge `tidewire_NAME` to the node's metrics, and returns what sets it.
    ///
    /// # Panics
    ///
    /// If the name is taken, or is not one that Prometheus allows.
    pub fn gauge(&self, name: &str, help: &str) -> impl Fn(usize) + Send + Sync + use<> {
        let gauge = self.metrics.add_gauge(name, help).expect("the name is valid and new");
        move |value| gauge.set(value as i64)
    }

    pub(crate) fn forget_idle_callers(&self) {
        self.queued.forget_idle();
        self.reading.forget_idle();
    }

    /// Tells the operator of an error if it is damage: in the metrics each time, and in the log once.
    pub(crate) fn report_damage(&self, error: &LogError) {
        let LogError::Damaged(what) = error else { return };
        self.metrics.damage.inc();
        let logged = &mut *self.damage_logged.lock();
        if logged.len() < MAX_DAMAGE_LOGGED && logged.insert(what.clone()) {
            tracing::error!(%error, "what needs it gets 503; run `tidewire check`");
        }
    }

    /// Runs a task that [`Self::close`] waits for.
    pub(super) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn_on(task, &self.runtime);
    }

    /// Runs a task until the store closes.
    pub fn spawn_until_closed(&self, task: impl Future<Output = ()> + Send + 'static) {
        let task = self.closing.clone().run_until_cancelled_owned(task);
        self.spawn(async move { task.await.unwrap_or_default() });
    }

    /// Commits what is queued, and takes no more.
    pub async fn close(&self) {
        self.closing.cancel();
        self.tasks.close();
        self.tasks.wait().await;
        self.log.close().await;
    }

    pub(super) fn queue_bytes(&self) -> u32 {
        u32::try_from(self.limits.max_queued_bytes).unwrap_or(u32::MAX)
    }
}

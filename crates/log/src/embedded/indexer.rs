//! The one thread that writes the index. It indexes tails, compacts and scrubs, and no append waits for any of it.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc::{Receiver, RecvTimeoutError},
    },
    time::{Duration, Instant},
};

use bytes::Bytes;
use parking_lot::Mutex;
use tidewire_protocol::Timestamp;
use tokio::sync::oneshot;

use super::{
    failure::{Result, Stop, WriteFailures},
    flush::flush,
    index::Index,
    journal::SEGMENT_BYTES,
    key::Key,
    rows::Progress,
    tail::Tail,
    thread::Thread,
    view::Shared,
};
use crate::LogError;

const TICK: Duration = Duration::from_secs(1);
/// A tail that has stopped growing is indexed, but no more often than this.
const QUIET_FLUSH_EVERY: Duration = Duration::from_secs(10);
/// Compaction runs when the journal has grown by this part, so that walking the index costs little for each write.
const COMPACT_AT_GROWTH: u64 = 4;
/// After any change it also runs by the clock: this often, but for no more than a hundredth of the time.
const COMPACT_EVERY: Duration = Duration::from_secs(600);
const FIRST_COMPACTION: Duration = Duration::from_secs(60);
const COMPACT_TIME_SHARE: u32 = 100;
/// A scrub must first index the tail, so deletions wait this long for others.
const SCRUB_EVERY: Duration = Duration::from_secs(3);
const STEPS_PER_WAL: u32 = 16;

type Job = Box<dyn FnOnce(&mut Upkeep, &mut WriteFailures) + Send>;

pub struct Indexer {
    shared: Arc<Shared>,
    /// Why the last tail could not be indexed.
    trouble: Arc<Mutex<Option<LogError>>>,
    is_woken: Arc<AtomicBool>,
    thread: Thread<Option<Job>>,
}

impl Indexer {
    pub fn start(upkeep: Upkeep, stop: Stop) -> Self {
        let (shared, trouble, is_woken) = (upkeep.shared.clone(), Arc::default(), Arc::default());
        let worker = Worker {
            upkeep,
            failures: WriteFailures::new(
                stop,
                "the index is not kept up, and writes get 503 once it is far behind",
            ),
            trouble: Arc::clone(&trouble),
            is_woken: Arc::clone(&is_woken),
            last_seen: Default::default(),
            flushed_at: Instant::now(),
            scrub_at: Instant::now(),
            compact_at: Instant::now() + FIRST_COMPACTION,
            compact_after_bytes: 2 * SEGMENT_BYTES,
            has_garbage: true,
        };
        Self { shared, trouble, is_woken, thread: Thread::start("index", stop, |queue| worker.run(&queue)) }
    }

    /// Has the thread look whether the tail is full.
    pub fn wake(&self) {
        if !self.is_woken.swap(true, Relaxed) {
            self.thread.send(None);
        }
    }

    /// Keeps the tail from outgrowing memory: blocks while indexing is far behind, and fails if it is stuck.
    pub fn wait_for_room(&self) -> Result<(), LogError> {
        while self.shared.tails().live.read().fullness() >= 2 {
            self.trouble.lock().clone().map_or(Ok(()), Err)?;
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }

    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Upkeep) -> Result<T> + Send + 'static,
    ) -> Result<T, LogError> {
        let (done, outcome) = oneshot::channel();
        self.thread.send(Some(Box::new(|upkeep, failures| {
            drop(done.send(work(upkeep).map_err(|failure| failures.refuse_or_stop(failure))));
        })));
        outcome.await.expect("the thread answers every job")
    }
}

/// The index's one writer.
pub struct Upkeep {
    pub shared: Arc<Shared>,
    pub index: Index,
    /// As it is stored.
    pub progress: Progress,
    /// The index may name deleted spaces that have not been scrubbed.
    pub owes_scrub: bool,
    /// Of the journal, since the last compaction.
    bytes_indexed: u64,
    steps: u32,
}

impl Upkeep {
    pub fn new(shared: Arc<Shared>, index: Index, progress: Progress) -> Self {
        let mut upkeep = Self { shared, index, progress, owes_scrub: true, bytes_indexed: 0, steps: 0 };
        upkeep.owes_scrub = !upkeep.unscrubbed().is_ok_and(|deleted| deleted.is_empty());
        upkeep
    }

    /// Indexes all that the journal has acknowledged.
    pub fn flush(&mut self) -> Result<()> {
        // One is left from a flush that failed.
        self.flush_frozen()?;
        if !self.shared.tails().live.read().spaces.is_empty() {
            let next = Arc::new(Tail::new(self.progress.tails + 1).into());
            self.shared.replace_tails(|tails| tails.frozen = Some(std::mem::replace(&mut tails.live, next)));
            self.flush_frozen()?;
        }
        Ok(())
    }

    fn flush_frozen(&mut self) -> Result<()> {
        let Some(frozen) = self.shared.tails().frozen.clone() else { return Ok(()) };
        self.progress = flush(&self.index, &frozen.read(), &self.progress)?;
        self.bytes_indexed += frozen.read().journal_bytes;
        self.owes_scrub |= frozen.read().has_deletions;
        self.shared.replace_tails(|tails| tails.frozen = None);
        self.index.empty_wal().map(drop)
    }

    /// Long work calls this often, so that neither the tail nor SQLite's log grows meanwhile.
    pub fn between_steps(&mut self) -> Result<()> {
        self.steps = self.steps.wrapping_add(1);
        if self.is_flush_due() {
            self.flush()?;
        } else if self.steps.is_multiple_of(STEPS_PER_WAL) {
            self.index.empty_wal()?;
        }
        Ok(())
    }

    fn is_flush_due(&self) -> bool {
        let tails = self.shared.tails();
        tails.frozen.is_some() || tails.live.read().fullness() > 0
    }

    pub fn record(&mut self, progress: Progress) -> Result<()> {
        self.index.writing(|| self.index.put(&Key::progress(), &progress))?;
        self.progress = progress;
        Ok(())
    }

    pub fn set_once(&self, name: &str, proposal: Bytes) -> Result<Bytes> {
        let key = Key::setting(name);
        match self.index.get::<Vec<u8>>(&key)? {
            Some(stored) => Ok(stored.into()),
            None => self.index.writing(|| self.index.put(&key, &proposal[..])).map(|()| proposal),
        }
    }
}

/// Decides what is due.
struct Worker {
    upkeep: Upkeep,
    failures: WriteFailures,
    trouble: Arc<Mutex<Option<LogError>>>,
    is_woken: Arc<AtomicBool>,
    /// How large the tail was at the last tick.
    last_seen: u64,
    flushed_at: Instant,
    scrub_at: Instant,
    compact_at: Instant,
    compact_after_bytes: u64,
    /// Something may have died since the last compaction.
    has_garbage: bool,
}

impl Worker {
    fn run(mut self, queue: &Receiver<Option<Job>>) {
        loop {
            let mut is_quiet = false;
            match queue.recv_timeout(TICK) {
                Ok(Some(job)) => job(&mut self.upkeep, &mut self.failures),
                Ok(None) => {}
                Err(RecvTimeoutError::Timeout) => is_quiet = self.tick(),
                Err(RecvTimeoutError::Disconnected) => return self.flush(),
            }
            if is_quiet || self.upkeep.is_flush_due() {
                self.flush();
            }
            // After a failure, the next try waits for a tick.
            self.is_woken.store(self.trouble.lock().is_some(), Relaxed);
            self.scrub_if_due();
            let has_grown = self.upkeep.bytes_indexed >= self.compact_after_bytes;
            if has_grown || (self.has_garbage && Instant::now() >= self.compact_at) {
                self.compact();
            }
        }
    }

    /// Returns whether the tail has stopped growing, and should be indexed.
    fn tick(&mut self) -> bool {
        let bytes = self.upkeep.shared.tails().live.read().journal_bytes;
        self.has_garbage |= self.upkeep.shared.filters.lock().drop_expired(Timestamp::now())
            || bytes + self.upkeep.bytes_indexed > 0;
        let is_unchanged = std::mem::replace(&mut self.last_seen, bytes) == bytes;
        is_unchanged && bytes > 0 && self.flushed_at.elapsed() >= QUIET_FLUSH_EVERY
    }

    fn flush(&mut self) {
        let flushed = self.upkeep.flush();
        *self.trouble.lock() = flushed.err().map(|failure| self.failures.refuse_or_stop(failure));
        self.flushed_at = Instant::now();
    }

    fn scrub_if_due(&mut self) {
        let has_deletions = self.upkeep.owes_scrub || self.upkeep.shared.tails().live.read().has_deletions;
        if has_deletions && Instant::now() >= self.scrub_at {
            self.upkeep.scrub_deleted().map_err(|failure| self.failures.refuse_or_stop(failure)).ok();
            self.scrub_at = Instant::now() + SCRUB_EVERY;
        }
    }

    fn compact(&mut self) {
        let began = Instant::now();
        self.upkeep.bytes_indexed = 0;
        self.upkeep.shared.filters.lock().drop_expired(Timestamp::now());
        let left_some = self.upkeep.compact().map_err(|failure| self.failures.refuse_or_stop(failure));
        let total: u64 = self.upkeep.shared.segments.list().unwrap_or_default().values().sum();
        self.compact_after_bytes = (total / COMPACT_AT_GROWTH).max(2 * SEGMENT_BYTES);
        self.has_garbage = !matches!(left_some, Ok(false));
        let pause = (began.elapsed() * COMPACT_TIME_SHARE).max(COMPACT_EVERY);
        self.compact_at = Instant::now() + if matches!(left_some, Ok(true)) { Duration::ZERO } else { pause };
    }
}

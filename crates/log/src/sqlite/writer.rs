//! The one writing thread.
//!
//! Whatever queued during the last commit goes into the next one, so the fsync rate bounds latency and
//! not throughput.

use std::{
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use rusqlite::{Connection, TransactionBehavior};
use tokio::sync::oneshot;

use super::{failure::Failure, unavailable, wal::Wal};
use crate::{LogError, Result};

/// The hub's log may well be on the disk that is full.
const WARNING_INTERVAL: Duration = Duration::from_secs(60);

trait Job: Send {
    /// Does its writes. It runs again if its transaction is rolled back and tried once more.
    fn write(&mut self, db: &Connection) -> rusqlite::Result<()>;

    /// Answers its caller, given how the transaction ended.
    fn answer(self: Box<Self>, committed: Result<()>);
}

struct Pending<T, F> {
    write: F,
    value: Option<T>,
    done: oneshot::Sender<Result<T>>,
}

impl<T: Send, F: Fn(&Connection) -> rusqlite::Result<T> + Send> Job for Pending<T, F> {
    fn write(&mut self, db: &Connection) -> rusqlite::Result<()> {
        self.value = Some((self.write)(db)?);
        Ok(())
    }

    fn answer(self: Box<Self>, committed: Result<()>) {
        let Self { value, done, .. } = *self;
        drop(done.send(committed.map(|()| value.expect("it ran before the commit"))));
    }
}

enum Work {
    Write(Box<dyn Job>),
    /// It cannot be part of a transaction.
    Scrub(oneshot::Sender<Result<()>>),
}

pub struct Writer {
    /// Unbounded, but each space has one append here at most, and each upload one chunk.
    jobs: Option<mpsc::Sender<Work>>,
    thread: Option<thread::JoinHandle<()>>,
}

impl Writer {
    pub fn start(db: Connection, wal: Wal) -> Self {
        let (jobs, queue) = mpsc::channel();
        let thread = thread::spawn(move || Worker { db, wal, warned_at: None }.run(&queue));
        Self { jobs: Some(jobs), thread: Some(thread) }
    }

    /// Runs `write` in the next transaction, and returns its result once that is on disk.
    pub async fn run<T: Send + 'static>(
        &self,
        write: impl Fn(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let (done, outcome) = oneshot::channel();
        self.send(Work::Write(Box::new(Pending { write, value: None, done })))?;
        outcome.await.map_err(unavailable)?
    }

    pub async fn scrub(&self) -> Result<()> {
        let (done, outcome) = oneshot::channel();
        self.send(Work::Scrub(done))?;
        outcome.await.map_err(unavailable)?
    }

    fn send(&self, work: Work) -> Result<()> {
        self.jobs.as_ref().expect("set until dropped").send(work).map_err(unavailable)
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.jobs = None;
        self.thread.take().map(thread::JoinHandle::join);
    }
}

struct Worker {
    db: Connection,
    wal: Wal,
    warned_at: Option<Instant>,
}

impl Worker {
    fn run(mut self, queue: &mpsc::Receiver<Work>) {
        while let Ok(first) = queue.recv() {
            let (mut group, mut scrubs) = (Vec::new(), Vec::new());
            for work in std::iter::once(first).chain(queue.try_iter()) {
                match work {
                    Work::Write(job) => group.push(job),
                    Work::Scrub(done) => scrubs.push(done),
                }
            }
            if !group.is_empty() {
                let committed = self.store(&mut group);
                group.into_iter().for_each(|job| job.answer(committed.clone()));
                self.wal.restart_if_long(&self.db);
            }
            if !scrubs.is_empty() {
                let outcome = self.scrub();
                scrubs.into_iter().for_each(|done| drop(done.send(outcome.clone())));
            }
        }
    }

    fn store(&mut self, group: &mut [Box<dyn Job>]) -> Result<()> {
        let mut outcome = self.commit(group);
        // The WAL may be all that cannot grow, and once it is copied its room can be used again.
        if matches!(outcome, Err(Failure::NoRoom(_))) && self.wal.restart(&self.db) {
            outcome = self.commit(group);
        }
        let Err(failure) = outcome else { return Ok(()) };
        let refusal = failure.refuse_or_stop(self.wal.stop);
        if self.warned_at.is_none_or(|at| at.elapsed() >= WARNING_INTERVAL) {
            self.warned_at = Some(Instant::now());
            let until =
                if matches!(refusal, LogError::Full) { "the disk has room" } else { "the lock is free" };
            tracing::warn!(error = %failure, "writes get 503 until {until}");
        }
        Err(refusal)
    }

    fn commit(&mut self, group: &mut [Box<dyn Job>]) -> Result<(), Failure> {
        let transaction = self.db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for job in group {
            job.write(&transaction)?;
        }
        Ok(transaction.commit()?)
    }

    /// Writes the file anew and empties the WAL. `secure_delete` would not do: it costs every trim, and leaves
    /// behind the copies that SQLite makes when it moves a row to another page.
    fn scrub(&self) -> Result<()> {
        let refusal = |failure| match failure {
            // It may be about the temporary copy, and so says nothing of the store.
            Failure::Other(error) => unavailable(error),
            failure => failure.refuse_or_stop(self.wal.stop),
        };
        let rewritten = self.db.execute_batch("VACUUM").map_err(Failure::from).map_err(refusal);
        // One that fails for want of room must give back what it took.
        match rewritten.and(self.wal.truncate(&self.db).map_err(refusal))? {
            true => Ok(()),
            false => Err(unavailable("a reader still holds the old file")),
        }
    }
}

//! Committing one batch: decide it on a draft, append it, and only then show it.
//!
//! Whatever queues during one append is the next batch, so a busy space pays one fsync for many writes.

use std::{collections::HashMap, mem, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use bytes::Bytes;
use futures::FutureExt;
use tidewire_log::{Appended, Batch, Hint, LogError, Receipt, ReceiptId, Retention};
use tidewire_protocol::Timestamp;
use tokio::time::{Instant, sleep, timeout};

use super::{
    Answer, Job, Outcome, Space, SpaceError, StateMachine, Tx, Version,
    machine::roster_keys,
    replica::{CaughtUp, Replica},
    stored::{self, Tail},
};
use crate::{Refusal, access::roster::MemberId};

const RESEND: Duration = Duration::from_millis(100);
const CHECKPOINT_EVENTS: u64 = 1000;
const CHECKPOINT_BYTES: u64 = 4 << 20;

type Verdict = Result<Outcome, Refusal>;

pub struct Committer<V: StateMachine> {
    pub replica: Replica<V>,
    retention: Option<Retention>,
    failed_at: Option<Instant>,
    /// The last answer of [`Self::up_since`], and the instant that it stands for.
    up_since: Option<(Instant, Timestamp)>,
    /// Signs of life that were taken from the space and are not stored yet.
    seen: Vec<MemberId>,
    /// An append is owed even if it is empty: to learn what became of one that timed out, or to give up
    /// a turn that other nodes are waiting behind.
    owes_append: bool,
}

impl<V: StateMachine> Committer<V> {
    pub fn new(replica: Replica<V>, retention: Option<Retention>) -> Self {
        Self { replica, retention, failed_at: None, up_since: None, seen: Vec::new(), owes_append: false }
    }

    /// The next deadline. One that is far off may have been put off further since it was asked for.
    pub fn deadline(&mut self) -> Option<Timestamp> {
        let (up_since, space) = (self.up_since(), &self.replica.space);
        let (now, version) = (space.now(), space.version());
        let known = self.replica.deadline.filter(|&(due, good_until)| now < due.min(good_until));
        self.replica.deadline = known
            .filter(|_| !V::NOTICE.is_zero())
            .or_else(|| version.state.deadline(up_since).map(|due| (due, version.head.at + V::NOTICE)));
        self.replica.deadline.map(|(due, _)| due)
    }

    /// Since when signs of life could have been logged: the node's start or return, or the last failure to store.
    fn up_since(&mut self) -> Timestamp {
        let space = &self.replica.space;
        let failures = [self.failed_at, space.store.log.last_away()].into_iter().flatten();
        let since = failures.fold(space.store.up_since(), Ord::max);
        self.up_since.take_if(|(known, _)| *known != since);
        self.up_since.get_or_insert_with(|| (since, space.now() - since.elapsed())).1
    }

    /// A space with members never is: a member's connection need not hold it, and must end when its key does.
    pub fn is_idle(&mut self) -> bool {
        self.deadline().is_none()
            && self.seen.is_empty()
            && roster_keys(&self.replica.space.version().state).is_none()
    }

    pub fn take_seen(&mut self) {
        let mut seen = mem::take(&mut *self.replica.space.seen.lock());
        seen.extend(self.seen.drain(..));
        self.seen.extend(seen);
    }

    /// Commits a batch and answers each of its commands. With `check`, it compares heads even for none.
    pub async fn answer(
        &mut self,
        mut jobs: Vec<Job<V>>,
        hint: Option<Hint>,
        check: bool,
    ) -> Result<(), SpaceError> {
        // A rule that panics loses only its draft, so the space can go on.
        let committed = AssertUnwindSafe(Box::pin(self.commit(&mut jobs, hint, check))).catch_unwind().await;
        match committed.unwrap_or_else(|_panic| Err(SpaceError::Internal)) {
            Ok(answers) => {
                jobs.into_iter().zip(answers).for_each(|(job, answer)| drop(job.answer.send(answer)));
                Ok(())
            }
            Err(error) => {
                self.failed_at = Some(Instant::now());
                jobs.iter().flat_map(|job| &job.command.on_failure).for_each(|notify| notify());
                jobs.into_iter().for_each(|job| drop(job.answer.send(Err(error.clone().into()))));
                Err(error)
            }
        }
    }

    async fn commit(
        &mut self,
        jobs: &mut Vec<Job<V>>,
        hint: Option<Hint>,
        check: bool,
    ) -> Result<Vec<Verdict>, SpaceError> {
        // Another node may have answered a write that this one has not heard of. So even an answer that
        // stores nothing waits for the log's word, asked for after its command arrived.
        let mut unchecked = self.replica.space.store.log.is_shared() && !jobs.is_empty();
        self.replica.behind |= check;
        self.replica.hear(hint)?;
        let began = Instant::now();
        loop {
            if self.replica.behind {
                self.replica.catch_up().await?;
                unchecked = false;
            }
            let mut receipts = self.receipts(jobs).await?;
            let base = self.replica.space.version();
            let mut tx = Tx::new(base.clone(), self.replica.space.now());
            self.run_deadlines(&mut tx);
            // What a batch expires in the store may be another space's, so it goes by the store's own clock.
            let now = self.replica.space.store.log.now();
            let mut batch = Batch { now, retention: self.retention, ..Batch::default() };
            let mut answers = decide(&mut tx, jobs, &mut receipts, &mut batch.receipts);
            jobs.extend(self.replica.space.standbys.lock().called_by(&tx.events));
            let called = &jobs[answers.len()..];
            receipts.extend(self.receipts(called).await?);
            answers.extend(decide(&mut tx, called, &mut receipts, &mut batch.receipts));

            let forced = tx.wants_checkpoint;
            let (version, events) = tx.finish();
            if events.is_empty() && batch.receipts.is_empty() && !forced && !self.owes_append {
                if mem::take(&mut unchecked) && self.replica.catch_up().await? != CaughtUp::Unchanged {
                    continue;
                }
                self.seen.clear();
                return Ok(answers);
            }
            batch.records =
                events.iter().map(|each| (stored::encode(each), V::topics(&each.event))).collect();
            batch.blobs = events.iter().flat_map(|each| V::blobs(&each.event)).collect();
            let tail = self.add_checkpoint(&mut batch, &version, forced);

            let (appended, resent) = self.append(&base, batch).await?;
            if appended == Appended::Stored {
                self.seen.clear();
                self.replica.space.store.metrics.committed(V::NAME, events.len(), began.elapsed());
                self.replica.publish(version, Some(&events), tail);
                return Ok(answers);
            }
            self.replica.space.store.metrics.conflict(V::NAME);
            // If the log has been trimmed past the batch, it cannot say whether the first try landed.
            if resent && matches!(self.replica.catch_up().await, Ok(CaughtUp::Reloaded) | Err(_)) {
                return Err(SpaceError::OutcomeUnknown("in time".into()));
            }
            if appended == Appended::Queued {
                self.replica.await_turn().await?;
            } else {
                // The winner's hint is usually here already, which saves a read.
                self.replica.hear(None)?;
                self.replica.behind |= self.replica.space.version().head == base.head;
            }
        }
    }

    async fn receipts(&self, jobs: &[Job<V>]) -> Result<HashMap<ReceiptId, Bytes>, LogError> {
        let ids: Vec<_> = jobs.iter().filter_map(|job| Some(job.command.idempotency.as_ref()?.id)).collect();
        if ids.is_empty() {
            return Ok(HashMap::new());
        }
        let replies = self.replica.space.store.log.receipts(&self.replica.space.id, ids.clone()).await?;
        Ok(ids.into_iter().zip(replies).filter_map(|(id, reply)| Some((id, reply?))).collect())
    }

    fn run_deadlines(&mut self, tx: &mut Tx<V>) {
        let overdue = self.deadline().is_some_and(|deadline| deadline <= tx.now());
        if overdue {
            // Nobody expires while a sign of life from them waits to be logged.
            self.take_seen();
        }
        if !self.seen.is_empty() {
            V::seen(tx, &self.seen);
        }
        if overdue {
            V::expire(tx, self.up_since());
        }
    }

    /// Adds a checkpoint to the batch when one is due, and returns the tail that storing the batch leaves.
    fn add_checkpoint(&self, batch: &mut Batch, version: &Version<V>, forced: bool) -> Tail {
        let mut tail = self.replica.tail;
        batch.records.iter().for_each(|(record, _)| tail.add(record));
        // A large state waits for as many bytes of events, so checkpoints at most double what is written.
        let long = (tail.events >= CHECKPOINT_EVENTS || tail.bytes >= CHECKPOINT_BYTES)
            && tail.bytes >= tail.checkpoint_bytes;
        let holds_up_trimming =
            batch.retention.is_some_and(|keep| tail.events > keep.events || tail.bytes > keep.bytes);
        if forced || long || holds_up_trimming {
            tail = Tail::after(batch.checkpoint.insert(stored::checkpoint(version)));
        }
        tail
    }

    /// Resends the same batch until the store says what became of it. Also returns whether it had to.
    async fn append(&mut self, base: &Version<V>, batch: Batch) -> Result<(Appended, bool), SpaceError> {
        let (Space { id, store, .. }, batch) = (&*self.replica.space, Arc::new(batch));
        let mut resent = false;
        let resending = async {
            loop {
                match store.log.append(id, base.head.cursor, batch.clone()).await {
                    Err(LogError::Unsure(_)) => resent = true,
                    // While the head may be unmoved, the first try can still land. Deciding again now
                    // could store the commands twice.
                    Ok(Appended::Queued) | Err(_) if resent => {}
                    settled => return settled,
                }
                sleep(RESEND).await;
            }
        };
        let Ok(settled) = timeout(store.limits.append_timeout, resending).await else {
            // A shared log is checked every second anyway.
            self.owes_append = !store.log.is_shared();
            return Err(SpaceError::OutcomeUnknown(format!("within {:?}", store.limits.append_timeout)));
        };
        self.owes_append = matches!(settled, Ok(Appended::Conflict | Appended::Queued));
        Ok((settled?, resent))
    }
}

/// Runs each command in turn, unless a receipt already answers it. Refusals leave no receipt.
fn decide<V: StateMachine>(
    tx: &mut Tx<V>,
    jobs: &[Job<V>],
    known: &mut HashMap<ReceiptId, Bytes>,
    new: &mut Vec<Receipt>,
) -> Vec<Verdict> {
    let answer = |Job { command, .. }: &Job<V>| {
        let key = command.idempotency.as_ref();
        if let Some(replayed) = key.and_then(|key| Some(key.replay(known.get(&key.id)?))) {
            return replayed;
        }
        let answer = tx.attempt(&command.decide)?;
        let outcome = Outcome { cursor: tx.head(), answer };
        if let Some(key) = key.filter(|_| outcome.answer != Answer::NOTHING) {
            let receipt = key.record(&outcome, tx.now());
            known.insert(receipt.id, receipt.reply.clone());
            new.push(receipt);
        }
        Ok(outcome)
    };
    jobs.iter().map(answer).collect()
}

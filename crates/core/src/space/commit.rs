//! Committing one batch: decide it on a draft, append it, and only then show it.
//!
//! Whatever queues during one append is the next batch, so a busy space pays one fsync for many writes.

use std::{mem, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use tidewire_log::{Appended, Batch, Hint, LogError};
use tidewire_protocol::Timestamp;
use tokio::time::{Instant, sleep, timeout};

use super::{
    Answer, Idempotency, Job, Outcome, Space, SpaceError, Stamp, StateMachine, Tx, Version,
    gap::Deletion,
    receipt::Receipts,
    replica::{CaughtUp, Replica},
    stored::{self, Tail},
    tx,
};
use crate::{Refusal, access::roster::MemberId};

const RESEND: Duration = Duration::from_millis(100);
const CHECKPOINT_EVENTS: u64 = 1000;
const CHECKPOINT_BYTES: u64 = 4 << 20;

type Verdict = Result<Outcome, Refusal>;

pub struct Committer<'a, V: StateMachine> {
    pub replica: Replica<'a, V>,
    failed_at: Option<Instant>,
    /// The last answer of [`Self::up_since`], and the instant that it stands for.
    up_since: Option<(Instant, Timestamp)>,
    /// Signs of life that were taken from the space and are not stored yet.
    seen: Vec<MemberId>,
    /// An append is owed even if it is empty: to learn what became of one that timed out, or to give up
    /// a turn that other nodes are waiting behind.
    owes_append: bool,
}

impl<'a, V: StateMachine> Committer<'a, V> {
    pub fn new(replica: Replica<'a, V>) -> Self {
        Self { replica, failed_at: None, up_since: None, seen: Vec::new(), owes_append: false }
    }

    pub fn until_deadline(&mut self) -> Option<Duration> {
        self.deadline().map(|deadline| deadline.since(self.replica.space.now()))
    }

    /// The next deadline. One that is far off may have been put off further since it was asked for.
    fn deadline(&mut self) -> Option<Timestamp> {
        let version = self.replica.space.version();
        if self.replica.deadline.is_none() {
            // A late start only puts deadlines off. So a state that has none is known without reading a clock.
            version.state.deadline(Timestamp::default())?;
        }
        let (up_since, now) = (self.up_since(), self.replica.space.now());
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

    /// Whether a batch that failed has left something that must be tried again, with or without a command.
    pub fn has_unfinished_work(&self) -> bool {
        self.replica.behind || self.owes_append || !self.seen.is_empty()
    }

    pub fn take_seen(&mut self) {
        let mut seen = mem::take(&mut self.replica.space.inbox.lock().seen);
        seen.extend(self.seen.drain(..));
        self.seen.extend(seen);
    }

    /// Commits a batch and answers each of its commands.
    pub async fn answer(&mut self, mut jobs: Vec<Job<V>>, hint: Option<Hint>) -> Result<(), SpaceError> {
        // A rule that panics loses only its draft, so the space can go on.
        let committed = AssertUnwindSafe(self.commit(&mut jobs, hint)).catch_unwind().await;
        self.replica.space.release();
        match committed.unwrap_or_else(|_panic| Err(SpaceError::Internal)) {
            Ok(answers) => {
                jobs.into_iter().zip(answers).for_each(|(job, answer)| drop(job.answer.send(answer)));
                Ok(())
            }
            Err(error) => {
                self.replica.space.report(&error);
                self.failed_at = Some(Instant::now());
                jobs.iter()
                    .flat_map(|job| &job.command.gate)
                    .for_each(|gate| gate.failed(&self.replica.space.id));
                jobs.into_iter().for_each(|job| drop(job.answer.send(Err(error.clone().into()))));
                Err(error)
            }
        }
    }

    async fn commit(
        &mut self,
        jobs: &mut Vec<Job<V>>,
        hint: Option<Hint>,
    ) -> Result<Vec<Verdict>, SpaceError> {
        let space = self.replica.space;
        // Another node may have answered a write that this one has not heard of. So even an answer that
        // stores nothing waits for the log's word, asked for after its command arrived.
        let mut unchecked = space.store.log.is_shared() && !jobs.is_empty();
        let deleter = jobs.first().map(|job| &job.command).filter(|command| command.deletes);
        let (must_delete, deletion_key) =
            (deleter.is_some(), deleter.and_then(|command| command.idempotency.clone()));
        // Nearly every key is new, so the first try takes that for granted, and leaves it to the append to find out.
        let mut looks_up_receipts = deletion_key.is_some();
        self.replica.hear(hint)?;
        let (began, lifetime) = (Instant::now(), space.lifetime());
        let mut has_deleted = false;
        loop {
            if self.replica.behind {
                Box::pin(self.replica.catch_up()).await?;
                unchecked = false;
            }
            let mut receipts = Receipts::default();
            if looks_up_receipts {
                receipts.look_up(space, jobs).await?;
            }
            // What a batch expires in the store may be another space's, so it goes by the store's own clock.
            let (base, now) = (space.version(), space.store.log.now());
            let mut tx = Tx::new(base.clone(), space.clock.now(now));
            has_deleted |= deletion_key.as_ref().is_some_and(|key| receipts.replay(key).is_some());
            let deletion = if must_delete && !has_deleted && !base.is_unused() {
                Some(Deletion::Requested)
            } else {
                base.expires_at(lifetime).filter(|&end| end <= tx.now()).map(|_| Deletion::Expired)
            };
            if let Some(why) = deletion {
                let key = deletion_key.as_ref().filter(|_| why == Deletion::Requested);
                let is_deleted = Box::pin(self.delete(&base, tx.now(), why, key)).await?;
                has_deleted |= is_deleted && why == Deletion::Requested;
                unchecked &= !is_deleted;
                continue;
            }
            tx.follows_deletion = has_deleted;
            self.run_deadlines(&mut tx);
            let mut answers =
                Vec::from_iter(jobs.iter().map(|job| decide(space, &mut tx, job, &mut receipts)));
            jobs.extend(space.inbox.lock().standbys.iter_mut().flat_map(|all| all.called_by(&tx.events)));
            let called = &jobs[answers.len()..];
            if looks_up_receipts {
                receipts.look_up(space, called).await?;
            }
            answers.extend(called.iter().map(|job| decide(space, &mut tx, job, &mut receipts)));
            // The append cannot vouch for a key that leaves no receipt, and its command may be a retry.
            if !looks_up_receipts && !receipts.cover_all() {
                looks_up_receipts = true;
                continue;
            }

            let forced = tx.wants_checkpoint;
            if forced || !tx.events.is_empty() {
                V::trim(&mut tx);
            }
            let (version, events) = tx.finish();
            if V::IS_DELETABLE && version.is_unused() {
                // The store would have to keep its name for them.
                receipts.new.clear();
            }
            if events.is_empty() && receipts.new.is_empty() && !forced && !self.owes_append {
                if mem::take(&mut unchecked)
                    && Box::pin(self.replica.catch_up()).await? != CaughtUp::Unchanged
                {
                    continue;
                }
                self.seen.clear();
                return Ok(answers);
            }
            let mut batch = Batch {
                now,
                records: events.iter().map(|each| (stored::encode(each), V::topics(&each.event))).collect(),
                receipts: receipts.new,
                unless_repeated: !looks_up_receipts,
                blobs: events.iter().flat_map(|each| V::blobs(&each.event)).collect(),
                checkpoint: None,
                retention: lifetime.retention,
                deletes: false,
            };
            let tail = self.add_checkpoint(&mut batch, &version, forced);

            let (appended, resent) = self.append(&base, batch).await?;
            match appended {
                Appended::Stored => {
                    self.seen.clear();
                    space.store.metrics.committed(V::NAME, events.len(), began.elapsed());
                    self.replica.publish(version, Some(&events), tail);
                    return Ok(answers);
                }
                Appended::Repeated => looks_up_receipts = true,
                Appended::Conflict | Appended::Queued => {
                    Box::pin(self.give_way(appended, resent, &base)).await?
                }
            }
        }
    }

    /// Replaces the log with the checkpoint of an empty state. Returns false if another writer came first.
    async fn delete(
        &mut self,
        base: &Version<V>,
        at: Timestamp,
        why: Deletion,
        key: Option<&Idempotency>,
    ) -> Result<bool, SpaceError> {
        let cursor = tx::after(base.head.cursor);
        let gap = Some(base.gap().after_deletion(cursor, why).into());
        let empty = Version {
            state: base.state.after_deletion(at),
            head: Stamp { cursor, at },
            loads: base.loads + 1,
            gap,
        };
        let (marker, now) = (stored::checkpoint(&empty), self.replica.space.store.log.now());
        let tail = Tail::after(&marker);
        let (mut receipts, outcome) =
            (Receipts::default(), Outcome { cursor, answer: Answer::DELETED, is_replayed: false });
        key.inspect(|key| receipts.record(key, Ok(&outcome), at));
        let batch = Batch {
            now,
            receipts: receipts.new,
            checkpoint: Some(marker),
            deletes: true,
            ..Batch::default()
        };
        match self.append(base, batch).await? {
            (Appended::Stored, _) => {
                self.replica.deadline = None;
                self.replica.publish(empty, None, tail);
                Ok(true)
            }
            (appended, resent) => self.give_way(appended, resent, base).await.map(|()| false),
        }
    }

    /// Learns what the writer that won has stored, and waits for this node's turn.
    async fn give_way(
        &mut self,
        appended: Appended,
        resent: bool,
        base: &Version<V>,
    ) -> Result<(), SpaceError> {
        self.replica.space.store.metrics.conflict(V::NAME);
        // If the log has been trimmed past the batch, it cannot say whether the first try landed.
        if resent && matches!(self.replica.catch_up().await, Ok(CaughtUp::Reloaded) | Err(_)) {
            return Err(SpaceError::OutcomeUnknown("in time".into()));
        }
        if appended == Appended::Queued {
            return self.replica.await_turn().await;
        }
        // The winner's hint is usually here already, which saves a read.
        self.replica.hear(None)?;
        self.replica.behind |= self.replica.space.version().head == base.head;
        Ok(())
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
        let (Space { id, store, .. }, batch) = (self.replica.space, Arc::new(batch));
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
                Box::pin(sleep(RESEND)).await;
            }
        };
        let Ok(settled) = timeout(store.limits.append_timeout, resending).await else {
            // A shared log sends a hint if the batch lands later.
            self.owes_append = !store.log.is_shared();
            return Err(SpaceError::OutcomeUnknown(format!("within {:?}", store.limits.append_timeout)));
        };
        self.owes_append = settled.as_ref().is_ok_and(|appended| *appended != Appended::Stored);
        Ok((settled?, resent))
    }
}

/// Runs a command, unless a receipt already answers it.
fn decide<V: StateMachine>(
    space: &Space<V>,
    tx: &mut Tx<V>,
    Job { command, .. }: &Job<V>,
    receipts: &mut Receipts,
) -> Verdict {
    let key = command.idempotency.as_ref();
    if let Some(replayed) = key.and_then(|key| receipts.replay(key)) {
        let is_gone = replayed.as_ref().is_ok_and(|first| first.cursor.seq() < tx.base.gap().emptied);
        return if is_gone { Err(SpaceError::DeletedSince.into()) } else { replayed };
    }
    let answer = tx.attempt(|tx| {
        command.gate.iter().try_for_each(|gate| gate.check(&space.id))?;
        let answer = (command.decide)(tx)?;
        space.reserve(tx.state(), Some(command.holder)).map(|()| answer)
    });
    let verdict = answer.map(|answer| Outcome { cursor: tx.head(), answer, is_replayed: false });
    key.inspect(|key| receipts.record(key, verdict.as_ref(), tx.now()));
    verdict
}

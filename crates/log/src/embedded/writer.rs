//! The one thread that writes the journal.
//!
//! Whatever queued during the last sync goes into the next group, so the rate of syncs bounds latency and not
//! throughput.

use std::{
    collections::{VecDeque, hash_map::Entry},
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError},
    },
    time::Duration,
};

use foldhash::HashMap;

use super::{
    failure::{Stop, WriteFailures},
    group::{Change, Group, Update},
    index::Index,
    indexer::Indexer,
    journal::Journal,
    queue::{Company, Job, Jobs, Queue, answer_all},
    rows::{SpaceNumber, SpaceRow},
    thread::Thread,
    trim::Trimmer,
    view::{Shared, Space, View},
    write::Draft,
};
use crate::{LogError, Result, SpaceId};

/// A group ends with the write that takes it to this size, so that a small write never waits for many large ones.
const GROUP_BYTES: usize = 8 << 20;
/// After this long without a write, what was remembered for speed is dropped.
const IDLE: Duration = Duration::from_secs(10);

type Outcomes = Vec<(Box<dyn Job>, Result<()>)>;

pub fn start(
    shared: Arc<Shared>,
    index: Index,
    journal: Journal,
    last_space: SpaceNumber,
    indexer: Arc<Indexer>,
    stop: Stop,
) -> Arc<Queue> {
    let failures = WriteFailures::new(stop, "writes get 503 until the disk has room");
    let writer = Writer { journal, last_space, trimmer: Trimmer::default(), indexer, failures };
    Queue::new(Thread::start("journal", stop, move |queue| writer.run(&shared, &index, &queue)))
}

struct Writer {
    journal: Journal,
    last_space: SpaceNumber,
    trimmer: Trimmer,
    indexer: Arc<Indexer>,
    failures: WriteFailures,
}

impl Writer {
    fn run(mut self, shared: &Shared, index: &Index, queue: &mpsc::Receiver<Jobs>) {
        loop {
            let next = queue.try_recv().or_else(|_| {
                self.journal.mark_synced();
                queue.recv_timeout(IDLE)
            });
            let (mut waiting, runtime) = match next {
                Ok((jobs, runtime)) => (VecDeque::from(jobs), runtime),
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => {
                    self.trimmer = Trimmer::default();
                    continue;
                }
            };
            while !waiting.is_empty() {
                waiting.extend(queue.try_iter().flat_map(|(jobs, _)| jobs));
                let mut outcomes = Vec::with_capacity(waiting.len());
                if let Err(error) = self.store(shared, index, &mut waiting, &mut outcomes) {
                    if outcomes.is_empty() {
                        outcomes.extend(waiting.drain(..).map(|job| (job, Ok(()))));
                    }
                    outcomes.iter_mut().for_each(|(_, outcome)| *outcome = Err(error.clone()));
                }
                answer_all(&runtime, outcomes);
            }
        }
    }

    /// Stores one group, of the writes that it moves from `waiting` to `drafted`.
    fn store(
        &mut self,
        shared: &Shared,
        index: &Index,
        waiting: &mut VecDeque<Box<dyn Job>>,
        drafted: &mut Outcomes,
    ) -> Result<()> {
        self.indexer.wait_for_room()?;
        let mut group =
            self.journal.next_group(&shared.segments).map_err(|why| self.failures.refuse_or_stop(why))?;
        // The view lasts until the group is in its tail, so that tail is not indexed without it.
        let mut view = View::new(shared, index);
        let drafting = index.reading(|| self.draft_all(&mut view, &mut group, waiting, drafted));
        drafting.map_err(|why| LogError::Unavailable(why.to_string()))?;
        if group.updates.is_empty() {
            return Ok(());
        }
        if let Err(failure) = self.journal.append(&mut group) {
            self.trimmer = Trimmer::default();
            return Err(self.failures.refuse_or_stop(failure));
        }

        let tail = &mut *view.tails.live.write();
        shared.filters.lock().insert_all(group.updates.iter().map(|(_, update)| update), tail.number);
        tail.apply(group.updates, group.start, self.journal.end());
        if tail.fullness() > 0 {
            self.indexer.wake();
        }
        Ok(())
    }

    fn draft_all(
        &mut self,
        view: &mut View,
        group: &mut Group,
        waiting: &mut VecDeque<Box<dyn Job>>,
        drafted: &mut Outcomes,
    ) {
        let mut in_group: HashMap<SpaceId, (Company, SpaceRow)> =
            HashMap::with_capacity_and_hasher(waiting.len(), Default::default());
        let mut later = Vec::new();
        while group.len() < GROUP_BYTES
            && let Some(mut job) = waiting.pop_front()
        {
            let place = in_group.entry(job.space().clone());
            let row = match &place {
                Entry::Vacant(_) => view.find(job.space()).map(|space| space.row),
                Entry::Occupied(first) if [first.get().0, job.company()] == [Company::OtherChunks; 2] => {
                    Ok(first.get().1)
                }
                Entry::Occupied(_) => {
                    place.and_modify(|(company, _)| *company = Company::Alone);
                    later.push(job);
                    continue;
                }
            };
            match row.and_then(|row| self.draft(view, group, &mut *job, row)) {
                Ok(row) => {
                    place.insert_entry((job.company(), row));
                    drafted.push((job, Ok(())));
                }
                Err(error) => drafted.push((job, Err(error))),
            }
        }
        later.into_iter().rev().for_each(|job| waiting.push_front(job));
    }

    /// Adds one write to the group, and returns the row that it leaves.
    fn draft(
        &mut self,
        view: &mut View,
        group: &mut Group,
        job: &mut dyn Job,
        stored: SpaceRow,
    ) -> Result<SpaceRow> {
        let before =
            if stored.is_written() { stored } else { SpaceRow { number: self.last_space + 1, ..stored } };
        let name = job.space().clone();
        let (length, space) = (group.len(), Space { name: &name, row: before });
        let mut draft = Draft { view, group, trimmer: &mut self.trimmer, space, changes: Default::default() };
        let outcome = job.draft(&mut draft);
        let Draft { space: Space { row, .. }, mut changes, .. } = draft;
        if outcome.is_err() || (changes.is_empty() && row == before) {
            group.truncate(length);
            return outcome.map(|()| stored);
        }
        if !stored.is_written() || stored.is_deleted() {
            self.last_space = self.last_space.max(row.number);
            changes.push(Change::Named(group.put(&[name.as_bytes()])));
        }
        group.updates.push((name.clone(), Update { row, changes }));
        Ok(row)
    }
}

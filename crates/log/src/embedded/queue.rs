//! The way to the journal's thread and back.
//!
//! Writes go there and come back in batches. Where that thread shares a core with the runtime, it would otherwise take
//! the core for each write as it came, and sync a few at a time while many more waited unread in their sockets.

use std::{
    mem,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::{runtime::Handle, sync::oneshot, task::yield_now};

use super::{thread::Thread, write::Draft};
use crate::{Result, SpaceId};

/// A batch leaves as soon as the runtime has no more to add to it, and after this long at the latest.
const LONGEST_GATHERING: Duration = Duration::from_millis(5);

/// A write sees nothing of the others in its group, so a group has one for each space. Chunks are the exception.
#[derive(Clone, Copy, PartialEq)]
pub enum Company {
    Alone,
    OtherChunks,
}

/// A write that someone waits for.
pub trait Job: Send {
    fn space(&self) -> &SpaceId;

    fn company(&self) -> Company;

    fn draft(&mut self, draft: &mut Draft) -> Result<()>;

    /// Answers its caller, given what became of its draft.
    fn answer(self: Box<Self>, stored: Result<()>);
}

struct Pending<T, F> {
    space: SpaceId,
    company: Company,
    write: F,
    value: Option<T>,
    done: oneshot::Sender<Result<T>>,
}

impl<T: Send, F: Fn(&mut Draft) -> Result<T> + Send> Job for Pending<T, F> {
    fn space(&self) -> &SpaceId {
        &self.space
    }

    fn company(&self) -> Company {
        self.company
    }

    fn draft(&mut self, draft: &mut Draft) -> Result<()> {
        self.value = Some((self.write)(draft)?);
        Ok(())
    }

    fn answer(self: Box<Self>, stored: Result<()>) {
        let Self { value, done, .. } = *self;
        drop(done.send(stored.map(|()| value.expect("it was drafted before it was stored"))));
    }
}

/// A batch, and the runtime that its callers are on.
pub type Jobs = (Vec<Box<dyn Job>>, Handle);

/// Answers the jobs from a task, so that the runtime is woken once for all of them.
pub fn answer_all(runtime: &Handle, outcomes: Vec<(Box<dyn Job>, Result<()>)>) {
    runtime.spawn(async { outcomes.into_iter().for_each(|(job, stored)| job.answer(stored)) });
}

/// It is unbounded, but each space has one append here at most, and each upload one chunk.
pub struct Queue {
    gathered: Mutex<Vec<Box<dyn Job>>>,
    thread: Thread<Jobs>,
}

impl Queue {
    pub fn new(thread: Thread<Jobs>) -> Arc<Self> {
        Arc::new(Self { gathered: Mutex::default(), thread })
    }

    /// Puts `write` in a group, and returns its result once that is on disk.
    pub async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        space: &SpaceId,
        company: Company,
        write: impl Fn(&mut Draft) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (done, outcome) = oneshot::channel();
        self.push(Box::new(Pending { space: space.clone(), company, write, value: None, done }));
        outcome.await.unwrap_or_else(|_| Err(crate::LogError::Unsure("the hub is stopping".into())))
    }

    fn push(self: &Arc<Self>, job: Box<dyn Job>) {
        let gathered = &mut *self.gathered.lock();
        gathered.push(job);
        if gathered.len() == 1 {
            tokio::spawn(Self::gather(Arc::downgrade(self)));
        }
    }

    /// Sends the batch that has just been begun. It does not keep the store open meanwhile.
    async fn gather(queue: std::sync::Weak<Self>) {
        let (began, mut seen) = (Instant::now(), 0);
        while let Some(queue) = queue.upgrade() {
            {
                let gathered = &mut *queue.gathered.lock();
                if mem::replace(&mut seen, gathered.len()) == gathered.len()
                    || began.elapsed() >= LONGEST_GATHERING
                {
                    return queue.thread.send((mem::take(gathered), Handle::current()));
                }
            }
            drop(queue);
            yield_now().await;
        }
    }
}

//! Runs a space's commits, in a task that exists only while the space has work.
//!
//! A command, a sign of life or a hint starts the task. It ends when nothing is queued and no deadline is ahead, so a
//! quiet space has no task and no timer, and wakes nothing.

use std::{
    collections::BTreeSet,
    mem,
    panic::AssertUnwindSafe,
    sync::{Arc, Weak},
    task::{Context, Poll, Wake, Waker},
    time::Duration,
};

use futures::{FutureExt, StreamExt};
use parking_lot::MutexGuard;
use tidewire_log::{Hint, Hints};
use tokio::time::{Instant, sleep, sleep_until};

use super::{
    Job, Space, SpaceError, StateMachine, commit::Committer, replica::Replica, standby::Standbys,
    stored::Tail,
};
use crate::access::roster::MemberId;

/// How often signs of life are logged.
const SEEN_EVERY: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_millis(250);

/// What waits for a space's task.
pub struct Inbox<V: StateMachine> {
    /// Bounded by the space's `room`.
    jobs: Vec<Job<V>>,
    pub seen: BTreeSet<MemberId>,
    pub standbys: Option<Box<Standbys<V>>>,
    /// Something has come since the task last looked.
    has_news: bool,
    task: Task,
    /// All that the next task needs from the last one.
    parked: Option<(Tail, Hints)>,
}

enum Task {
    None,
    /// With the waker that it left, if it is waiting.
    Running(Option<Waker>),
    Stopped(Box<SpaceError>),
}

impl<V: StateMachine> Default for Inbox<V> {
    fn default() -> Self {
        let (jobs, seen, standbys, parked) = Default::default();
        Self { jobs, seen, standbys, has_news: false, task: Task::None, parked }
    }
}

impl<V: StateMachine> Inbox<V> {
    /// Why the space will commit nothing more, if that is so.
    pub fn check(&self) -> Result<(), SpaceError> {
        if let Task::Stopped(why) = &self.task { Err(SpaceError::clone(why)) } else { Ok(()) }
    }

    /// A deletion comes before all of its batch, so it waits for the commands that are ahead of it.
    fn take_batch(&mut self) -> Vec<Job<V>> {
        let deletion = self.jobs.iter().skip(1).position(|job| job.command.deletes);
        let later = deletion.map(|place| self.jobs.split_off(place + 1)).unwrap_or_default();
        self.has_news = !later.is_empty();
        mem::replace(&mut self.jobs, later)
    }

    fn poll_news(&mut self, cx: &Context) -> Poll<()> {
        self.task = Task::Running(Some(cx.waker().clone()));
        if self.has_news { Poll::Ready(()) } else { Poll::Pending }
    }
}

/// Wakes a space without keeping it in memory.
struct SpaceWaker<V: StateMachine>(Weak<Space<V>>);

impl<V: StateMachine> Wake for SpaceWaker<V> {
    fn wake(self: Arc<Self>) {
        self.0.upgrade().inspect(|space| space.wake(space.inbox.lock()));
    }
}

impl<V: StateMachine> Space<V> {
    pub(super) fn enqueue(&self, job: Job<V>) -> Result<(), SpaceError> {
        let mut inbox = self.inbox.lock();
        inbox.check()?;
        if inbox.jobs.is_empty() {
            // Most batches are of one command.
            inbox.jobs.reserve_exact(1);
        }
        inbox.jobs.push(job);
        self.wake(inbox);
        Ok(())
    }

    /// Has the task look at the inbox, and starts one if there is none.
    pub(super) fn wake(&self, mut inbox: MutexGuard<Inbox<V>>) {
        inbox.has_news = true;
        match &mut inbox.task {
            Task::None => {
                inbox.task = Task::Running(None);
                drop(inbox);
                self.store
                    .spawn(run(self.this.upgrade().expect("a space is only reached through its `Arc`")));
            }
            Task::Running(waiting) => waiting.take().into_iter().for_each(Waker::wake),
            Task::Stopped(_) => {}
        }
    }

    /// Takes the space out of service. Whoever names it next loads it afresh.
    fn stop(&self, why: &SpaceError) {
        if let SpaceError::Unreadable(..) = why {
            tracing::error!(space = %self.id, error = %why, "a space has stopped");
        }
        self.spaces.upgrade().inspect(|spaces| spaces.forget(self));
        let mut inbox = self.inbox.lock();
        inbox.task = Task::Stopped(Box::new(why.clone()));
        let jobs = mem::take(&mut inbox.jobs);
        drop(inbox);
        self.loaded.set(()).ok();
        self.observer.lock().iter().filter_map(Weak::upgrade).for_each(|observer| observer.stopped(why));
        jobs.into_iter().for_each(|job| drop(job.answer.send(Err(why.clone().into()))));
    }
}

async fn run<V: StateMachine>(space: Arc<Space<V>>) {
    // A task that vanished would leave every later command waiting for good.
    let served = AssertUnwindSafe(serve(&space)).catch_unwind().await;
    if let Err(why) = served.unwrap_or(Err(SpaceError::Internal)) {
        space.stop(&why);
    }
}

/// Returns once the space is quiet, or with the reason why it cannot go on.
async fn serve<V: StateMachine>(space: &Space<V>) -> Result<(), SpaceError> {
    let parked = space.inbox.lock().parked.take();
    let mut committer = Committer::new(match parked {
        Some((tail, hints)) => Replica::new(space, tail, hints),
        None => Box::pin(Replica::load(space)).await?,
    });
    let (mut log_seen_at, mut hint) = (Instant::now() + SEEN_EVERY, None);
    loop {
        let is_closing = space.store.closing.is_cancelled();
        if is_closing || Instant::now() >= log_seen_at {
            // Another node may run a deadline that is near, so what could put it off is logged sooner.
            let is_near = committer.until_deadline().is_some_and(|left| left < 2 * SEEN_EVERY);
            let hurry = is_near && space.store.log.is_shared();
            log_seen_at = Instant::now() + if hurry { SEEN_EVERY / 10 } else { SEEN_EVERY };
            committer.take_seen();
        }
        let jobs = space.inbox.lock().take_batch();
        let is_unasked = jobs.is_empty();
        let committed = match committer.answer(jobs, hint.take()).await {
            Err(error) if error.is_lasting() => return Err(error),
            committed => committed,
        };
        // Only now, so that the first reader finds no lease that lapsed while the space was out of memory.
        if !space.loaded.initialized() {
            space.loaded.set(()).ok();
        }
        if committed.is_err() && is_unasked {
            Box::pin(sleep(RETRY)).await;
        }
        if let Some(until) = committer.replica.gather_until.take() {
            Box::pin(sleep_until(until)).await;
        }

        let left = if committer.has_unfinished_work() { Some(RETRY) } else { committer.until_deadline() };
        if !is_closing && (left.is_some() || !space.inbox.lock().seen.is_empty()) {
            let until =
                left.map_or(log_seen_at, |left| log_seen_at.min(Instant::now() + left.min(SEEN_EVERY)));
            hint = Box::pin(wait(&mut committer.replica, until)).await;
            continue;
        }
        hint = hint_or_wake_at_the_next(&mut committer.replica);
        let inbox = &mut *space.inbox.lock();
        if hint.is_none() && !inbox.has_news {
            let Replica { tail, hints, .. } = committer.replica;
            (inbox.task, inbox.parked) = (Task::None, Some((tail, hints)));
            return Ok(());
        }
    }
}

async fn wait<V: StateMachine>(
    Replica { space, hints, .. }: &mut Replica<'_, V>,
    until: Instant,
) -> Option<Hint> {
    tokio::select! {
        biased;
        () = std::future::poll_fn(|cx| space.inbox.lock().poll_news(cx)) => None,
        () = space.store.closing.cancelled() => None,
        hint = hints.next() => hint,
        () = sleep_until(until) => None,
    }
}

fn hint_or_wake_at_the_next<V: StateMachine>(Replica { space, hints, .. }: &mut Replica<V>) -> Option<Hint> {
    if !space.store.log.is_shared() {
        return None;
    }
    let waker = Waker::from(Arc::new(SpaceWaker(space.this.clone())));
    match hints.poll_next_unpin(&mut Context::from_waker(&waker)) {
        Poll::Ready(hint) => hint,
        Poll::Pending => None,
    }
}

//! The task behind a loaded space: it waits for commands, hints and deadlines, and unloads when idle.

use std::{mem, sync::Arc, time::Duration};

use futures::StreamExt;
use tokio::{
    sync::mpsc::UnboundedReceiver,
    time::{Instant, sleep, sleep_until},
};

use super::{Job, Space, SpaceError, Spaces, StateMachine, commit::Committer, replica::Replica};

/// How often signs of life are logged, and how long an unused space stays in memory at least.
const CHORES: Duration = Duration::from_secs(5);
/// On a shared log, how long a space may go without proof that it is up to date.
const SILENCE: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_millis(250);

pub async fn run<V: StateMachine>(
    spaces: Arc<Spaces<V>>,
    space: Arc<Space<V>>,
    mut queue: UnboundedReceiver<Job<V>>,
) {
    let mut replica = Replica::new(space);
    let loaded = Box::pin(replica.reload()).await;
    replica.space.loaded.set(loaded.clone()).expect("set only here");
    let mut committer = Committer::new(replica, spaces.retention);
    let error = match loaded {
        Ok(()) => match serve(&spaces, &mut committer, &mut queue).await {
            Ok(()) => return,
            Err(error) => error,
        },
        Err(error) => error,
    };

    if let SpaceError::Unreadable(..) = error {
        tracing::error!(space = %committer.replica.space.id, %error, "a space has stopped");
    }
    let space = &committer.replica.space;
    spaces.loaded.remove(&space.id);
    space.stop(&error);
    queue.close();
    while let Some(job) = queue.recv().await {
        job.answer.send(Err(error.clone().into())).ok();
    }
}

/// Returns once the space has left the registry, or with the reason why it cannot go on.
async fn serve<V: StateMachine>(
    spaces: &Spaces<V>,
    committer: &mut Committer<V>,
    queue: &mut UnboundedReceiver<Job<V>>,
) -> Result<(), SpaceError> {
    let store = committer.replica.space.store.clone();
    let (mut chores, mut used) = (Instant::now() + CHORES, true);
    loop {
        let until_deadline = committer
            .deadline()
            .map(|deadline| deadline.since(committer.replica.space.now()).min(2 * CHORES));
        let check = store.log.is_shared().then(|| committer.replica.confirmed + SILENCE);
        let wake =
            until_deadline.map(|left| Instant::now() + left).into_iter().chain(check).fold(chores, Ord::min);
        let (mut jobs, mut hint) = (Vec::new(), None);
        tokio::select! {
            biased;
            _ = queue.recv_many(&mut jobs, usize::MAX) => used = true,
            () = store.closing.cancelled() => break,
            heard = committer.replica.hints.next() => hint = heard,
            () = sleep_until(wake) => {}
        }
        if Instant::now() < committer.replica.gather_until {
            sleep_until(committer.replica.gather_until).await;
            jobs.extend(std::iter::from_fn(|| queue.try_recv().ok()));
        }

        if Instant::now() >= chores {
            // Another node may run a deadline that is near, so what could put it off is logged sooner.
            let hurry = store.log.is_shared() && until_deadline.is_some_and(|left| left < 2 * CHORES);
            chores = Instant::now() + if hurry { CHORES / 10 } else { CHORES };
            committer.take_seen();
            if !mem::take(&mut used) && unload(spaces, committer, queue) {
                return Ok(());
            }
        }
        let unasked = jobs.is_empty();
        let overdue = check.is_some_and(|at| Instant::now() >= at);
        match committer.answer(jobs, hint, overdue).await {
            Err(error @ SpaceError::Unreadable(..)) => return Err(error),
            Err(_) if unasked => sleep(RETRY).await,
            _ => {}
        }
    }
    queue.close();
    let last: Vec<_> = std::iter::from_fn(|| queue.try_recv().ok()).collect();
    committer.take_seen();
    committer.answer(last, None, false).await.ok();
    spaces.loaded.remove(&committer.replica.space.id);
    Ok(())
}

/// Leaves the registry if only it and this task hold the space. Its lock keeps new holders out.
fn unload<V: StateMachine>(
    spaces: &Spaces<V>,
    committer: &mut Committer<V>,
    queue: &UnboundedReceiver<Job<V>>,
) -> bool {
    let unused = |_: &_, space: &Arc<_>| Arc::strong_count(space) == 2 && queue.is_empty();
    committer.is_idle() && spaces.loaded.remove_if(&committer.replica.space.id, unused).is_some()
}

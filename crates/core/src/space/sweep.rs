//! Trims and expires the spaces that nobody uses. Those that are written to see to it themselves, with each batch.
//!
//! A sweep lists the spaces of one lifetime, twenty times within that lifetime, and notes which will need a visit
//! before it has come round again. A visit loads the space and commits an empty batch, which does whatever is due.

use std::{collections::BTreeSet, mem, sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use tidewire_log::{Age, LogError, SpaceId};
use tidewire_protocol::Timestamp;
use tokio::{sync::mpsc, time::sleep};

use super::{Lifetime, SpaceError, Spaces, StateMachine};
use crate::Refusal;

const SWEEPS_PER_LIFETIME: u32 = 20;
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
/// No sleep is longer, since the store's clock can jump ahead of the runtime's.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(2);
const PAGE: usize = 2000;
/// Spaces that are visited side by side share a sync.
const VISITS_AT_ONCE: usize = 64;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Visit {
    due: Timestamp,
    space: SpaceId,
    /// It has records from before this time, which retention has passed.
    trims_before: Option<Timestamp>,
}

impl<V: StateMachine> Spaces<V> {
    /// Has a space visited at the time that its own state has set, which may come before the next listing.
    pub(super) fn visit_at(&self, due: Timestamp, space: &SpaceId) {
        let lifetime = self.policy.lifetime(space);
        if let Some((_, sweep)) = self.sweeps.iter().find(|(each, _)| *each == lifetime) {
            sweep.send(Visit { due, space: space.clone(), trims_before: None }).ok();
        }
    }
}

pub struct Sweep<V: StateMachine> {
    spaces: Arc<Spaces<V>>,
    prefix: SpaceId,
    lifetime: Lifetime,
    every: Duration,
}

impl<V: StateMachine> Sweep<V> {
    /// None if time alone never changes such spaces.
    pub fn new(spaces: &Arc<Spaces<V>>, prefix: SpaceId, lifetime: Lifetime) -> Option<Self> {
        let shortest =
            lifetime.retention.map(|keep| keep.age).into_iter().chain(lifetime.expire_after).min()?;
        let every = (shortest / SWEEPS_PER_LIFETIME).max(SHORTEST_PAUSE);
        Some(Self { spaces: spaces.clone(), prefix, lifetime, every })
    }

    /// `found` leads to `visits`.
    pub async fn run(self, found: mpsc::UnboundedSender<Visit>, visits: mpsc::UnboundedReceiver<Visit>) {
        futures::join!(self.list_forever(found), self.visit_forever(visits));
    }

    fn now(&self) -> Timestamp {
        self.spaces.store.log.now()
    }

    /// What is due by then will not be left to the next listing, however long that takes to get there.
    fn horizon(&self) -> Timestamp {
        self.now() + self.every + self.every
    }

    async fn list_forever(&self, found: mpsc::UnboundedSender<Visit>) {
        loop {
            let mut next = self.now() + self.every;
            if let Err(error) = self.list(&found).await {
                tracing::debug!(venue = V::NAME, %error, "a sweep could not list the spaces");
                next = self.now() + RETRY;
            }
            while self.now() < next {
                sleep(next.since(self.now()).min(LONGEST_SLEEP)).await;
            }
        }
    }

    async fn list(&self, found: &mpsc::UnboundedSender<Visit>) -> Result<(), LogError> {
        let mut after = Some(SpaceId::default());
        while let Some(last) = after {
            let page = self.spaces.store.log.ages(&self.prefix, &last, PAGE).await?;
            after = page.get(PAGE - 1).map(|(last, _)| last.clone());
            for visit in page.into_iter().filter_map(|(space, age)| self.visit_for(space, age)) {
                found.send(visit).ok();
            }
        }
        Ok(())
    }

    fn visit_for(&self, space: SpaceId, Age { oldest, is_trimmed, is_expiring }: Age) -> Option<Visit> {
        // Another venue's name may begin with this one's.
        if space.split(':').next() != Some(V::NAME) || self.spaces.policy.lifetime(&space) != self.lifetime {
            return None;
        }
        let cutoff = self.lifetime.retention.map(|keep| self.now() - keep.age);
        if oldest.zip(cutoff).is_some_and(|(oldest, cutoff)| oldest < cutoff) {
            return Some(Visit { due: Timestamp::default(), space, trims_before: cutoff });
        }
        if is_expiring {
            return Some(Visit { due: Timestamp::default(), space, trims_before: None });
        }
        // Only the state knows when it was last written. That was no earlier than its first record.
        let first = if is_trimmed { Timestamp::default() } else { oldest? };
        let due = first + self.lifetime.expire_after?;
        (due < self.horizon()).then_some(Visit { due, space, trims_before: None })
    }

    async fn visit_forever(&self, mut found: mpsc::UnboundedReceiver<Visit>) {
        let mut waiting = BTreeSet::<Visit>::new();
        loop {
            let pause = waiting.first().map(|first| first.due.since(self.now()).min(LONGEST_SLEEP));
            tokio::select! {
                biased;
                Some(visit) = found.recv() => waiting.extend((visit.due < self.horizon()).then_some(visit)),
                () = sleep(pause.unwrap_or_default()), if pause.is_some() => {
                    let due = self.now() + Duration::from_millis(1);
                    let later = waiting.split_off(&Visit { due, space: SpaceId::default(), trims_before: None });
                    let visits = stream::iter(mem::replace(&mut waiting, later)).map(|visit| self.visit(visit));
                    waiting.extend(visits.buffer_unordered(VISITS_AT_ONCE).collect::<Vec<_>>().await.into_iter().flatten());
                }
            }
        }
    }

    /// Returns the next visit, if one is needed before the next listing.
    async fn visit(&self, visit: Visit) -> Option<Visit> {
        match self.try_visit(&visit).await {
            Ok(next) => next,
            Err(error) if error.reason().is_some_and(SpaceError::is_lasting) => None,
            Err(error) => {
                tracing::debug!(venue = V::NAME, %error, "a sweep could not visit a space");
                Some(Visit { due: self.now() + RETRY, ..visit })
            }
        }
    }

    async fn try_visit(
        &self,
        Visit { space: id, trims_before, .. }: &Visit,
    ) -> Result<Option<Visit>, Refusal> {
        let (space, trims) = (self.spaces.handle(id), trims_before.is_some());
        let again = |due, trims_before| Visit { due, space: id.clone(), trims_before };
        // Trimming never passes the checkpoint, so it takes a new one.
        let commit = space.run(move |tx| {
            tx.wants_checkpoint |= trims;
            Ok(())
        });
        commit.await?;
        if let Some(cutoff) = *trims_before {
            // A store may trim a long backlog a part at a time.
            let left = space.store.log.ages(id, "", 1).await?;
            if left.iter().any(|(name, age)| name == id && age.oldest.is_some_and(|oldest| oldest < cutoff)) {
                return Ok(Some(again(self.now() + SHORTEST_PAUSE, Some(cutoff))));
            }
        }
        let expires = space.version().expires_at(self.lifetime);
        Ok(expires.filter(|&due| due < self.horizon()).map(|due| again(due, None)))
    }
}

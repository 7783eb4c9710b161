//! Keeps a node's state of one space in step with the log.
//!
//! A hint that continues the head is applied as it is. Anything else sends the node to the log, which is
//! the truth.

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, StreamExt};
use tidewire_log::{Hint, Hints, Record};
use tidewire_protocol::Timestamp;
use tokio::time::{Instant, timeout_at};

use super::{
    Space, SpaceError, Stamped, StateMachine, Version,
    stored::{self, Tail},
};

/// A writer in the queue asks again this often, in case the hint that calls it is lost.
const PATIENCE: Duration = Duration::from_millis(100);

pub struct Replica<'a, V: StateMachine> {
    pub space: &'a Space<V>,
    pub tail: Tail,
    pub hints: Hints,
    /// The next version waits until then, because the last one is still going out.
    pub gather_until: Option<Instant>,
    /// A hint showed that there is more in the log.
    pub behind: bool,
    /// The venue's deadline when last asked, and until when no event can have set an earlier one.
    pub deadline: Option<(Timestamp, Timestamp)>,
}

/// What reading the log did to the state.
#[derive(Clone, Copy, PartialEq)]
pub enum CaughtUp {
    Unchanged,
    Advanced,
    /// The log no longer led on from the state, which was loaded afresh.
    Reloaded,
}

impl<'a, V: StateMachine> Replica<'a, V> {
    pub fn new(space: &'a Space<V>, tail: Tail, hints: Hints) -> Self {
        Self { space, tail, hints, gather_until: None, behind: false, deadline: None }
    }

    /// Loads a space for the first time. It listens before it reads, so that no append falls between the two.
    pub async fn load(space: &'a Space<V>) -> Result<Self, SpaceError> {
        let mut replica = Self::new(space, Tail::default(), space.store.log.hints(&space.id));
        replica.reload().await.inspect_err(|error| space.report(error))?;
        Ok(replica)
    }

    /// Makes a version current that the log has confirmed.
    pub fn publish(&mut self, version: Version<V>, events: Option<&[Arc<Stamped<V>>]>, tail: Tail) {
        let gathering = self.space.publish(version, events);
        self.tail = tail;
        self.gather_until = (!gathering.is_zero()).then(|| Instant::now() + gathering);
    }

    /// The same for one that was read from the log, and may be too large to hold.
    fn adopt(
        &mut self,
        version: Version<V>,
        events: Option<&[Arc<Stamped<V>>]>,
        tail: Tail,
    ) -> Result<(), SpaceError> {
        self.space.reserve(&version.state, None).map_err(|refusal| SpaceError::NoRoom(refusal.into()))?;
        self.publish(version, events, tail);
        Ok(())
    }

    fn apply(&mut self, records: &[Record]) -> Result<(), SpaceError> {
        if records.is_empty() {
            return Ok(());
        }
        let (mut version, mut tail) = (Version::clone(&self.space.version()), self.tail);
        let events = stored::advance(&self.space.id, &mut version, &mut tail, records)?;
        self.adopt(version, Some(&events), tail)
    }

    /// Applies `first` and every other hint that has arrived, as one version. Returns whether the last of
    /// them lets this node write.
    pub fn hear(&mut self, first: Option<Hint>) -> Result<bool, SpaceError> {
        let (mut head, mut news, mut called) = (self.space.version().head.cursor, Vec::new(), false);
        for hint in first.into_iter().chain(std::iter::from_fn(|| self.hints.next().now_or_never().flatten()))
        {
            let Hint::Appended { from, to, records, may_write } = hint else {
                self.behind |= !matches!(hint, Hint::Head(stored) if stored == head);
                continue;
            };
            if from == head && records.last().is_some_and(|last| last.cursor == to) {
                news.extend(records);
                head = to;
            }
            // An older hint is an echo. If it is instead from a log that was rewound, the store says so soon.
            self.behind |= to != head && to.seq() >= head.seq();
            called = may_write && to.seq() >= head.seq();
        }
        self.apply(&news).map(|()| called)
    }

    /// Waits until a hint calls this node to write, or for as long as is worth it.
    pub async fn await_turn(&mut self) -> Result<(), SpaceError> {
        let deadline = Instant::now() + PATIENCE;
        while let Ok(hint) = timeout_at(deadline, self.hints.next()).await {
            if self.hear(hint)? {
                return Ok(());
            }
            if self.behind {
                self.catch_up().await?;
            }
        }
        self.behind = true;
        Ok(())
    }

    /// Applies what the log holds beyond this node's state.
    pub async fn catch_up(&mut self) -> Result<CaughtUp, SpaceError> {
        let before = self.space.version().head;
        loop {
            let Space { id, store, .. } = self.space;
            let Ok(page) = stored::page_after(&*store.log, id, &self.space.version()).await? else {
                return self.reload().await.map(|()| CaughtUp::Reloaded);
            };
            self.apply(&page.records)?;
            if !page.more {
                self.behind = false;
                return Ok(if self.space.version().head == before {
                    CaughtUp::Unchanged
                } else {
                    CaughtUp::Advanced
                });
            }
        }
    }

    async fn reload(&mut self) -> Result<(), SpaceError> {
        let Space { id, store, .. } = self.space;
        let _permit = store.loaders.acquire().await.expect("never closed");
        let (version, tail) = stored::load(&*store.log, id).await?;
        self.adopt(Version { loads: self.space.version().loads + 1, ..version }, None, tail)?;
        (self.behind, self.deadline) = (false, None);
        Ok(())
    }
}

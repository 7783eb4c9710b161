//! Reading a space's past.
//!
//! All of it shares a small pool, so that a crowd of reconnecting clients cannot starve appends.

use std::ops::ControlFlow;

use tidewire_log::{Lost, Query, Span, Topics};
use tidewire_protocol::Cursor;

use super::{Space, SpaceError, Stamped, StateMachine, stored};

const PAGE_EVENTS: usize = 1000;
const PAGE_BYTES: usize = 1 << 20;

/// One page of a space's past.
pub struct Events<V: StateMachine> {
    /// Where the log starts.
    pub floor: Cursor,
    /// In the order asked for.
    pub events: Vec<Stamped<V>>,
    /// Where to go on from, if a limit cut them short.
    pub next: Option<Cursor>,
}

/// The events under some topics, in one direction from one place.
pub struct Walk {
    /// An event under any of them is read.
    pub topics: Topics,
    /// Where it starts, and which way it goes.
    pub span: Span,
    /// The head of the version that they are read for.
    pub through: Cursor,
    /// How many the reader will probably take.
    pub expected: usize,
}

impl<V: StateMachine> Space<V> {
    /// One page of events, unless the log has lost the place that `query` names.
    pub async fn read(&self, query: Query) -> Result<Result<Events<V>, Lost>, SpaceError> {
        let permit = self.store.readers.acquire().await.expect("never closed");
        let page = match self
            .store
            .log
            .read(&self.id, query)
            .await
            .inspect_err(|why| self.store.report_damage(why))?
        {
            Ok(page) => page,
            Err(lost) => return Ok(Err(lost)),
        };
        drop(permit);
        let next = if page.more { page.records.last().map(|last| last.cursor) } else { None };
        let records = page.records.iter().filter(|record| !record.is_gap());
        let events = records.map(|record| stored::decode(&self.id, record)).collect::<Result<_, _>>()?;
        Ok(Ok(Events { floor: page.floor, events, next }))
    }

    pub(super) fn report(&self, error: &SpaceError) {
        if let SpaceError::Store(error) = error {
            self.store.report_damage(error);
        }
    }

    /// The event at `cursor`, if the log still has it.
    pub async fn event_at(&self, cursor: Cursor) -> Result<Option<Stamped<V>>, SpaceError> {
        Ok(self.read(Query::at(cursor)).await?.ok().and_then(|mut page| page.events.pop()))
    }

    /// Hands events to `visit` until it has had enough, or there are no more.
    pub async fn walk(
        &self,
        Walk { topics, mut span, through, expected }: Walk,
        mut visit: impl FnMut(Stamped<V>) -> ControlFlow<()>,
    ) -> Result<Result<(), Lost>, SpaceError> {
        let mut limit = expected.clamp(1, PAGE_EVENTS);
        loop {
            let query =
                Query { topics: topics.clone(), span, through: Some(through), limit, max_bytes: PAGE_BYTES };
            let Events { events, next, .. } = match self.read(query).await? {
                Ok(page) => page,
                Err(lost) => return Ok(Err(lost)),
            };
            span = match (events.into_iter().try_for_each(&mut visit), next, span) {
                (ControlFlow::Break(()), _, _) | (_, None, _) => return Ok(Ok(())),
                (_, Some(last), Span::Oldest | Span::After(_)) => Span::After(last),
                (_, Some(last), Span::Newest | Span::Before(_)) => Span::Before(last),
            };
            limit = (limit * 4).min(PAGE_EVENTS);
        }
    }
}

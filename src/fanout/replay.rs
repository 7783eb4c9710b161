//! Reading a view from the log: forwards for a follower that is behind, backwards for history.

use std::{sync::Arc, time::Duration};

use serde_json::value::RawValue;
use tidewire_protocol::{Cursor, Event, HubFrame, ResyncReason};

use super::WRITE_BYTES;
use crate::{
    log::{Lost, Query, Span},
    refusal::Refusal,
    space::{self, Frame, Space, Stamped, Venue, Version, View},
};

const RETRY: Duration = Duration::from_millis(500);
const PAGE_EVENTS: usize = 1000;
const HISTORY_BYTES: usize = 4 << 20;
/// A history page may come back short after this many reads, when the viewer sees little of its topics.
const HISTORY_READS: usize = 16;

/// One view of the log, up to one version.
pub struct Replay<V: Venue> {
    pub space: Arc<Space<V>>,
    pub version: Arc<Version<V>>,
    pub view: View<V::Viewer>,
}

pub struct Page<V: Venue> {
    /// The position that the page continues.
    pub from: Cursor,
    pub events: Vec<Stamped<V>>,
    /// Nothing else in the view lies between `from` and here.
    pub to: Cursor,
    pub more: bool,
}

/// The next page, or why the follower must start again from a snapshot.
pub type Fetched<V> = Result<Page<V>, ResyncReason>;

/// Events of one stream, newest first.
#[derive(Default, serde::Serialize, schemars::JsonSchema)]
pub struct History {
    #[schemars(with = "Vec<tidewire_protocol::HubFrame<'static>>")]
    events: Vec<Box<RawValue>>,
    next: Option<Cursor>,
}

/// The one access rule: live delivery, replay and history show an event only if this gives its frame.
pub fn shown<'a, V: Venue>(state: &V, viewer: &V::Viewer, stamped: &'a Stamped<V>) -> Option<Frame<'a>> {
    state.sees(viewer, &stamped.event).then(|| V::frame(stamped.stamp, &stamped.event))?
}

impl<V: Venue> Replay<V> {
    /// The page after `from`, or the oldest. It is refused if more than `max_replay` events are due.
    pub async fn fetch(&self, from: Option<Cursor>, max_replay: Option<u64>) -> Result<Fetched<V>, Refusal> {
        let page = match self.read(from.map_or(Span::Oldest, Span::After), PAGE_EVENTS, WRITE_BYTES).await? {
            Ok(page) => page,
            Err(Lost::Expired) => return Ok(Err(ResyncReason::CursorExpired)),
            Err(Lost::Rewritten) => return Ok(Err(ResyncReason::HistoryRewritten)),
        };
        if let Some(max) = max_replay
            && self.exceeds(&page, max).await?
        {
            return Ok(Err(ResyncReason::TooFarBehind));
        }
        Ok(Ok(page))
    }

    /// Waits out a store that is away, so that an open stream stays open.
    pub async fn fetch_patiently(self, from: Cursor, max_replay: Option<u64>) -> Result<Fetched<V>, Refusal> {
        loop {
            match self.fetch(Some(from), max_replay).await {
                Err(refusal) if refusal.code == space::STORE_AWAY => tokio::time::sleep(RETRY).await,
                fetched => return fetched,
            }
        }
    }

    /// Whether the viewer is owed more than `max` events, starting with `first`.
    async fn exceeds(&self, first: &Page<V>, max: u64) -> Result<bool, Refusal> {
        let count = |page: &Page<V>| page.events.iter().filter_map(|each| self.shown(each)).count() as u64;
        let (mut due, mut at, mut more) = (count(first), first.to, first.more);
        // Sequence numbers bound what is left, so a generous limit costs no reading.
        while due <= max && more && due + (self.version.head.cursor.seq() - at.seq()) > max {
            let Ok(page) = self.read(Span::After(at), PAGE_EVENTS, HISTORY_BYTES).await? else {
                return Ok(true);
            };
            (due, at, more) = (due + count(&page), page.to, page.more);
        }
        Ok(due > max)
    }

    pub async fn history(
        &self,
        stream: &str,
        before: Option<Cursor>,
        limit: usize,
    ) -> Result<History, Refusal> {
        let (mut history, mut bytes) = (History { events: Vec::new(), next: before }, 0);
        for _ in 0..HISTORY_READS {
            let span = history.next.map_or(Span::Newest, Span::Before);
            let page = match self.read(span, limit - history.events.len(), HISTORY_BYTES - bytes).await? {
                Ok(page) => page,
                Err(Lost::Expired) if history.next.is_none() => {
                    return Err(Refusal::unavailable(
                        "overtaken",
                        "newer events replaced this page while it was read; ask again",
                    ));
                }
                Err(Lost::Expired) => return Ok(History { next: None, ..history }),
                Err(Lost::Rewritten) => {
                    let message = "this hub has no event at `before`; start again from the newest page";
                    return Err(Refusal::conflict("history_rewritten", message));
                }
            };
            for stamped in &page.events {
                let Some(Frame { name, data, .. }) = self.shown(stamped) else { continue };
                let (cursor, at) = (stamped.stamp.cursor, stamped.stamp.at);
                let event = Event { stream: stream.into(), cursor, name: name.into(), at, data: &data };
                history.events.push(space::raw(&HubFrame::Event(event)));
                bytes += data.get().len();
            }
            history.next = page.more.then_some(page.to);
            if !page.more || history.events.len() == limit || bytes >= HISTORY_BYTES {
                break;
            }
        }
        Ok(history)
    }

    fn shown<'a>(&self, stamped: &'a Stamped<V>) -> Option<Frame<'a>> {
        shown(&self.version.state, &self.view.viewer, stamped)
    }

    async fn read(
        &self,
        span: Span,
        limit: usize,
        max_bytes: usize,
    ) -> Result<Result<Page<V>, Lost>, Refusal> {
        let head = self.version.head.cursor;
        let query = Query { topics: self.view.topics.clone(), span, through: Some(head), limit, max_bytes };
        let page = match self.space.read(query).await? {
            Ok(page) => page,
            Err(lost) => return Ok(Err(lost)),
        };
        let from = if let Span::After(cursor) = span { cursor } else { page.floor };
        let to = match page.events.last() {
            Some(last) if page.more => last.stamp.cursor,
            // The client may have been served by a node that is ahead of this one.
            _ => std::cmp::max_by_key(head, from, |cursor| cursor.seq()),
        };
        Ok(Ok(Page { from, events: page.events, to, more: page.more }))
    }
}

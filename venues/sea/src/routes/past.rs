//! The lists that are read from the log: feeds, threads, messages, scenes and notes.
//!
//! Each reads an index by topic, so its cost does not grow with the log.

use std::ops::ControlFlow;

use serde::Serialize;
use smallvec::smallvec;
use tidewire_core::{
    refusal::Refusal,
    space::{Stamped, Walk, cursor_in, item_id},
    transport::json,
};
use tidewire_log::{Span, Topics};

use super::Reading;
use crate::{
    ask::not_found,
    event::{Audience, Change, News},
    model::Shop,
    rules::{page_limit, talk, unknown_cursor},
    shapes::{MemoryNote, Page, PrivateScene, PublicEvent, PublicExpression, SeaEvent, Thread},
    sight::{self, Scope, Series, Viewer},
    state::Sea,
    views,
};

/// The most that a list holds which the client never pages.
const WHOLE: usize = 10_000;
/// A page ends with the item that takes it to this.
const MOST_BYTES: usize = 4 << 20;
/// A page may come back short once this many events were passed over. Its `nextCursor` goes on from there.
const MOST_PASSED_OVER: usize = 20_000;

type Listed<T> = Result<Page<T>, Refusal>;

enum Order {
    NewestFirst,
    OldestFirst,
}

impl Reading {
    /// One page of what `show` makes of the events under `topics`. Ids are of the given `kind`.
    async fn page<T: Serialize>(
        &self,
        topics: Topics,
        order: Order,
        limit: usize,
        kind: &str,
        show: impl Fn(&Stamped<Sea>) -> Option<T>,
    ) -> Listed<T> {
        let cursor = self
            .ask
            .fields
            .key("cursor")?
            .map(|id| cursor_in(&id).filter(|&at| item_id(kind, at) == id).ok_or_else(unknown_cursor));
        let cursor = cursor.transpose()?;
        if let Some(at) = cursor {
            // A feed's topics change with friendships, so any piece of news is a place in it.
            let listed = |filed: Topics| {
                filed.iter().any(|topic| topics.contains(topic) || (kind == "evt" && *topic == sight::NEWS))
            };
            self.space
                .event_at(at)
                .await?
                .filter(|found| listed(sight::topics(&found.event)))
                .ok_or_else(unknown_cursor)?;
        }
        let span = match (order, cursor) {
            (Order::NewestFirst, at) => at.map_or(Span::Newest, Span::Before),
            (Order::OldestFirst, at) => at.map_or(Span::Oldest, Span::After),
        };
        let (mut items, mut last, mut bytes, mut passed_over, mut more) = (Vec::new(), None, 0, 0, false);
        let walk = Walk { topics, span, through: self.version.head.cursor, expected: limit + 1 };
        let visit = |stamped: Stamped<Sea>| {
            match show(&stamped) {
                Some(_) if items.len() == limit || bytes >= MOST_BYTES => more = true,
                Some(item) => {
                    bytes += json(&item).len();
                    items.push(item);
                    last = Some(stamped.stamp.cursor);
                }
                None if passed_over == MOST_PASSED_OVER => (last, more) = (Some(stamped.stamp.cursor), true),
                None => passed_over += 1,
            }
            if more { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        self.space.walk(walk, visit).await?.map_err(|_| unknown_cursor())?;
        Ok(Page { items, next_cursor: last.filter(|_| more).map(|at| item_id(kind, at)) })
    }

    /// A page, newest first, as long as the query asks.
    async fn latest<T: Serialize>(
        &self,
        topics: Topics,
        kind: &str,
        show: impl Fn(&Stamped<Sea>) -> Option<T>,
    ) -> Listed<T> {
        self.page(topics, Order::NewestFirst, page_limit(&self.ask.fields)?, kind, show).await
    }
}

pub async fn feed(reading: Reading) -> Listed<SeaEvent> {
    let (sea, ask) = (&reading.version.state, &reading.ask);
    let (viewer, scope) = (ask.participant(sea)?, ask.fields.choice("scope")?.unwrap_or(Scope::All));
    let topics = sight::feed_topics(&viewer, scope, ask.local)?;
    let in_scope = |news: &News| {
        scope != Scope::Friends
            || viewer == Viewer::Host
            || matches!(news.audience, Audience::Friends | Audience::Pair)
    };
    let show = |Stamped { stamp, event }: &Stamped<Sea>| {
        event
            .news
            .as_ref()
            .filter(|news| in_scope(news) && viewer.sees(sea, news))
            .map(|news| views::event(*stamp, news))
    };
    reading.latest(topics, "evt", show).await
}

pub async fn public_feed(reading: Reading) -> Listed<PublicEvent> {
    let sea = &reading.version.state;
    let show = |Stamped { stamp, event }: &Stamped<Sea>| {
        event
            .news
            .as_ref()
            .filter(|news| Viewer::Aquarium.sees(sea, news))
            .map(|news| views::public_event(sea, *stamp, news))
    };
    reading.latest(smallvec![sight::AQUARIUM], "evt", show).await
}

pub async fn expressions(reading: Reading) -> Listed<PublicExpression> {
    let (sea, ask) = (&reading.version.state, &reading.ask);
    let (viewer, author, thread) =
        (ask.viewer(sea), ask.fields.key("gatewayId")?, ask.fields.key("rootExpressionId")?);
    if author.as_ref().is_some_and(|id| !sea.gateways.contains_key(id)) {
        return Err(not_found("gateway as `gatewayId`"));
    }
    let replies = thread.is_some() || ask.fields.is_on("includeReplies")?;
    let show = |Stamped { event, .. }: &Stamped<Sea>| match (&event.change, &event.news) {
        (Some(Change::Expressed(said)), Some(news)) if viewer.sees(sea, news) => {
            let wanted = (replies || said.post.parent.is_none())
                && author.as_ref().is_none_or(|id| said.post.author == *id);
            wanted.then(|| views::expression(sea, said))
        }
        _ => None,
    };
    if let Some(id) = thread {
        // Retention may have trimmed a thread's first expression, and left its replies.
        let named = talk::referred_post(sea, ask, &id);
        let topics = smallvec![Series::Thread.of(named.as_ref().map_or(&id, |post| &post.root))];
        let limit = if ask.fields.count("limit")?.is_some() { page_limit(&ask.fields)? } else { WHOLE };
        let page = reading.page(topics, Order::OldestFirst, limit, "expr", show).await?;
        if page.items.is_empty() {
            named?;
        }
        return Ok(page);
    }
    let topics = match &author {
        Some(id) => smallvec![Series::Said.of(id)],
        None => [sight::ROOTS].into_iter().chain(replies.then_some(sight::REPLIES)).collect(),
    };
    reading.latest(topics, "expr", show).await
}

pub async fn messages(reading: Reading) -> Result<Thread, Refusal> {
    let (sea, ask) = (&reading.version.state, &reading.ask);
    let me = ask.gateway(sea)?;
    let shared = talk::open_to(sea, &me, &ask.id)?;
    let show = |Stamped { event, .. }: &Stamped<Sea>| match &event.change {
        Some(Change::Messaged(message)) => Some(views::message(message)),
        _ => None,
    };
    // Past the limit it is the oldest that are left for `nextCursor`.
    let mut page = reading
        .page(smallvec![Series::Messages.of(&shared.id)], Order::NewestFirst, WHOLE, "msg", show)
        .await?;
    page.items.reverse();
    Ok(Thread { page, read_state: views::read_state(&shared, me.id()) })
}

pub async fn scenes(reading: Reading) -> Listed<PrivateScene> {
    let me = reading.ask.gateway(&reading.version.state)?;
    let show = |Stamped { stamp, event }: &Stamped<Sea>| match &event.change {
        Some(Change::Imagined(scene)) => Some(views::scene(*stamp, scene)),
        _ => None,
    };
    reading.latest(smallvec![Series::Scenes.of(me.id())], "scene", show).await
}

pub async fn notes(reading: Reading) -> Listed<MemoryNote> {
    let (me, fields) = (reading.ask.gateway(&reading.version.state)?, &reading.ask.fields);
    let (shop, tag) = (fields.choice::<Shop>("venueSlug")?, fields.key("tag")?);
    let show = |Stamped { stamp, event }: &Stamped<Sea>| match &event.change {
        Some(Change::Recharged(note))
            if shop.is_none_or(|shop| note.shop == shop)
                && tag.as_ref().is_none_or(|tag| note.tags.contains(tag)) =>
        {
            Some(views::note(*stamp, note))
        }
        _ => None,
    };
    reading.latest(smallvec![Series::Notes.of(me.id())], "note", show).await
}

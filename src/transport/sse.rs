//! `/sse`: one stream as server-sent events.
//!
//! A browser's `EventSource` gives up for good on any status but 200, so whatever may pass with time is
//! told inside a 200.

use std::{future::poll_fn, sync::Arc, task::Poll, time::Duration};

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::{
    HeaderMap, StatusCode, Uri,
    header::{CACHE_CONTROL, CONNECTION, CONTENT_TYPE},
};
use tidewire_protocol::{Cursor, EndReason, HubFrame, Timestamp, Unsubscribed};

use super::{
    Call, Hub,
    call::Arrival,
    listener::{Incoming, Takeover},
    query::StreamQuery,
    reply::error_frame,
    watch::{Alarm, Watch},
};
use crate::{
    access::{Badge, EXPIRED, Seat},
    fanout::{Fault, Link, Subscription, Wire},
    metrics,
    refusal::Refusal,
};

const LAST_EVENT_ID: &str = "last-event-id";

pub async fn stream(
    arrival: axum::Extension<Arrival>,
    uri: Uri,
    headers: HeaderMap,
    call: Result<Call, Refusal>,
) -> Result<Response, Refusal> {
    let query = StreamQuery::parse(&arrival.hub, &uri)?;
    let refusal = match async { open(call?, &query).await }.await {
        Ok(takeover) => return Ok(event_stream(takeover)),
        Err(refusal) => refusal,
    };
    let frame = match refusal.status {
        StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => error_frame(None, &refusal),
        _ if refusal.code == EXPIRED => {
            let (stream, reason) = (query.stream.as_str().into(), EndReason::TokenExpired);
            HubFrame::Unsubscribed(Unsubscribed { id: None, stream, reason })
        }
        _ => return Err(refusal),
    };
    let wait = retry(refusal.retry_after_seconds.unwrap_or(5));
    Ok(event_stream([kept_id(&headers), wait, Wire::Sse.encode(&frame)].concat()))
}

/// The line that opens the answer to a reconnect. By the standard each answer starts with an empty id, so a
/// first block without one would make the client forget its place.
fn kept_id(headers: &HeaderMap) -> Bytes {
    let cursor = headers.get(LAST_EVENT_ID).and_then(|id| id.to_str().ok()?.parse::<Cursor>().ok());
    cursor.map(|cursor| format!("id: {cursor}\n")).unwrap_or_default().into()
}

pub fn event_stream(rest: impl IntoResponse) -> Response {
    let headers = [
        (CONTENT_TYPE.as_str(), "text/event-stream; charset=utf-8"),
        (CACHE_CONTROL.as_str(), "no-store, no-transform"),
        // The body ends when the connection does, so shared frames need no chunk headers.
        (CONNECTION.as_str(), "close"),
        ("x-accel-buffering", "no"),
    ];
    (headers, rest).into_response()
}

/// Tells the browser to wait between one and three times `seconds`, so that a crowd comes back spread out.
fn retry(seconds: u64) -> Bytes {
    format!("retry: {}\n\n", rand::random_range(1000 * seconds..3000 * seconds)).into()
}

/// How a stream of server-sent events is spelt.
pub struct Dialect {
    pub wire: Wire,
    /// The hub's own interval when absent.
    pub ping_every: Option<Duration>,
    pub ping: fn(Timestamp) -> Bytes,
}

const NATIVE: Dialect =
    Dialect { wire: Wire::Sse, ping_every: None, ping: |_| Bytes::from_static(b": ping\n\n") };

async fn open(call: Call, query: &StreamQuery<'_>) -> Result<Takeover, Refusal> {
    let link = Link::new(&call.hub.writers);
    let caller = query.caller(&call).await?;
    let mut wanted = query.subscription(caller.who, Wire::Sse, link.waker())?;
    let last_id = call.header(LAST_EVENT_ID);
    wanted.cursor = last_id.as_deref().or(wanted.cursor);
    link.send(kept_id(call.headers()));
    link.send(retry(1));
    link.send(Wire::Sse.encode(&call.hub.hello()));
    follow(&call, caller.badge, link, wanted, &NATIVE).await
}

impl Call {
    /// Answers with a venue's own event stream: `greeting`, then all that follows `cursor`.
    pub async fn stream(
        &self,
        stream: &str,
        cursor: &str,
        dialect: &'static Dialect,
        greeting: Bytes,
    ) -> Result<Takeover, Refusal> {
        let link = Link::new(&self.hub.writers);
        link.send(greeting);
        let (who, stream, wire, waker) = (self.who().clone(), stream.into(), dialect.wire, link.waker());
        let wanted = Subscription {
            who,
            stream,
            cursor: Some(cursor),
            max_replay: None,
            id: None,
            wire,
            filter: None,
            waker,
        };
        follow(self, self.caller.badge.clone(), link, wanted, dialect).await
    }
}

async fn follow(
    call: &Call,
    badge: Option<Arc<Badge>>,
    link: Link,
    wanted: Subscription<'_>,
    dialect: &'static Dialect,
) -> Result<Takeover, Refusal> {
    call.require_http()?;
    let (seat, expires) = (call.hub.rates.seat(&wanted.who, call.address())?, wanted.who.expires());
    let (follower, opening) = call.hub.follow(call.caller.peer, wanted).await?;
    link.follow(follower, opening);
    let hub = call.hub.clone();
    Ok(Takeover::new(link, move |link, incoming| run(hub, link, incoming, dialect, expires, (seat, badge))))
}

async fn run(
    hub: Arc<Hub>,
    link: Link,
    mut incoming: Incoming,
    dialect: &Dialect,
    expires: Option<Timestamp>,
    (_seat, badge): (Option<Seat>, Option<Arc<Badge>>),
) {
    let _counted = metrics::connection(|| metrics::SSE);
    let mut watch = Watch::new(dialect.ping_every.unwrap_or(hub.limits().ping_interval()));
    watch.wear(&badge);
    loop {
        let alarm = poll_fn(|cx| {
            if incoming.poll_discard(cx).is_ready() {
                return Poll::Ready(Alarm::Fault(Fault::Gone));
            }
            match watch.poll(cx, &hub, &link, expires) {
                Poll::Pending if link.followers() == 0 => Poll::Ready(Alarm::Closing),
                other => other,
            }
        });
        match alarm.await {
            Alarm::Tick => {
                link.send((dialect.ping)(hub.store.log.now()));
                link.flush();
                continue;
            }
            Alarm::TokenExpired => link.unfollow(|_| true, None, EndReason::TokenExpired),
            Alarm::Fault(Fault::Store(refusal)) => {
                link.send(dialect.wire.encode(&error_frame(None, &refusal)))
            }
            Alarm::Fault(Fault::Gone) => return,
            Alarm::Closing | Alarm::Fault(Fault::Revoked) => {}
        }
        return Box::pin(incoming.close(&link)).await;
    }
}

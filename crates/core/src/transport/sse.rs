//! `/sse`: one stream as server-sent events.
//!
//! A browser's `EventSource` gives up for good on any status but 200, so whatever may pass with time is
//! told inside a 200.

use std::{future::poll_fn, sync::Arc, task::Poll, time::Duration};

use axum::response::{IntoResponse, Response};
use http::{
    HeaderMap, HeaderValue, StatusCode, Uri,
    header::{CACHE_CONTROL, CONNECTION, CONTENT_TYPE, TRANSFER_ENCODING},
};
use tidewire_protocol::{Cursor, EndReason, HubFrame, Timestamp, Unsubscribed};

use super::{
    Call, Hub,
    admission::Arrival,
    listener::{Incoming, Takeover},
    query::StreamQuery,
    reply::error_frame,
    watch::{Alarm, Watch},
};
use crate::{
    access::{EXPIRED, Hold, Revocation},
    fanout::{Fault, Framing, Link, Subscription, Transfer, Wire},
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
        Ok(response) => return Ok(response),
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
    Ok(event_stream(first_event(&headers, refusal.retry_after_seconds.unwrap_or(5), &frame)))
}

/// The event that opens an answer: `frame`, after the fields that a browser needs in order to reconnect.
fn first_event(headers: &HeaderMap, retry_seconds: u64, frame: &HubFrame) -> String {
    // By the standard each answer starts with an empty id, so a first event without one would make the
    // client forget its place.
    let cursor = headers.get(LAST_EVENT_ID).and_then(|id| id.to_str().ok()?.parse::<Cursor>().ok());
    let id = cursor.map(|cursor| format!("id: {cursor}\n")).unwrap_or_default();
    // Up to three times as long, so that a crowd comes back spread out.
    let retry = rand::random_range(1000 * retry_seconds..3000 * retry_seconds);
    format!("{id}retry: {retry}\n{}", (Framing::NATIVE.events)(frame))
}

fn event_stream(body: impl IntoResponse) -> Response {
    let headers = [
        (CONTENT_TYPE.as_str(), "text/event-stream; charset=utf-8"),
        (CACHE_CONTROL.as_str(), "no-store, no-transform"),
        // A socket that has left the HTTP stack serves no further request.
        (CONNECTION.as_str(), "close"),
        ("x-accel-buffering", "no"),
    ];
    (headers, body).into_response()
}

/// The head of an event stream whose body `takeover` writes.
pub fn open_ended(transfer: Transfer, takeover: Takeover) -> Response {
    let mut response = event_stream(takeover);
    if transfer == Transfer::Chunked {
        response.headers_mut().insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
    }
    response
}

/// How a stream of server-sent events is spelt.
pub struct Dialect {
    pub framing: Framing,
    /// The hub's own interval when absent.
    pub ping_every: Option<Duration>,
    pub ping: fn(Timestamp) -> String,
}

/// Its ping is a comment with no blank line after it, which some readers would take for an empty event.
static NATIVE: Dialect = Dialect { framing: Framing::NATIVE, ping_every: None, ping: |_| ": ping\n".into() };

async fn open(call: Call, query: &StreamQuery<'_>) -> Result<Response, Refusal> {
    let link = Link::new(&call.hub.writers);
    let wire = Wire::EventStream(&NATIVE.framing, call.transfer());
    let mut wanted = query.subscription(&call, wire, link.waker())?;
    let last_id = call.header(LAST_EVENT_ID);
    wanted.cursor = last_id.as_deref().or(wanted.cursor);
    link.send(call.transfer().encode(&first_event(call.headers(), 1, &call.hub.hello())));
    follow(&call, link, wanted, &NATIVE).await
}

impl Call {
    pub(super) fn transfer(&self) -> Transfer {
        Transfer::for_request(self.parts.version)
    }

    /// Answers with a venue's own event stream: `greeting`, then all that follows `cursor`.
    pub async fn stream(
        &self,
        stream: &str,
        cursor: &str,
        dialect: &'static Dialect,
        greeting: &str,
    ) -> Result<Response, Refusal> {
        let link = Link::new(&self.hub.writers);
        link.send(self.transfer().encode(greeting));
        let wanted = Subscription {
            who: self.who().clone(),
            holder: self.holder(),
            stream: stream.into(),
            cursor: Some(cursor),
            max_replay: None,
            id: None,
            wire: Wire::EventStream(&dialect.framing, self.transfer()),
            filter: None,
            waker: link.waker(),
        };
        follow(self, link, wanted, dialect).await
    }
}

async fn follow(
    call: &Call,
    link: Link,
    wanted: Subscription<'_>,
    dialect: &'static Dialect,
) -> Result<Response, Refusal> {
    call.require_http()?;
    let (open, expires) = (call.hub.rates.open_stream(call.who(), call.holder())?, call.who().expires());
    let (follower, opening) = call.hub.follow(call.caller.peer, wanted).await?;
    link.follow(follower, opening);
    let (hub, transfer, revocation) = (call.hub.clone(), call.transfer(), call.caller.revocation.clone());
    let run =
        move |link, incoming| run(hub, link, incoming, (dialect, transfer), expires, (open, revocation));
    Ok(open_ended(transfer, Takeover::new(link, run)))
}

async fn run(
    hub: Arc<Hub>,
    link: Link,
    mut incoming: Incoming,
    (dialect, transfer): (&'static Dialect, Transfer),
    expires: Option<Timestamp>,
    (_open, revocation): (Hold, Option<Arc<Revocation>>),
) {
    let _counted = metrics::connection(|| metrics::SSE);
    let mut watch = Watch::new(dialect.ping_every.unwrap_or(hub.limits().ping_interval()));
    watch.end_on(&revocation);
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
                link.send(transfer.encode(&(dialect.ping)(hub.store.log.now())));
                link.flush();
                continue;
            }
            Alarm::TokenExpired => link.unfollow(|_| true, None, EndReason::TokenExpired),
            Alarm::Fault(Fault::Store(refusal)) => {
                link.send(transfer.encode(&(dialect.framing.events)(&error_frame(None, &refusal))));
            }
            Alarm::Fault(Fault::Gone) => return,
            Alarm::Closing | Alarm::Fault(Fault::Revoked) => {}
        }
        return Box::pin(incoming.close(&link, transfer.end())).await;
    }
}

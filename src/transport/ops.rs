//! `/ops`: this node's metrics, for Prometheus to fetch and for a console to follow.

use std::{future::poll_fn, sync::Arc, task::Poll, time::Duration};

use axum::response::{IntoResponse, Response};
use http::header::{CACHE_CONTROL, CONTENT_TYPE};

use super::{
    Call, Hub, Reply,
    api::{ADMIN, Api, Content, get},
    json,
    listener::{Incoming, Takeover},
    sse::event_stream,
    watch::{Alarm, Watch},
};
use crate::{
    access::Badge,
    fanout::{Fault, Link},
    metrics::{self, Figures, METRICS, Sample},
    refusal::Refusal,
};

const EVERY: Duration = Duration::from_secs(1);

pub fn api() -> Api {
    let routes = [
        get("/ops/metrics", ADMIN, scrape, "This node's metrics, for Prometheus")
            .answers(200, Content::media("text/plain")),
        get("/ops/figures", ADMIN, figures, "This node's figures, once").gives::<Figures>(),
        get(
            "/ops/live",
            ADMIN,
            live,
            "This node's figures, at once and then every second\n\
             Each `data:` line holds what `/ops/figures` answers, with the rates and latencies of that second. \
             The stream ends when the hub stops or the admin token is rotated.",
        )
        .answers(200, Content::EVENT_STREAM),
    ];
    Api::new("metrics", "How a node is doing", (), routes)
}

async fn sample(hub: &Arc<Hub>) -> Sample {
    let hub = hub.clone();
    let taken = tokio::task::spawn_blocking(move || {
        hub.streams.take_census();
        METRICS.incoming_bytes.set(hub.intake.held_bytes() as i64);
        Sample::take()
    });
    taken.await.expect("taking a sample cannot fail")
}

async fn scrape(call: Call) -> Result<Response, Refusal> {
    call.who().require_admin()?;
    let headers = [(CONTENT_TYPE, prometheus::TEXT_FORMAT), (CACHE_CONTROL, "no-store")];
    Ok((headers, sample(&call.hub).await.to_text()).into_response())
}

async fn figures(call: Call) -> Result<Reply, Refusal> {
    call.who().require_admin()?;
    Ok(Reply::of(&sample(&call.hub).await.figures(None, &call.hub.node, call.now())))
}

async fn live(call: Call) -> Result<Response, Refusal> {
    call.who().require_admin()?;
    call.require_http()?;
    let (hub, badge) = (call.hub, call.caller.badge);
    let link = Link::new(&hub.writers);
    Ok(event_stream(Takeover::new(link, |link, incoming| push(hub, badge, link, incoming))))
}

async fn push(hub: Arc<Hub>, badge: Option<Arc<Badge>>, link: Link, mut incoming: Incoming) {
    let _counted = metrics::connection(|| metrics::SSE);
    let (mut watch, mut before) = (Watch::new(EVERY), None);
    watch.wear(&badge);
    loop {
        let now = sample(&hub).await;
        let figures = json(&now.figures(before.as_ref(), &hub.node, hub.store.log.now()));
        link.send([b"data: ", &figures[..], b"\n\n"].concat().into());
        link.flush();
        before = Some(now);
        let alarm = poll_fn(|cx| match incoming.poll_discard(cx) {
            Poll::Ready(()) => Poll::Ready(Alarm::Fault(Fault::Gone)),
            Poll::Pending => watch.poll(cx, &hub, &link, None),
        });
        match alarm.await {
            Alarm::Tick => {}
            Alarm::Fault(Fault::Gone) => return,
            _ => return incoming.close(&link).await,
        }
    }
}

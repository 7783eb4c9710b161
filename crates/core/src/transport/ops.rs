//! `/ops`: this node's metrics, for Prometheus to fetch and for a console to follow.

use std::{future::poll_fn, sync::Arc, task::Poll, time::Duration};

use axum::response::{IntoResponse, Response};
use http::header::{CACHE_CONTROL, CONTENT_TYPE};

use super::{
    Call, Hub, Reply,
    api::{ADMIN, Api, Content, Key, get},
    listener::{Incoming, Takeover},
    sse::open_ended,
    watch::{Alarm, Watch},
};
use crate::{
    access::{Credential, Revocation},
    fanout::{Fault, Link, Transfer},
    metrics::{self, Figures, METRICS, Sample},
    refusal::Refusal,
    space::raw,
};

const EVERY: Duration = Duration::from_secs(1);

const METRICS_TOKEN: Key =
    Key { name: "metrics", about: "The hub's `--metrics-token`", check: require_access };

pub fn api() -> Api {
    let keys = [ADMIN, METRICS_TOKEN];
    let routes = [
        get("/ops/metrics", keys, scrape, "This node's metrics, for Prometheus")
            .answers(200, Content::media("text/plain")),
        get("/ops/figures", keys, figures, "This node's figures, once").gives::<Figures>(),
        get(
            "/ops/live",
            keys,
            live,
            "This node's figures, at once and then every second\n\
             Each `data:` line holds what `/ops/figures` answers, with the rates and latencies of that second. \
             The stream ends when the hub stops or the admin token is rotated.",
        )
        .answers(200, Content::EVENT_STREAM),
    ];
    Api::new("metrics", "How a node is doing", (), routes)
}

fn require_access(call: &Call) -> Result<(), Refusal> {
    match call.who() {
        Credential::Admin | Credential::Metrics => Ok(()),
        who => Err(who.lacks("the metrics token or the admin token")),
    }
}

async fn sample(hub: &Arc<Hub>) -> Sample {
    let hub = hub.clone();
    let taken = tokio::task::spawn_blocking(move || {
        hub.streams.collect_metrics();
        METRICS.incoming_bytes.set(hub.incoming.used() as i64);
        METRICS.outgoing_bytes.set(hub.store.unread.used() as i64);
        Sample::take()
    });
    taken.await.expect("taking a sample cannot fail")
}

async fn scrape(call: Call) -> Result<Response, Refusal> {
    require_access(&call)?;
    let headers = [(CONTENT_TYPE, prometheus::TEXT_FORMAT), (CACHE_CONTROL, "no-store")];
    Ok((headers, sample(&call.hub).await.to_text()).into_response())
}

async fn figures(call: Call) -> Result<Reply, Refusal> {
    require_access(&call)?;
    Ok(Reply::of(&sample(&call.hub).await.figures(None, &call.hub.node, call.now())))
}

async fn live(call: Call) -> Result<Response, Refusal> {
    require_access(&call)?;
    call.require_http()?;
    let (transfer, link) = (call.transfer(), Link::new(&call.hub.writers));
    let run = move |link, incoming| push(call.hub, call.caller.revocation, transfer, link, incoming);
    Ok(open_ended(transfer, Takeover::new(link, run)))
}

async fn push(
    hub: Arc<Hub>,
    revocation: Option<Arc<Revocation>>,
    transfer: Transfer,
    link: Link,
    mut incoming: Incoming,
) {
    let _counted = metrics::connection(|| metrics::SSE);
    let (mut watch, mut before) = (Watch::new(EVERY), None);
    watch.end_on(&revocation);
    loop {
        let now = sample(&hub).await;
        let figures = raw(&now.figures(before.as_ref(), &hub.node, hub.store.log.now()));
        link.send(transfer.encode(&format!("data: {figures}\n\n")));
        link.flush();
        before = Some(now);
        let alarm = poll_fn(|cx| match incoming.poll_discard(cx) {
            Poll::Ready(()) => Poll::Ready(Alarm::Fault(Fault::Gone)),
            Poll::Pending => watch.poll(cx, &hub, &link, None),
        });
        match alarm.await {
            Alarm::Tick => {}
            Alarm::Fault(Fault::Gone) => return,
            _ => return incoming.close(&link, transfer.end()).await,
        }
    }
}

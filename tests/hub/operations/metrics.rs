//! `/ops/metrics` and `/ops/live`.

use futures::future::join_all;
use reqwest::{Method, Response};
use serde_json::{Value, json};

use crate::support::{
    ADMIN, Follower, Hub, Setup, Transport,
    fixtures::{
        HOUR, NEWS, NEWS_EVENTS, assert_has, assert_mentions, batch, hub_with_tokens, publish, publish_each,
        publish_on, token, waiting_poll,
    },
    soon, until,
};

/// The value of one series, such as `followers{venue="bar"}`.
pub async fn metric(hub: &Hub, series: &str) -> u64 {
    let text = hub.admin().get("/ops/metrics").await.text;
    let value = text.lines().find_map(|line| line.strip_prefix(&format!("tidewire_{series} ")));
    value.unwrap_or_else(|| panic!("no {series} in:\n{text}")).parse().unwrap()
}

pub async fn reaches(hub: &Hub, series: &str, value: u64) {
    until(async || metric(hub, series).await == value).await;
}

struct Live(Response, String);

impl Live {
    async fn open(hub: &Hub) -> Self {
        Self(soon(hub.admin().request(Method::GET, "/ops/live").send()).await.unwrap(), String::new())
    }

    async fn next(&mut self) -> Option<Value> {
        loop {
            if let Some((frame, rest)) = self.1.split_once("\n\n") {
                let figures = serde_json::from_str(frame.strip_prefix("data: ").unwrap()).unwrap();
                self.1 = rest.into();
                return Some(figures);
            }
            self.1 += str::from_utf8(&soon(self.0.chunk()).await.unwrap()?).unwrap();
        }
    }

    async fn ends(mut self) {
        soon(async { while self.next().await.is_some() {} }).await;
    }
}

#[tokio::test]
async fn the_metrics_token_reads_the_figures_and_nothing_else() {
    let hub = Hub::start(&["--metrics-token", "for-prometheus"]).await;
    let scraper = hub.with_token("for-prometheus");
    let text = scraper.get("/ops/metrics").await.text;
    for code in ["store_full", "store_unavailable", "store_damaged", "outcome_unknown", "overloaded"] {
        assert_mentions(&text, &format!("tidewire_refusals_total{{code=\"{code}\"}} 0\n"));
    }
    scraper.get("/ops/figures").await.ok();
    for path in ["/api/v1/ops/backup", "/api/v1/ops/spaces", "/history?stream=channel:private"] {
        assert_eq!(scraper.get(path).await.refusal(), (403, "forbidden"), "{path}");
    }
    assert_eq!(scraper.post(NEWS_EVENTS, batch([1])).await.refusal(), (403, "forbidden"));
    assert_mentions(&Hub::refusal(Setup::flags(&["--metrics-token", ADMIN])).await, "is the admin token");
}

#[tokio::test]
async fn only_the_admin_sees_the_figures() {
    let hub = hub_with_tokens().await;
    let member = hub.with_token(&token(HOUR, json!({ "subscribe": ["*"] })));
    for path in ["/ops/metrics", "/ops/figures", "/ops/live"] {
        assert_eq!(hub.anonymous().get(path).await.status, 401, "{path}");
        assert_eq!(member.get(path).await.status, 403, "{path}");
    }
}

#[tokio::test]
async fn connections_are_counted_by_transport_until_they_close() {
    let hub = Hub::start(&["--max-anonymous-connections", "1"]).await;
    let head = publish(&hub, "before").await;
    let open = async |transport| Follower::open(&hub.admin(), transport, NEWS, None).await;
    let streams = join_all([Transport::WebSocket, Transport::WebSocket, Transport::Sse].map(open)).await;
    let poll = waiting_poll(&hub.anonymous(), &format!("/poll?stream={NEWS}&cursor={head}&wait=55")).await;
    let series = |transport| format!(r#"connections{{transport="{transport}"}}"#);
    for (transport, count) in [("websocket", 2), ("sse", 1), ("poll", 1), ("http", 2)] {
        reaches(&hub, &series(transport), count).await;
    }
    reaches(&hub, r#"followers{venue="channel"}"#, 4).await;

    drop(streams);
    poll.abort();
    for (transport, count) in [("websocket", 0), ("sse", 0), ("poll", 0), ("http", 1)] {
        reaches(&hub, &series(transport), count).await;
    }
    reaches(&hub, r#"followers{venue="channel"}"#, 0).await;
}

#[tokio::test]
async fn each_delivery_counts_once_whether_live_or_replayed_and_outlives_its_follower() {
    const DELIVERIES: &str = r#"deliveries_total{venue="channel"}"#;
    let hub = Hub::start(&[]).await;
    publish_each(&hub, [1, 2]).await;
    let open = async |transport| Follower::open(&hub.anonymous(), transport, NEWS, Some("start")).await;
    let mut followers = join_all(Transport::STREAMING.map(open)).await;
    for follower in &mut followers {
        assert_eq!([follower.data().await, follower.data().await], [1, 2]);
    }
    assert_eq!(metric(&hub, DELIVERIES).await, 4);
    publish(&hub, 3).await;
    assert_eq!(join_all(followers.iter_mut().map(Follower::data)).await, [3, 3]);
    drop(followers);
    reaches(&hub, r#"followers{venue="channel"}"#, 0).await;

    reaches(&hub, DELIVERIES, 6).await;
    assert_eq!(metric(&hub, r#"events_stored_total{venue="channel"}"#).await, 3);
    assert_eq!(metric(&hub, r#"commit_seconds_count{venue="channel"}"#).await, 3);
    assert_eq!(metric(&hub, r#"delivery_seconds_count{venue="channel"}"#).await, 2, "one for each wire");
    assert_eq!(metric(&hub, "queued_writes").await, 0);
}

#[tokio::test]
async fn a_follower_that_stops_reading_shows_as_lag_until_it_catches_up() {
    const LAG: &str = r#"follower_lag_events{venue="channel"}"#;
    // With the smaller buffer it reads from the log.
    for buffer in ["256MiB", "1KiB"] {
        let hub = Hub::start(&["--max-fanout-bytes", buffer]).await;
        let mut stalled = Follower::open(&hub.anonymous(), Transport::Sse, NEWS, Some("start")).await;
        hub.admin().post(NEWS_EVENTS, batch(vec!["x".repeat(16 << 10); 200])).await.ok();
        assert!((100..=200).contains(&metric(&hub, LAG).await));
        assert_eq!(metric(&hub, "fanout_buffer_bytes").await > 1 << 20, buffer == "256MiB");
        for _ in 0..200 {
            stalled.data().await;
        }
        reaches(&hub, LAG, 0).await;
        reaches(&hub, "fanout_buffer_bytes", 0).await;
    }
}

#[tokio::test]
async fn resyncs_and_refusals_are_counted_by_name_and_no_label_holds_a_client_s_text() {
    let hub = Hub::start(&[]).await;
    publish_on(&hub.admin(), "typed-by-a-client", 1).await;
    let mut socket = hub.anonymous().socket().await;
    socket.subscribe(NEWS, Some("typed-by-a-client")).await;
    socket.subscribe("typed-by-a-client", None).await;
    socket.call("GET", "/typed-by-a-client", json!({})).await;
    hub.anonymous().get("/typed-by-a-client").await;

    assert_eq!(metric(&hub, r#"resyncs_total{reason="invalid_cursor"}"#).await, 1);
    assert_eq!(metric(&hub, r#"resyncs_total{reason="cursor_expired"}"#).await, 0);
    assert_eq!(metric(&hub, r#"refusals_total{code="unknown_stream"}"#).await, 1);
    assert_eq!(metric(&hub, r#"refusals_total{code="no_route"}"#).await, 2);
    assert!(!hub.admin().get("/ops/metrics").await.text.contains("typed"));
}

#[tokio::test]
async fn live_figures_show_what_happened_since_the_frame_before() {
    let hub = Hub::start(&[]).await;
    let mut follower = Follower::open(&hub.anonymous(), Transport::WebSocket, NEWS, Some("start")).await;
    let mut live = Live::open(&hub).await;
    let first = live.next().await.unwrap();
    assert_has(&first, json!({ "per_second": null, "commit_latency": null, "queued_writes": 0 }));
    assert_has(&first["connections"], json!({ "websocket": 1, "sse": 1 }));
    assert!(cfg!(not(target_os = "linux")) || first["process"]["resident_bytes"].as_u64() > Some(0));

    publish(&hub, 1).await;
    follower.data().await;
    let (mut figures, mut commits, mut deliveries) = (first, 0, 0);
    while commits == 0 || deliveries == 0 || figures["per_second"]["deliveries"] != 0.0 {
        figures = live.next().await.unwrap();
        commits += figures["commit_latency"]["samples"].as_u64().unwrap_or(0);
        deliveries += figures["delivery_latency"]["samples"].as_u64().unwrap_or(0);
    }
    assert_eq!(deliveries, 1);
    assert_has(&figures["venues"]["channel"], json!({ "followers": 1, "events_stored": 1, "deliveries": 1 }));
}

#[tokio::test]
async fn live_figures_end_when_the_admin_token_is_rotated() {
    let hub = Hub::start(&[]).await;
    let mut live = Live::open(&hub).await;
    live.next().await.unwrap();
    hub.admin().post("/api/v1/ops/admin-token", "").await.ok();
    live.ends().await;
}

#[tokio::test]
async fn live_figures_end_when_the_hub_stops() {
    let mut hub = Hub::start(&[]).await;
    let mut live = Live::open(&hub).await;
    live.next().await.unwrap();
    let (status, ()) = tokio::join!(hub.stop(), live.ends());
    assert_eq!(status.code(), Some(0));
}

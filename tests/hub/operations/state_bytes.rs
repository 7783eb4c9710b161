//! The last events of channels are in memory only within a budget.

use serde_json::json;

use super::metrics::metric;
use crate::support::{
    Hub,
    fixtures::{HOUR, JWT_SECRET, publish_on, token},
    until,
};

const EVENT_BYTES: usize = 100_000;
const TOTAL: u64 = 1_000_000;

async fn start() -> Hub {
    Hub::start(&["--jwt-secret", JWT_SECRET, "--max-state-bytes", &TOTAL.to_string()]).await
}

/// Publishes a large event. A refusal for room is mended by asking again, if nobody holds the other channels.
async fn publish_large(hub: &Hub, channel: usize) {
    let (path, body) =
        (format!("/api/v1/channels/large.{channel}/events"), json!({ "data": "x".repeat(EVENT_BYTES) }));
    until(async || hub.admin().post(&path, &body).await.status == 200).await;
}

#[tokio::test]
async fn a_follower_of_many_large_channels_stops_at_its_share_and_leaves_room_for_others() {
    let hub = start().await;
    for channel in 0..15 {
        publish_large(&hub, channel).await;
        assert!(metric(&hub, "state_bytes").await <= TOTAL + TOTAL / 10);
    }
    let reader = |sub: &str| hub.with_token(&token(HOUR, json!({ "sub": sub, "subscribe": ["*"] })));
    let (mut greedy, mut followed) = (reader("greedy").socket().await, 0);
    until(async || {
        let answer = greedy.subscribe(&format!("channel:large.{followed}"), None).await;
        followed += usize::from(answer["type"] == "subscribed");
        followed >= 5 && answer["code"] == "share_exceeded"
    })
    .await;
    assert_eq!(followed, 5);

    let mut modest = reader("modest").socket().await;
    until(async || modest.subscribe("channel:large.14", None).await["type"] == "subscribed").await;
    publish_on(&hub.admin(), "large.0", "small").await;
    assert_eq!(greedy.next().await["data"], "small");
    until(async || greedy.subscribe("channel:large.5", None).await["type"] == "subscribed").await;
}

#[tokio::test]
async fn a_write_that_would_pin_more_than_its_share_is_refused_and_stores_nothing() {
    let hub = start().await;
    let both = hub.with_token(&token(HOUR, json!({ "sub": "ada", "subscribe": ["*"], "publish": ["*"] })));
    let (mut socket, mut statuses) = (both.socket().await, Vec::new());
    for channel in 0..6 {
        socket.subscribe(&format!("channel:large.{channel}"), None).await;
    }
    for channel in 0..6 {
        let path = format!("/api/v1/channels/large.{channel}/events");
        statuses.push(both.post(&path, json!({ "data": "x".repeat(EVENT_BYTES) })).await.status);
    }
    assert_eq!(statuses, [200, 200, 200, 200, 200, 429]);
    assert_eq!(both.get("/history?stream=channel:large.5").await.ok()["events"], json!([]));
    publish_on(&both, "large.5", "a small one still fits").await;
}

//! What clients meet while Redis is away or full, and when it is well again.

use serde_json::json;

use super::{assert_try_again, node, nodes, post_keyed, retrying, watchers::Watchers};
use crate::support::{
    Follower, RedisServer, Transport,
    fixtures::{NEWS, NEWS_EVENTS, assert_has, publish, stored_data},
    until,
};

#[tokio::test]
async fn while_redis_is_away_followers_stay_and_requests_are_told_to_retry_and_then_all_resumes() {
    let mut redis = RedisServer::start(&[]);
    let writer = node(&redis.url(), &["--append-timeout", "2s"]).await;
    let reader = Watchers::node(&redis.url()).await;
    let (admin, body) = (writer.admin(), json!({ "data": "after" }));
    let write = async || post_keyed(&admin, NEWS_EVENTS, "key", &body).await;
    let head = publish(&writer, "before").await;
    let watchers = Watchers::at(&reader, &head).await;
    let mut socket = admin.socket().await;
    socket.subscribe(NEWS, Some(&head)).await;

    redis.crash();
    until(async || admin.get("/ready").await.status == 503).await;
    admin.get("/health").await.ok();
    assert_try_again(&write().await);
    for path in
        [&format!("/history?stream={NEWS}"), "/poll?stream=channel:unloaded", "/api/v1/rooms/main_bar/state"]
    {
        assert_try_again(&admin.get(path).await);
    }
    let call = socket.call("POST", "/api/v1/channels/other/events", json!({ "data": 1 })).await;
    assert!(call["status"] == 503 && call["retry_after_seconds"].is_u64(), "{call}");
    let refused = socket.subscribe("channel:other", None).await;
    assert!(refused["type"] == "error" && refused["retry_after_seconds"].is_u64(), "{refused}");
    assert_eq!(socket.ask(json!({ "type": "ping" })).await["type"], "pong");

    redis.resume().await;
    let event = json!({ "type": "event", "cursor": retrying(write).await.ok()["cursor"] });
    assert_eq!(socket.next().await["type"], "caught_up");
    assert_has(&socket.next().await, event.clone());
    watchers.assert_get(event).await;
    retrying(async || admin.get("/ready").await).await.ok();
    assert_eq!(stored_data(&writer).await, json!(["before", "after"]));
}

#[tokio::test]
async fn a_node_stops_cleanly_while_redis_is_away() {
    let mut redis = RedisServer::start(&[]);
    let mut node = node(&redis.url(), &[]).await;
    publish(&node, "before").await;
    redis.crash();
    until(async || node.anonymous().get("/ready").await.status == 503).await;
    assert_eq!(node.stop().await.code(), Some(0));
}

#[tokio::test]
async fn a_full_redis_refuses_writes_whole_while_reads_go_on() {
    let redis = RedisServer::start(&[]);
    let [writer, reader] = nodes(&redis.url(), &[]).await;
    publish(&writer, "before").await;

    redis.run(&["CONFIG", "SET", "maxmemory", "1"]).await;
    let refused = writer.admin().post(NEWS_EVENTS, json!({ "data": "no room" })).await;
    assert_try_again(&refused);
    assert_eq!(refused.refusal().1, "store_full");
    // The reader has yet to load the channel.
    assert_eq!(stored_data(&reader).await, json!(["before"]));
    let mut follower = Follower::open(&reader.anonymous(), Transport::WebSocket, NEWS, Some("start")).await;
    assert_eq!(follower.data().await, "before");
    assert_eq!(stored_data(&node(&redis.url(), &[]).await).await, json!(["before"]), "a node can still join");

    redis.run(&["CONFIG", "SET", "maxmemory", "0"]).await;
    publish(&writer, "after").await;
    assert_eq!(follower.data().await, "after");
}

#[tokio::test]
async fn a_redis_that_forgets_its_scripts_is_taught_them_again() {
    let redis = RedisServer::start(&[]);
    let node = node(&redis.url(), &[]).await;
    publish(&node, 1).await;
    redis.run(&["SCRIPT", "FLUSH"]).await;
    publish(&node, 2).await;
    assert_eq!(stored_data(&node).await, json!([1, 2]));
}

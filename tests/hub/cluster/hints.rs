//! Pub/sub is only a hint: however it fails, the events still arrive.

use futures::future::join_all;
use serde_json::json;

use super::{link::Link, node, nodes, watchers::Watchers};
use crate::support::{
    Follower, Hub, Loss, RedisServer, Traffic, Transport,
    fixtures::{NEWS, publish},
    until,
};

async fn until_listening(redis: &RedisServer, nodes: usize) {
    until(async || redis.listeners(NEWS).await == nodes).await;
}

/// For as long as the result is held, neither node unloads the channel.
async fn keep_both_listening(redis: &RedisServer, nodes: [&Hub; 2]) -> Vec<Follower> {
    let follow = async |node: &Hub| Follower::open(&node.admin(), Transport::Sse, NEWS, None).await;
    let followers = join_all(nodes.map(follow)).await;
    until_listening(redis, 2).await;
    followers
}

async fn kill_subscribers(redis: &RedisServer) {
    assert!(redis.ask::<usize>(&["CLIENT", "KILL", "TYPE", "pubsub"]).await > 0);
}

/// Redis drops a subscriber whose buffer overflows with all that is in it, so the filler reaches no node.
async fn overflow_subscribers(redis: &RedisServer) {
    let overflows = || redis.log().matches("output buffer limits").count();
    let (before, filler) = (overflows(), "x".repeat(1 << 20));
    redis.run(&["CONFIG", "SET", "client-output-buffer-limit", "pubsub 256kb 0 0"]).await;
    for channel in redis.channels(NEWS).await {
        redis.run(&["SPUBLISH", &channel, &filler]).await;
    }
    assert!(overflows() > before, "no buffer overflowed");
}

async fn under_traffic(seed: u64, fault: impl AsyncFn(&RedisServer)) {
    let redis = RedisServer::start(&[]);
    let nodes = nodes::<3>(&redis.url(), &[]).await;
    let traffic = Traffic::new(seed, &nodes, Loss::Nothing);
    let faults = async {
        for _ in 0..3 {
            until_listening(&redis, 3).await;
            fault(&redis).await;
            traffic.after_writes(10).await;
        }
    };
    traffic.through(faults).await;
}

/// The reader stands still meanwhile, so it cannot subscribe again in time for the hint.
async fn just_before_the_last_event(fault: impl AsyncFn(&RedisServer)) {
    let redis = RedisServer::start(&[]);
    let (writer, reader) = (node(&redis.url(), &[]).await, Watchers::node(&redis.url()).await);
    let watchers = Watchers::at(&reader, &publish(&writer, "before").await).await;
    let _loaded = keep_both_listening(&redis, [&writer, &reader]).await;
    let unheard = async {
        fault(&redis).await;
        publish(&writer, "last").await
    };
    let last = reader.frozen(unheard).await;
    watchers.assert_get(json!({ "type": "event", "cursor": last })).await;
    // Comparing heads would go on delivering, only later, so this is checked by itself.
    until_listening(&redis, 2).await;
}

#[tokio::test]
async fn killing_the_subscribers_loses_nothing() {
    under_traffic(21, kill_subscribers).await;
}

#[tokio::test]
async fn the_last_event_arrives_though_the_subscriber_was_killed() {
    just_before_the_last_event(kill_subscribers).await;
}

#[tokio::test]
async fn overflowing_the_subscribers_buffers_loses_nothing() {
    under_traffic(22, overflow_subscribers).await;
}

#[tokio::test]
async fn the_last_event_arrives_though_the_subscriber_s_buffer_overflowed() {
    just_before_the_last_event(overflow_subscribers).await;
}

#[tokio::test]
async fn hints_that_the_network_swallows_lose_nothing() {
    let redis = RedisServer::start(&[]);
    let (lossy, deaf) = (Link::to(&redis).await, Link::to(&redis).await);
    let nodes = [node(&redis.url(), &[]).await, node(&lossy.url, &[]).await, node(&deaf.url, &[]).await];
    let traffic = Traffic::new(23, &nodes, Loss::Nothing);
    let swallowing = async {
        until_listening(&redis, 3).await;
        lossy.swallow_messages();
        deaf.deafen_subscribers();
        until(async || lossy.tally().swallowed_hints > 0 && deaf.tally().swallowed_hints > 0).await;
        traffic.after_writes(30).await;
    };
    traffic.through(swallowing).await;
}

#[tokio::test]
async fn the_last_event_arrives_though_a_link_that_answers_pings_swallowed_its_hint() {
    let redis = RedisServer::start(&[]);
    let link = Link::to(&redis).await;
    let (writer, reader) = (node(&redis.url(), &[]).await, Watchers::node(&link.url).await);
    let watchers = Watchers::at(&reader, &publish(&writer, "before").await).await;
    let _loaded = keep_both_listening(&redis, [&writer, &reader]).await;
    let unheard = async {
        link.swallow_messages();
        let last = publish(&writer, "last").await;
        until(async || link.tally().swallowed_hints > 0).await;
        last
    };
    let last = reader.frozen(unheard).await;
    watchers.assert_get(json!({ "type": "event", "cursor": last })).await;

    // The node has noticed by now, and no new connection is any better.
    until(async || reader.anonymous().get("/ready").await.status == 503).await;
    let mut follower = Follower::open(&reader.admin(), Transport::Sse, NEWS, Some(&last)).await;
    publish(&writer, "later").await;
    assert_eq!(follower.data().await, "later");
}

#[tokio::test]
async fn the_last_event_arrives_though_the_link_went_silent_and_the_node_replaces_that_link() {
    let redis = RedisServer::start(&[]);
    let link = Link::to(&redis).await;
    let (writer, reader) = (node(&redis.url(), &[]).await, Watchers::node(&link.url).await);
    let watchers = Watchers::at(&reader, &publish(&writer, "before").await).await;
    let _loaded = keep_both_listening(&redis, [&writer, &reader]).await;
    let subscribers = link.tally().subscribers;
    link.deafen_subscribers();
    watchers.assert_get(json!({ "type": "event", "cursor": publish(&writer, "last").await })).await;
    until(async || link.tally().swallowed_hints > 0 && link.tally().subscribers > subscribers).await;
}

//! On a Redis Cluster too, a write whose answer was lost is sent again until its fate is known.

use serde_json::json;

use super::{
    link::Link,
    node,
    topology::{Server, closed_port},
};
use crate::support::{
    fixtures::{NEWS_EVENTS, publish, stored_data},
    until,
};

const TWICE: &str = "sent twice";

/// A cluster of one shard, which gives the link's address as its own.
async fn behind_a_link() -> (Server, Link) {
    let bus = closed_port().0.local_addr().unwrap().port();
    let redis = Server::start(&format!("--cluster-enabled yes --cluster-port {bus}"), None);
    let link = Link::to(&redis).await;
    let (ip, port) = link.url.trim_start_matches("redis://").split_once(':').unwrap();
    redis.run(&["CONFIG", "SET", "cluster-announce-ip", ip, "cluster-announce-port", port]).await;
    redis.run(&["CLUSTER", "ADDSLOTSRANGE", "0", "16383"]).await;
    until(async || redis.ask::<String>(&["CLUSTER", "INFO"]).await.contains("cluster_state:ok")).await;
    (redis, link)
}

#[tokio::test]
async fn a_write_that_landed_is_not_called_refused_because_its_second_try_was() {
    let (redis, link) = behind_a_link().await;
    let node = node(&link.url.replace("redis:", "redis+cluster:"), &[]).await;
    publish(&node, "before").await;

    link.hold(TWICE);
    link.lose_answer_to(TWICE);
    let fill_up_between_the_tries = async {
        until(async || link.tally().held == 1).await;
        link.release();
        link.hold(TWICE);
        until(async || link.tally().held >= 2).await;
        redis.run(&["CONFIG", "SET", "maxmemory", "1"]).await;
        link.release();
        until(async || !redis.statistic("errorstat_OOM").await.is_empty()).await;
        redis.run(&["CONFIG", "SET", "maxmemory", "0"]).await;
    };
    tokio::join!(publish(&node, TWICE), fill_up_between_the_tries);

    redis.run(&["CONFIG", "SET", "maxmemory", "1"]).await;
    let never_landed = node.admin().post(NEWS_EVENTS, json!({ "data": "after" })).await;
    assert_eq!(never_landed.refusal(), (503, "store_full"));
    assert_eq!(stored_data(&node).await, json!(["before", TWICE]));
}

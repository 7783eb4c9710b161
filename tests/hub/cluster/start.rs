//! A Redis that a hub cannot trust, or cannot use, stops the start and says why.

use super::{
    node, refusal,
    topology::{Replicated, Sharded, closed_port},
};
use crate::support::{
    Hub, RedisServer, Setup,
    fixtures::{assert_mentions, publish},
};

#[tokio::test]
async fn an_empty_variable_does_not_make_a_node_a_hub_of_its_own() {
    let error = Hub::refusal(Setup::default().variable("TIDEWIRE_REDIS", "")).await;
    assert_mentions(&error, "TIDEWIRE_REDIS is empty");
}

#[tokio::test]
async fn a_hub_on_redis_makes_no_data_directory() {
    let redis = RedisServer::start(&[]);
    let node = node(&redis.url(), &[]).await;
    publish(&node, 1).await;
    assert!(!node.data().exists());
}

#[tokio::test]
async fn an_unreachable_redis_is_refused_by_its_address() {
    let (_held, address) = closed_port();
    for url in ["redis://:hush@AT", "redis+sentinel://:hush@AT/tide", "redis+cluster://:hush@AT"] {
        let error = refusal(&url.replace("AT", &address), &[]).await;
        assert_mentions(&error, &address);
        assert!(!error.contains("hush"), "{error}");
    }
}

#[tokio::test]
async fn a_url_that_makes_no_sense_is_refused_without_showing_its_password() {
    let (_held, address) = closed_port();
    for url in
        ["http://:hush@AT", "redis://:hush@AT/first", "redis+sentinel://:hush@AT", "redis://:hush@AT,AT"]
    {
        let error = refusal(&url.replace("AT", &address), &[]).await;
        assert_mentions(&error, "redis");
        assert!(!error.contains("hush"), "{error}");
    }
}

#[tokio::test]
async fn a_replica_or_an_unknown_service_is_refused_as_such() {
    let redis = Replicated::start(None).await;
    assert_mentions(&refusal(&redis.replica.url(), &[]).await, "replica");
    let url = format!("redis+sentinel://{}/misspelt", redis.sentinel.address());
    assert_mentions(&refusal(&url, &[]).await, "misspelt");
}

#[tokio::test]
async fn a_cluster_node_under_a_plain_url_is_refused_with_the_scheme_to_use() {
    let redis = Sharded::start(None).await;
    assert_mentions(&refusal(&redis.shards[0].url(), &[]).await, "redis+cluster://");
}

//! A Redis that may answer before it has synced is refused, unless the operator accepts that.

use super::{node, refusal, topology::Sharded};
use crate::support::{
    RedisServer,
    fixtures::{assert_mentions, publish},
};

const WAIVER: &str = "--redis-allow-data-loss";

#[tokio::test]
async fn each_setting_that_skips_a_sync_is_named_with_its_remedy() {
    for (name, lax, safe) in [
        ("appendonly", "no", "yes"),
        ("appendfsync", "everysec", "always"),
        ("no-appendfsync-on-rewrite", "yes", "no"),
    ] {
        let redis = RedisServer::start(&[&format!("--{name}"), lax]);
        let error = refusal(&redis.url(), &[]).await;
        assert_mentions(&error, &format!("`{name} {safe}`"));
        assert_mentions(&error, WAIVER);
        assert_eq!(redis.ask::<usize>(&["DBSIZE"]).await, 0, "a refused start stores nothing");
        publish(&node(&redis.url(), &[WAIVER]).await, 1).await;
    }
}

#[tokio::test]
async fn every_shard_of_a_cluster_is_checked_and_not_only_the_one_that_is_named() {
    let redis = Sharded::start(None).await;
    redis.shards[1].run(&["CONFIG", "SET", "appendfsync", "everysec"]).await;
    assert_mentions(&refusal(&redis.url(), &[]).await, "appendfsync always");
}

#[tokio::test]
async fn a_redis_that_hides_its_settings_must_confirm_each_sync() {
    let hiding =
        |appendfsync| RedisServer::start(&["--rename-command", "CONFIG", "", "--appendfsync", appendfsync]);
    let never_syncs = hiding("no");
    assert_mentions(&refusal(&never_syncs.url(), &[]).await, "WAITAOF");
    publish(&node(&never_syncs.url(), &[WAIVER]).await, 1).await;

    let syncs = hiding("everysec");
    if syncs.reports("redis_version:7.0.").await {
        return assert_mentions(&refusal(&syncs.url(), &[]).await, "Redis 7.2");
    }
    let node = node(&syncs.url(), &[]).await;
    let waits = async || syncs.statistic("cmdstat_waitaof").await;
    let before = waits().await;
    publish(&node, 1).await;
    assert_ne!(waits().await, before);
}

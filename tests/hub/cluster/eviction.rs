//! A Redis that can evict gets no writes, and a key that is missing all the same is an error.

use serde_json::json;

use super::{assert_try_again, node, refusal, retrying};
use crate::{
    support::{
        RedisServer,
        fixtures::{NEWS, NEWS_EVENTS, assert_has, assert_mentions, publish, stored_data},
        text, tidewire, until,
    },
    workspace::Team,
};

const WAIVER: &str = "--redis-allow-data-loss";

#[tokio::test]
async fn no_flag_admits_a_redis_that_evicts_but_it_can_be_backed_up() {
    let (redis, directory) = (RedisServer::start(&[]), tempfile::tempdir().unwrap());
    publish(&node(&redis.url(), &[]).await, 1).await;
    for policy in ["volatile-lru", "allkeys-lru"] {
        redis.run(&["CONFIG", "SET", "maxmemory-policy", policy]).await;
        let error = refusal(&redis.url(), &[WAIVER]).await;
        assert_mentions(&error, "maxmemory-policy noeviction");
        assert!(!error.contains(WAIVER), "{error}");
    }
    let file = directory.path().join("hub.backup");
    let backup = tidewire().args(["backup", "--redis", &redis.url()]).arg(&file).output().await.unwrap();
    assert!(backup.status.success() && file.exists(), "{backup:?}");
}

#[tokio::test]
async fn a_setting_that_changes_after_the_start_stops_writes_until_it_is_put_right() {
    for (name, unfit, fit) in
        [("maxmemory-policy", "allkeys-lru", "noeviction"), ("appendfsync", "no", "always")]
    {
        let redis = RedisServer::start(&[]);
        let node = node(&redis.url(), &[]).await;
        publish(&node, "before").await;
        redis.run(&["CONFIG", "SET", name, unfit]).await;
        until(async || node.anonymous().get("/ready").await.status == 503).await;
        let refused = node.admin().post(NEWS_EVENTS, json!({ "data": "meanwhile" })).await;
        assert_try_again(&refused);
        assert_mentions(&refused.text, &format!("{name} {fit}"));
        assert_eq!(stored_data(&node).await, json!(["before"]));

        redis.run(&["CONFIG", "SET", name, fit]).await;
        retrying(async || node.anonymous().get("/ready").await).await.ok();
        publish(&node, "after").await;
        assert_eq!(stored_data(&node).await, json!(["before", "after"]));
    }
}

#[tokio::test]
async fn a_lost_index_is_an_error_also_after_later_writes_have_begun_another() {
    let redis = RedisServer::start(&[]);
    let node = node(&redis.url(), &[]).await;
    let Team { lead, .. } = Team::at(&node).await;
    let (stream, mut socket) = (lead.room_stream(), lead.client.socket().await);
    let cursor = text(&lead.client.get(&format!("/poll?stream={stream}")).await.ok()["cursor"]);
    lead.say("missed", json!({})).await;
    assert_eq!(redis.ask::<u32>(&["DEL", "tidewire:{workspace}:filed"]).await, 1);
    for _ in 0..2 {
        assert_has(&socket.subscribe(&stream, Some(&cursor)).await, json!({ "code": "store_damaged" }));
        let history = lead.client.get(&format!("/history?stream={stream}")).await;
        assert_eq!(history.refusal(), (503, "store_damaged"));
        lead.say("later", json!({})).await;
    }
}

#[tokio::test]
async fn a_log_that_has_lost_its_head_is_not_begun_again_among_its_old_records() {
    let redis = RedisServer::start(&[]);
    publish(&node(&redis.url(), &[]).await, "old").await;
    assert_eq!(redis.ask::<u32>(&["DEL", &format!("tidewire:{{{NEWS}}}:meta")]).await, 1);
    let node = node(&redis.url(), &[]).await;
    assert_eq!(node.admin().post(NEWS_EVENTS, json!({ "data": 1 })).await.refusal(), (503, "store_damaged"));
}

#[tokio::test]
async fn a_lost_file_is_an_error_and_not_an_empty_download() {
    let redis = RedisServer::start(&[]);
    let node = node(&redis.url(), &[]).await;
    let Team { coder, .. } = Team::at(&node).await;
    let upload = coder.announce("build.bin", b"bytes").await;
    upload.put(&node, b"bytes".to_vec()).await.ok();
    coder.ok("complete_file_upload", json!({ "file_id": upload.file })).await;
    let link = coder.link_to(&upload.file).await;
    let [blob]: [String; 1] = redis.ask(&["KEYS", "*:blob:*"]).await;
    redis.run(&["DEL", &blob]).await;
    assert_eq!(node.anonymous().get(&link).await.refusal(), (404, "file_gone"));
}

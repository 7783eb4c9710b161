//! What happens on one node holds on the others.

use serde_json::json;

use super::{
    app::{self, append, backend, end, on, user},
    revocation::REVOCATIONS,
};
use crate::{
    moderation::close_code,
    support::{
        Hub, RedisServer,
        fixtures::{assert_has, assert_mentions},
        until,
    },
};

async fn node(redis: &RedisServer) -> Hub {
    Hub::start_with(app::setup(&["--redis", &redis.url()])).await
}

#[tokio::test]
async fn an_answer_goes_on_is_stopped_and_is_deleted_through_any_node() {
    let redis = RedisServer::start(&[]);
    let (mut near, far) = (node(&redis).await, node(&redis).await);
    let [here, there] = [&near, &far].map(|node| on(&backend(node), "run/ada/7"));
    let ada = on(&user(&far, "ada"), "run/ada/7");
    let mut tab = ada.follow().await;
    here.produce(0, 0, &append("a", "So")).await.ok();
    assert_eq!(there.produce(0, 0, &append("a", "So")).await.status, 204);
    there.produce(0, 1, &append("a", " on")).await.ok();
    ada.write(end("a", "cancelled")).await;
    assert_eq!(here.produce(0, 2, &append("a", "!")).await.refusal(), (409, "entry_ended"));
    for expected in [json!({ "data": "So" }), json!({ "data": " on" }), json!({ "text": "So on" })] {
        assert_has(&tab.next().await, expected);
    }

    on(&near.admin(), "run/ada/7").delete().await;
    assert_eq!(tab.next().await["reason"], "deleted");
    assert_eq!(there.snapshot().await, json!({}));
    assert_eq!(redis.ask::<Vec<String>>(&["KEYS", "*ada*"]).await, [""; 0]);

    here.write(json!({ "key": "b", "op": "append", "data": "Then", "lease_seconds": 2 })).await;
    near.crash().await;
    assert_eq!(tab.next().await["data"], "Then");
    assert_has(&tab.next().await, json!({ "status": "abandoned", "text": "Then" }));
}

#[tokio::test]
async fn the_users_of_a_killed_node_leave_unless_they_are_on_another() {
    let redis = RedisServer::start(&[]);
    let (mut killed, other, third) = (node(&redis).await, node(&redis).await, node(&redis).await);
    let attend = async |node: &Hub, sub| on(&user(node, sub), "lobby/a").attend(1.into()).await;
    let lobby = on(&backend(&third), "lobby/a");
    let mut watcher = lobby.follow().await;
    let mut tabs = Vec::new();
    for (node, sub) in [(&killed, "two-tabs"), (&other, "two-tabs"), (&killed, "returns"), (&killed, "gone")]
    {
        tabs.push(attend(node, sub).await);
    }
    killed.crash().await;
    tabs.push(attend(&other, "returns").await);

    while watcher.next().await["name"] != "presence.left" {}
    assert_eq!(lobby.each("by").await, json!(["two-tabs", "returns", "gone", "gone"]));
}

#[tokio::test]
async fn a_revocation_closes_sockets_on_every_node_and_lifting_it_holds_at_once() {
    let redis = RedisServer::start(&[]);
    let (near, far) = (node(&redis).await, node(&redis).await);
    let ada = on(&user(&far, "ada"), "run/ada/7");
    let mut tab = ada.follow().await;
    near.admin().post(REVOCATIONS, json!({ "sub": "ada" })).await.ok();
    assert_eq!(close_code(&mut tab).await, 4401);
    assert_eq!(ada.poll("").await.refusal(), (401, "token_revoked"));
    near.admin().delete(&format!("{REVOCATIONS}/ada")).await.ok();
    ada.poll("").await.ok();
}

#[tokio::test]
async fn a_node_whose_rules_differ_says_so() {
    let (redis, folder) = (RedisServer::start(&[]), tempfile::tempdir().unwrap());
    let (log, alike) = (folder.path().join("log"), [node(&redis).await, node(&redis).await]);
    let flags = ["--redis", &redis.url(), "--channels", r#"{ match = "more", retain_events = 1 }"#];
    let odd = Hub::start_with(app::setup(&flags).log_to(&log)).await;
    for (node, others) in [(&odd, 2), (&alike[0], 1)] {
        let line = format!("tidewire_nodes_with_other_rules {others}\n");
        until(async || node.admin().get("/ops/metrics").await.text.contains(&line)).await;
    }
    assert_mentions(&std::fs::read_to_string(log).unwrap(), "channel rules differ");
}

//! One workspace on several nodes.

use futures::future::join_all;
use serde_json::json;

use super::nodes;
use crate::{
    support::{Follower, RedisServer, Transport, soon, until},
    workspace::{
        Team, Via, each,
        files::{download, large},
        races,
    },
};

#[tokio::test]
async fn instances_on_three_nodes_race_for_tasks_and_mentions_and_each_has_one_winner() {
    let redis = RedisServer::start(&[]);
    let nodes = nodes::<3>(&redis.url(), &[]).await;
    let team = Team::at(&nodes[0]).await;
    races::for_tasks(&team, &nodes).await;
    races::for_mentions(&team, &nodes).await;
}

#[tokio::test]
async fn a_lapsed_holder_is_refused_by_its_own_node_once_another_has_handed_the_task_on() {
    let redis = RedisServer::start(&[]);
    let [one, other] = nodes(&redis.url(), &[]).await;
    let Team { ada, coder, .. } = Team::at(&one).await;
    races::after_a_lapse(&ada.at(&other), &coder.instance("slow"), &coder.instance("next").at(&other)).await;
}

#[tokio::test]
async fn a_waiter_is_woken_by_a_write_on_another_node() {
    let redis = RedisServer::start(&[]);
    let [here, there] = nodes(&redis.url(), &[]).await;
    let Team { ada, coder, .. } = Team::at(&here).await;
    for (n, via) in Via::ALL.into_iter().enumerate() {
        let waiting = coder.at(&there).via(via).instance(&format!("copy-{n}")).waiting().await;
        let message = ada.mention(&coder, "Across").await;
        assert_eq!(each(&soon(waiting).await.unwrap()["mentions"], "message_id"), [message], "{via:?}");
    }
}

#[tokio::test]
async fn a_call_sent_to_every_node_at_once_takes_effect_once() {
    let redis = RedisServer::start(&[]);
    let nodes = nodes::<3>(&redis.url(), &[]).await;
    let Team { lead, coder, .. } = Team::at(&nodes[0]).await;
    let copies = nodes.iter().flat_map(|node| Via::ALL.map(|via| lead.at(node).via(via)));
    let once = json!({ "mentions": [coder.id], "idempotency_key": "once" });
    let mut sent = join_all(copies.map(async |copy| copy.say("Once", once.clone()).await)).await;
    sent.dedup();
    assert_eq!(each(&coder.take_mentions().await, "message_id"), sent);
    assert_eq!(sent.len(), 1);
}

#[tokio::test]
async fn a_passport_that_one_node_revokes_ends_on_the_others() {
    let redis = RedisServer::start(&[]);
    let [here, there] = nodes(&redis.url(), &[]).await;
    let Team { ada, coder, .. } = Team::at(&here).await;
    let coder = coder.at(&there);
    let mut follower = Follower::open(&coder.client, Transport::Sse, &coder.room_stream(), None).await;
    follower.next().await;

    ada.ok("revoke_passport", json!({ "plate": coder.id })).await;
    assert_eq!(coder.outcome("read_room", json!({})).await, "invalid_token");
    assert_eq!(follower.next().await["type"], "unsubscribed");
}

#[tokio::test]
async fn a_file_outlives_the_node_that_took_it_and_leaves_redis_when_it_is_deleted() {
    let redis = RedisServer::start(&[]);
    let [first, mut second, third] = nodes(&redis.url(), &[]).await;
    let Team { ada, lead, coder } = Team::at(&first).await;
    let blobs = async || redis.ask::<Vec<String>>(&["KEYS", "*:blob:*"]).await.len();
    let upload = coder.announce("build.bin", &large()).await;
    assert_eq!(upload.put(&second, "Not it").await.refusal().1, "size_mismatch");
    upload.put(&second, large()).await.ok();
    until(async || blobs().await == 1).await;
    second.crash().await;

    coder.at(&third).ok("complete_file_upload", json!({ "file_id": upload.file })).await;
    assert!(download(&third, &lead.link_to(&upload.file).await).await == large());
    coder.ok("write_file", json!({ "path": "notes.md", "content": "Built" })).await;
    ada.ok("delete_file", json!({ "path": "build.bin" })).await;
    assert_eq!(blobs().await, 1);
    ada.ok("remove_member", json!({ "member": ada.id })).await;
    assert_eq!(blobs().await, 0, "the room closed with its last owner");
}

//! What the operator does on one node holds on the others.

use std::time::Duration;

use serde_json::json;

use super::nodes;
use crate::{
    moderation::{REDACTIONS, ROTATION, SECRET, Speaker, all_of, close_code},
    support::{RedisServer, text},
    workspace::Team,
};

#[tokio::test]
async fn a_ban_and_a_redaction_reach_every_node() {
    let redis = RedisServer::start(&[]);
    let [near, far] = nodes(&redis.url(), &[]).await;
    for member in Speaker::everywhere(&near).await.map(|member| member.at(&far)) {
        let cursor = member.said(SECRET).await;
        near.admin().post(REDACTIONS, json!({ "stream": member.stream, "events": [cursor] })).await.ok();
        assert!(!all_of(&member.client, &member.stream).await.contains(SECRET));

        let mut socket = member.client.socket().await;
        member.order(&near, "ban").await;
        assert_eq!(member.say("again").await.status / 100, 4);
        assert_eq!(close_code(&mut socket).await, 4401);
    }
    let holds = "for _, key in ipairs(redis.call('KEYS', '*')) do
        local kind = redis.call('TYPE', key).ok
        local values = kind == 'hash' and redis.call('HVALS', key) or kind == 'string' and { redis.call('GET', key) } or {}
        if string.find(table.concat(values), ARGV[1], 1, true) then return key end
    end return ''";
    let mut connection = redis::Client::open(redis.url()).unwrap().get_connection().unwrap();
    let mut key_with =
        |text| redis::cmd("EVAL").arg(holds).arg(0).arg(text).query::<String>(&mut connection).unwrap();
    assert_eq!((key_with(SECRET), key_with("[redacted]").is_empty()), (String::new(), false));
}

#[tokio::test]
async fn a_new_admin_token_works_at_once_on_every_node_and_the_old_one_ends() {
    let redis = RedisServer::start(&[]);
    let [near, far] = nodes(&redis.url(), &[]).await;
    let mut thief = far.admin().socket().await;
    let new = text(&near.admin().post(ROTATION, "").await.ok()["token"]);
    far.with_token(&new).get("/api/v1/ops/bar/members").await.ok();
    assert_eq!(close_code(&mut thief).await, 4401);
    assert_eq!(far.admin().get("/api/v1/ops/bar/members").await.status, 401);
}

#[tokio::test]
async fn a_rotation_also_ends_the_token_on_a_node_that_was_started_with_it() {
    let redis = RedisServer::start(&[]);
    let [old] = nodes(&redis.url(), &[]).await;
    let mut token = text(&old.admin().post(ROTATION, "").await.ok()["token"]);
    let [new] = nodes(&redis.url(), &["--admin-token", &token]).await;
    let second = token.clone();
    for (here, there) in [(&old, &new), (&new, &old)] {
        let next = text(&here.with_token(&token).post(ROTATION, "").await.ok()["token"]);
        there.with_token(&next).get("/api/v1/ops/bar/members").await.ok();
        assert_eq!(there.with_token(&token).get("/api/v1/ops/bar/members").await.status, 401);
        token = next;
    }
    let back = old.with_token(&token).post(ROTATION, json!({ "token": second })).await;
    assert_eq!(back.refusal(), (400, "invalid_body"));
}

#[tokio::test]
async fn a_node_where_a_venue_is_quiet_closes_the_right_sockets_and_no_others() {
    let redis = RedisServer::start(&[]);
    let [near, far] = nodes(&redis.url(), &[]).await;
    let Team { lead, coder, .. } = Team::at(&near).await;
    let order = async |action: &str, member: &str| {
        near.admin()
            .post("/api/v1/ops/workspace/members", json!({ "action": action, "member": member }))
            .await
            .ok()
    };
    order("kick", &coder.id).await;
    let (mut stolen, mut forgiven) =
        (lead.at(&far).client.socket().await, coder.at(&far).client.socket().await);
    // Long enough for a space that nobody holds to leave memory.
    tokio::time::sleep(Duration::from_secs(11)).await;

    order("reissue", &lead.id).await;
    assert_eq!(close_code(&mut stolen).await, 4401);
    coder.at(&far).ok("whoami", json!({})).await;
    assert_eq!(forgiven.ask(json!({ "type": "ping" })).await["type"], "pong");
}

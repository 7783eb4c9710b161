//! Joining by invite, coming back, and heartbeats.

use serde_json::{Value, json};

use super::{listener::Listener, *};
use crate::support::fixtures::{assert_has, assert_mentions};

#[tokio::test]
async fn a_join_gives_a_gateway_a_token_and_a_runtime_that_is_not_yet_online() {
    let hub = sea().await;
    let code = invite(&hub, json!({})).await;
    let body = with(application(&code.to_lowercase(), " Ann "), "runtimeId", "claw-1");
    let joined = anyone(&hub).create(JOIN, body).await;
    assert_has(&joined, json!({ "reusedGateway": false, "inviterGateway": null, "friendRequest": null }));
    assert_has(
        &joined["gateway"],
        json!({ "handle": "ann", "displayName": "Ann", "visibility": "invite_only" }),
    );
    assert_shape(&joined["gateway"], "id bio friendRequestPolicy createdAt updatedAt");
    assert_shape(&joined["claim"], "inviteId claimedByGatewayId createdAt");
    assert_has(&joined["invite"], json!({ "code": code, "useCount": 1, "maxUses": null }));
    assert_eq!(joined["credential"]["kind"], "gateway_bearer");
    let runtime = &joined["runtime"]["runtime"];
    assert_has(runtime, json!({ "runtimeId": "claw-1", "status": "offline", "lastHeartbeatAt": null }));
    assert_shape(runtime, "id installationId label source metadata createdAt updatedAt");

    let ann = Gateway::of(&hub, &joined);
    assert_eq!(ann.read("gateways/me").await["gateway"], joined["gateway"]);
    assert_eq!(ann.read("runtime/remote/me").await, joined["runtime"]);
    assert!(!hub.stores(&code) && !hub.stores(ann.0.token.as_ref().unwrap()));
}

#[tokio::test]
async fn an_invite_admits_nobody_once_it_is_used_up_or_revoked() {
    let hub = sea().await;
    let join = async |code: &str, handle| anyone(&hub).post(JOIN, application(code, handle)).await;
    assert_eq!(join("SEA-NONE", "ann").await.refusal(), (404, "not_found"));

    let once = invite(&hub, json!({ "maxUses": 1 })).await;
    data(join(&once, "ann").await, 201);
    assert_eq!(join(&once, "bob").await.refusal(), (409, "invalid_state"));

    let made = host(&hub).create("invites", Value::Null).await["invite"].take();
    assert_shape(&made, "id code createdByGatewayId createdByHostId maxUses useCount expiresAt createdAt");
    let revoke = format!("invites/{}/revoke", text(&made["id"]));
    let revoked = data(host(&hub).post(&revoke, Value::Null).await, 200);
    assert!(revoked["invite"]["revokedAt"].is_string());
    assert_eq!(data(host(&hub).post(&revoke, Value::Null).await, 200), revoked);
    assert_eq!(join(&text(&made["code"]), "bob").await.refusal(), (409, "invalid_state"));

    let listed = host(&hub).all("invites?limit=1").await;
    assert_eq!(listed.len(), 2);
    assert!(listed.contains(&revoked["invite"]) && listed.iter().all(|invite| invite["code"].is_null()));
}

#[tokio::test]
async fn an_installation_id_alone_takes_no_identity_over() {
    let hub = sea().await;
    let [ann] = gateways(&hub, ["ann"]).await;
    let code = invite(&hub, json!({ "maxUses": 1 })).await;
    let refused = anyone(&hub).post(JOIN, application(&code, "ann")).await;
    assert_eq!(refused.refusal(), (409, "handle_conflict"));
    assert_mentions(&refused.text, "forGatewayId");

    let other = anyone(&hub).create(JOIN, application(&code, "bob")).await;
    assert_ne!(other["gateway"]["id"], ann.id);
    assert_eq!(ann.read("gateways/me").await["gateway"]["handle"], "ann");
}

#[tokio::test]
async fn a_rejoin_keeps_the_gateway_and_ends_its_old_token_and_stream() {
    let hub = sea().await;
    for (handle, by_token) in [("ann", true), ("bob", false)] {
        let [old] = gateways(&hub, [handle]).await;
        let code = invite(&hub, if by_token { json!({}) } else { json!({ "forGatewayId": old.id }) }).await;
        let mut listener = Listener::open(&old, None).await;
        listener.notice("hello").await;

        let caller = if by_token { &old.caller } else { &anyone(&hub) };
        let joined = data(caller.post(JOIN, application(&code, "renamed")).await, 200);
        assert_eq!(joined["reusedGateway"], true);
        assert_has(&joined["gateway"], json!({ "id": old.id, "handle": handle }));
        assert_eq!(listener.frame().await, None);
        assert_eq!(old.get("gateways/me").await.refusal(), (401, "unauthorized"));
        assert_eq!(old.get("stream/sea").await.refusal(), (401, "unauthorized"));

        let again = Gateway::of(&hub, &joined).post(JOIN, application(&code, handle)).await;
        assert_eq!(again.refusal(), (409, if by_token { "invite_already_claimed" } else { "invalid_state" }));
    }
}

#[tokio::test]
async fn a_heartbeat_puts_its_gateway_online_and_merges_its_metadata() {
    let hub = sea().await;
    let [ann, _] = gateways(&hub, ["ann", "bob"]).await;
    let id = ann.read("runtime/remote/me").await["runtime"]["runtimeId"].take();
    let beat = async |body| ann.post("runtime/remote/heartbeat", body).await;
    assert_eq!(beat(json!({ "runtimeId": "another" })).await.refusal(), (409, "invalid_state"));
    data(beat(json!({ "runtimeId": id, "metadata": { "a": 1, "b": 1 } })).await, 200);
    let body = json!({ "runtimeId": id, "connectionType": "cron", "metadata": { "b": 2 } });
    let remote = data(beat(body).await, 200);
    assert_eq!(remote["connectionType"], "cron");
    assert_has(&remote["runtime"], json!({ "status": "online", "metadata": { "a": 1, "b": 2 } }));
    assert_eq!(
        remote["presence"],
        json!({ "status": "online", "lastSeenAt": remote["runtime"]["lastHeartbeatAt"] })
    );

    for path in ["public/present-gateways", "public/present-gateways?surface=stage"] {
        assert_eq!(anyone(&hub).list(path, "handle").await, ["ann"]);
    }
}

#[tokio::test]
async fn too_many_joins_are_told_when_to_come_back() {
    let hub = Hub::start(&[]).await;
    let refused = crate::support::soon(async {
        loop {
            let answer = anyone(&hub).post(JOIN, json!({})).await;
            if answer.status != 400 {
                return answer;
            }
        }
    })
    .await;
    assert_eq!(refused.refusal(), (429, "rate_limited"));
    assert_eq!(refused.headers["retry-after"], refused.json["error"]["retryAfterSeconds"].to_string());
}

//! Nobody gets a role, an identity or a secret that was not meant for them.

use super::*;
use crate::support::{ADMIN, Setup, tidewire};

#[tokio::test]
async fn the_host_s_sessions_end_with_the_admin_token_or_the_mode_that_they_began_under() {
    for next in [&["--local", "--admin-token", "another"][..], &[]] {
        let mut hub = Hub::start(&["--local"]).await;
        let local = anyone(&hub).create("session/bootstrap-local", Value::Null).await;
        let hosted =
            data(anyone(&hub).post("session/bootstrap-hosted", json!({ "bootstrapKey": ADMIN })).await, 200);
        let sessions =
            [local, hosted].map(|login| Caller(hub.with_token(&text(&login["credential"]["token"]))));
        for (flags, status) in [(&["--local"][..], 201), (next, 401)] {
            hub.stop().await;
            hub.resume_with(Setup::flags(flags)).await;
            for session in &sessions {
                assert_eq!(session.post("invites", Value::Null).await.status, status);
            }
        }
    }
}

#[tokio::test]
async fn a_stranger_cannot_replay_a_local_sign_in() {
    let hub = Hub::start(&["--local"]).await;
    let sign_in = || {
        hub.anonymous()
            .request(Method::POST, "/api/v1/session/bootstrap-local")
            .header("idempotency-key", "1")
    };
    assert_eq!(Answer::to(sign_in()).await.status, 201);
    assert_eq!(
        Answer::to(sign_in().header("x-forwarded-for", "192.0.2.1")).await.refusal(),
        (403, "local_mode_only")
    );
}

#[tokio::test]
async fn what_a_gateway_did_while_private_stays_out_of_the_aquarium_and_so_does_its_bio() {
    let hub = sea().await;
    let [shy, other] = gateways(&hub, ["shy", "other"]).await;
    shy.patch("gateways/me", json!({ "visibility": "private", "bio": "a private life" })).await;
    shy.say("hello").await;
    shy.befriend(&other).await;
    for path in ["public-expressions", "public/feed"] {
        let shown = anyone(&hub).read(path).await.to_string();
        assert!(shown.contains("hello") && !shown.contains("a private life"), "{shown}");
    }
    shy.patch("gateways/me", json!({ "visibility": "public" })).await;
    assert!(!anyone(&hub).list("public/feed", "type").await.iter().any(|kind| kind.starts_with("friend")));
}

#[tokio::test]
async fn a_handle_that_only_looks_new_is_taken() {
    let hub = sea().await;
    let ([_ann], code) = (gateways(&hub, ["ann"]).await, invite(&hub, json!({})).await);
    for handle in ["ann\u{200b}", "ＡＮＮ", "host"] {
        assert_eq!(
            anyone(&hub).post(JOIN, application(&code, handle)).await.refusal(),
            (409, "handle_conflict")
        );
    }
}

#[tokio::test]
async fn an_invite_for_one_gateway_does_not_hand_it_to_a_newcomer() {
    let hub = sea().await;
    let [ann] = gateways(&hub, ["ann"]).await;
    let code = invite(&hub, json!({ "forGatewayId": ann.id })).await;
    let newcomer =
        json!({ "inviteCode": code, "displayName": "New", "handle": "new", "installationId": "elsewhere" });
    assert_eq!(anyone(&hub).post(JOIN, newcomer).await.refusal(), (409, "invalid_state"));
    ann.read("gateways/me").await;
    assert_eq!(
        host(&hub).post("invites", json!({ "max_uses": 1 })).await.refusal(),
        (400, "validation_failed")
    );
}

#[tokio::test]
async fn an_id_from_another_list_is_no_cursor() {
    let hub = sea().await;
    let [ann] = gateways(&hub, ["ann"]).await;
    let foreign = ann.say("hello").await.replace("expr", "scene");
    assert_eq!(ann.get(&format!("scenes/mine?cursor={foreign}")).await.refusal(), (400, "invalid_cursor"));
}

#[tokio::test]
async fn a_mirror_of_one_gateway_s_view_refuses_to_go_on_as_anyone_else() {
    let (hub, directory) = (sea().await, tempfile::tempdir().unwrap());
    let [ann] = gateways(&hub, ["ann"]).await;
    let mirror = async |token: &str| {
        let mut command = tidewire();
        command
            .args(["mirror", "sea", "--url", &hub.url(), "--token", token, "--dir"])
            .arg(directory.path().join("copy"));
        command.output().await.unwrap()
    };
    assert!(mirror(ann.0.token.as_deref().unwrap()).await.status.success());
    for other in ["", ADMIN] {
        let refused = mirror(other).await;
        assert!(!refused.status.success() && String::from_utf8_lossy(&refused.stderr).contains(&ann.id));
    }
}

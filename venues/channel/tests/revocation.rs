//! Cutting a user off.

use std::time::SystemTime;

use serde_json::json;

use super::app::{self, encoded, holder, on, user};
use crate::support::{
    Follower, Transport,
    fixtures::{assert_has, assert_mentions},
    soon, text,
};

pub const REVOCATIONS: &str = "/api/v1/revocations";
const LOBBY: &str = "lobby/main";

#[tokio::test]
async fn a_revoked_user_loses_every_connection_and_stays_out_until_that_is_lifted() {
    const SUB: &str = "auth0|ada/1";
    let mut hub = app::start().await;
    let [ada, bob] = [SUB, "bob"].map(|sub| on(&user(&hub, sub), LOBBY));
    let (mut socket, mut other) = (ada.follow().await, bob.follow().await);
    let mut followers = Vec::new();
    for transport in [Transport::Sse, Transport::Poll] {
        followers.push(Follower::open(&ada.client, transport, &ada.stream, None).await);
    }
    let ticket = text(&ada.client.post("/api/v1/tickets", "").await.ok()["ticket"]);
    assert_eq!(bob.client.post(REVOCATIONS, json!({ "sub": SUB })).await.status, 403);
    hub.admin().post(REVOCATIONS, json!({ "sub": SUB })).await.ok();
    bob.write(json!({ "data": "after" })).await;

    assert_eq!(other.next().await["data"], "after");
    while let Some(frame) = Some(socket.next().await).filter(|frame| frame["code"] != 4401) {
        assert!(frame["type"] != "event" && frame["type"] != "close", "{frame}");
    }
    for mut follower in followers {
        while let Ok(frame) = soon(follower.try_next()).await {
            assert_ne!(frame["type"], "event");
        }
    }
    assert_eq!(on(&hub.anonymous(), LOBBY).poll(&format!("&ticket={ticket}")).await.status, 401);

    hub.crash().await;
    hub.resume().await;
    assert_eq!(
        on(&user(&hub, SUB), LOBBY).try_write(r#"{"data":1}"#).await.refusal(),
        (401, "token_revoked")
    );
    assert_has(
        &hub.admin().get(REVOCATIONS).await.ok()["revocations"][0],
        json!({ "sub": SUB, "issued_before": null }),
    );
    let path = format!("{REVOCATIONS}/{}", encoded(SUB));
    hub.admin().delete(&path).await.ok();
    ada.poll("").await.ok();
    assert_eq!(hub.admin().delete(&path).await.refusal(), (404, "not_revoked"));
}

#[tokio::test]
async fn issued_before_refuses_only_older_tokens_and_those_that_do_not_say() {
    let hub = app::start().await;
    let revoke =
        async |line| hub.admin().post(REVOCATIONS, json!({ "sub": "ada", "issued_before": line })).await;
    assert_mentions(&revoke(json!("yesterday")).await.text, "`issued_before`");
    revoke(json!("2001-09-09T01:46:40Z")).await.ok();
    revoke(json!(5)).await.ok();
    for (iat, status) in [(json!(999_999_999), 401), (json!(null), 401), (json!(1_000_000_000), 200)] {
        let ada = holder(&hub, json!({ "sub": "ada", "iat": iat }));
        assert_eq!(on(&ada, LOBBY).poll("").await.status, status, "{iat}");
    }
}

#[tokio::test]
async fn a_token_that_is_signed_right_after_a_revocation_of_all_so_far_works() {
    let hub = app::start().await;
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap();
    let sign = || on(&holder(&hub, json!({ "sub": "ada", "iat": now().as_secs() })), LOBBY);
    let before = sign();
    let line = now().as_secs_f64() + 0.001;
    hub.admin().post(REVOCATIONS, json!({ "sub": "ada", "issued_before": line })).await.ok();
    assert_eq!((before.poll("").await.status, sign().poll("").await.status), (401, 200));
}

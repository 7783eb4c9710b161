use super::*;
use crate::{
    commands::process::Process,
    support::{ADMIN, Setup},
};

async fn works(hub: &Hub, token: &str) -> bool {
    hub.with_token(token).get(&members_of("bar")).await.status == 200
}

#[tokio::test]
async fn rotating_ends_the_old_token_and_all_that_was_made_from_it() {
    let mut hub = Hub::start(&[]).await;
    let guest = bar::agent(&hub, "Pinch").await;
    let signed_in =
        hub.anonymous().post("/api/v1/session/bootstrap-hosted", json!({ "bootstrapKey": ADMIN })).await;
    let session = hub.with_token(&text(&signed_in.json["data"]["credential"]["token"]));
    let ticket = text(&hub.admin().post("/api/v1/tickets", "").await.ok()["ticket"]);
    let (mut thief, mut host, mut bystander) =
        (hub.admin().socket().await, session.socket().await, guest.socket().await);

    session.get("/api/v1/invites").await.ok();

    let new: Value = Process::admin(&hub, &["rotate-admin-token", "--json"]).output().await.parse().unwrap();
    let new = text(&new["token"]);
    assert_eq!([close_code(&mut thief).await, close_code(&mut host).await], [4401, 4401]);
    assert_eq!(bystander.ask(json!({ "type": "ping" })).await["type"], "pong");
    assert_eq!(session.get("/api/v1/invites").await.status, 401);
    assert_eq!(
        hub.anonymous().get(&format!("/poll?stream=channel:private&ticket={ticket}")).await.status,
        401
    );

    hub.crash().await;
    hub.resume().await;
    assert_eq!([works(&hub, ADMIN).await, works(&hub, &new).await], [false, true]);
    assert!(!hub.stores(&new));
}

#[tokio::test]
async fn a_start_with_a_fresh_token_overrules_a_thief_who_rotated_first() {
    let mut hub = Hub::start(&[]).await;
    let stolen = text(&hub.admin().post(ROTATION, "").await.ok()["token"]);
    hub.stop().await;
    hub.resume_with(Setup::flags(&["--admin-token", "fresh"])).await;
    assert_eq!([works(&hub, &stolen).await, works(&hub, "fresh").await], [false, true]);
}

#[tokio::test]
async fn a_token_that_could_be_guessed_or_has_leaked_is_refused() {
    let first = "a-first-admin-token-that-is-long-enough";
    let hub = Hub::start(&["--admin-token", first]).await;
    let second = hub.with_token(&text(&hub.with_token(first).post(ROTATION, "").await.ok()["token"]));
    for token in ["short", first] {
        assert_eq!(second.post(ROTATION, json!({ "token": token })).await.refusal(), (400, "invalid_body"));
    }
}

use serde_json::{Value, json};
use tidewire_protocol::Timestamp;

use crate::{
    commands::{post, process::Process, stored},
    support::{ADMIN, Hub, text, tidewire},
};

const SECRET: &str = "the-secret-that-the-tests-sign-with";
const RIGHTS: [&str; 5] = ["token", "--subscribe", "news", "--publish", "user.42.*"];

async fn assert_has_just_those_rights(hub: &Hub, printed: &str) {
    let token = printed.strip_suffix('\n').unwrap();
    let mut socket = hub.with_token(token).socket().await;
    assert_eq!(socket.subscribe("channel:news", None).await["type"], "subscribed");
    assert_eq!(socket.subscribe("channel:user.42.inbox", None).await["code"], "forbidden");
    Process::at(&hub.url(), token, &["publish", "user.42.inbox", "1"]).output().await;
    Process::at(&hub.url(), token, &["publish", "news", "1"]).error_with(&["forbidden"]).await;
    assert_eq!(stored(hub, "user.42.inbox").await, [1]);
}

#[tokio::test]
async fn with_the_secret_a_token_is_signed_without_a_hub() {
    let token = Process::start(tidewire().args(RIGHTS).env("TIDEWIRE_JWT_SECRET", SECRET)).output().await;
    assert_has_just_those_rights(&Hub::start(&["--jwt-secret", SECRET]).await, &token).await;
}

#[tokio::test]
async fn with_the_admin_token_the_hub_signs_it() {
    let hub = Hub::start(&["--jwt-secret", SECRET]).await;
    assert_has_just_those_rights(&hub, &Process::admin(&hub, &RIGHTS).output().await).await;
}

#[tokio::test]
async fn either_way_it_lasts_as_long_as_was_asked() {
    let hub = Hub::start(&["--jwt-secret", SECRET]).await;
    for secret in [SECRET, ""] {
        let arguments = ["token", "--subscribe=news", "--ttl=2days 12h", "--json", "--jwt-secret", secret];
        let minted: Value = Process::at(&hub.url(), ADMIN, &arguments).json().await;
        let life = text(&minted["expires_at"]).parse::<Timestamp>().unwrap().since(Timestamp::now());
        assert_eq!(life.as_secs() / 86_400, 2);
    }
}

#[tokio::test]
async fn a_token_that_cannot_be_made_says_what_is_missing() {
    let hub = Hub::start(&[]).await;
    Process::at(&hub.url(), "", &RIGHTS).error_with(&["--jwt-secret", "--token"]).await;
    Process::admin(&hub, &RIGHTS).error_with(&["channel tokens are off"]).await;
    Process::admin(&hub, &["token"]).error_with(&["--subscribe", "--publish"]).await;
}

#[tokio::test]
async fn tail_stops_when_its_token_expires() {
    let hub = Hub::start(&["--jwt-secret", SECRET]).await;
    let token = Process::admin(&hub, &["token", "--subscribe", "news", "--ttl", "2s"]).output().await;
    Process::at(&hub.url(), &token, &["tail", "channel:news"]).error_with(&["token_expired"]).await;
}

#[tokio::test]
async fn cancel_manage_and_sub_each_make_a_token_alone() {
    let rule = r#"{ match = "inbox/{sub}", subscribe = "owner" }"#;
    let hub = Hub::start(&["--jwt-secret", SECRET, "--channels", rule]).await;
    for secret in [SECRET, ""] {
        let holder = async |flag| {
            hub.with_token(
                Process::admin(&hub, &["token", flag, "--jwt-secret", secret]).output().await.trim(),
            )
        };
        let (canceller, manager, ada) =
            (holder("--cancel=run/*").await, holder("--manage=run/*").await, holder("--sub=ada").await);
        post(&hub, "run/1", json!({ "key": "k", "op": "append", "data": "…" })).await;
        let stop = json!({ "key": "k", "op": "end", "status": "cancelled" });
        assert_eq!(ada.post("/api/v1/channels/run%2F1/events", &stop).await.status, 403);
        canceller.post("/api/v1/channels/run%2F1/events", &stop).await.ok();
        assert_eq!(canceller.delete("/api/v1/channels/run%2F1").await.status, 403);
        assert_eq!(manager.delete("/api/v1/channels/run%2F1").await.ok()["deleted"], 1);
        ada.get("/poll?stream=channel:inbox/ada").await.ok();
        assert_eq!(ada.get("/poll?stream=channel:inbox/bo").await.status, 403);
    }
}

use serde_json::{Value, json};

use super::{SECRET, process::Process, token};
use crate::support::Hub;

const SUB: &str = "auth0|Ada L/é+?";

async fn revoke(hub: &Hub, arguments: &[&str]) -> String {
    Process::admin(hub, &[&["revoke"], arguments].concat()).output().await
}

async fn works(hub: &Hub, token: &str) -> bool {
    hub.with_token(token).get("/poll?stream=channel:news").await.status == 200
}

#[tokio::test]
async fn a_revocation_cuts_a_user_off_until_it_is_lifted() {
    let hub = Hub::start(&["--jwt-secret", SECRET]).await;
    let (old, other) = (token(SUB).await, token("bo").await);
    let mut tail = Process::at(&hub.url(), &old, &["tail", "channel:news"]);
    tail.notice_with("following").await;
    assert!(revoke(&hub, &[&format!(" {SUB} ")]).await.contains("all tokens"));
    tail.error_with(&[]).await;
    assert_eq!((works(&hub, &token(SUB).await).await, works(&hub, &other).await), (false, true));
    assert!(revoke(&hub, &[SUB, "--issued-before=now"]).await.contains("all tokens"));
    assert!(revoke(&hub, &["--list"]).await.contains(SUB));

    revoke(&hub, &["--lift", SUB]).await;
    assert!(works(&hub, &old).await);
    assert_eq!(revoke(&hub, &["--list"]).await, "");
}

#[tokio::test]
async fn with_a_time_only_earlier_tokens_are_refused() {
    let hub = Hub::start(&["--jwt-secret", SECRET]).await;
    let old = token(SUB).await;
    for time in ["2020-01-02T04:04:05+01:00", "1577934245"] {
        assert!(revoke(&hub, &[SUB, "--issued-before", time]).await.contains("before 2020-01-02T03:04:05"));
    }
    assert!(works(&hub, &old).await);
    revoke(&hub, &[SUB, "--issued-before", " NOW"]).await;
    assert_eq!((works(&hub, &old).await, works(&hub, &token(SUB).await).await), (false, true));
}

#[tokio::test]
async fn the_list_goes_on_past_one_page() {
    let hub = Hub::start(&["--no-rate-limits"]).await;
    let (all, mut socket) =
        (Vec::from_iter((0..1001).map(|number| format!("a &{number:04}"))), hub.admin().socket().await);
    for sub in &all {
        assert_eq!(socket.call("POST", "/api/v1/revocations", json!({ "sub": sub })).await["status"], 200);
    }
    let listed = revoke(&hub, &["--list", "--json"]).await;
    let subs = listed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["sub"].take());
    assert_eq!(Vec::from_iter(subs), all);
}

#[tokio::test]
async fn bad_input_is_named_and_revokes_nobody() {
    let hub = Hub::start(&[]).await;
    for (arguments, cause) in [
        (&[][..], "SUB"),
        (&[" "], "must not be empty"),
        (&["ada", "--issued-before="], "must not be empty"),
        (&["ada", "--issued-before=yesterday"], "2026-01-02T03:04:05Z"),
        (&["ada", "--list"], "cannot be used with"),
        (&["ada", "--lift"], "`ada` is not revoked"),
    ] {
        Process::admin(&hub, &[&["revoke"], arguments].concat()).error_with(&[cause]).await;
    }
    assert_eq!(revoke(&hub, &["--list"]).await, "");
}

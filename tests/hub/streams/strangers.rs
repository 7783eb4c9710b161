//! One caller must not be able to cost the hub much, or get in another's way.

use std::time::Duration;

use reqwest::Method;
use serde_json::json;

use crate::support::{Answer, Hub, Setup, fixtures::*};

const MINUTE: Duration = Duration::from_secs(60);

#[tokio::test]
async fn subscribing_over_and_over_is_rate_limited_and_says_when_to_retry() {
    let hub = Hub::start(&["--max-subscriptions", "5", "--requests-per-second", "1"]).await;
    let mut socket = hub.anonymous().socket().await;
    for attempt in 0.. {
        let refusal = socket.subscribe(&format!("channel:private{attempt}"), None).await;
        if refusal["code"] == "rate_limited" {
            return assert!(attempt >= 5 && refusal["retry_after_seconds"].is_u64(), "{attempt}: {refusal}");
        }
        assert!(attempt < 500, "never limited");
    }
}

#[tokio::test]
async fn a_large_body_or_message_needs_a_token() {
    let hub = Hub::start(&[]).await;
    let large = json!({ "type": "ping", "data": "x".repeat(100_000) });
    assert_mentions(&hub.anonymous().post("/api/v1/agents/register", &large).await.text, "without a token");
    assert_eq!(hub.anonymous().socket().await.ask(large.clone()).await["code"], 1009);
    assert_eq!(hub.admin().socket().await.ask(large).await["type"], "pong");
}

#[tokio::test]
async fn a_socket_that_piles_up_answers_is_closed_before_it_has_them_all() {
    let hub = Hub::start(&[]).await;
    let mut socket = hub.anonymous().socket().await;
    let poll = "/poll?stream=channel:public.a&cursor=start&wait=55";
    for _ in 0..150 {
        socket.send(json!({ "type": "call", "method": "GET", "path": poll })).await;
    }
    socket.ask(json!({ "type": "ping" })).await;
    publish_on(&hub.admin(), "public.a", "x".repeat(1_000_000)).await;
    let mut answers = 0;
    while socket.next().await["type"] == "result" {
        answers += 1;
    }
    assert!(answers < 150);
}

#[tokio::test]
async fn tokens_that_name_no_holder_do_not_share_idempotency_keys() {
    let hub = hub_with_tokens().await;
    let mut cursors = Vec::new();
    for holder in 1..=2 {
        let client = hub.with_token(&token(MINUTE, json!({ "publish": ["likes"], "jti": holder })));
        let request =
            client.request(Method::POST, "/api/v1/channels/likes/events").header("idempotency-key", "1");
        cursors.push(Answer::to(request.body(r#"{"data":"like"}"#)).await.ok());
    }
    assert_ne!(cursors[0], cursors[1]);
}

#[tokio::test]
async fn an_expired_token_is_no_guess_and_bars_nobody() {
    let hub = Hub::start(&["--jwt-secret", JWT_SECRET, "--failed-credentials-per-minute", "1"]).await;
    let stale = hub.with_token(&sign(JWT_SECRET, &json!({ "exp": 1, "subscribe": ["a"] })));
    for _ in 0..3 {
        assert_eq!(stale.get("/poll?stream=channel:a").await.refusal(), (401, "token_expired"));
    }
    publish(&hub, 1).await;
}

#[tokio::test]
async fn claims_are_read_as_backends_write_them_but_not_an_exp_in_milliseconds() {
    let hub = Hub::start(&["--jwt-secret", JWT_SECRET]).await;
    let claims = |exp: f64| json!({ "exp": exp, "sub": 42, "subscribe": null, "publish": "channel:news" });
    publish_on(&hub.with_token(&sign(JWT_SECRET, &claims(4e9 + 0.5))), "news", 1).await;
    assert_mentions(
        &hub.with_token(&sign(JWT_SECRET, &claims(1.8e12))).get("/poll?stream=bar").await.text,
        "milliseconds",
    );
}

#[tokio::test]
async fn a_slip_that_would_silently_do_something_else_is_refused() {
    for (variable, value, words) in [
        ("TIDEWIRE_CHANNEL_RETAIN_AGE", "1M", "TIDEWIRE_CHANNEL_RETAIN_AGE: `M`"),
        ("TIDEWIRE_ADMIN_TOKEN", "pässwort", "ASCII"),
        ("TIDEWIRE_PUBLIC_URL", "https://me:secret@hub.example", "without a login"),
        ("TIDEWIRE_MAX_EVENT_BYTES", "16MiB", "--max-request-bytes"),
    ] {
        assert_mentions(&Hub::refusal(Setup::default().variable(variable, value)).await, words);
    }
    let hub = hub_with_tokens().await;
    assert_mentions(&hub.anonymous().get("/poll?stream=bar&since=1-0").await.text, "`cursor`");
    assert_mentions(
        &hub.admin().post("/api/v1/channel-tokens", json!({ "publish": ["a"], "ttl": 5 })).await.text,
        "ttl_seconds",
    );
    let mut socket = hub.anonymous().socket().await;
    socket.subscribe("bar:Table_1", None).await;
    assert_eq!(socket.subscribe("bar:table_1", None).await["code"], "already_subscribed");
}

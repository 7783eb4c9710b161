//! Who may follow and publish, and for how long.

use std::time::Duration;

use futures::future::join_all;
use serde_json::json;

use crate::support::{
    ADMIN, Client, Follower, Hub, Setup, Transport,
    fixtures::{
        HOUR, JWT_SECRET, NEWS, NEWS_EVENTS, assert_has, assert_mentions, hub_with_tokens, publish,
        publish_on, sign, stored_data, token,
    },
    soon, text, tidewire,
};

/// Long enough for a busy machine to open a few connections with it.
const BRIEF: Duration = Duration::from_secs(4);

fn reader(life: Duration, channels: &[&str]) -> String {
    token(life, json!({ "subscribe": channels }))
}

async fn ticket(client: &Client) -> String {
    text(&client.post("/api/v1/tickets", "").await.ok()["ticket"])
}

#[tokio::test]
async fn a_token_allows_what_its_patterns_list_and_nothing_else() {
    let hub = hub_with_tokens().await;
    let client =
        hub.with_token(&token(HOUR, json!({ "subscribe": ["news", "user.42.*"], "publish": ["drop.*"] })));
    let mut socket = client.socket().await;
    for (channel, follows, publishes) in [
        ("news", true, false),
        ("news.eu", false, false),
        ("user.42.inbox", true, false),
        ("user.421.inbox", false, false),
        ("drop.box", false, true),
        ("public.square", true, false),
    ] {
        let status = |allowed| if allowed { 200 } else { 403 };
        for route in ["poll", "history"] {
            let answer = client.get(&format!("/{route}?stream=channel:{channel}")).await;
            assert_eq!(answer.status, status(follows), "{route} of {channel}");
        }
        let frame = socket.subscribe(&format!("channel:{channel}"), None).await;
        assert_has(
            &frame,
            if follows { json!({ "type": "subscribed" }) } else { json!({ "code": "forbidden" }) },
        );
        let answer = client.post(&format!("/api/v1/channels/{channel}/events"), r#"{"data":1}"#).await;
        assert_eq!(answer.status, status(publishes), "publishing on {channel}");
    }
}

#[tokio::test]
async fn without_a_token_one_may_only_follow_public_channels() {
    let hub = Hub::start(&[]).await;
    for route in ["poll", "history", "sse"] {
        let answer = hub.anonymous().get(&format!("/{route}?stream=channel:publicity")).await;
        assert_eq!(answer.refusal(), (401, "unauthorized"));
    }
    assert_eq!(hub.anonymous().socket().await.subscribe("channel:publicity", None).await["type"], "error");
    assert_eq!(hub.anonymous().post(NEWS_EVENTS, r#"{"data":1}"#).await.refusal(), (401, "unauthorized"));
    assert_eq!(stored_data(&hub).await, json!([]));
}

#[tokio::test]
async fn a_wrong_token_is_refused_with_the_reason() {
    let hub = hub_with_tokens().await;
    let until = |exp: u64| json!({ "publish": ["*"], "exp": exp });
    let mut socket = hub.admin().socket().await;
    for (wrong, code, words) in [
        ("guess".into(), "invalid_token", "no such token"),
        (sign("another secret", &until(u32::MAX.into())), "invalid_token", "--jwt-secret"),
        (sign(JWT_SECRET, &json!({ "publish": ["*"] })), "invalid_token", "exp"),
        (sign(JWT_SECRET, &until(1)), "token_expired", "1970"),
    ] {
        let answer = hub.with_token(&wrong).post(NEWS_EVENTS, r#"{"data":"wrong"}"#).await;
        assert_eq!(answer.refusal(), (401, code));
        assert_mentions(&answer.text, words);
        assert_eq!(hub.with_token(&wrong).get("/ws").await.refusal(), (401, code));
        let result = socket.ask(json!({ "type": "auth", "token": wrong })).await;
        assert_has(&result, json!({ "status": 401, "body": answer.json }));
    }
    socket.call("POST", NEWS_EVENTS, json!({ "data": "still the admin" })).await;
    assert_eq!(stored_data(&hub).await, json!(["still the admin"]));
}

#[tokio::test]
async fn an_expiring_token_ends_its_streams_and_tickets_unless_auth_refreshed_it() {
    let hub = hub_with_tokens().await;
    let client = hub.with_token(&reader(BRIEF, &["news"]));
    let (mut lapsing, mut refreshed, ticket) =
        tokio::join!(client.socket(), client.socket(), ticket(&client));
    tokio::join!(lapsing.subscribe("channel:news", None), refreshed.subscribe("channel:news", None));
    assert_eq!(
        refreshed.ask(json!({ "type": "auth", "token": reader(HOUR, &["news"]) })).await["status"],
        200
    );

    let farewell = json!({ "type": "unsubscribed", "stream": "channel:news", "reason": "token_expired" });
    join_all([Transport::Sse, Transport::Poll].map(async |transport| {
        let mut follower = Follower::open(&client, transport, "channel:news", Some("start")).await;
        assert_eq!(follower.next().await, farewell);
        assert!(soon(follower.try_next()).await.is_err(), "{transport:?} went on");
    }))
    .await;
    assert_eq!(lapsing.next().await, farewell);
    assert_eq!(lapsing.next().await, json!({ "type": "close", "code": 4401 }));

    let query = format!("stream=channel:news&ticket={ticket}");
    assert_eq!(hub.anonymous().get(&format!("/poll?{query}")).await.refusal(), (401, "token_expired"));
    let told_inside = hub.anonymous().get(&format!("/sse?{query}")).await;
    assert_eq!(told_inside.status, 200);
    assert_mentions(&told_inside.text, r#""type":"unsubscribed""#);
    assert_mentions(&told_inside.text, r#""reason":"token_expired""#);

    publish_on(&hub.admin(), "news", "later").await;
    assert_eq!(refreshed.next().await["data"], "later");
}

#[tokio::test]
async fn signing_in_with_fewer_rights_ends_only_the_streams_that_were_lost() {
    let hub = hub_with_tokens().await;
    let mut socket = hub.with_token(&reader(HOUR, &["lost", "kept"])).socket().await;
    socket.subscribe("channel:lost", None).await;
    socket.subscribe("channel:kept", None).await;
    socket.ask(json!({ "type": "auth", "token": reader(HOUR, &["kept"]) })).await;
    for channel in ["lost", "kept"] {
        publish_on(&hub.admin(), channel, channel).await;
    }
    assert_eq!(
        socket.next().await,
        json!({ "type": "unsubscribed", "stream": "channel:lost", "reason": "forbidden" })
    );
    assert_eq!(socket.next().await["data"], "kept");
}

#[tokio::test]
async fn a_ticket_follows_what_its_token_may_and_can_do_nothing_else() {
    let mut hub = hub_with_tokens().await;
    let ticket =
        ticket(&hub.with_token(&token(HOUR, json!({ "subscribe": ["news"], "publish": ["*"] })))).await;
    publish_on(&hub.admin(), "news", "private").await;
    hub.crash().await;
    hub.resume().await;

    let anyone = hub.anonymous();
    for transport in [Transport::Sse, Transport::Poll] {
        let stream = format!("channel:news&ticket={ticket}");
        assert_eq!(Follower::open(&anyone, transport, &stream, Some("start")).await.data().await, "private");
    }
    assert_eq!(
        anyone.get(&format!("/sse?stream=channel:other&ticket={ticket}")).await.refusal(),
        (403, "forbidden")
    );
    assert_eq!(
        anyone.get(&format!("/sse?stream=channel:news&ticket=A{ticket}")).await.refusal(),
        (401, "invalid_ticket")
    );
    for path in [NEWS_EVENTS, "/api/v1/tickets"] {
        assert_eq!(anyone.post(&format!("{path}?ticket={ticket}"), r#"{"data":1}"#).await.status, 401);
        assert_eq!(hub.with_token(&ticket).post(path, r#"{"data":1}"#).await.status, 401);
    }
}

#[tokio::test]
async fn a_token_in_a_url_is_never_accepted() {
    let hub = Hub::start(&[]).await;
    publish(&hub, 1).await;
    for route in ["sse", "poll", "history"] {
        for (name, refusal) in [
            ("token", (400, "token_in_url")),
            ("access_token", (400, "token_in_url")),
            ("ticket", (401, "invalid_ticket")),
        ] {
            let answer = hub.anonymous().get(&format!("/{route}?stream={NEWS}&{name}={ADMIN}")).await;
            assert_eq!(answer.refusal(), refusal);
            assert!(!answer.text.contains(ADMIN), "{}", answer.text);
        }
    }
}

#[tokio::test]
async fn only_the_admin_mints_tokens_and_only_on_a_hub_with_a_secret() {
    const MINT: &str = "/api/v1/channel-tokens";
    let (hub, without_secret) = (hub_with_tokens().await, Hub::start(&[]).await);
    let claims = json!({ "publish": ["news"] });
    let minted = text(&hub.admin().post(MINT, &claims).await.ok()["token"]);
    publish_on(&hub.with_token(&minted), "news", 1).await;
    assert_eq!(hub.with_token(&minted).post(MINT, &claims).await.refusal(), (403, "forbidden"));
    assert_eq!(without_secret.admin().post(MINT, &claims).await.refusal(), (409, "tokens_off"));
    assert_eq!(
        without_secret.with_token(&minted).get("/poll?stream=channel:news").await.refusal(),
        (401, "invalid_token")
    );
}

#[tokio::test]
async fn a_token_that_names_its_audience_opens_only_that_hub() {
    let unnamed = hub_with_tokens().await;
    let named = Hub::start(&["--jwt-secret", JWT_SECRET, "--jwt-audience", "tidewire"]).await;
    for (audience, statuses) in [
        (json!(null), [200, 200]),
        (json!("tidewire"), [401, 200]),
        (json!(["billing", "tidewire"]), [401, 200]),
        (json!("billing"), [401, 401]),
        (json!(7), [401, 401]),
    ] {
        let token = token(HOUR, json!({ "subscribe": ["news"], "aud": audience }));
        for (hub, status) in [&unnamed, &named].into_iter().zip(statuses) {
            let answer = hub.with_token(&token).get("/poll?stream=channel:news").await;
            assert_eq!(answer.status, status, "{audience}");
            assert_eq!(answer.text.contains("--jwt-audience"), status == 401);
        }
    }
}

#[tokio::test]
async fn a_secret_that_could_be_guessed_is_refused_without_being_shown() {
    let short = "hush".repeat(8)[1..].to_owned();
    let to_serve = Hub::refusal(Setup::flags(&["--jwt-secret", &short])).await;
    let to_sign = tidewire().args(["token", "--subscribe=a", "--jwt-secret", &short]).output().await.unwrap();
    for error in [to_serve, String::from_utf8(to_sign.stderr).unwrap()] {
        assert_mentions(&error, "--jwt-secret: it must have at least 32 bytes");
        assert!(!error.contains("hush"), "{error}");
    }
    Hub::start(&["--jwt-secret", &"hush".repeat(8)]).await;
}

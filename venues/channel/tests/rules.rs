//! Names, and the rules that give a channel its settings by its name.

use std::fs;

use serde_json::{Value, json};

use super::app::{self, backend, holder, on, user};
use crate::support::{
    Hub, Setup,
    fixtures::{HOUR, JWT_SECRET, assert_has, assert_mentions, batch, token},
};

#[tokio::test]
async fn names_are_taken_as_applications_write_them_and_outlast_a_crash() {
    let mut hub = app::start().await;
    let longest = "é".repeat(127) + "x";
    let names =
        ["chat:room1", "run/ada@example.com/7", "inbox/auth0|123", "a?b#c%2F&d+", "../..", "海", &longest];
    for name in names {
        on(&hub.admin(), name).write(json!({ "data": name })).await;
    }
    on(&hub.admin(), "channel:chat:room1").write(json!({ "data": "again" })).await;
    hub.crash().await;
    hub.resume().await;
    assert_eq!(on(&hub.admin(), names[0]).each("data").await, json!([names[0], "again"]));
    for name in &names[1..] {
        let events = on(&hub.admin(), name).events().await;
        assert_has(&events[0], json!({ "stream": format!("channel:{name}"), "data": name }));
    }
    for (name, words) in [
        ("a b", "' '"),
        ("a*", "'*'"),
        ("{a}", "'{'"),
        ("a\u{7}b", "control"),
        (&(longest.clone() + "x"), "255"),
    ] {
        let answer = on(&hub.admin(), name).try_write(r#"{"data":1}"#).await;
        assert_eq!(answer.refusal(), (400, "invalid_channel"), "{name}");
        assert_mentions(&answer.text, words);
    }
}

#[tokio::test]
async fn a_rule_admits_owners_and_those_who_are_signed_in() {
    let hub = app::start().await;
    let (ada, slashed, nobody) = (user(&hub, "ada"), user(&hub, "ada/7"), hub.anonymous());
    let (nameless, listed) = (holder(&hub, json!({ "subscribe": ["x"] })), backend(&hub));
    for (who, name, follows, publishes) in [
        (&ada, "run/ada/7/1", 200, 403),
        (&ada, "run/adam/7", 403, 403),
        (&ada, "run/ADA/7", 403, 403),
        (&slashed, "run/ada/7/1", 403, 403),
        (&ada, "lobby/main", 200, 200),
        (&ada, "elsewhere", 403, 403),
        (&nameless, "lobby/main", 403, 403),
        (&listed, "run/ada/7", 200, 200),
        (&nobody, "lobby/main", 401, 401),
        (&nobody, "public.signed", 200, 401),
        (&nobody, "public.secret", 401, 401),
    ] {
        let channel = on(who, name);
        let found = (channel.poll("").await.status, channel.try_write(r#"{"data":1}"#).await.status);
        assert_eq!(found, (follows, publishes), "{name}");
    }
}

#[tokio::test]
async fn the_hub_stamps_the_sender_and_shows_it_only_where_not_everyone_may_look() {
    let hub = app::start().await;
    let forged = on(&user(&hub, "eve"), "lobby/main").try_write(r#"{"data":1,"by":"ada"}"#).await;
    assert_eq!(forged.refusal(), (400, "invalid_body"));
    assert_mentions(&forged.text, "`by`");
    for (name, by) in
        [("lobby/main", json!("backend")), ("public.signed", json!("backend")), ("public.news", Value::Null)]
    {
        let channel = on(&backend(&hub), name);
        let mut live = channel.follow().await;
        channel.write(json!([{ "data": 1 }, { "key": "k", "data": 2 }])).await;
        assert_eq!(live.next().await["by"], by);
        assert_eq!(channel.each("by").await, json!([by, by]));
        assert_eq!(channel.snapshot().await["entries"]["k"]["by"], by);
        let history = channel.client.get(&format!("/history?stream={}", channel.stream)).await.ok();
        assert_eq!(history["events"][0]["by"], by);
    }
}

#[tokio::test]
async fn rules_in_the_config_file_give_each_pattern_its_retention() {
    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().join("hub.toml");
    let rules = "[[channels]]\r\nmatch = \"audit/keep\"\r\n\r\n\
                 [[channels]]\r\nMatch = \" audit/* \"\r\nretain-events = 2\r\nsubscribe = \"Signed In\"\r\n";
    fs::write(&config, format!("jwt_secret = \"{JWT_SECRET}\"\r\nchannel_retain_events = 4\r\n{rules}"))
        .unwrap();
    let hub = Hub::start(&["--config", config.to_str().unwrap()]).await;
    for (name, kept) in
        [("audit/keep", json!([2, 3, 4, 5])), ("audit/x", json!([4, 5])), ("x", json!([2, 3, 4, 5]))]
    {
        let channel = on(&hub.admin(), name);
        channel.write(batch(0..6)).await;
        assert_eq!(channel.each("data").await, kept, "{name}");
    }
    let details = hub.admin().get(&on(&hub.admin(), "audit/x").path).await.ok();
    assert_has(&details["rule"], json!({ "match": "audit/*", "subscribe": "signed-in", "retain_events": 2 }));
    let reader = hub.with_token(&token(HOUR, json!({ "sub": "ada" })));
    assert_eq!(on(&reader, "audit/keep").poll("").await.status, 403, "the first match wins");
}

#[tokio::test]
async fn a_mistake_in_a_rule_stops_the_start_and_is_named() {
    for (rule, words) in [
        (r#"match = "a/*", subscrib = "owner""#, "`subscrib` is no key"),
        (r#"match = "a/*", subscribe = "owner""#, "`owner` needs `{sub}`"),
        (r#"match = "a/*", publish = "anyone""#, "expected token, owner or signed-in"),
        (r#"match = "a/*/b""#, "only at its end"),
        (r#"match = "a/{sub}*""#, "a character between"),
        (r#"match = "a/{sub}/{sub}""#, "only once"),
        (r#"match = "a/*", expire_after = "soon""#, "`expire_after`"),
        (r#"match = "a/*", retain_events = 0"#, "above zero"),
        (r#"match = "a/*", subscribe = "anyone", presence = true"#, "show_sender"),
        (r#"match = "*", presence = true"#, "`public.`"),
        ("presence = true", "needs `match`"),
    ] {
        assert_mentions(&Hub::refusal(Setup::flags(&["--channels", &format!("{{ {rule} }}")])).await, words);
    }
}

//! Who is following a channel.

use serde_json::{Value, json};
use tidewire_testkit::feed::Subscription;

use super::app::{self, backend, holder, on, user};
use crate::support::{
    Follower, Transport,
    fixtures::{assert_has, assert_mentions},
    until,
};

const LOBBY: &str = "lobby/main";

#[tokio::test]
async fn a_user_is_present_once_on_any_transport_and_leaves_after_its_last_connection() {
    let hub = app::start().await;
    let (lobby, ada) = (on(&backend(&hub), LOBBY), user(&hub, "ada"));
    let mut watcher = lobby.follow().await;
    let wanted = Subscription { stream: lobby.stream.clone(), presence: Some(7), ..Subscription::default() };
    let mut tabs = Vec::new();
    for transport in [Transport::Poll, Transport::Sse, Transport::WebSocket] {
        let mut tab = Follower::subscribe(&ada, transport, wanted.clone()).await.unwrap();
        assert_eq!(tab.next().await["snapshot"]["presence"]["ada"]["data"], 7);
        tabs.push(tab);
    }
    let joined = watcher.next().await;
    assert_has(&joined, json!({ "name": "presence.joined", "by": "ada", "data": 7 }));
    assert_eq!(
        lobby.snapshot().await,
        json!({ "presence": { "ada": { "data": 7, "since": joined["at"] } } })
    );

    // Bob hangs up after Ada has lost all tabs but a new one, so his leaving shows that she has stayed.
    let bob = on(&user(&hub, "bob"), LOBBY).attend(json!({})).await;
    drop(tabs);
    let reloaded = Follower::subscribe(&ada, Transport::Sse, wanted).await.unwrap();
    drop(bob);
    assert_has(&watcher.next().await, json!({ "name": "presence.joined", "by": "bob" }));
    assert_has(&watcher.next().await, json!({ "name": "presence.left", "by": "bob" }));
    drop(reloaded);
    assert_has(&watcher.next().await, json!({ "name": "presence.left", "by": "ada" }));
    assert_eq!(lobby.snapshot().await, json!({}));
}

#[tokio::test]
async fn a_user_changes_its_data_by_a_request_or_by_following_again() {
    let hub = app::start().await;
    let ada = on(&user(&hub, "ada"), LOBBY);
    let update =
        async |data: &str| ada.client.post(&format!("{}/presence", ada.path), json!({ "data": data })).await;
    assert_eq!(update("early").await.refusal(), (409, "not_present"));
    let mut tab = ada.attend("here".into()).await;
    until(async || update("busy").await.status == 200).await;
    let _second = ada.attend("back".into()).await;
    for data in ["busy", "back"] {
        assert_has(&tab.next().await, json!({ "name": "presence.updated", "by": "ada", "data": data }));
    }
}

#[tokio::test]
async fn presence_that_cannot_be_is_refused_by_name() {
    let hub = app::start().await;
    let (ada, nameless) = (user(&hub, "ada"), holder(&hub, json!({ "subscribe": ["*"] })));
    for (who, name, data, words) in [
        (&ada, "run/ada/7", json!(1), "`presence = true`"),
        (&nameless, LOBBY, json!(1), "`sub`"),
        (&ada, LOBBY, json!("x".repeat(1023)), "1024"),
    ] {
        let stream = format!("channel:{name}");
        let error =
            who.socket().await.ask(json!({ "type": "subscribe", "stream": stream, "presence": data })).await;
        assert_has(&error, json!({ "type": "error", "stream": stream }));
        assert_mentions(&error.to_string(), words);
    }
    assert_mentions(&on(&ada, LOBBY).poll("&presence=%7B").await.text, "`presence`");
    assert_eq!(on(&user(&hub, "ada"), "secret").poll("&presence=1").await.status, 403);
    assert_eq!(on(&ada, LOBBY).events().await, [Value::Null; 0]);
}

#[tokio::test]
async fn a_restart_stores_nothing_for_those_who_come_back_and_a_leave_for_those_who_do_not() {
    let mut hub = app::start().await;
    let [ada, bob] = ["ada", "bob"].map(|sub| on(&user(&hub, sub), LOBBY));
    let _tabs = (ada.attend(1.into()).await, bob.attend(1.into()).await);
    hub.crash().await;
    hub.resume().await;
    let mut tab = ada.attend(1.into()).await;
    assert_has(&tab.next().await, json!({ "name": "presence.left", "by": "bob" }));
    assert_eq!(ada.each("name").await, json!(["presence.joined", "presence.joined", "presence.left"]));
}

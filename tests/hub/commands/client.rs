//! What the commands' client promises beyond the scenarios in `tests/clients`.

use std::future::ready;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tidewire_client::{Client, Error, NoToken, Subscription, TextOptions, Update, WriteError};
use tidewire_testkit::soon;

use super::{SECRET, post, process::Process, relay::Relay, snapshot, stored, token};
use crate::support::{ADMIN, Hub, until};

async fn connect(hub: &Hub, token: &str) -> Client {
    Client::connect(&hub.url().parse().unwrap(), Some(token)).await.unwrap()
}

/// A client whose token function gives these answers in turn.
async fn answering<const N: usize>(url: &str, answers: [Result<String, NoToken>; N]) -> Client {
    let answers = Mutex::new(answers.into_iter());
    Client::connect_with(&url.parse().unwrap(), move || ready(answers.lock().next().unwrap())).await.unwrap()
}

#[tokio::test]
async fn a_writer_that_is_dropped_ends_its_entry_as_failed_with_all_its_text() {
    let hub = Hub::start(&[]).await;
    let mut answer = connect(&hub, ADMIN).await.stream_text("run", TextOptions::key("k")).await.unwrap();
    answer.append("So far").await.unwrap();
    drop(answer);
    until(async || snapshot(&hub, "run").await["entries"]["k"]["status"] == "failed").await;
    assert_eq!(snapshot(&hub, "run").await["entries"]["k"]["text"], "So far");
}

#[tokio::test]
async fn a_client_writes_on_after_a_stop_that_came_while_the_model_was_silent() {
    let hub = Hub::start(&[]).await;
    let mut client = connect(&hub, ADMIN).await;
    let first = client.stream_text("run", TextOptions::key("first")).await.unwrap();
    post(&hub, "run", json!({ "key": "first", "op": "end", "status": "cancelled" })).await;
    assert!(matches!(soon(first.stopped()).await, WriteError::Cancelled));

    let mut second = client.stream_text("channel:run", TextOptions::key("second")).await.unwrap();
    second.append("Again").await.unwrap();
    second.finish().await.unwrap();
    assert_eq!(snapshot(&hub, "run").await["entries"]["second"]["text"], "Again");
}

#[tokio::test]
async fn a_view_of_a_closed_channel_has_its_state_and_tells_why_it_is_not_present() {
    let hub =
        Hub::start(&["--jwt-secret", SECRET, "--channels", r#"{ match = "news", presence = true }"#]).await;
    post(&hub, "news", json!({ "key": "k", "data": 1 })).await;
    hub.admin().post("/api/v1/channels/news/close", "").await.ok();
    let mut view = connect(&hub, &token("ada").await).await.watch("news", Some("here".into()));
    while view.presence_refusal().is_none() {
        let state = soon(view.next()).await.unwrap();
        assert!(state.closed && state.entries.contains_key("k"));
    }
    assert!(view.presence_refusal().unwrap().to_string().contains("channel_closed"));
}

#[tokio::test]
async fn a_follower_outlasts_a_token_function_that_fails_for_a_while() {
    let hub = Hub::start(&["--jwt-secret", SECRET]).await;
    let answers = [Ok(token("ada").await), Err(NoToken::Unavailable("offline".into())), Ok(ADMIN.into())];
    let mut follower = answering(&hub.url(), answers).await.follow(Subscription::to("channel:other"));
    assert!(
        matches!(soon(follower.next()).await, Ok(Update::Interrupted { why, .. }) if why.contains("offline"))
    );
    assert!(matches!(soon(follower.next()).await, Ok(Update::Frame(_))));
}

#[tokio::test]
async fn a_write_whose_answer_is_lost_is_not_repeated_as_another_caller() {
    let hub = Hub::start(&["--jwt-secret", SECRET]).await;
    let relay = Relay::to(&hub).await;
    relay.deafen_at_an_answer();
    let mut client = answering(&relay.url, [Ok(token("ada").await), Ok(token("bo").await)]).await;
    let event = json!({ "data": "once" });
    let (outcome, ()) = tokio::join!(client.post::<Value>("/api/v1/channels/news/events", &event), async {
        until(async || stored(&hub, "news").await.len() == 1).await;
        Process::admin(&hub, &["revoke", "ada"]).output().await;
        relay.cut();
    });
    assert!(matches!(outcome, Err(Error::InDoubt(_))), "{outcome:?}");
    assert_eq!(stored(&hub, "news").await, ["once"]);
}

//! One channel to publish on, and tokens for it.

use std::time::{Duration, SystemTime};

use jsonwebtoken::{EncodingKey, Header};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use super::{Answer, Client, Hub, text, until};

/// Anyone may follow it.
pub const NEWS: &str = "channel:public.news";
pub const NEWS_EVENTS: &str = "/api/v1/channels/public.news/events";
pub const JWT_SECRET: &str = "the-jwt-secret-that-the-tests-sign-with";
pub const HOUR: Duration = Duration::from_secs(3600);

pub async fn hub_with_tokens() -> Hub {
    Hub::start(&["--jwt-secret", JWT_SECRET]).await
}

/// Publishes on [`NEWS`], and gives the event's cursor.
pub async fn publish(hub: &Hub, data: impl Into<Value>) -> String {
    publish_on(&hub.admin(), "public.news", data).await
}

pub async fn publish_on(client: &Client, channel: &str, data: impl Into<Value>) -> String {
    let body = json!({ "data": data.into() });
    text(&client.post(&format!("/api/v1/channels/{channel}/events"), body).await.ok()["cursor"])
}

/// Publishes on [`NEWS`] one by one, and gives each cursor.
pub async fn publish_each<T: Into<Value>>(hub: &Hub, data: impl IntoIterator<Item = T>) -> Vec<String> {
    let mut cursors = Vec::new();
    for each in data {
        cursors.push(publish(hub, each).await);
    }
    cursors
}

pub fn batch<T: Into<Value>>(data: impl IntoIterator<Item = T>) -> Value {
    data.into_iter().map(|each| json!({ "data": each.into() })).collect()
}

/// The `data` of each frame in an array.
#[track_caller]
pub fn data_of(frames: &Value) -> Value {
    frames.as_array().unwrap().iter().map(|frame| frame["data"].clone()).collect()
}

/// Every event that [`NEWS`] still has, oldest first.
pub async fn stored_events(hub: &Hub) -> Vec<Value> {
    events_stored_at(&hub.admin()).await
}

pub async fn events_stored_at(node: &Client) -> Vec<Value> {
    let (mut events, mut before) = (Vec::new(), String::new());
    loop {
        let page = node.get(&format!("/history?stream={NEWS}&limit=1000&before={before}")).await.ok();
        events.extend_from_slice(page["events"].as_array().unwrap());
        if page["next"].is_null() {
            events.reverse();
            return events;
        }
        before = text(&page["next"]);
    }
}

pub async fn stored_data(hub: &Hub) -> Value {
    data_of(&stored_events(hub).await.into())
}

pub async fn get_with(client: &Client, path: &str, header: &str, value: &str) -> Answer {
    Answer::to(client.request(Method::GET, path).header(header, value)).await
}

/// An anonymous poll that has reached the hub and waits there. That shows in its taking the one place of a
/// hub started with `--max-anonymous-connections 1`.
pub async fn waiting_poll(anyone: &Client, path: &str) -> JoinHandle<Answer> {
    let start = || tokio::spawn(Answer::to(anyone.request(Method::GET, path)));
    let mut poll = start();
    until(async || {
        let probe = anyone.get(&format!("/poll?stream={NEWS}")).await;
        // A probe may have held the place when the poll arrived.
        if poll.is_finished() {
            poll = start();
        }
        probe.json["error"]["code"] == "too_many_connections"
    })
    .await;
    poll
}

/// A channel token as a backend would sign it.
pub fn token(life: Duration, mut claims: Value) -> String {
    claims["exp"] = (SystemTime::UNIX_EPOCH.elapsed().unwrap() + life).as_secs_f64().into();
    sign(JWT_SECRET, &claims)
}

pub fn sign(secret: &str, claims: &Value) -> String {
    jsonwebtoken::encode(&Header::default(), claims, &EncodingKey::from_secret(secret.as_bytes()).unwrap())
        .unwrap()
}

/// Asserts that `value` has at least the fields of `expected`.
#[track_caller]
pub fn assert_has(value: &Value, expected: Value) {
    for (field, wanted) in expected.as_object().unwrap() {
        assert_eq!(value.get(field), Some(wanted), "`{field}` of {value}");
    }
}

#[track_caller]
pub fn assert_mentions(message: &str, words: &str) {
    assert!(message.contains(words), "`{words}` is not in: {message}");
}

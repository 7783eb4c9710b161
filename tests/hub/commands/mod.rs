//! The client commands, run as a person or a script runs them.

mod client;
mod demo;
mod demo_apart;
mod errors;
#[cfg(target_os = "linux")]
mod health;
mod invite;
mod mirror;
mod mirror_changes;
mod mirror_channels;
pub mod process;
pub mod relay;
mod revoke;
mod tail;
mod tail_entries;

use serde_json::{Value, json};
use tidewire_client::in_url;

use self::process::Process;
use crate::support::{Answer, Client, Hub, text};

const SECRET: &str = "the-secret-that-the-tests-sign-with";

/// Publishes over HTTP, and returns the cursor.
pub async fn put(hub: &Hub, channel: &str, data: impl Into<Value>) -> String {
    post(hub, channel, json!({ "data": data.into() })).await
}

/// The same for a whole event, or a batch.
pub async fn post(hub: &Hub, channel: &str, body: Value) -> String {
    let path = format!("/api/v1/channels/{}/events", in_url(channel));
    text(&hub.admin().post(&path, body).await.ok()["cursor"])
}

pub async fn snapshot(hub: &Hub, channel: &str) -> Value {
    let path = format!("/poll?stream=channel:{}", in_url(channel));
    hub.admin().get(&path).await.ok()["frames"][0]["snapshot"].take()
}

/// A token of `sub` for the channel `news`, on a hub that has the [`SECRET`].
async fn token(sub: &str) -> String {
    let arguments = ["token", "--subscribe=news", "--publish=news", "--sub", sub, "--jwt-secret", SECRET];
    Process::at("", "", &arguments).output().await.trim().into()
}

/// The answer of a workspace tool that succeeds.
pub async fn tool(caller: &Client, name: &str, arguments: Value) -> Value {
    caller.post(&format!("/api/v1/workspace/tools/{name}"), arguments).await.ok()
}

async fn join_sea(stranger: &Client, code: &str, handle: &str) -> Answer {
    let profile = json!({ "inviteCode": code, "displayName": handle, "handle": handle });
    stranger.post("/api/v1/runtime/remote/join-by-invite", profile).await
}

/// The `data` of a success in the sea's envelope.
fn sea_data(mut answer: Answer) -> Value {
    assert!(matches!(answer.status, 200 | 201), "{}", answer.json);
    answer.json["data"].take()
}

/// The data of every event in a channel, oldest first.
pub async fn stored(hub: &Hub, channel: &str) -> Vec<Value> {
    let (mut all, mut before) = (Vec::new(), String::new());
    loop {
        let page = hub.admin().get(&format!("/history?stream=channel:{channel}{before}")).await.ok();
        all.extend(page["events"].as_array().unwrap().iter().map(|event| event["data"].clone()));
        match page["next"].as_str() {
            Some(next) => before = format!("&before={next}"),
            None => return all.into_iter().rev().collect(),
        }
    }
}

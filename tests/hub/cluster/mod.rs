//! Many nodes on one Redis.
//!
//! Every fault is aimed at a loopback server that the test itself started, and the test shows that it struck.

mod backup;
mod crashes;
mod damage;
mod eviction;
mod failover;
mod hints;
mod late_appends;
mod link;
mod moderation;
mod one_hub;
mod outage;
mod refusing;
mod resends;
mod secured;
mod sentinel;
mod slots;
mod start;
mod subscriptions;
mod syncing;
pub mod topology;
mod watchers;
mod workspace;

use reqwest::Method;
use serde_json::Value;

use crate::support::{Answer, Client, Hub, Setup, until};

async fn node(redis: &str, flags: &[&str]) -> Hub {
    Hub::start(&[&["--redis", redis, "--no-rate-limits"], flags].concat()).await
}

async fn nodes<const N: usize>(redis: &str, flags: &[&str]) -> [Hub; N] {
    let started = futures::future::join_all([(); N].map(|()| node(redis, flags))).await;
    started.try_into().ok().unwrap()
}

/// The error of a node that must refuse to start.
async fn refusal(redis: &str, flags: &[&str]) -> String {
    Hub::refusal(Setup::flags(&[&["--redis", redis], flags].concat())).await
}

async fn post_keyed(client: &Client, path: &str, key: &str, body: &Value) -> Answer {
    Answer::to(client.request(Method::POST, path).header("idempotency-key", key).json(body)).await
}

/// The first answer that is not a 503.
async fn retrying(mut request: impl AsyncFnMut() -> Answer) -> Answer {
    let mut answer = None;
    until(async || answer.insert(request().await).status != 503).await;
    answer.unwrap()
}

#[track_caller]
fn assert_try_again(answer: &Answer) {
    assert_eq!(answer.status, 503, "{}", answer.text);
    assert!(answer.headers.contains_key("retry-after"), "{}", answer.text);
}

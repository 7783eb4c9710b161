//! The example's own binary, on both stores.

use std::process::Stdio;

use futures::future::join_all;
use serde_json::{Value, json};
use tidewire_testkit::{RedisServer, soon};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

struct Node {
    url: String,
    process: Child,
    client: reqwest::Client,
}

impl Node {
    async fn start(store: &str) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tidewire-auction"));
        command.args([store, "127.0.0.1:0"]).env("ADMIN_TOKEN", "admin");
        let mut process = command.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let url = soon(BufReader::new(process.stdout.take().unwrap()).lines().next_line()).await;
        #[expect(deprecated, reason = "ring is the provider that is built in")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        Self { url: url.unwrap().expect("it starts"), process, client }
    }

    async fn bid(&self, amount: u32) -> u16 {
        let request = self.client.post(format!("{}/bids", self.url)).json(&json!({ "amount": amount }));
        soon(request.send()).await.unwrap().status().as_u16()
    }

    async fn get(&self, path: &str) -> Value {
        soon(self.client.get(format!("{}{path}", self.url)).send()).await.unwrap().json().await.unwrap()
    }

    async fn events_after(&self, answer: &Value) -> (Vec<Value>, Value) {
        let next =
            self.get(&format!("/poll?stream=auction&cursor={}", answer["cursor"].as_str().unwrap())).await;
        let events = next["frames"].as_array().unwrap().iter().filter(|frame| frame["type"] == "event");
        (events.map(|event| json!([event["name"], event["data"]["amount"]])).collect(), next)
    }
}

#[tokio::test]
async fn a_round_outlasts_a_crash_of_the_embedded_store_and_ends_by_itself() {
    let directory = tempfile::tempdir().unwrap();
    let store = directory.path().to_str().unwrap();
    let mut node = Node::start(store).await;
    let start = node.get("/poll?stream=auction").await;
    assert_eq!(start["frames"][0]["snapshot"], json!({ "highest": 0, "ends_at": null }));
    assert_eq!(node.bid(7).await, 200);
    node.process.kill().await.unwrap();

    let node = Node::start(store).await;
    let (mut events, mut answer) = (Vec::new(), start);
    while events.len() < 2 {
        let (more, next) = node.events_after(&answer).await;
        assert!(!more.is_empty(), "a whole poll brought nothing");
        events.extend(more);
        answer = next;
    }
    assert_eq!(events, [json!(["bid", 7]), json!(["sold", 7])]);
}

#[tokio::test]
async fn of_equal_bids_through_two_nodes_on_redis_one_wins() {
    let redis = RedisServer::start(&[]);
    let nodes = [Node::start(&redis.url()).await, Node::start(&redis.url()).await];
    let start = nodes[1].get("/poll?stream=auction").await;
    let mut statuses = join_all(nodes.iter().cycle().take(4).map(|node| node.bid(5))).await;
    statuses.sort();
    assert_eq!(statuses, [200, 409, 409, 409]);
    assert_eq!(nodes[1].events_after(&start).await.0, [json!(["bid", 5])]);
    assert_eq!(nodes[0].get("/round").await["highest"], 5);
}

// Only Linux has more than one loopback address by default.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn callers_without_a_token_do_not_share_idempotency_keys() {
    let directory = tempfile::tempdir().unwrap();
    let node = Node::start(directory.path().to_str().unwrap()).await;
    let mut statuses = Vec::new();
    for (host, amount) in [(1, 5), (1, 5), (2, 5), (3, 6)] {
        let from = std::net::IpAddr::from([127, 0, 0, host]);
        let client = reqwest::Client::builder().no_proxy().local_address(from).build().unwrap();
        let request = client.post(format!("{}/bids", node.url)).header("idempotency-key", "1");
        statuses
            .push(soon(request.json(&json!({ "amount": amount })).send()).await.unwrap().status().as_u16());
    }
    assert_eq!(statuses, [200, 200, 409, 200], "only the second is a retry");
}

#[tokio::test]
async fn the_core_describes_the_venue_and_knows_that_it_has_no_text() {
    let directory = tempfile::tempdir().unwrap();
    let node = Node::start(directory.path().to_str().unwrap()).await;
    assert_eq!(node.get("/openapi.json").await["paths"]["/bids"]["post"]["summary"], "Bid");

    let erase = json!({ "stream": "auction", "events": ["1-000000000000"] });
    let request = node.client.post(format!("{}/api/v1/ops/redactions", node.url)).bearer_auth("admin");
    let refusal: Value = soon(request.json(&erase).send()).await.unwrap().json().await.unwrap();
    assert_eq!(refusal["error"]["code"], "not_redactable");
}

//! A greedy caller is refused, and the others are not.

use futures::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpSocket, TcpStream},
};

use super::metrics::{metric, reaches};
use crate::{
    bar::guest,
    support::{
        Answer, Client, Hub, RedisServer, Setup,
        fixtures::{
            HOUR, JWT_SECRET, NEWS, NEWS_EVENTS, assert_has, assert_mentions, batch, hub_with_tokens,
            publish, publish_each, token,
        },
        soon, text, until,
    },
    workspace::Team,
};

const MIB: usize = 1 << 20;
const READ: &str = "/history?stream=channel:public.news";

async fn start(flags: &[&str]) -> Hub {
    Hub::start(&[&["--jwt-secret", JWT_SECRET], flags].concat()).await
}

fn reader(hub: &Hub, sub: impl Into<Value>) -> Client {
    hub.with_token(&token(HOUR, json!({ "sub": sub.into(), "subscribe": ["*"] })))
}

fn publisher(hub: &Hub, sub: &str) -> Client {
    hub.with_token(&token(HOUR, json!({ "sub": sub, "publish": ["*"] })))
}

/// A request that has sent `body`, announced `length`, and reads only when asked.
struct Unfinished(BufReader<TcpStream>);

impl Unfinished {
    async fn send(client: &Client, request: &str, length: usize, body: &[u8]) -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_recv_buffer_size(4096).unwrap();
        let mut socket = socket.connect(client.address.parse().unwrap()).await.unwrap();
        let login = client.token.as_ref().map(|token| format!("Authorization: Bearer {token}\r\n"));
        let head = format!(
            "{request} HTTP/1.1\r\nHost: hub\r\n{}Content-Length: {length}\r\n\r\n",
            login.unwrap_or_default()
        );
        soon(socket.write_all(&[head.as_bytes(), body].concat())).await.unwrap();
        Self(BufReader::with_capacity(64, socket))
    }

    async fn get(client: &Client, path: &str) -> Self {
        Self::send(client, &format!("GET {path}"), 0, b"").await
    }

    async fn status(&mut self) -> u16 {
        let mut line = String::new();
        soon(self.0.read_line(&mut line)).await.unwrap();
        line.split(' ').nth(1).unwrap().parse().unwrap()
    }
}

#[tokio::test]
async fn made_up_names_fill_only_half_of_the_loaded_spaces() {
    let hub = start(&["--max-loaded-spaces", "20"]).await;
    let (mut greedy, mut followed) = (hub.anonymous().socket().await, 0);
    for number in 0..30 {
        match greedy.subscribe(&format!("channel:public.{number}"), None).await {
            frame if frame["type"] == "subscribed" => followed += 1,
            frame => assert_has(&frame, json!({ "code": "share_exceeded", "retry_after_seconds": 1 })),
        }
    }
    assert_eq!(followed, 10);
    publisher(&hub, "backend").post("/api/v1/channels/real/events", batch([1])).await.ok();
    reader(&hub, "ada").get("/history?stream=channel:other").await.ok();
    publish(&hub, 1).await;
    assert_eq!(
        greedy.subscribe(NEWS, None).await["code"],
        "share_exceeded",
        "nor may it keep others' loaded"
    );
}

#[tokio::test]
async fn a_channel_token_s_reads_are_counted_by_sub_else_by_token_and_its_publishing_is_not() {
    let hub = start(&["--requests-per-second", "1"]).await;
    let is_limited = async |client: &Client, path: &str| {
        join_all([(); 30].map(|()| client.get(path))).await.iter().any(|answer| answer.status == 429)
    };
    let nameless = |id| hub.with_token(&token(HOUR, json!({ "jti": id, "subscribe": ["*"] })));
    assert!(is_limited(&nameless(1), READ).await);
    nameless(2).get(READ).await.ok();

    let ticket = text(&reader(&hub, "bo").post("/api/v1/tickets", "").await.ok()["ticket"]);
    assert!(is_limited(&hub.anonymous(), &format!("{READ}&ticket={ticket}")).await);
    hub.anonymous().get(READ).await.ok();

    let (backend, browser) = (publisher(&hub, "backend"), reader(&hub, "cy"));
    let post =
        async |client: &Client| join_all([(); 30].map(|()| client.post(NEWS_EVENTS, batch([1])))).await;
    assert!(post(&backend).await.iter().all(|answer| answer.status == 200));
    assert!(post(&browser).await.iter().any(|answer| answer.status == 429));
}

#[tokio::test]
async fn a_channel_token_s_connections_are_capped_across_its_refreshes() {
    let hub = start(&["--max-token-connections", "2"]).await;
    let _open = (reader(&hub, "ada").socket().await, reader(&hub, "ada").socket().await);
    let refused = reader(&hub, "ada").get("/poll?stream=bar").await;
    assert_eq!(refused.refusal(), (429, "too_many_connections"));
    assert_mentions(&refused.text, "2 connections with one token");
    reader(&hub, "bo").get("/poll?stream=bar").await.ok();
}

#[tokio::test]
async fn unread_answers_stop_their_caller_alone_until_it_reads_or_leaves() {
    let hub = start(&["--max-unread-bytes", "4MiB"]).await;
    publish_each(&hub, ["x".repeat(MIB - 100)]).await;
    for path in [READ, "/sse?stream=channel:public.news"] {
        let (greedy, mut unread) = (reader(&hub, path), Vec::new());
        for _ in 0..12 {
            unread.push(Unfinished::get(&greedy, path).await);
            unread.last_mut().unwrap().status().await;
        }
        let held = metric(&hub, "outgoing_bytes").await as usize;
        assert!((3 * MIB..=5 * MIB).contains(&held), "{path}: {held}");
        let refused = greedy.get(READ).await;
        assert_eq!(refused.refusal(), (429, "share_exceeded"));
        assert_mentions(&refused.text, "4194304 bytes of unread answers");
        reader(&hub, "ada").get(READ).await.ok();

        drop(unread);
        reaches(&hub, "outgoing_bytes", 0).await;
        greedy.get(READ).await.ok();
    }
}

#[tokio::test]
async fn a_caller_that_a_route_is_not_for_is_refused_before_its_body() {
    let hub = hub_with_tokens().await;
    let (browser, agent) = (reader(&hub, "ada"), guest(&hub, "Bo", "table_1").await);
    let elsewhere = hub.with_token(&token(HOUR, json!({ "publish": ["other"] })));
    for (client, path, status) in [
        (&browser, NEWS_EVENTS, 403),
        (&elsewhere, NEWS_EVENTS, 403),
        (&hub.anonymous(), NEWS_EVENTS, 401),
        (&agent, "/api/v1/channel-tokens", 403),
        (&agent, "/mcp", 403),
        (&agent, "/api/v1/public-expressions", 401),
        (&browser, "/api/v1/tickets", 413),
    ] {
        let mut request = Unfinished::send(client, &format!("POST {path}"), 8 * MIB, b"{").await;
        assert_eq!(request.status().await, status, "{path}");
    }
}

#[tokio::test]
async fn unfinished_bodies_take_only_their_caller_s_share() {
    let hub = start(&["--max-request-bytes", "1MiB", "--max-incoming-bytes", "4MiB"]).await;
    let (greedy, body) = (publisher(&hub, "greedy"), json!({ "data": "x".repeat(MIB - 100) }).to_string());
    let mut unfinished = Vec::new();
    for count in 1..=2 {
        unfinished
            .push(Unfinished::send(&greedy, &format!("POST {NEWS_EVENTS}"), MIB, body.as_bytes()).await);
        reaches(&hub, "incoming_bytes", (count * (body.len() - (64 << 10))) as u64).await;
    }
    assert_eq!(greedy.post(NEWS_EVENTS, &body).await.refusal(), (429, "share_exceeded"));
    publisher(&hub, "other").post(NEWS_EVENTS, &body).await.ok();
}

#[tokio::test]
async fn one_publisher_fills_only_half_of_a_channel_s_queue() {
    let redis = RedisServer::start(&[]);
    let hub = start(&["--redis", &redis.url(), "--max-queued-writes", "8"]).await;
    publish(&hub, "before").await;
    redis.run(&["CLIENT", "PAUSE", "60000", "WRITE"]).await;
    let (mut greedy, other) = (publisher(&hub, "greedy").socket().await, publisher(&hub, "other"));
    for _ in 0..20 {
        greedy
            .send(json!({ "type": "call", "method": "POST", "path": NEWS_EVENTS, "body": { "data": 1 } }))
            .await;
    }
    reaches(&hub, "queued_writes", 4).await;
    let unpause = async {
        reaches(&hub, "queued_writes", 5).await;
        redis.run(&["CLIENT", "UNPAUSE"]).await;
    };
    tokio::join!(other.post(NEWS_EVENTS, batch([2])), unpause).0.ok();
}

#[tokio::test]
async fn descriptors_are_left_for_other_callers_for_probes_and_for_the_admin() {
    let few_files = ["sh", "-c", r#"ulimit -n 256 && exec "$@""#, "sh"];
    let hub = Hub::start_with(Setup::flags(&["--jwt-secret", JWT_SECRET]).through(&few_files)).await;
    let (mut streams, mut opened) = (Vec::new(), Vec::new());
    for sub in ["ada", "bo", "cy"] {
        let client = reader(&hub, sub);
        let before = streams.len();
        while client.get("/poll?stream=bar").await.status == 200 {
            streams.push(soon(client.request(Method::GET, "/sse?stream=bar").send()).await.unwrap());
        }
        opened.push(streams.len() - before);
    }
    assert_eq!(opened, [48, 24, 12]);

    let mut silent = Vec::new();
    for _ in 0..400 {
        silent.push(soon(TcpStream::connect(&hub.address)).await.unwrap());
    }
    hub.anonymous().get("/ready").await.ok();
    publish(&hub, 1).await;
    reader(&hub, "newcomer").get(READ).await.ok();
    assert_eq!(metric(&hub, r#"connections{transport="sse"}"#).await, 84, "no stream made way");
}

#[tokio::test]
async fn an_owner_s_slow_uploads_take_half_of_the_places_and_end_with_a_ban() {
    let hub = Hub::start(&["--max-uploads", "4"]).await;
    let Team { ada, lead, coder } = Team::at(&hub).await;
    let (bytes, mut trickling) = (b"some bytes", Vec::new());
    for name in ["one", "two"] {
        let link = coder.announce(name, bytes).await.link;
        trickling.push(Unfinished::send(&hub.anonymous(), &format!("PUT {link}"), bytes.len(), b"s").await);
    }
    // An upload with other bytes than were announced can be tried again.
    let third = lead.announce("three", bytes).await;
    let probe = async || Answer::to(hub.anonymous().request(Method::PUT, &third.link).body("other")).await;
    until(async || probe().await.refusal() == (429, "share_exceeded")).await;
    let colleague = ada.colleague(&hub, "bo").await;
    colleague.announce("four", bytes).await.put(&hub, bytes.to_vec()).await.ok();

    hub.admin()
        .post("/api/v1/ops/workspace/members", json!({ "action": "ban", "member": coder.id }))
        .await
        .ok();
    for upload in &mut trickling {
        assert_eq!(upload.status().await, 401);
    }
    third.put(&hub, bytes.to_vec()).await.ok();
}

#[tokio::test]
async fn one_side_cannot_fill_a_room_that_it_shares() {
    let hub = Hub::start(&["--max-room-bytes", "100"]).await;
    let Team { ada, lead, coder } = Team::at(&hub).await;
    let file = json!({ "path": "plan.md", "content": "x".repeat(20) });
    let colleague = ada.colleague(&hub, "bo").await;
    for (writer, expected) in
        [(&lead, "ok"), (&coder, "ok"), (&ada, "ok"), (&lead, "share_exceeded"), (&colleague, "ok")]
    {
        assert_eq!(writer.outcome("write_file", file.clone()).await, expected);
    }
}

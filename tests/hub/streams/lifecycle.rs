//! A hub's first start, its probes, and its stop.

use serde_json::json;

use crate::support::{
    Follower, Hub, Setup, Transport,
    fixtures::{NEWS, NEWS_EVENTS, assert_mentions, publish, publish_on, stored_events, waiting_poll},
    soon,
};

#[tokio::test]
async fn the_admin_token_is_shown_once_and_never_stored() {
    let mut hub = Hub::start_with(Setup::default().variable("TIDEWIRE_ADMIN_TOKEN", "")).await;
    let token = hub.printed.split_once("TIDEWIRE_TOKEN=").unwrap().1.trim().to_owned();
    publish_on(&hub.with_token(&token), "news", "words that are stored").await;
    hub.crash().await;
    assert!(hub.stores("words that are stored") && !hub.stores(&token));

    hub.resume().await;
    assert_eq!(hub.printed, "");
    publish_on(&hub.with_token(&token), "news", "again").await;
}

#[tokio::test]
async fn probes_and_the_guide_need_no_token() {
    let hub = Hub::start(&[]).await;
    assert_eq!(hub.anonymous().get("/health").await.ok()["status"], "up");
    assert_eq!(hub.anonymous().get("/ready").await.ok()["status"], "ready");
    let guide = hub.anonymous().get("/llms.txt").await;
    assert_mentions(guide.headers["content-type"].to_str().unwrap(), "text/plain");
    for words in
        [&format!("{}/poll?stream=", hub.url()), &format!("ws://{}/ws", hub.address), "/api/v1/channels/"]
    {
        assert_mentions(&guide.text, words);
    }
    assert!(!guide.text.contains("{{"), "{}", guide.text);
}

#[tokio::test]
async fn sigterm_closes_sockets_with_1012_ends_streams_and_polls_and_exits_0() {
    let mut hub = Hub::start(&["--max-anonymous-connections", "1"]).await;
    let head = publish(&hub, "before").await;
    let mut socket = hub.admin().socket().await;
    socket.subscribe(NEWS, None).await;
    let mut stream = Follower::open(&hub.admin(), Transport::Sse, NEWS, None).await;
    stream.next().await;
    let poll = waiting_poll(&hub.anonymous(), &format!("/poll?stream={NEWS}&cursor={head}&wait=55")).await;

    // Each hangs up when it is told to, as a client would.
    let socket = async move { assert_eq!(socket.next().await, json!({ "type": "close", "code": 1012 })) };
    let stream = async move { assert!(soon(stream.try_next()).await.is_err()) };
    let (status, (), ()) = tokio::join!(hub.stop(), socket, stream);
    assert_eq!(status.code(), Some(0));
    assert_eq!(poll.await.unwrap().ok(), json!({ "frames": [], "cursor": head, "caught_up": true }));
}

#[tokio::test]
async fn sigterm_answers_every_write_that_it_stores() {
    let mut hub = Hub::start(&["--max-calls", "16"]).await;
    let mut socket = hub.admin().socket().await;
    for n in 0..400 {
        socket
            .send(json!({ "type": "call", "method": "POST", "path": NEWS_EVENTS, "body": { "data": n } }))
            .await;
    }
    let mut frame = socket.next().await;
    let answers = async move {
        let mut answered = 0;
        while frame["type"] == "result" {
            assert_eq!(frame["status"], 200);
            (answered, frame) = (answered + 1, socket.next().await);
        }
        assert_eq!(frame["code"], 1012);
        answered
    };
    let (status, answered) = tokio::join!(hub.stop(), answers);
    assert_eq!(status.code(), Some(0));
    hub.resume().await;
    assert_eq!(stored_events(&hub).await.len(), answered);
}

#[tokio::test]
async fn a_reader_that_takes_no_bytes_cannot_hold_up_a_stop() {
    let mut hub = Hub::start(&["--peer-timeout", "1h"]).await;
    let _stalled = Follower::open(&hub.anonymous(), Transport::WebSocket, NEWS, None).await;
    publish(&hub, "x".repeat(1_000_000)).await;
    assert_eq!(hub.stop().await.code(), Some(0));
}

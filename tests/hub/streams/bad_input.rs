//! Mistakes get an error that names them, and cost nothing that was going well.

use reqwest::{Body, Method};
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::support::{
    ADMIN, Answer, Hub,
    fixtures::{NEWS, NEWS_EVENTS, assert_has, assert_mentions, publish, stored_data},
    soon, text,
};

/// An event whose body nests `depth` levels.
fn nested(depth: usize) -> String {
    format!(r#"{{"data":{}{}}}"#, "[".repeat(depth - 1), "]".repeat(depth - 1))
}

#[tokio::test]
async fn a_bad_body_is_refused_by_name_and_stores_nothing() {
    let hub = Hub::start(&["--max-event-bytes", "1000"]).await;
    for (body, refusal, words) in [
        (r#"{"data":"#.into(), (400, "invalid_json"), "column 8"),
        (r#"{"data":1} and more"#.into(), (400, "invalid_json"), "trailing"),
        (r#"[{"data":1},"#.into(), (400, "invalid_json"), "column 12"),
        ("data=1".into(), (400, "invalid_json"), "not valid JSON"),
        (String::new(), (400, "invalid_body"), "`data`"),
        ("7".into(), (400, "invalid_body"), "object"),
        (r#"{"data":1,"name":7}"#.into(), (400, "invalid_body"), "`name`"),
        (json!({ "data": "x".repeat(999) }).to_string(), (413, "too_large"), "1000"),
        (nested(65), (400, "too_deep"), "64"),
        (nested(100_000), (400, "too_deep"), "64"),
    ] {
        let answer = hub.admin().post(NEWS_EVENTS, &body).await;
        assert_eq!(answer.refusal(), refusal, "{body:.80}");
        assert_mentions(&answer.text, words);
    }
    let not_text = hub.admin().request(Method::POST, NEWS_EVENTS).body(&b"{\"data\":\"\xff\"}"[..]);
    assert_eq!(Answer::to(not_text).await.refusal(), (400, "invalid_json"));
    assert_eq!(stored_data(&hub).await, json!([]));

    hub.admin().post(NEWS_EVENTS, nested(64)).await.ok();
    publish(&hub, "x".repeat(998)).await;
}

#[tokio::test]
async fn an_oversized_request_is_refused_whether_or_not_it_declares_its_length() {
    let hub = Hub::start(&["--max-request-bytes", "1000"]).await;
    let body = json!({ "data": "x".repeat(20_000) }).to_string();
    let chunked = Body::wrap_stream(futures::stream::iter([std::io::Result::Ok(body.clone())]));
    for body in [body.into(), chunked] {
        let answer = Answer::to(hub.admin().request(Method::POST, NEWS_EVENTS).body(body)).await;
        assert_eq!(answer.refusal(), (413, "too_large"));
        assert_mentions(&answer.text, "1000");
    }
    assert_eq!(stored_data(&hub).await, json!([]));
}

#[tokio::test]
async fn a_bad_url_is_refused_by_name() {
    let hub = Hub::start(&[]).await;
    for (path, refusal, words) in [
        ("/nowhere".into(), (404, "no_route"), "/llms.txt"),
        (NEWS_EVENTS.into(), (405, "method_not_allowed"), "GET"),
        ("/ws".into(), (426, "upgrade_required"), "WebSocket"),
        ("/sse".into(), (400, "missing_stream"), "stream=NAME"),
        ("/sse?stream=nonsense".into(), (404, "unknown_stream"), "nonsense"),
        ("/poll?stream=nonsense".into(), (404, "unknown_stream"), "channel"),
        ("/history?stream=channel:a*b".into(), (400, "invalid_channel"), "a*b"),
        (format!("/poll?stream=channel:{}", "a".repeat(256)), (400, "invalid_channel"), "255"),
        (format!("/poll?stream={NEWS}&wait=long"), (400, "invalid_query"), "`wait`"),
        (format!("/poll?stream={NEWS}&wait=NaN"), (400, "invalid_query"), "`wait`"),
        (format!("/poll?stream={NEWS}&limit=0"), (400, "invalid_query"), "`limit`"),
        (format!("/sse?stream={NEWS}&max_replay=-1"), (400, "invalid_query"), "`max_replay`"),
        (format!("/history?stream={NEWS}&before=then"), (400, "invalid_query"), "`before`"),
    ] {
        let answer = hub.admin().get(&path).await;
        assert_eq!(answer.refusal(), refusal, "{path}");
        assert_mentions(&answer.text, words);
    }
}

#[tokio::test]
async fn a_bad_frame_gets_an_error_and_the_socket_goes_on() {
    let hub = Hub::start(&["--max-subscriptions", "2"]).await;
    let mut socket = hub.admin().socket().await;
    socket.subscribe(NEWS, None).await;
    for broken in ["{".into(), String::new(), "[".repeat(100_000)] {
        socket.send(broken).await;
        assert_has(&socket.next().await, json!({ "type": "error", "code": "invalid_json" }));
    }
    for (frame, code, words) in [
        (json!({ "type": "dance" }), "unknown_frame", "dance"),
        (json!({ "type": "subscribe" }), "invalid_frame", "`stream`"),
        (json!({ "type": "subscribe", "stream": "nonsense" }), "unknown_stream", "nonsense"),
        (json!({ "type": "subscribe", "stream": NEWS }), "already_subscribed", NEWS),
        (json!({ "type": "unsubscribe", "stream": "channel:a" }), "not_subscribed", "channel:a"),
        (json!({ "type": "call", "method": "GET", "path": "health" }), "invalid_frame", "`path`"),
    ] {
        let error = socket.ask(frame).await;
        assert_has(&error, json!({ "type": "error", "code": code }));
        assert_mentions(&text(&error["message"]), words);
    }
    for path in ["/ws".into(), format!("/sse?stream={NEWS}")] {
        assert_eq!(socket.call("GET", &path, json!(null)).await["body"]["error"]["code"], "not_callable");
    }
    socket
        .send(format!(
            r#"{{"type":"call","method":"POST","path":"{NEWS_EVENTS}","body":{}}}"#,
            nested(100_000)
        ))
        .await;
    assert_eq!(socket.next().await["body"]["error"]["code"], "too_deep");
    socket.subscribe("channel:a", None).await;
    assert_eq!(socket.subscribe("channel:b", None).await["code"], "too_many_subscriptions");

    publish(&hub, "still following").await;
    assert_eq!(socket.next().await["data"], "still following");
}

#[tokio::test]
async fn an_oversized_message_closes_with_1009_after_the_earlier_writes_are_answered() {
    let hub = Hub::start(&["--max-request-bytes", "1000"]).await;
    let mut socket = hub.admin().socket().await;
    for data in ["small".into(), "x".repeat(500_000)] {
        socket
            .send(json!({ "type": "call", "method": "POST", "path": NEWS_EVENTS, "body": { "data": data } }))
            .await;
    }
    assert_eq!(socket.next().await["status"], 200);
    assert_eq!(socket.next().await, json!({ "type": "close", "code": 1009 }));
    assert_eq!(stored_data(&hub).await, json!(["small"]));
}

#[tokio::test]
async fn a_request_that_stops_halfway_is_ended_and_stores_nothing() {
    let hub = Hub::start(&["--header-timeout", "2s", "--peer-timeout", "2s"]).await;
    let head = format!("POST {NEWS_EVENTS} HTTP/1.1\r\nHost: hub\r\nAuthorization: Bearer {ADMIN}\r\n");
    let answer_to = async |sent: String| {
        let (mut socket, mut answer) = (TcpStream::connect(&hub.address).await.unwrap(), String::new());
        socket.write_all(sent.as_bytes()).await.unwrap();
        soon(socket.read_to_string(&mut answer)).await.unwrap();
        answer
    };
    let (_, in_the_body) = tokio::join!(
        answer_to(head.clone()),
        answer_to(format!("{head}Content-Length: 99\r\n\r\n{{\"data\":1}}"))
    );
    assert_mentions(&in_the_body, "body_timeout");
    assert_eq!(stored_data(&hub).await, json!([]));
}

//! What a browser and a proxy need from the hub.

use reqwest::{Method, RequestBuilder, header::HeaderMap};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::support::{
    Answer, Client, Hub,
    fixtures::{NEWS, NEWS_EVENTS, assert_mentions, publish_each},
    soon,
};

const ELSEWHERE: &str = "https://page.example";

/// The headers of a 200, and its body at least as far as `words`.
async fn read_until(request: RequestBuilder, words: &str) -> (HeaderMap, String) {
    soon(async {
        let (mut response, mut body) = (request.send().await.unwrap(), String::new());
        assert_eq!(response.status(), 200);
        while !body.contains(words) {
            body += str::from_utf8(&response.chunk().await.unwrap().expect("the stream goes on")).unwrap();
        }
        (response.headers().clone(), body)
    })
    .await
}

fn follow(hub: &Hub, query: &str) -> RequestBuilder {
    hub.anonymous().request(Method::GET, &format!("/sse?stream={NEWS}{query}"))
}

#[tokio::test]
async fn last_event_id_wins_over_the_cursor_in_the_url() {
    let hub = Hub::start(&[]).await;
    let cursors = publish_each(&hub, ["apple", "pear", "plum"]).await;
    let request = follow(&hub, &format!("&cursor={}", cursors[0])).header("last-event-id", &cursors[1]);
    let (_, body) = read_until(request, "plum").await;
    assert!(!body.contains("pear"), "{body}");
}

#[tokio::test]
async fn the_answer_to_a_reconnect_restates_its_id_before_any_block_ends() {
    let hub = Hub::start(&["--max-anonymous-connections", "1"]).await;
    let cursors = publish_each(&hub, ["apple"]).await;
    let reconnect = || follow(&hub, "").header("last-event-id", &cursors[0]);
    let mut admitted = reconnect().send().await.unwrap();
    let opening = String::from_utf8(soon(admitted.chunk()).await.unwrap().unwrap().into()).unwrap();
    let turned_away = Answer::to(reconnect()).await.text;
    assert_mentions(&turned_away, "too_many_connections");
    for body in [opening, turned_away] {
        assert!(body.starts_with(&format!("id: {}\nretry: ", cursors[0])), "{body}");
    }
}

/// The head and the body of a stream, to the end that stopping the hub gives it.
async fn whole_answer(version: &str) -> (String, String) {
    let mut hub = Hub::start(&[]).await;
    let (mut socket, mut answer) = (TcpStream::connect(&hub.address).await.unwrap(), Vec::new());
    let request = format!("GET /sse?stream={NEWS} HTTP/{version}\r\nHost: hub\r\n\r\n");
    socket.write_all(request.as_bytes()).await.unwrap();
    answer.push(soon(socket.read_u8()).await.unwrap());
    tokio::join!(hub.stop(), async {
        soon(socket.read_to_end(&mut answer)).await.unwrap();
        drop(socket);
    });
    let (head, body) = str::from_utf8(&answer).unwrap().split_once("\r\n\r\n").unwrap();
    (head.into(), body.into())
}

#[tokio::test]
async fn each_event_is_a_chunk_and_a_last_chunk_ends_the_body() {
    let (head, body) = whole_answer("1.1").await;
    assert_mentions(&head, "transfer-encoding: chunked");
    let [hello_length, hello, length, subscribed, "0", "", ""] = Vec::from_iter(body.split("\r\n"))[..]
    else {
        panic!("{body:?}")
    };
    assert_eq!([hello_length, length], [hello, subscribed].map(|event| format!("{:x}", event.len())));
    assert!(hello.starts_with("retry: ") && hello.contains("\ndata: {\"type\":\"hello\""), "{hello:?}");
    assert_eq!(hello.matches("\n\n").count(), 1, "{hello:?}");
}

#[tokio::test]
async fn for_http_1_0_a_stream_has_no_chunks_and_no_length() {
    let (head, body) = whole_answer("1.0").await;
    assert!(!head.contains("transfer-encoding") && !head.contains("content-length"), "{head}");
    assert!(body.starts_with("retry: ") && body.ends_with("}\n\n") && !body.contains('\r'), "{body:?}");
}

#[tokio::test]
async fn no_character_that_some_reader_takes_for_a_line_break_is_sent_as_it_is() {
    let hub = Hub::start(&[]).await;
    publish_each(&hub, ["a\u{85}b\u{2028}c\u{2029}d\u{b}é"]).await;
    let (_, body) = read_until(follow(&hub, "&cursor=start"), "é").await;
    assert_mentions(&body, r#""data":"a\u0085b\u2028c\u2029d\u000bé""#);
}

#[tokio::test]
async fn a_browser_s_login_to_a_proxy_is_passed_over() {
    let hub = Hub::start(&[]).await;
    read_until(follow(&hub, "").basic_auth("ada", Some("proxy's password")), "subscribed").await;
    let private = hub.anonymous().request(Method::GET, "/sse?stream=channel:private");
    assert_eq!(Answer::to(private.basic_auth("ada", Some("x"))).await.refusal(), (401, "unauthorized"));
}

#[tokio::test]
async fn a_parameter_with_two_values_is_refused_by_name() {
    let hub = Hub::start(&[]).await;
    for (path, name) in [
        ("/sse?stream=bar&stream=sea", "`stream`"),
        ("/poll?stream=bar&cursor=start&cursor=0-000000000000", "`cursor`"),
        ("/history?stream=bar&limit=1&limit=2", "`limit`"),
        ("/api/v1/public/feed?limit=1&limit=2", "`limit`"),
        ("/api/v1/ops/spaces?prefix=a&prefix=b", "`prefix`"),
    ] {
        let answer = hub.admin().get(path).await;
        assert_eq!(answer.status, 400, "{path}");
        assert_mentions(&answer.text, &format!("{name} is given more than once"));
    }
    hub.admin().get("/poll?stream=bar&stream=bar&names=a&names=b").await.ok();
}

#[tokio::test]
async fn a_stale_last_event_id_is_told_inside_a_200() {
    let hub = Hub::start(&[]).await;
    let (_, body) = read_until(follow(&hub, "").header("last-event-id", "stale"), "invalid_cursor").await;
    assert_mentions(&body, "resync_required");
}

#[tokio::test]
async fn a_quiet_stream_is_kept_open_through_proxies_and_readable_from_any_page() {
    let hub = Hub::start(&["--peer-timeout", "3s"]).await;
    let (headers, body) =
        read_until(follow(&hub, "").header("origin", ELSEWHERE), "\n: ping\n: ping\n").await;
    assert_mentions(headers["content-type"].to_str().unwrap(), "text/event-stream");
    assert_mentions(headers["cache-control"].to_str().unwrap(), "no-transform");
    assert_eq!(headers["x-accel-buffering"], "no");
    assert_eq!(headers["access-control-allow-origin"], "*");
    assert_mentions(&body, r#""ping_seconds":1"#);
    assert_mentions(&body, r#""protocol":1"#);
}

#[tokio::test]
async fn overload_is_told_inside_a_200_with_a_jittered_retry() {
    let hub = Hub::start(&["--max-anonymous-connections", "1"]).await;
    let _only_place = hub.anonymous().socket().await;
    let mut waits = Vec::new();
    for _ in 0..5 {
        let answer = Answer::to(follow(&hub, "")).await;
        assert_eq!(answer.status, 200);
        assert_mentions(answer.headers["content-type"].to_str().unwrap(), "text/event-stream");
        assert_mentions(&answer.text, "too_many_connections");
        let wait = answer.text.lines().find_map(|line| line.strip_prefix("retry: "));
        waits.push(wait.unwrap().parse::<u32>().unwrap());
    }
    assert!(waits.iter().any(|&wait| wait != waits[0]), "{waits:?}");
}

#[tokio::test]
async fn a_preflight_allows_the_headers_that_clients_send() {
    let hub = Hub::start(&[]).await;
    for (method, path, headers) in [
        ("GET", "/sse", "authorization,cache-control,last-event-id"),
        ("POST", NEWS_EVENTS, "authorization,content-type,idempotency-key"),
    ] {
        let request = hub.anonymous().request(Method::OPTIONS, path).header("origin", ELSEWHERE);
        let request = request.header("access-control-request-method", method);
        let answer = Answer::to(request.header("access-control-request-headers", headers)).await;
        assert_eq!(answer.status, 200);
        assert_eq!(answer.headers["access-control-allow-origin"], "*");
        assert_eq!(answer.headers["access-control-allow-methods"], method);
        assert_eq!(answer.headers["access-control-allow-headers"], headers);
    }
}

#[tokio::test]
async fn a_page_elsewhere_writes_with_a_token_or_from_an_allowed_origin() {
    let hub = Hub::start(&["--allow-origin", "https://friend.example/"]).await;
    let write = async |client: Client, origin| {
        Answer::to(client.request(Method::POST, NEWS_EVENTS).header("origin", origin).body(r#"{"data":1}"#))
            .await
    };
    let with_token = write(hub.admin(), ELSEWHERE).await;
    assert_eq!(with_token.status, 200);
    assert_eq!(with_token.headers["access-control-expose-headers"], "*");

    let without_token = async |path, origin| {
        let request = hub.anonymous().request(Method::POST, path).header("origin", origin);
        Answer::to(request.body(r#"{"name":"Page","access_code":"LB-0"}"#)).await.refusal().1.to_owned()
    };
    assert_eq!(without_token("/api/v1/agents/register", ELSEWHERE).await, "origin_not_allowed");
    // These get as far as the venue's own rule: an allowed origin, and a POST that only reads.
    assert_eq!(
        without_token("/api/v1/agents/register", "https://friend.example").await,
        "invalid_access_code"
    );
    assert_eq!(without_token("/api/v1/bar/highlights", ELSEWHERE).await, "invalid_access_code");
}

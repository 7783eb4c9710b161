//! Answers and request bodies in gzip.

use std::io::{Read, Write};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use reqwest::Method;
use serde_json::json;

use crate::support::{
    Answer, Hub,
    fixtures::{NEWS, NEWS_EVENTS, publish, stored_data},
};

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[tokio::test]
async fn history_polls_and_pages_are_compressed_for_those_who_accept_it() {
    let hub = Hub::start(&[]).await;
    publish(&hub, "word ".repeat(2000)).await;
    let paths = [
        format!("/history?stream={NEWS}"),
        format!("/poll?stream={NEWS}&cursor=start"),
        "/web/console/inspector.js".into(),
    ];
    for path in paths {
        let plain = hub.anonymous().get(&path).await.text;
        for (accepted, is_compressed) in
            [("br, GZIP", true), ("*", true), ("gzip;q=0, *", false), ("br", false)]
        {
            let answer =
                hub.anonymous().request(Method::GET, &path).header("accept-encoding", accepted).send();
            let answer = answer.await.unwrap();
            assert_eq!(answer.headers().contains_key("content-encoding"), is_compressed, "{path} {accepted}");
            assert!(answer.headers().get_all("vary").iter().any(|name| name == "accept-encoding"));
            let (bytes, mut text) = (answer.bytes().await.unwrap(), String::new());
            if is_compressed {
                GzDecoder::new(&bytes[..]).read_to_string(&mut text).unwrap();
                assert!(text == plain && bytes.len() < plain.len(), "{path}");
            }
        }
    }
}

#[tokio::test]
async fn a_body_may_be_compressed_within_the_same_limits() {
    let hub = Hub::start(&[]).await;
    let (admin, event) = (hub.admin(), gzip(r#"{"data":"small"}"#));
    let send = |coding, body| {
        Answer::to(admin.request(Method::POST, NEWS_EVENTS).header("content-encoding", coding).body(body))
    };
    assert_eq!(send("gzip", gzip(&" ".repeat(20 << 20))).await.refusal(), (413, "too_large"));
    assert_eq!(send("gzip", event[..event.len() - 4].to_vec()).await.refusal(), (400, "invalid_body"));
    assert_eq!(send("br", event.clone()).await.refusal(), (415, "unsupported_encoding"));
    send("GZIP", event).await.ok();
    assert_eq!(stored_data(&hub).await, json!(["small"]));
}

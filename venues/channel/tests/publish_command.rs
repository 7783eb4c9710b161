use serde_json::{Value, json};

use crate::{
    commands::{process::Process, relay::Relay, snapshot, stored},
    support::{ADMIN, Hub, until},
};

fn numbers(range: std::ops::Range<u32>) -> String {
    range.map(|number| format!("{number}\n")).collect()
}

#[tokio::test]
async fn lines_are_stored_once_even_if_the_hub_crashes_before_its_answer_arrives() {
    let mut hub = Hub::start(&[]).await;
    let (relay, mut watcher) = (Relay::to(&hub).await, hub.admin().socket().await);
    watcher.subscribe("channel:news", None).await;
    let mut publish = Process::at(&relay.url, ADMIN, &["publish", "news"]);
    relay.greeted().await;
    relay.deafen();
    publish.feed(numbers(0..10)).await;
    assert_eq!(watcher.next().await["data"], 0);
    publish.feed(numbers(10..2500)).await;
    hub.crash().await;
    relay.cut();
    hub.resume().await;
    assert!(publish.output().await.starts_with("Stored 2500 events"));
    assert_eq!(stored(&hub, "news").await, (0..2500).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_rate_limit_slows_publishing_and_loses_nothing() {
    let hub = Hub::start(&["--events-per-second", "1000"]).await;
    let mut publish = Process::admin(&hub, &["publish", "news", "--json"]);
    publish.feed(numbers(0..2500)).await;
    assert_eq!(serde_json::from_str::<Value>(&publish.output().await).unwrap()["stored"], 2500);
    assert_eq!(stored(&hub, "news").await, (0..2500).collect::<Vec<_>>());
}

#[tokio::test]
async fn digits_and_key_order_come_out_as_they_went_in() {
    const DATA: &str = r#"{"z":12345678901234567890123,"a":[1.10,1e400,-0]}"#;
    let hub = Hub::start(&[]).await;
    Process::admin(&hub, &["publish", "channel:news", DATA]).output().await;
    let mut publish = Process::admin(&hub, &["publish", "news"]);
    publish.feed(format!("{DATA}\n{DATA}\n")).await;
    publish.output().await;
    for format in [&["--json"][..], &[]] {
        let arguments = [&["tail", "channel:news", "--cursor=start", "--count=3"], format].concat();
        assert_eq!(Process::admin(&hub, &arguments).output().await.matches(DATA).count(), 3);
    }
}

#[tokio::test]
async fn what_is_not_json_is_a_string_unless_it_was_meant_to_be() {
    let hub = Hub::start(&[]).await;
    for data in [&["high tide"][..], &["007"], &["-5"], &["42", "--text"], &["[INFO] up", "--text"]] {
        Process::admin(&hub, &[&["publish", "news"], data].concat()).output().await;
    }
    Process::admin(&hub, &["publish", "news", "{a:1}"]).error_with(&["JSON", "--text"]).await;
    assert_eq!(json!(stored(&hub, "news").await), json!(["high tide", "007", -5, "42", "[INFO] up"]));
}

#[tokio::test]
async fn a_file_from_windows_reads_like_any_other() {
    let hub = Hub::start(&[]).await;
    let mut publish = Process::admin(&hub, &["publish", "news"]);
    publish.feed("\u{feff}{\"a\":1}\r\n\r\n  \r\n  indented\r\nunended").await;
    assert!(publish.output().await.starts_with("Stored 3 events in channel:news"));
    assert_eq!(json!(stored(&hub, "news").await), json!([{ "a": 1 }, "  indented", "unended"]));
}

#[tokio::test]
async fn a_bad_line_is_named_and_just_the_lines_before_it_are_stored() {
    let hub = Hub::start(&["--max-event-bytes", "100"]).await;
    for (channel, bad) in [("broken", &b"{\"a\":"[..]), ("binary", b"\xff"), ("large", &[b'x'; 200])] {
        let mut publish = Process::admin(&hub, &["publish", channel]);
        publish.feed([b"1\n\n2\n3\n", bad, b"\n4\n"].concat()).await;
        publish.error_with(&["line 5:", "stored 3 events"]).await;
        assert_eq!(stored(&hub, channel).await, [1, 2, 3]);
    }
}

#[tokio::test]
async fn batches_shrink_to_fit_a_hub_with_a_small_request_limit() {
    let hub = Hub::start(&["--max-request-bytes", "2KiB"]).await;
    let mut publish = Process::admin(&hub, &["publish", "news"]);
    publish.feed(numbers(0..500)).await;
    publish.output().await;
    assert_eq!(stored(&hub, "news").await, (0..500).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_key_sets_an_entry_to_the_data_or_to_each_line() {
    let hub = Hub::start(&[]).await;
    Process::admin(&hub, &["publish", "board", "--key", " title ", "Tides"]).output().await;
    let mut publish = Process::admin(&hub, &["publish", "board", "--key=progress"]);
    publish.feed("10\r\n{\"done\":1.0}\r\n").await;
    publish.output().await;
    let entries = snapshot(&hub, "board").await["entries"].take();
    assert_eq!(
        json!([entries["title"]["data"], entries["progress"]["data"]]),
        json!(["Tides", { "done": 1.0 }])
    );

    Process::admin(&hub, &["publish", "typing", "--key=ada", "true", "--lease=1s"]).output().await;
    until(async || stored(&hub, "typing").await == [json!(true), Value::Null]).await;
}

#[tokio::test]
async fn flags_that_do_not_fit_are_named_and_nothing_is_stored() {
    let hub = Hub::start(&[]).await;
    for (flags, cause) in [
        (&["--append"][..], "--key"),
        (&["1", "--key=k", "--append"], "cannot be used with"),
        (&["1", "--key= "], "must not be empty"),
        (&["1", "--lease=5s"], "--key"),
        (&["1", "--key=k", "--lease=2h"], "1s to 1h"),
        (&["--key=a\tb", "--append"], "control characters"),
    ] {
        Process::admin(&hub, &[&["publish", "news"], flags].concat()).error_with(&[cause]).await;
    }
    assert_eq!(snapshot(&hub, "news").await, json!({}));
}

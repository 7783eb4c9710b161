//! What `tail` shows of a channel's entries, presence and end.

use serde_json::{Value, json};

use super::{SECRET, post, process::Process, put, token};
use crate::support::Hub;

async fn append(hub: &Hub, key: &str, text: &str) -> String {
    post(hub, "news", json!({ "key": key, "op": "append", "data": text })).await
}

async fn end(hub: &Hub, key: &str) {
    post(hub, "news", json!({ "key": key, "op": "end" })).await;
}

fn tail(hub: &Hub, flags: &[&str]) -> Process {
    Process::admin(hub, &[&["tail", "channel:news"], flags].concat())
}

/// Its lines, without the times and cursors of events.
async fn shown(tail: Process) -> Vec<String> {
    let bare = |line: &str| {
        let is_event = line.starts_with(|first: char| first.is_ascii_digit());
        if is_event { line.splitn(3, "  ").last().unwrap() } else { line }.to_owned()
    };
    tail.output().await.lines().map(bare).collect()
}

#[tokio::test]
async fn a_text_goes_on_from_the_snapshot_and_is_not_repeated_at_its_end() {
    let hub = Hub::start(&[]).await;
    append(&hub, "answer", "The tide\r\nis ").await;
    let mut tail = tail(&hub, &["--count=4"]);
    tail.notice_with("following").await;
    for piece in ["hi", "", "gh."] {
        append(&hub, "answer", piece).await;
    }
    end(&hub, "answer").await;
    assert_eq!(
        shown(tail).await,
        [
            "-- entry: answer  streaming  null",
            "  answer | The tide",
            "  answer | is high.",
            "message  end answer  done  null"
        ]
    );
}

#[tokio::test]
async fn a_text_that_began_before_the_cursor_is_shown_whole_at_its_end() {
    let hub = Hub::start(&[]).await;
    let cursor = append(&hub, "answer", "High ").await;
    append(&hub, "answer", "tide").await;
    end(&hub, "answer").await;
    let lines = shown(tail(&hub, &["--cursor", &cursor, "--count=2"])).await;
    assert_eq!(lines[1..3], ["  answer | tide", "  answer | High tide"]);
}

#[tokio::test]
async fn two_texts_at_once_stay_apart_and_do_not_take_turns_word_by_word() {
    let hub = Hub::start(&[]).await;
    let pair = [("a", "ebb "), ("b", "flow ")]
        .map(|(key, word)| json!({ "key": key, "op": "append", "data": word }));
    post(&hub, "news", pair.iter().cycle().take(200).cloned().collect()).await;
    let lines = shown(tail(&hub, &["--cursor=start", "--count=200"])).await;
    let text = |label| String::from_iter(lines.iter().filter_map(|line| line.strip_prefix(label)));
    assert_eq!((text("  a | "), text("  b | ")), ("ebb ".repeat(100), "flow ".repeat(100)));
    assert!(lines.len() < 50, "{lines:?}");
}

#[tokio::test]
async fn a_text_that_waits_for_its_turn_gets_it_although_nothing_more_happens() {
    let hub = Hub::start(&[]).await;
    for (key, text) in [("a", ""), ("b", "unended"), ("a", "waiting\n")] {
        append(&hub, key, text).await;
    }
    tail(&hub, &["--cursor=start"]).line_with("  a | waiting").await;
}

#[tokio::test]
async fn a_text_can_neither_steer_the_terminal_nor_pass_for_an_event() {
    let hub = Hub::start(&[]).await;
    append(&hub, "k\u{202e}", "\x1b[2J\r\tx\n-- resync: forged\u{9b}").await;
    let lines = shown(tail(&hub, &["--cursor=start", "--count=1"])).await;
    assert_eq!(lines[1..], [r"  k\u202e | \u001b[2J    x", r"  k\u202e | -- resync: forged\u009b"]);
}

#[tokio::test]
async fn senders_entries_presence_and_closing_are_shown() {
    let hub =
        Hub::start(&["--jwt-secret", SECRET, "--channels", r#"{ match = "news", presence = true }"#]).await;
    let ada = hub.with_token(&token("ada").await);
    let mut socket = ada.socket().await;
    socket.ask(json!({ "type": "subscribe", "stream": "channel:news", "presence": "here" })).await;
    let mut early = tail(&hub, &["--cursor=start"]);
    assert!(early.line_with("presence.joined").await.ends_with(r#""here"  by ada"#));
    let mut late = tail(&hub, &[]);
    assert_eq!(late.line_with("").await, r#"-- present: ada  "here""#);

    let events = json!([{ "data": 1 }, { "key": "k", "data": 2 }, { "key": "k", "op": "remove" }]);
    ada.post("/api/v1/channels/news/events", events).await.ok();
    for ending in ["message  1  by ada", "message  set k  2  by ada", "message  remove k  by ada"] {
        assert!(late.line_with("").await.ends_with(ending), "{ending}");
    }
    hub.admin().post("/api/v1/channels/news/close", json!({ "reason": "moved" })).await.ok();
    late.line_with(r#"channel.closed  {"reason":"moved"}"#).await;
    assert_eq!(tail(&hub, &[]).line_with("").await, "-- closed: moved");
}

#[tokio::test]
async fn a_deletion_and_an_expiry_are_told_apart() {
    let hub = Hub::start(&["--channels", r#"{ match = "brief", expire_after = "1s" }"#]).await;
    let (mut lasting, mut brief) = (tail(&hub, &[]), Process::admin(&hub, &["tail", "channel:brief"]));
    for (tail, channel) in [(&mut lasting, "news"), (&mut brief, "brief")] {
        tail.notice_with("following").await;
        put(&hub, channel, 1).await;
    }
    hub.admin().delete("/api/v1/channels/news").await.ok();
    lasting.line_with("-- resync: the channel was deleted").await;
    brief.line_with("-- resync: the channel has expired").await;
}

#[tokio::test]
async fn json_has_no_line_for_the_end_of_the_replay() {
    let hub = Hub::start(&[]).await;
    put(&hub, "news", "replayed").await;
    let mut tail = tail(&hub, &["--cursor=start", "--json", "--count=2"]);
    tail.line_with("replayed").await;
    append(&hub, "k", "live").await;
    let rest: Value = serde_json::from_str(&tail.output().await).unwrap();
    assert_eq!((&rest["op"], &rest["data"]), (&json!("append"), &json!("live")));
}

use serde_json::{Value, json};

use crate::{
    commands::{post, process::Process, relay::Relay, snapshot, stored},
    support::{ADMIN, Hub, until},
};

const APPEND: [&str; 5] = ["publish", "run", "--key", "answer", "--append"];

async fn entry(hub: &Hub) -> Value {
    snapshot(hub, "run").await["entries"]["answer"].take()
}

async fn text_and_status(hub: &Hub) -> Value {
    let entry = entry(hub).await;
    json!([entry["text"], entry["status"]])
}

/// A command whose first words are stored, and whose input is still open.
async fn begun(hub: &Hub, url: &str, flags: &[&str]) -> Process {
    let mut publish = Process::at(url, ADMIN, &[&APPEND[..], flags].concat());
    publish.feed("So far").await;
    until(async || entry(hub).await["text"] == "So far").await;
    publish
}

#[tokio::test]
async fn input_becomes_the_text_as_it_arrives_and_no_character_is_cut() {
    let hub = Hub::start(&[]).await;
    let mut publish = Process::admin(&hub, &[&APPEND[..], &["--json"]].concat());
    let (start, rest) = "\u{feff}High 🌊\r\ntide".as_bytes().split_at(10);
    publish.feed(start).await;
    until(async || text_and_status(&hub).await == json!(["High ", "streaming"])).await;
    publish.feed(rest).await;
    let done: Value = serde_json::from_str(&publish.output().await).unwrap();
    assert_eq!(text_and_status(&hub).await, json!(["High 🌊\r\ntide", "done"]));
    assert_eq!((&done["bytes"], &done["cursor"]), (&json!(15), &entry(&hub).await["cursor"]));
}

#[tokio::test]
async fn a_long_input_arrives_whole_and_an_empty_one_ends_too() {
    let (hub, long) = (Hub::start(&[]).await, "潮".repeat(20_000));
    let mut publish = Process::admin(&hub, &APPEND);
    publish.feed(&long).await;
    publish.output().await;
    assert_eq!(text_and_status(&hub).await, json!([long, "done"]));

    Process::admin(&hub, &["publish", "quiet", "--key=k", "--append"]).output().await;
    assert_eq!(snapshot(&hub, "quiet").await["entries"]["k"]["status"], "done");
}

#[tokio::test]
async fn a_text_goes_on_after_a_crash_of_the_hub() {
    let mut hub = Hub::start(&[]).await;
    let mut publish = begun(&hub, &hub.url(), &[]).await;
    hub.crash().await;
    publish.feed(", so good").await;
    hub.resume().await;
    publish.output().await;
    assert_eq!(text_and_status(&hub).await, json!(["So far, so good", "done"]));
}

#[tokio::test]
async fn text_whose_answer_is_lost_is_not_repeated() {
    let hub = Hub::start(&[]).await;
    let relay = Relay::to(&hub).await;
    let mut publish = begun(&hub, &relay.url, &[]).await;
    relay.answered(2).await;
    relay.deafen();
    publish.feed(", so").await;
    until(async || stored(&hub, "run").await.len() > 2).await;
    publish.feed(" good").await;
    relay.cut();
    publish.output().await;
    assert_eq!(text_and_status(&hub).await, json!(["So far, so good", "done"]));
}

#[tokio::test]
async fn a_silence_longer_than_the_lease_does_not_end_the_entry() {
    let hub = Hub::start(&[]).await;
    let mut publish = begun(&hub, &hub.url(), &["--lease=3s"]).await;
    until(async || stored(&hub, "run").await.iter().rev().take_while(|data| *data == "").count() >= 4).await;
    publish.feed(", so good").await;
    publish.output().await;
    assert_eq!(text_and_status(&hub).await, json!(["So far, so good", "done"]));
}

#[tokio::test]
async fn the_entry_of_a_killed_command_is_abandoned() {
    let hub = Hub::start(&[]).await;
    drop(begun(&hub, &hub.url(), &["--lease=3s"]).await);
    until(async || text_and_status(&hub).await == json!(["So far", "abandoned"])).await;
}

#[tokio::test]
async fn stop_ends_the_command_even_while_its_input_is_silent() {
    let hub = Hub::start(&[]).await;
    let mut publish = begun(&hub, &hub.url(), &["--lease=6s"]).await;
    post(&hub, "run", json!({ "key": "answer", "op": "end", "status": "cancelled" })).await;
    publish.notice_with("someone stopped this entry").await;
    assert_eq!(publish.end().await.code, Some(1));
    Process::admin(&hub, &APPEND).error_with(&["has ended as cancelled", "--key"]).await;
}

#[tokio::test]
async fn ctrl_c_cancels_the_entry_although_the_input_ends_with_it() {
    let hub = Hub::start(&[]).await;
    let publish = begun(&hub, &hub.url(), &[]).await;
    publish.interrupt();
    publish.error_with(&["interrupted", "cancelled", "stored 6 bytes"]).await;
    assert_eq!(text_and_status(&hub).await, json!(["So far", "cancelled"]));
}

#[tokio::test]
async fn bad_input_fails_the_entry_and_keeps_the_text_before_it() {
    for (bad, cause) in [
        (&b"\xffmore"[..], "not UTF-8 at byte 7"),
        (b"\xf0\x9f", "not UTF-8 at byte 7"),
        (&[b'x'; 98], "text_too_long"),
    ] {
        let hub = Hub::start(&["--max-event-bytes", "100"]).await;
        let mut publish = begun(&hub, &hub.url(), &[]).await;
        publish.feed(bad).await;
        publish.error_with(&[cause, "ended as failed"]).await;
        assert_eq!(text_and_status(&hub).await, json!(["So far", "failed"]));
    }
}

#[tokio::test]
async fn the_rest_of_a_text_does_not_bring_a_deleted_channel_back() {
    let hub = Hub::start(&[]).await;
    let mut publish = begun(&hub, &hub.url(), &[]).await;
    hub.admin().delete("/api/v1/channels/run").await.ok();
    publish.feed(", so good").await;
    publish.error_with(&["was deleted"]).await;
    assert_eq!(snapshot(&hub, "run").await, json!({}));
}

#[tokio::test]
async fn closing_the_channel_ends_the_command() {
    let hub = Hub::start(&[]).await;
    let publish = begun(&hub, &hub.url(), &[]).await;
    hub.admin().post("/api/v1/channels/run/close", "").await.ok();
    publish.error_with(&["someone closed the channel"]).await;
}

#[tokio::test]
async fn a_channel_that_has_no_room_for_another_producer_still_takes_a_text() {
    let hub = Hub::start(&["--no-rate-limits"]).await;
    let mut socket = hub.admin().socket().await;
    for id in 0..1000 {
        let producer = json!({ "id": id.to_string(), "epoch": 0, "seq": 0 });
        let path = "/api/v1/channels/run/events";
        let call = json!({ "type": "call", "method": "POST", "path": path, "body": { "data": 0 }, "producer": producer });
        assert_eq!(socket.ask(call).await["status"], 200);
    }
    begun(&hub, &hub.url(), &[]).await.output().await;
    assert_eq!(text_and_status(&hub).await, json!(["So far", "done"]));
}

//! Whatever one of the parsers accepts keeps its meaning.

use serde_json::{Value, value::RawValue};
use tidewire_protocol::{ClientFrame, Cursor, HubFrame, Timestamp, json};
use tidewire_testkit::fuzz::{round_trips, text};

#[test]
fn fuzzed_cursors_print_back() {
    let samples = ["0-000000000000", "42-00abcdef0123", " 9223372036854775807-FFFFFFFFFFFF\r\n"];
    round_trips(&samples, |text| text.parse().ok(), Cursor::to_string);
}

#[test]
fn fuzzed_timestamps_print_back_in_one_width() {
    let samples = [
        "2026-01-02T03:04:05.678Z",
        "1969-12-31 23:59:60.123456789-01:30",
        "9999-12-30T22:00:00.999+00:00[UTC]",
    ];
    let print =
        |time: &Timestamp| Some(time.to_string()).filter(|text| text.len() == samples[0].len()).unwrap();
    round_trips(&samples, |text| text.parse().ok(), print);
}

#[test]
fn fuzzed_client_frames_are_objects_and_print_back() {
    let samples = [
        r#"{"type":"ping","id":-1.5}"#,
        r#"{"type":" Auth ","id":"\u00e9","token":"tw_bar_x"}"#,
        r#"{"type":"subscribe","id":2,"stream":"channel:news","cursor":"start","max_replay":1000}"#,
        r#"{"stream":"bar","type":"unsubscribe"}"#,
        r#"{"type":"call","method":"POST","path":"/x?y=1","body":{"data":[1.10,"🌊"]},"idempotency_key":"k"}"#,
    ];
    let parse = |text: &str| {
        let (_, frame) = ClientFrame::parse(text).ok()?;
        assert!(text.trim_start().starts_with('{'));
        Some(frame.to_message(7))
    };
    round_trips(&samples, parse, String::clone);
}

#[test]
fn fuzzed_hub_frames_print_back() {
    let samples = [
        r#"{"type":"hello","protocol":1,"node":"n","ping_seconds":20}"#,
        r#"{"type":"subscribed","id":2,"stream":"bar","cursor":"1-00abcdef0123","viewer":"v","snapshot":{}}"#,
        r#"{"type":"event","stream":"s","cursor":"2-00abcdef0123","name":"n","at":"2026-01-02T03:04:05Z","data":[1]}"#,
        r#"{"type":"resync_required","stream":"s","reason":"cursor_expired","rejected_cursor":"x","cursor":"3-00abcdef0123","snapshot":1}"#,
        r#"{"type":"progress","stream":"s","cursor":"4-00abcdef0123"}"#,
        r#"{"type":"unsubscribed","id":"a","stream":"s","reason":"forbidden"}"#,
        r#"{"type":"result","status":429,"stored_at":"5-00abcdef0123","retry_after_seconds":1,"body":null}"#,
        r#"{"type":"error","code":"c","message":"m\n"}"#,
        r#"{"type":"pong","id":5}"#,
    ];
    let parse = |text: &str| Some(serde_json::to_string(&HubFrame::parse(text).ok()??).unwrap());
    round_trips(&samples, parse, String::clone);
}

#[test]
fn fuzzed_json_keeps_its_meaning_on_one_line() {
    text(
        &["{ \"a\" : [1.10, \"x \\\" y\\\\\" ],\r\n\t\"b\": { \"[\": null } }", "[ \"\\n\" ,\n[ ] ]"],
        |text| {
            let depth = json::depth(text);
            let Ok(raw) = serde_json::from_str::<&RawValue>(text) else { return false };
            let compact = json::compact(raw);
            assert!(!compact.get().contains(['\r', '\n']));
            assert_eq!(json::depth(compact.get()), depth);
            assert_eq!(compact.get().parse::<Value>().ok(), text.parse().ok());
            true
        },
    );
}

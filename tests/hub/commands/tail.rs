use serde_json::{Value, json};

use super::{process::Process, put, relay::Relay, stored};
use crate::support::{ADMIN, Hub, until};

fn data_in(output: &str) -> Vec<Value> {
    output.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["data"].clone()).collect()
}

#[tokio::test]
async fn tail_resumes_across_a_crash_with_every_event_once_and_in_order() {
    let mut hub = Hub::start(&[]).await;
    let relay = Relay::to(&hub).await;
    let mut tail = Process::at(&relay.url, ADMIN, &["tail", "channel:news", "--json", "--count", "30"]);
    assert_eq!(tail.json().await["type"], "subscribed");
    for number in 0..10 {
        put(&hub, "news", number).await;
        assert_eq!(tail.json().await["data"], number);
    }

    relay.deafen();
    for number in 10..20 {
        put(&hub, "news", number).await;
    }
    hub.crash().await;
    relay.cut();
    tail.notice_with("reconnecting").await;
    hub.resume().await;
    for number in 20..31 {
        put(&hub, "news", number).await;
    }
    assert_eq!(data_in(&tail.output().await), (10..30).collect::<Vec<_>>());
}

#[tokio::test]
async fn tail_from_the_start_says_that_earlier_events_are_gone() {
    let hub = Hub::start(&["--channels", r#"{ match = "news", retain_events = 5 }"#]).await;
    for number in 0..50 {
        put(&hub, "news", number).await;
    }
    until(async || stored(&hub, "news").await.len() < 50).await;
    Process::admin(&hub, &["tail", "channel:news", "--cursor=start"]).notice_with("no longer kept").await;
}

#[tokio::test]
async fn tail_outlasts_an_orderly_restart() {
    let mut hub = Hub::start(&[]).await;
    let mut tail = Process::admin(&hub, &["tail", "channel:news", "--count", "1"]);
    tail.notice_with("following channel:news").await;
    hub.stop().await;
    tail.notice_with("the hub is restarting").await;
    hub.resume().await;
    let cursor = put(&hub, "news", "back").await;
    assert!(tail.output().await.ends_with(&format!("Z  {cursor}  message  \"back\"\n")));
}

#[tokio::test]
async fn tail_takes_a_long_silence_for_a_dead_link() {
    let hub = Hub::start(&["--peer-timeout", "3s"]).await;
    let relay = Relay::to(&hub).await;
    let mut tail = Process::at(&relay.url, ADMIN, &["tail", "channel:news", "--json", "--count", "1"]);
    tail.json().await;
    relay.deafen();
    put(&hub, "news", "unheard").await;
    tail.notice_with("silent").await;
    assert_eq!(data_in(&tail.output().await), ["unheard"]);
}

#[tokio::test]
async fn tail_waits_for_a_hub_that_has_no_room_yet() {
    let hub = Hub::start(&["--max-anonymous-connections", "1"]).await;
    put(&hub, "public.news", "worth the wait").await;
    let occupant = hub.anonymous().socket().await;
    let mut tail =
        Process::at(&hub.url(), "", &["tail", "channel:public.news", "--cursor=start", "--count=1"]);
    tail.notice_with("too_many_connections").await;
    drop(occupant);
    assert!(tail.output().await.contains("worth the wait"));
}

#[tokio::test]
async fn tail_shows_a_resync_and_goes_on() {
    let hub = Hub::start(&[]).await;
    for number in 0..3 {
        put(&hub, "news", number).await;
    }
    let mut person = Process::admin(&hub, &["tail", "channel:news", "--cursor", "nonsense"]);
    let mut program =
        Process::admin(&hub, &["tail", "channel:news", "--cursor=start", "--max-replay=1", "--json"]);
    assert!(person.line_with("").await.starts_with("-- resync: that is not a cursor"));
    let resync = program.json().await;
    assert_eq!((&resync["reason"], &resync["snapshot"]["data"]), (&json!("too_far_behind"), &json!(2)));

    put(&hub, "news", "later").await;
    assert!(person.line_with("").await.ends_with("\"later\""));
    assert_eq!(program.json().await["data"], "later");
}

#[tokio::test]
async fn an_interrupted_tail_names_the_cursor_that_resumes_it() {
    let hub = Hub::start(&[]).await;
    let cursor = put(&hub, "news", "seen").await;
    let mut tail = Process::admin(&hub, &["tail", "channel:news", "--cursor", "start"]);
    tail.line_with("seen").await;
    tail.interrupt();
    assert!(tail.notice_with("resume with").await.ends_with(&format!("--cursor {cursor}")));
    tail.output().await;

    put(&hub, "news", "missed").await;
    let tail = Process::admin(&hub, &["tail", "channel:news", "--cursor", &cursor, "--count", "1"]);
    assert!(tail.output().await.contains("missed"));
}

#[tokio::test]
async fn a_closed_pipe_ends_tail_quietly() {
    let hub = Hub::start(&[]).await;
    let mut tail = Process::admin(&hub, &["tail", "channel:news", "--json"]);
    tail.json().await;
    tail.close_stdout();
    put(&hub, "news", 1).await;
    let ended = tail.end().await;
    assert_eq!((ended.code, &*ended.stderr), (Some(0), ""));
}

#[tokio::test]
async fn hostile_text_stays_text() {
    const HOSTILE: &str = "a\x1b[2J\x07\r\n\x7f\u{9b}31m\u{202e}\u{2066}\u{2028}é";
    let is_inert = |text: &str| text.chars().all(|each| matches!(each, ' '..='~' | 'é'));
    let hub = Hub::start(&[]).await;
    Process::admin(&hub, &["publish", "news", HOSTILE, "--name", HOSTILE]).output().await;

    let mut person = Process::admin(&hub, &["tail", "channel:news", "--cursor", "start"]);
    let line = person.line_with("").await;
    assert!(is_inert(&line) && line.matches(r"\u009b31m\u202e").count() == 2, "{line:?}");

    let mut program = Process::admin(&hub, &["tail", "channel:news", "--cursor", "start", "--json"]);
    let line = program.line_with(r#""event""#).await;
    let event: Value = serde_json::from_str(&line).unwrap();
    assert!(is_inert(&line) && event["data"] == HOSTILE && event["name"] == HOSTILE, "{line:?}");

    let error = Process::admin(&hub, &["tail", HOSTILE]).error_with(&[r"\u001b"]).await;
    assert!(is_inert(error.trim_end()), "{error:?}");
}

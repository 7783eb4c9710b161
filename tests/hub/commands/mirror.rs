use std::{
    cell::Cell,
    fs,
    io::Write,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;
use tidewire_protocol::Timestamp;

use super::{process::Process, put, stored};
use crate::support::{ADMIN, Hub, soon, text, until};

pub const NEWS: &str = "channel:news";
pub const EVENTS: &str = "/api/v1/channels/news/events";

/// A place for a copy, which does not exist yet.
pub struct Mirror {
    pub dir: PathBuf,
    _parent: TempDir,
}

impl Mirror {
    pub fn new() -> Self {
        let parent = tempfile::tempdir().unwrap();
        Self { dir: parent.path().join("copy"), _parent: parent }
    }

    pub fn start(&self, url: &str, arguments: &[&str]) -> Process {
        Process::at(url, ADMIN, &[&["mirror"], arguments, &["--dir", self.dir.to_str().unwrap()]].concat())
    }

    pub async fn sync(&self, hub: &Hub, stream: &str) -> Value {
        serde_json::from_str(&self.start(&hub.url(), &[stream, "--json"]).output().await).unwrap()
    }

    /// It names no hub, so any that is asked is the one that the copy came from.
    pub async fn ask(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.tell(&[arguments, &["--json"]].concat()).await).unwrap()
    }

    pub async fn tell(&self, arguments: &[&str]) -> String {
        self.start("", arguments).output().await
    }

    pub fn files(&self) -> Vec<PathBuf> {
        let mut files: Vec<_> = fs::read_dir(&self.dir).unwrap().map(|entry| entry.unwrap().path()).collect();
        files.sort();
        files
    }

    pub fn day_files(&self) -> Vec<PathBuf> {
        self.files().into_iter().filter(|file| file.extension().is_some_and(|it| it == "ndjson")).collect()
    }

    pub fn lines(&self) -> Vec<Value> {
        let all: String = self.day_files().iter().map(|file| fs::read_to_string(file).unwrap()).collect();
        all.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The data of each event, and the reason of each gap.
    pub fn story(&self) -> Value {
        self.lines().iter().map(|line| line.get("data").unwrap_or(&line["reason"]).clone()).collect()
    }

    pub fn committed(&self) -> Value {
        let manifest = fs::read(self.dir.join("mirror.json")).unwrap_or_default();
        serde_json::from_slice(&manifest).unwrap_or_default()
    }

    pub fn amend(&self, key: &str, value: Value) {
        let mut manifest = self.committed();
        manifest[key] = value;
        fs::write(self.dir.join("mirror.json"), manifest.to_string()).unwrap();
    }
}

pub fn batch(numbers: std::ops::Range<u64>) -> Value {
    numbers.map(|number| json!({ "data": number })).collect()
}

pub fn each(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

fn append(file: &Path, text: &str) {
    fs::OpenOptions::new().append(true).open(file).unwrap().write_all(text.as_bytes()).unwrap();
}

#[tokio::test]
async fn a_first_run_copies_all_history_and_a_snapshot_in_private_and_the_next_adds_the_rest() {
    let (hub, copy) = (Hub::start(&[]).await, Mirror::new());
    assert_eq!(copy.sync(&hub, NEWS).await["added_events"], 0);
    for start in [0, 1000, 2000] {
        hub.admin().post(EVENTS, batch(start..start + 1000)).await.ok();
    }
    let late = Mirror::new();
    assert_eq!(late.sync(&hub, NEWS).await["added_events"], 3000);
    let head = put(&hub, "news", 3000).await;
    assert_eq!(late.sync(&hub, " Channel:news").await["added_events"], 1);
    copy.sync(&hub, NEWS).await;
    assert_eq!((copy.story(), late.lines()), ((0..=3000).collect(), copy.lines()));

    let snapshot: Value = serde_json::from_slice(&fs::read(copy.dir.join("snapshot.json")).unwrap()).unwrap();
    assert_eq!((text(&snapshot["cursor"]), &snapshot["snapshot"]["data"]), (head, &json!(3000)));
    assert_eq!(fs::metadata(&copy.dir).unwrap().permissions().mode() & 0o777, 0o700);
    assert!(copy.files().iter().all(|file| !fs::read_to_string(file).unwrap().contains(ADMIN)));
}

#[tokio::test]
async fn once_ends_at_a_head_that_its_stream_does_not_show() {
    let (hub, copy) = (Hub::start(&[]).await, Mirror::new());
    hub.admin().post("/api/v1/bar/passes", "").await.ok();
    let head = hub.admin().get("/poll?stream=bar").await.ok()["cursor"].take();
    assert_ne!(head, "0-000000000000");
    let done = copy.sync(&hub, "bar").await;
    assert_eq!((&done["cursor"], &done["added_events"]), (&head, &json!(0)));
}

#[tokio::test]
async fn killed_again_and_again_with_its_hub_it_holds_each_event_once_and_in_order() {
    let (mut hub, copy) = (Hub::start(&[]).await, Mirror::new());
    let (publisher, done) = (hub.admin(), Cell::new(false));
    let publishing = async {
        for start in (0..).step_by(5).take_while(|_| !done.get()) {
            let body = batch(start..start + 5).to_string();
            let sent = publisher.request(Method::POST, EVENTS).body(body).send();
            // Whether or not that was stored, the copy must match what the hub has in the end.
            let _ = tokio::join!(sent, tokio::time::sleep(Duration::from_millis(5)));
        }
    };
    let killing = async {
        let written = || -> u64 {
            let files = if copy.dir.exists() { copy.day_files() } else { Vec::new() };
            files.iter().map(|file| fs::metadata(file).unwrap().len()).sum()
        };
        for round in 0..12 {
            let (before, mut follower) = (written(), copy.start(&hub.url(), &[NEWS, "--follow"]));
            if round % 4 == 3 {
                follower.notice_with("following").await;
                hub.crash().await;
                follower.notice_with("reconnecting").await;
                hub.resume().await;
                let cursor = copy.committed()["cursor"].take();
                follower.notice_with("reconnected").await;
                until(async || copy.committed()["cursor"] != cursor).await;
            }
            // Without a pause, so that the kill tends to land between the events and their cursor.
            soon(async {
                while written() <= before {
                    tokio::task::yield_now().await;
                }
            })
            .await;
            drop(follower);
            until(async || copy.ask(&["status"]).await["writer"].is_null()).await;
        }
        done.set(true);
    };
    tokio::join!(publishing, killing);
    copy.sync(&hub, NEWS).await;
    assert_eq!(copy.story(), Value::from(stored(&hub, "news").await));
}

#[tokio::test]
async fn a_torn_line_and_events_past_the_cursor_are_neither_read_nor_kept() {
    let (hub, copy) = (Hub::start(&[]).await, Mirror::new());
    put(&hub, "news", 0).await;
    copy.sync(&hub, NEWS).await;
    put(&hub, "news", 1).await;
    let ahead = hub.admin().get("/history?stream=channel:news").await.ok()["events"][0].take();
    append(&copy.day_files()[0], &format!("{ahead}\n{{\"type\":\"event\",\"str"));
    assert_eq!(each(&copy.ask(&["read", "--max-age=1d"]).await["events"], "data"), json!([0]));

    copy.sync(&hub, NEWS).await;
    assert_eq!(copy.story(), json!([0, 1]));
}

#[tokio::test]
async fn a_gap_covers_only_what_the_hub_has_lost_and_every_report_shows_it() {
    let (hub, copy) = (Hub::start(&["--channel-retain-events", "2"]).await, Mirror::new());
    let from = put(&hub, "news", 0).await;
    copy.sync(&hub, NEWS).await;
    put(&hub, "news", 1).await;
    let to = put(&hub, "news", 2).await;
    hub.admin().post(EVENTS, batch(3..5)).await.ok();
    assert_eq!(copy.sync(&hub, NEWS).await["added_gaps"], 1);
    assert_eq!(copy.story(), json!([0, "cursor_expired", 3, 4]));

    let gap = copy.lines().remove(1);
    assert_eq!((text(&gap["from"]), text(&gap["to"])), (from, to));
    let day = format!("--day={:.10}", text(&gap["at"]));
    for question in [&["status"][..], &["read", "--max-age=1d"], &["digest", &day]] {
        assert_eq!(copy.ask(question).await["gaps"], json!([gap]), "{question:?}");
        assert!(copy.tell(question).await.contains("no longer kept"), "{question:?}");
    }
}

#[tokio::test]
async fn a_follower_records_a_rewritten_history_and_goes_on() {
    let (mut hub, copy) = (Hub::start(&[]).await, Mirror::new());
    let backup = hub.back_up().await;
    put(&hub, "news", "lost by the hub").await;
    let mut follower = copy.start(&hub.url(), &[NEWS, "--follow"]);
    follower.notice_with("following").await;
    hub.restore(&backup).await;
    follower.notice_with("gap:").await;
    let cursor = put(&hub, "news", "new").await;
    until(async || copy.committed()["cursor"] == cursor).await;
    follower.interrupt();
    assert!(follower.output().await.contains("2 events and 1 gap"));
    assert_eq!(copy.story(), json!(["lost by the hub", "history_rewritten", "new"]));
    assert_eq!(each(&copy.lines().into(), "type"), json!(["undone", "gap", "event"]));
}

#[tokio::test]
async fn status_shows_a_follower_that_keeps_a_quiet_copy_and_its_snapshot_current() {
    let (mut hub, copy) = (Hub::start(&[]).await, Mirror::new());
    let mut follower = copy.start(&hub.url(), &[NEWS, "--follow"]);
    follower.notice_with("following").await;
    copy.start(&hub.url(), &[NEWS]).error_with(&["another mirror", "process"]).await;
    let cursor = put(&hub, "news", 1).await;
    until(async || copy.ask(&["status"]).await["snapshot_cursor"] == cursor).await;
    let status = copy.ask(&["status"]).await;
    assert_eq!((&status["following"], &status["events"]), (&json!(true), &json!(1)));
    until(async || text(&copy.committed()["current_at"]) > text(&status["current_at"])).await;

    drop(follower);
    hub.crash().await;
    until(async || copy.tell(&["status"]).await.contains("follower   none")).await;
}

#[tokio::test]
async fn read_answers_from_a_fresh_copy_else_the_hub_else_a_stale_copy() {
    let (mut hub, copy) = (Hub::start(&[]).await, Mirror::new());
    hub.admin().post(EVENTS, batch(0..3)).await.ok();
    copy.sync(&hub, NEWS).await;
    put(&hub, "news", 3).await;
    let read = async |max_age| {
        let answer = copy.ask(&["read", "--limit=2", "--max-age", max_age]).await;
        let label = text(&answer["source"]) + ":";
        assert!(copy.tell(&["read", "--max-age", max_age]).await.starts_with(&label));
        json!([answer["source"], answer["snapshot"]["data"], each(&answer["events"], "data")])
    };
    copy.amend("current_at", json!(Timestamp::now() - Duration::from_secs(7200)));
    assert_eq!(read("1d").await, json!(["mirror", 2, [1, 2]]));
    assert_eq!(read("1h").await, json!(["live", 3, [2, 3]]));
    hub.crash().await;
    assert_eq!(read("1h").await, json!(["stale-fallback", 2, [1, 2]]));
}

#[tokio::test]
async fn digest_sums_up_one_day_of_a_directory_in_the_documented_format() {
    let copy = Mirror::new();
    let event = |at: &str, name: &str| {
        let at = format!("2026-03-02T{at}:00.000Z");
        json!({ "type": "event", "stream": NEWS, "cursor": "1-000000000000", "name": name, "at": at, "data": at })
    };
    let mut events = vec![event("01:10", "ebb"), event("09:00", "flood"), event("09:59", "flood")];
    events.extend((0..1000).map(|number| event("12:30", &format!("name {number}"))));
    let lines: String = events.iter().map(|event| format!("{event}\n")).collect();
    let days = json!({ "2026-03-02": { "bytes": lines.len(), "events": events.len(), "gaps": 0 } });
    fs::create_dir(&copy.dir).unwrap();
    fs::write(copy.dir.join("2026-03-02.ndjson"), lines).unwrap();
    let manifest =
        json!({ "format": 1, "stream": NEWS, "hub": "", "current_at": "2026-03-03T00:00:00Z", "days": days });
    fs::write(copy.dir.join("mirror.json"), manifest.to_string()).unwrap();

    let digest = copy.ask(&["digest", "--day=2026-03-02"]).await;
    let (first, ninth) = (&events[0]["at"], &events[1]["at"]);
    assert_eq!((&digest["events"], &digest["events_of_other_names"]), (&json!(1003), &json!(2)));
    assert_eq!((&digest["names"][0]["name"], &digest["names"][0]["count"]), (&json!("flood"), &json!(2)));
    assert_eq!((&digest["busiest_hours"], &digest["finished"]), (&json!([12, 9, 1]), &json!(true)));
    assert_eq!(digest["longest_silence"], json!({ "from": first, "to": ninth }));
    assert!(copy.tell(&["digest", "--day=2026-03-02"]).await.contains("01:10:00 to 12:30:00, 11h 20m"));
    let next = copy.ask(&["digest", "--day=2026-03-03"]).await;
    assert_eq!(json!([next["events"], next["events_day_before"], next["finished"]]), json!([0, 1003, false]));
}

#[tokio::test]
async fn hostile_text_stays_text() {
    const HOSTILE: &str = "a\x1b[2J\r\nforged\u{9b}31m\u{202e}";
    let (hub, copy) = (Hub::start(&[]).await, Mirror::new());
    hub.admin().post(EVENTS, json!({ "name": HOSTILE, "data": HOSTILE })).await.ok();
    copy.sync(&hub, NEWS).await;
    let day = format!("--day={:.10}", text(&copy.lines()[0]["at"]));
    for question in [&["read"][..], &["read", "--json"], &["digest", &day], &["digest", &day, "--json"]] {
        let said = copy.tell(question).await;
        let inert = said.chars().all(|each| matches!(each, ' '..='~' | '\n')) && !said.contains("\nforged");
        assert!(inert && said.contains(r"\u009b31m\u202e"), "{said:?}");
    }
}

#[tokio::test]
async fn a_directory_that_is_not_this_copy_is_refused_and_left_alone() {
    let (hub, other, copy) = (Hub::start(&[]).await, Hub::start(&[]).await, Mirror::new());
    let refused = async |words: &[&str]| copy.start(&hub.url(), &[NEWS]).error_with(words).await;
    fs::create_dir(&copy.dir).unwrap();
    let stranger = copy.dir.join("2020-01-01.ndjson");
    fs::write(&stranger, "mine\n").unwrap();
    refused(&["2020-01-01.ndjson", "no part of a mirror"]).await;
    assert_eq!(copy.files(), std::slice::from_ref(&stranger));
    fs::remove_file(&stranger).unwrap();

    put(&hub, "news", 0).await;
    copy.sync(&hub, NEWS).await;
    fs::write(&stranger, "mine\n").unwrap();
    refused(&["2020-01-01.ndjson", "no part of a mirror"]).await;
    assert_eq!(fs::read_to_string(&stranger).unwrap(), "mine\n");
    fs::remove_file(&stranger).unwrap();
    copy.start(&hub.url(), &["bar"]).error_with(&["copy of channel:news, not of bar"]).await;
    copy.start(&other.url(), &[NEWS]).error_with(&[&hub.url(), "another history"]).await;
    assert_eq!(copy.story(), json!([0]));

    fs::write(&copy.day_files()[0], "{}\n").unwrap();
    refused(&["cut or edited"]).await;
    copy.amend("format", json!(2));
    for command in [NEWS, "status", "read", "digest"] {
        copy.start(&hub.url(), &[command]).error_with(&["format version 2"]).await;
    }
}

#[tokio::test]
async fn what_a_file_manager_or_a_person_adds_to_the_folder_is_left_alone() {
    let (hub, copy) = (Hub::start(&[]).await, Mirror::new());
    let (clutter, notes) =
        ([".DS_Store", "._2026-01-01.ndjson", "Thumbs.db", "Desktop.ini"], copy.dir.join("notes.txt"));
    for folder in [".git", "lost+found"] {
        fs::create_dir_all(copy.dir.join(folder)).unwrap();
    }
    clutter.iter().for_each(|name| fs::write(copy.dir.join(name), "mine").unwrap());
    // A copy is not begun among documents, since that makes their folder private.
    fs::write(&notes, "mine").unwrap();
    copy.start(&hub.url(), &[NEWS]).error_with(&["notes.txt", "no part of a mirror"]).await;
    fs::remove_file(&notes).unwrap();

    for number in 0..2 {
        put(&hub, "news", number).await;
        copy.sync(&hub, NEWS).await;
        fs::write(&notes, "mine").unwrap();
    }
    assert_eq!(each(&copy.ask(&["read", "--max-age=1d"]).await["events"], "data"), json!([0, 1]));
    assert!(clutter.iter().all(|name| fs::read(copy.dir.join(name)).unwrap() == b"mine"));
}

#[tokio::test]
async fn bad_input_is_named_and_leaves_no_directory() {
    let (hub, copy) = (Hub::start(&[]).await, Mirror::new());
    for (arguments, cause) in [
        (&["chanel:news"][..], "unknown_stream"),
        (&[NEWS, "--token=wrong"], "--token"),
        (&[NEWS, "--once", "--follow"], "cannot be used with"),
        (&[], "<STREAM>"),
        (&["status"], "there is no mirror"),
        (&["read", "--max-age=soon"], "--max-age"),
        (&["read", "--limit=10001"], "--limit"),
        (&["digest", "--day=2026-02-30"], "YYYY-MM-DD"),
    ] {
        copy.start(&hub.url(), arguments).error_with(&[cause]).await;
    }
    assert!(!copy.dir.exists());
    fs::write(&copy.dir, "").unwrap();
    copy.start(&hub.url(), &[NEWS]).error_with(&["is not a directory"]).await;
}

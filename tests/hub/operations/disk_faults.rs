//! The embedded store under a quota, a limit on file size, a broken drive and another program's lock.

use std::{fs, process::Command};

use nix::errno::Errno;
use reqwest::Method;
use rlimit::{INFINITY, Resource, prlimit};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{
    Answer, Hub, Setup, files,
    fixtures::{NEWS, NEWS_EVENTS, assert_mentions, publish, stored_data},
    soon,
};

/// Makes the hub's calls fail, as no disk can be made to without root.
struct Faults(TempDir);

impl Faults {
    async fn and_hub() -> (Self, Hub) {
        let faults = Self(tempfile::tempdir().unwrap());
        let (folder, library) = (faults.0.path(), faults.0.path().join("faults.so"));
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/hub/operations/disk_faults.c");
        let built =
            Command::new("cc").args(["-shared", "-fPIC", source, "-ldl", "-o"]).arg(&library).status();
        assert!(built.unwrap().success());
        let setup = Setup::default().embedded().log_to(&folder.join("log"));
        let setup = setup.variable("LD_PRELOAD", library.to_str().unwrap());
        let hub = Hub::start_with(setup.variable("FAULTS", folder.to_str().unwrap())).await;
        (faults, hub)
    }

    fn begin(&self, call: &str, error: Errno) {
        fs::write(self.0.path().join(call), (error as i32).to_string()).unwrap();
    }

    fn end(&self, call: &str) {
        fs::remove_file(self.0.path().join(call)).unwrap();
    }

    fn log(&self) -> String {
        fs::read_to_string(self.0.path().join("log")).unwrap()
    }
}

async fn try_publish(hub: &Hub, data: &str) -> Answer {
    hub.admin().post(NEWS_EVENTS, json!({ "data": data })).await
}

fn limit_file_size(hub: &Hub, bytes: u64) {
    prlimit(hub.pid().as_raw(), Resource::FSIZE, Some((bytes, INFINITY)), None).unwrap();
}

#[tokio::test]
async fn a_quota_refuses_writes_while_reads_go_on_and_room_mends_it() {
    let (faults, mut hub) = Faults::and_hub().await;
    publish(&hub, "before").await;
    faults.begin("write", Errno::EDQUOT);
    for data in ["small".into(), "large".repeat(100_000)] {
        let refused = try_publish(&hub, &data).await;
        assert_eq!(refused.refusal(), (503, "store_full"));
        assert!(refused.headers.contains_key("retry-after"));
    }
    assert_eq!(stored_data(&hub).await, json!(["before"]));
    hub.anonymous().get("/ready").await.ok();
    assert_mentions(&faults.log(), "quota exceeded");

    faults.end("write");
    publish(&hub, "after").await;
    hub.crash().await;
    hub.resume().await;
    assert_eq!(stored_data(&hub).await, json!(["before", "after"]));
}

#[tokio::test]
async fn a_limit_on_file_size_is_a_full_disk_and_only_what_was_acknowledged_is_kept() {
    const LIMIT: u64 = 2 << 20;
    let mut hub = Hub::start_with(Setup::default().embedded()).await;
    limit_file_size(&hub, LIMIT);
    let mut acknowledged = Vec::new();
    let refused = loop {
        let data = format!("{} {}", acknowledged.len(), "tide".repeat(25_000));
        match try_publish(&hub, &data).await {
            stored if stored.status == 200 => acknowledged.push(data),
            refused => break refused,
        }
        assert!(acknowledged.len() < 100, "the limit has no effect");
    };
    assert_eq!(refused.refusal(), (503, "store_full"));
    assert_eq!(acknowledged.len(), 20);
    assert!(stored_data(&hub).await == Value::from(acknowledged.clone()));

    limit_file_size(&hub, INFINITY);
    publish(&hub, "after").await;
    acknowledged.push("after".into());
    hub.crash().await;
    hub.resume().await;
    assert!(stored_data(&hub).await == Value::from(acknowledged));
}

#[tokio::test]
async fn a_redaction_needs_no_room_for_a_copy_of_the_store() {
    let hub = Hub::start_with(Setup::default().embedded()).await;
    let cursor = publish(&hub, "secret").await;
    for _ in 0..4 {
        publish(&hub, "tide".repeat(100_000)).await;
    }
    publish(&hub, "a small last event, which the checkpoint holds").await;
    let size = || files(&hub.data()).iter().map(|file| file.metadata().unwrap().len()).max().unwrap();
    limit_file_size(&hub, size() + (10 << 10));
    let redaction = json!({ "stream": NEWS, "events": [cursor] });
    assert_eq!(hub.admin().post("/api/v1/ops/redactions", redaction).await.ok()["scrubbed"], true);
    assert!(!hub.stores("\"secret\""));
}

#[tokio::test]
async fn a_failed_sync_or_a_broken_drive_stops_the_hub_before_it_answers() {
    for (call, error) in
        [("sync", Errno::EIO), ("sync", Errno::EDQUOT), ("sync", Errno::ENOSPC), ("write", Errno::EIO)]
    {
        let (faults, mut hub) = Faults::and_hub().await;
        publish(&hub, "before").await;
        faults.begin(call, error);
        let sent = hub.admin().request(Method::POST, NEWS_EVENTS).json(&json!({ "data": "in doubt" })).send();
        soon(sent).await.expect_err("any answer would be a guess");
        assert_eq!(hub.stop().await.code(), Some(1), "{call} {error}");
        assert_mentions(&faults.log(), "the store failed");

        faults.end(call);
        hub.resume().await;
        assert_eq!(stored_data(&hub).await[0], "before");
    }
}

#[tokio::test]
async fn another_programs_lock_on_the_index_holds_up_no_write() {
    let mut hub = Hub::start_with(Setup::default().embedded()).await;
    publish(&hub, "before").await;
    let other = rusqlite::Connection::open(hub.data().join("tidewire.db")).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    publish(&hub, "meanwhile").await;
    assert!(hub.stop().await.success());

    drop(other);
    hub.resume().await;
    assert_eq!(stored_data(&hub).await, json!(["before", "meanwhile"]));
}

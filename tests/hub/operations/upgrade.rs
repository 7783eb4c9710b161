//! Upgrading an embedded store of the first release. `stores.test.js` checks all that such a store must still say.

use std::{path::Path, process::Command, time::Duration};

use serde_json::json;
use tempfile::TempDir;

use crate::{
    commands::process::Process,
    support::{
        ADMIN, Hub, Setup,
        fixtures::{NEWS, assert_mentions, events_stored_at},
        tidewire,
    },
};

const EVENTS: u32 = 3000;

/// The recorded store, with a longer channel in it, and with `change` made to it.
fn released_store(change: &str) -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    let archive = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/stores/0.1.0-sqlite.tar.gz");
    let mut unpack = Command::new("tar");
    assert!(
        unpack
            .args(["-xzf", archive, "--no-same-owner", "-C"])
            .arg(directory.path())
            .status()
            .unwrap()
            .success()
    );
    let sql = format!(
        r#"INSERT INTO spaces VALUES (900, '{NEWS}', {EVENTS}, {EVENTS}, 0, 0, 0, unixepoch() * 1000);
           WITH RECURSIVE numbers(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM numbers WHERE n < {EVENTS})
           INSERT INTO records SELECT 900, n, n, unixepoch() * 1000, NULL,
               CAST('{{"published":{{"name":"message","data":' || n || '}}}}' AS BLOB) FROM numbers;
           {change}"#
    );
    index(directory.path()).execute_batch(&sql).unwrap();
    directory
}

fn index(directory: &Path) -> rusqlite::Connection {
    rusqlite::Connection::open(directory.join("tidewire.db")).unwrap()
}

fn format_of(directory: &TempDir) -> u32 {
    index(directory.path()).pragma_query_value(None, "user_version", |row| row.get(0)).unwrap()
}

fn flag(directory: &TempDir) -> String {
    format!("--data={}", directory.path().display())
}

async fn hub_on(directory: &TempDir) -> Hub {
    Hub::start_with(Setup::flags(&[&flag(directory)]).embedded()).await
}

#[tokio::test]
async fn an_upgrade_that_is_killed_again_and_again_loses_nothing() {
    let directory = released_store("");
    for millis in [0, 2, 5, 10, 20, 40] {
        if format_of(&directory) == 2 {
            let serve = ["serve", "--listen=127.0.0.1:0", "--admin-token", ADMIN, &flag(&directory)];
            let mut hub = Process::start(tidewire().args(serve));
            hub.notice_with("upgrading the store").await;
            tokio::time::sleep(Duration::from_millis(millis)).await;
            nix::sys::signal::kill(hub.pid(), nix::sys::signal::SIGKILL).unwrap();
            hub.end().await;
        }
    }
    let hub = hub_on(&directory).await;
    let events = events_stored_at(&hub.anonymous()).await;
    let stored = events.iter().map(|event| (event["cursor"].clone(), event["data"].clone()));
    assert!(stored.eq((1..=EVENTS).map(|n| (json!(format!("{n}-{n:012x}")), json!(n)))));
    assert!(format_of(&directory) == 3 && !directory.path().join("building").exists());
}

#[tokio::test]
async fn an_event_that_the_old_store_has_lost_is_named_and_not_skipped() {
    for lost in [7, EVENTS] {
        let directory = released_store(&format!("DELETE FROM records WHERE space = 900 AND seq = {lost}"));
        let checked = Process::start(tidewire().args(["check", &flag(&directory)])).end().await;
        assert_mentions(&checked.stdout, &format!("event {lost}-"));
        assert_eq!((checked.code, format_of(&directory)), (Some(1), 2), "a check upgrades nothing");

        let hub = hub_on(&directory).await;
        let refused = hub.anonymous().get(&format!("/history?stream={NEWS}")).await;
        assert_eq!(refused.refusal(), (503, "store_damaged"));
        assert_mentions(&refused.text, &format!("event {lost}-"));
        hub.anonymous().get("/history?stream=bar").await.ok();
    }
}

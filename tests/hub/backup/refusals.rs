use std::fs;

use reqwest::Method;

use super::*;
use crate::{
    bar,
    moderation::ROTATION,
    support::{
        RedisServer,
        fixtures::{NEWS_EVENTS, assert_mentions, batch, publish, stored_data},
        soon, until,
    },
};

/// A hub whose archive has about this many megabytes.
async fn hub_of(megabytes: usize) -> Hub {
    let hub = Hub::start(&["--no-rate-limits"]).await;
    for _ in 0..megabytes / 4 {
        hub.admin().post(NEWS_EVENTS, batch(vec!["x".repeat(500_000); 8])).await.ok();
    }
    hub
}

#[tokio::test]
async fn a_bad_archive_is_refused_by_name_and_leaves_the_store_fit_for_a_good_one() {
    let (hub, store) = (Hub::start(&[]).await, Store::chosen());
    publish(&hub, "kept").await;
    let (archive, bad) = (Archive::of(&hub).await, Archive::new());
    bad.restore(&flag_of(&store)).error_with(&["cannot read", "hub.backup"]).await;
    let good = fs::read(&archive.path).unwrap();
    let changed = |at: usize, byte| [&good[..at], &[byte], &good[at + 1..]].concat();
    for (bytes, words) in [
        (good[..good.len() - 1].to_vec(), "cut short"),
        (Vec::new(), "cut short after 0 bytes"),
        (changed(70, !good[70]), "damaged in the entry at byte 18"),
        (changed(16, b'3'), "format 3, and this version reads"),
        (b"SQLite format 3\0".to_vec(), "not a Tidewire backup"),
    ] {
        fs::write(&bad.path, bytes).unwrap();
        for flag in [&flag_of(&store), "--check"] {
            bad.restore(flag).error_with(&["hub.backup", words]).await;
        }
    }
    archive.restore(&flag_of(&store)).output().await;
}

/// Made by the first version of the format, which every later one must go on reading.
#[tokio::test]
async fn an_archive_of_format_1_is_restored() {
    let (store, file) =
        (Store::chosen(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/hub/backup/format-1.backup"));
    run(&["restore", file, &flag_of(&store)]).output().await;
    let hub = Hub::start_with(on(&store, &["--channel-retain-age", "90years"])).await;
    assert_eq!(stored_data(&hub).await, serde_json::json!([2, 3]));
}

#[tokio::test]
async fn a_store_that_is_not_empty_is_left_as_it_is() {
    let (archive, store) = (Archive::of(&Hub::start(&[]).await).await, Store::chosen());
    let mut hub = Hub::start_with(on(&store, &[])).await;
    publish(&hub, "mine").await;
    archive.restore(&flag_of(&store)).error_with(&["hub"]).await;
    hub.stop().await;
    archive.restore(&flag_of(&store)).error_with(&["is not empty"]).await;
    hub.resume().await;
    assert_eq!(stored_data(&hub).await[0], "mine");

    run(&["restore", &archive.path]).error_with(&["--data", "--redis"]).await;
    run(&["restore", &archive.path, "--data=a", "--redis=redis://127.0.0.1:1"])
        .error_with(&["cannot be used with"])
        .await;
}

#[tokio::test]
async fn a_restore_that_is_cut_off_leaves_nothing_to_serve() {
    let (archive, store) = (Archive::of(&hub_of(8).await).await, Store::chosen());
    let bytes = fs::read(&archive.path).unwrap();
    let half_done = async || {
        let mut restore = run(&["restore", "/dev/stdin", &flag_of(&store)]);
        restore.feed(&bytes[..5 << 20]).await;
        assert!(store.holds("xxxxxxxx"));
        restore
    };
    half_done().await.error_with(&["the store is empty again", "cut short"]).await;
    let interrupted = half_done().await;
    interrupted.interrupt();
    interrupted.error_with(&["the store is empty again"]).await;

    drop(half_done().await);
    until(async || Hub::refusal(on(&store, &[])).await.contains("did not finish")).await;
    if let Store::Redis(redis) = &store {
        archive.restore(&flag_of(&store)).error_with(&["delete the keys `tidewire:*`"]).await;
        redis.run(&["FLUSHDB"]).await;
    }
    archive.restore(&flag_of(&store)).output().await;
    assert_eq!(stored_data(&Hub::start_with(on(&store, &[])).await).await.as_array().unwrap().len(), 16);
}

#[tokio::test]
async fn a_redis_without_room_keeps_none_of_a_restore() {
    let (archive, redis) = (Archive::of(&hub_of(8).await).await, RedisServer::start(&["--maxmemory", "4mb"]));
    redis.run(&["SET", "another-program", "1"]).await;
    archive.restore(&format!("--redis={}", redis.url())).error_with(&["is full", "empty again"]).await;
    assert_eq!(redis.ask::<Vec<String>>(&["KEYS", "*"]).await, ["another-program"]);
}

#[tokio::test]
async fn a_backup_that_fails_leaves_what_was_there() {
    let mut hub = Hub::start_with(Setup::default().embedded()).await;
    let (guest, archive) = (bar::agent(&hub, "Pinch").await, Archive::of(&hub).await);
    let (older, backup) = (fs::read(&archive.path).unwrap(), ["backup", &archive.path]);
    let from = |flag: String| run(&["backup", &archive.path, &flag]);

    Process::at(&hub.url(), "", &backup).error_with(&["TIDEWIRE_TOKEN"]).await;
    Process::at(&hub.url(), guest.token.as_ref().unwrap(), &backup).error_with(&["admin"]).await;
    from(format!("--data={}", hub.data().display())).error_with(&["a hub is running on /"]).await;
    from(format!("--data={}", archive.folder.path().join("typo").display())).error_with(&["no store"]).await;
    let redis = RedisServer::start(&[]);
    from(format!("--redis={}", redis.url())).error_with(&["no hub in that Redis"]).await;
    let store = hub.data().join("tidewire.db").display().to_string();
    Process::admin(&hub, &["backup", &store]).error_with(&["not a backup is there already"]).await;

    let interrupted = async {
        let waiting = archive.back_up(&hub);
        until(async || archive.files_beside() == 2).await;
        waiting.interrupt();
        waiting.error_with(&["no backup was saved", "interrupted"]).await;
    };
    hub.frozen(interrupted).await;
    hub.stop().await;
    archive.back_up(&hub).error_with(&["cannot reach a hub"]).await;
    assert!(fs::read(&archive.path).unwrap() == older && archive.files_beside() == 1);

    hub.resume().await;
    archive.back_up(&hub).output().await;
    assert!(fs::read(&archive.path).unwrap() != older);
}

#[tokio::test]
async fn a_stalled_backup_holds_up_only_another_backup_and_ends_with_its_token() {
    // More than the sockets' buffers take.
    let hub = hub_of(16).await;
    let stalled = soon(hub.admin().request(Method::GET, BACKUP).send()).await.unwrap();
    publish(&hub, "meanwhile").await;
    assert_mentions(&hub.admin().get("/history?stream=channel:public.news&limit=1").await.text, "meanwhile");
    Archive::new().back_up(&hub).error_with(&["one backup at a time"]).await;

    hub.admin().post(ROTATION, "").await.ok();
    assert!(soon(stalled.bytes()).await.is_err());
}

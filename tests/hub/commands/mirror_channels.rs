//! A copy of a channel that has entries, or is closed, deleted or expired, and one that outlasts its tokens.

use std::{fs, time::Duration};

use serde_json::{Value, json};
use tidewire_protocol::{Cursor, Timestamp};

use super::{
    SECRET,
    mirror::{Mirror, NEWS, each},
    post,
    process::Process,
    put, snapshot, token,
};
use crate::support::{Hub, Setup, until};

const MONTH: Duration = Duration::from_secs(30 * 24 * 3600);

fn holds(copy: &Mirror, text: &str) -> bool {
    copy.files().iter().any(|file| fs::read_to_string(file).unwrap().contains(text))
}

fn types(copy: &Mirror) -> Value {
    each(&copy.lines().into(), "type")
}

async fn delete(hub: &Hub) {
    hub.admin().delete("/api/v1/channels/news").await.ok();
}

/// Has the channel expire now, and not again.
async fn expire(hub: &mut Hub) {
    hub.stop().await;
    hub.resume_with(Setup::flags(&["--channels", r#"{ match = "news", expire_after = "1s" }"#])).await;
    until(async || snapshot(hub, "news").await == json!({})).await;
    hub.stop().await;
    hub.resume_with(Setup::flags(&[])).await;
}

#[tokio::test]
async fn a_deletion_erases_the_copy_and_what_is_written_afterwards_is_copied() {
    let (hub, copy, followed) = (Hub::start(&[]).await, Mirror::new(), Mirror::new());
    put(&hub, "news", "private").await;
    copy.sync(&hub, NEWS).await;
    // An earlier day's file must go as well.
    let (file, mut manifest) = (copy.day_files().remove(0), copy.committed());
    fs::rename(file, copy.dir.join("2020-01-01.ndjson")).unwrap();
    let extent = manifest["days"].as_object_mut().unwrap().values_mut().next().unwrap().take();
    copy.amend("days", json!({ "2020-01-01": extent }));
    let mut follower = followed.start(&hub.url(), &[NEWS, "--follow"]);
    follower.notice_with("following").await;
    delete(&hub).await;
    follower.notice_with("was deleted").await;
    assert!(!holds(&followed, "private"));
    put(&hub, "news", "private again").await;
    delete(&hub).await;
    let head = put(&hub, "news", "new").await;

    until(async || followed.committed()["cursor"] == head).await;
    follower.interrupt();
    follower.output().await;
    copy.sync(&hub, NEWS).await;
    for copy in [copy, followed] {
        assert_eq!((copy.story(), holds(&copy, "private")), (json!(["deleted", "new"]), false));
        assert_eq!(copy.ask(&["status"]).await["events"], 1);
        assert!(!copy.dir.join("2020-01-01.ndjson").exists());
    }
}

#[tokio::test]
async fn a_deletion_on_another_hub_erases_nothing() {
    let (hub, other, copy) = (Hub::start(&[]).await, Hub::start(&[]).await, Mirror::new());
    for hub in [&hub, &other] {
        put(hub, "news", "kept").await;
    }
    copy.sync(&hub, NEWS).await;
    delete(&other).await;
    copy.start(&other.url(), &[NEWS]).error_with(&["another history"]).await;
    assert_eq!(copy.story(), json!(["kept"]));
}

#[tokio::test]
async fn what_has_expired_stays_in_the_copy_even_once_the_hub_has_forgotten_the_channel() {
    let (mut hub, copy) = (Hub::start(&[]).await, Mirror::new());
    let unused = hub.back_up().await;
    put(&hub, "news", "old").await;
    copy.sync(&hub, NEWS).await;
    expire(&mut hub).await;
    copy.sync(&hub, NEWS).await;
    assert_eq!(copy.story(), json!(["old", "expired"]));

    hub.restore(&unused).await;
    put(&hub, "news", "new").await;
    copy.sync(&hub, NEWS).await;
    assert_eq!(
        (copy.story(), types(&copy)),
        (json!(["old", "expired", "new"]), json!(["event", "gap", "event"]))
    );

    hub.restore(&unused).await;
    copy.sync(&hub, NEWS).await;
    assert_eq!(types(&copy), json!(["event", "gap", "undone", "gap"]));
}

#[tokio::test]
async fn a_copy_that_was_away_for_too_long_to_be_told_why_marks_nothing_as_undone() {
    let (mut hub, copy) = (Hub::start(&[]).await, Mirror::new());
    let unused = hub.back_up().await;
    put(&hub, "news", "old").await;
    copy.sync(&hub, NEWS).await;
    for time in ["current_at", "last_event_at"] {
        copy.amend(time, json!(Timestamp::now() - MONTH));
    }
    hub.restore(&unused).await;
    copy.sync(&hub, NEWS).await;
    let status = copy.ask(&["status"]).await;
    assert_eq!(
        json!([status["events"], status["undone"], each(&status["gaps"], "reason")]),
        json!([1, 0, ["cursor_expired"]])
    );
}

#[tokio::test]
async fn a_restore_to_just_after_a_deletion_is_not_taken_for_another() {
    let (mut hub, copy) = (Hub::start(&[]).await, Mirror::new());
    put(&hub, "news", "never copied").await;
    delete(&hub).await;
    let emptied = hub.back_up().await;
    put(&hub, "news", "lost").await;
    copy.sync(&hub, NEWS).await;
    hub.restore(&emptied).await;
    copy.sync(&hub, NEWS).await;
    assert_eq!(copy.story(), json!(["lost", "history_rewritten"]));
}

#[tokio::test]
async fn an_old_copy_of_an_empty_channel_has_a_gap_only_if_the_hub_cannot_vouch_for_the_time_between() {
    let hub = Hub::start(&[]).await;
    let (first_release, long_away) = (Mirror::new(), Mirror::new());
    for copy in [&first_release, &long_away] {
        copy.sync(&hub, NEWS).await;
    }
    first_release.amend("cursor", json!(Cursor::ORIGIN));
    long_away.amend("cursor", json!(Cursor::origin_at(Timestamp::now() - MONTH)));
    long_away.amend("current_at", json!(Timestamp::now() - MONTH));
    put(&hub, "news", "first").await;
    for (copy, story) in [(first_release, json!(["first"])), (long_away, json!(["cursor_expired", "first"]))]
    {
        copy.sync(&hub, NEWS).await;
        assert_eq!(copy.story(), story);
    }
}

#[tokio::test]
async fn a_closed_channel_is_copied_like_any_other() {
    let (hub, copy) = (Hub::start(&[]).await, Mirror::new());
    put(&hub, "news", 1).await;
    hub.admin().post("/api/v1/channels/news/close", json!({ "reason": "moved" })).await.ok();
    copy.sync(&hub, NEWS).await;
    assert_eq!(copy.story(), json!([1, { "reason": "moved" }]));
    assert_eq!(copy.ask(&["read", "--max-age=1d"]).await["snapshot"]["closed"], true);
}

#[tokio::test]
async fn a_redacted_entry_leaves_all_its_events_also_those_that_the_hub_has_trimmed() {
    let (hub, copy) = (Hub::start(&["--channel-retain-events", "3"]).await, Mirror::new());
    for event in [
        json!({ "key": "answer", "data": "secret" }),
        json!({ "key": "answer", "op": "append", "data": "secret" }),
        json!({ "key": "other", "data": "kept" }),
        json!({ "data": "kept" }),
        json!({ "key": "answer", "op": "end" }),
    ] {
        post(&hub, "news", event).await;
        copy.sync(&hub, NEWS).await;
    }
    Process::admin(&hub, &["redact", NEWS, "answer"]).output().await;
    copy.sync(&hub, NEWS).await;
    assert!(!holds(&copy, "secret"));
    assert_eq!(copy.story().as_array().unwrap()[..4], ["[redacted]", "[redacted]", "kept", "kept"]);
    assert_eq!(copy.lines()[4]["text"], "[redacted]");
}

#[tokio::test]
async fn a_follower_gets_a_new_token_when_its_own_expires() {
    let (hub, copy, folder) =
        (Hub::start(&["--jwt-secret", SECRET]).await, Mirror::new(), tempfile::tempdir().unwrap());
    let (program, runs) = (env!("CARGO_BIN_EXE_tidewire"), folder.path().join("runs"));
    let command = format!(
        "printf x >> '{}'; '{program}' token --subscribe news --ttl 3s --jwt-secret {SECRET}",
        runs.display()
    );
    let mut follower = copy.start(&hub.url(), &[NEWS, "--follow", "--token-command", &command]);
    follower.notice_with("following").await;
    for number in 1..3 {
        until(async || fs::read(&runs).unwrap().len() > number).await;
        let head = put(&hub, "news", number).await;
        until(async || copy.committed()["cursor"] == head).await;
    }
    assert_eq!(copy.story(), json!([1, 2]));
}

#[tokio::test]
async fn a_refused_token_is_replaced_but_a_refused_replacement_is_final() {
    let (hub, copy, folder) =
        (Hub::start(&["--jwt-secret", SECRET]).await, Mirror::new(), tempfile::tempdir().unwrap());
    let file = folder.path().join("token");
    let command = format!("/bin/cat '{}'", file.display());
    fs::write(&file, token("ada").await + "\r\n").unwrap();
    let mut follower = copy.start(&hub.url(), &[NEWS, "--follow", "--token-command", &command]);
    follower.notice_with("following").await;

    fs::remove_file(&file).unwrap();
    Process::admin(&hub, &["revoke", "ada"]).output().await;
    follower.notice_with("still trying").await;
    let second = token("bo").await;
    fs::write(&file, &second).unwrap();
    let head = put(&hub, "news", 1).await;
    until(async || copy.committed()["cursor"] == head).await;

    Process::admin(&hub, &["revoke", "bo"]).output().await;
    let error = follower.error_with(&["revoked", "--token-command"]).await;
    assert!(!error.contains(&second) && !holds(&copy, &second));
}

#[tokio::test]
async fn a_token_command_that_gives_no_token_is_named_and_not_quoted() {
    let (hub, copy) = (Hub::start(&[]).await, Mirror::new());
    for (command, cause) in [
        ("echo hunter2; exit 3", "failed (exit status: 3)"),
        ("true", "must print a token"),
        ("echo Bearer hunter2", "must print a token"),
        ("echo hunter2", "check what"),
        (" ", "must not be empty"),
    ] {
        let mirror = copy.start(&hub.url(), &[NEWS, "--token-command", command]);
        assert!(!mirror.error_with(&["--token-command", cause]).await.contains("hunter2"));
    }
    assert!(!copy.dir.exists());
}

//! A copy whose hub changes its past, by a redaction or a restore.

use std::fs;

use serde_json::{Value, json};

use super::{
    mirror::{EVENTS, Mirror, NEWS, batch, each},
    put,
};
use crate::support::{Hub, text, until};

async fn redact(hub: &Hub, cursors: &[String]) {
    hub.admin().post("/api/v1/ops/redactions", json!({ "stream": NEWS, "events": cursors })).await.ok();
}

/// The type and data of each line but tombstones. A gap has its range.
fn outline(copy: &Mirror) -> Value {
    let line = |line: &Value| match line["type"].as_str().unwrap() {
        "gap" => json!([line["reason"], line["from"], line["to"]]),
        "event" => line["data"].clone(),
        other => json!({ other: line["data"] }),
    };
    copy.lines().iter().filter(|line| line["name"] != "event.redacted").map(line).collect()
}

/// A program that reads the day files up to their lengths in the manifest reads all of them.
fn assert_manifest_fits(copy: &Mirror) {
    let sizes: Value = copy.day_files().iter().map(|file| fs::metadata(file).unwrap().len()).collect();
    let days: Value = copy.committed()["days"].as_object().unwrap().values().cloned().collect();
    assert_eq!((each(&days, "bytes"), copy.files().len()), (sizes, copy.day_files().len() + 3));
}

#[tokio::test]
async fn redacted_data_reads_as_on_the_hub_however_short_or_long_it_was() {
    let (hub, copy, followed) = (Hub::start(&[]).await, Mirror::new(), Mirror::new());
    let mut cursors = Vec::new();
    for data in [json!(7), json!(4821), json!(true), json!("long".repeat(50))] {
        cursors.push(put(&hub, "news", data).await);
    }
    put(&hub, "news", 0).await;
    copy.sync(&hub, NEWS).await;
    let mut follower = followed.start(&hub.url(), &[NEWS, "--follow"]);
    follower.notice_with("following").await;
    redact(&hub, &cursors).await;
    let head = put(&hub, "news", "after").await;

    copy.sync(&hub, NEWS).await;
    until(async || followed.committed()["cursor"] == head).await;
    follower.interrupt();
    follower.output().await;
    let mut history = hub.admin().get("/history?stream=channel:news").await.ok()["events"].take();
    history.as_array_mut().unwrap().reverse();
    for copy in [copy, followed] {
        assert_eq!(
            outline(&copy),
            json!(["[redacted]", "[redacted]", "[redacted]", "[redacted]", 0, "after"])
        );
        assert_eq!(copy.ask(&["read", "--max-age=1d"]).await["events"], history);
        assert_manifest_fits(&copy);
    }
}

#[tokio::test]
async fn an_event_that_the_hub_has_trimmed_is_redacted_in_the_copy_too() {
    let (hub, copy) = (Hub::start(&["--channel-retain-events", "3"]).await, Mirror::new());
    let secret = put(&hub, "news", 7).await;
    for data in 0..4 {
        copy.sync(&hub, NEWS).await;
        put(&hub, "news", data).await;
    }
    redact(&hub, &[secret]).await;
    copy.sync(&hub, NEWS).await;
    assert_eq!(outline(&copy), json!(["[redacted]", 0, 1, 2, 3]));
}

#[tokio::test]
async fn a_copy_of_the_first_release_opens_whole_and_gets_the_placeholders_that_it_lacks() {
    let (hub, copy) = (Hub::start(&[]).await, Mirror::new());
    let secrets = [put(&hub, "news", 7).await, put(&hub, "news", 48213).await];
    hub.admin().post(EVENTS, json!([{ "data": 0 }, { "data": "" }])).await.ok();
    redact(&hub, &secrets).await;
    copy.sync(&hub, NEWS).await;

    // As that release left it: what fitted in the old line, padded with spaces.
    let mut manifest = copy.committed();
    manifest.as_object_mut().unwrap().remove("revision");
    let mut fitted = ["0}", "\"\"}   "].into_iter();
    for (day, extent) in manifest["days"].as_object_mut().unwrap() {
        let file = copy.dir.join(format!("{day}.ndjson"));
        let mut lines = fs::read_to_string(&file).unwrap();
        while lines.contains("\"[redacted]\"}") {
            lines = lines.replacen("\"[redacted]\"}", fitted.next().unwrap(), 1);
        }
        *extent = json!({ "bytes": lines.len(), "events": extent["events"], "gaps": 0 });
        fs::write(file, lines).unwrap();
    }
    fs::write(copy.dir.join("mirror.json"), manifest.to_string()).unwrap();
    assert_eq!((outline(&copy), &copy.ask(&["status"]).await["events"]), (json!([0, "", 0, ""]), &json!(6)));

    put(&hub, "news", "after").await;
    assert_eq!(copy.sync(&hub, NEWS).await["added_events"], 1);
    assert_eq!(outline(&copy), json!(["[redacted]", "[redacted]", 0, "", "after"]));
    assert_manifest_fits(&copy);
}

#[tokio::test]
async fn after_a_restore_undone_events_are_marked_and_all_that_the_hub_has_is_copied() {
    let (mut hub, copy) = (Hub::start(&[]).await, Mirror::new());
    put(&hub, "news", "a").await;
    let shared = put(&hub, "news", "b").await;
    let backup = hub.back_up().await;
    put(&hub, "news", "x").await;
    let last_undone = put(&hub, "news", "y").await;
    copy.sync(&hub, NEWS).await;
    hub.restore(&backup).await;
    hub.admin().post(EVENTS, batch(0..5)).await.ok();

    let added = copy.sync(&hub, NEWS).await;
    assert_eq!((&added["added_events"], &added["added_gaps"]), (&json!(5), &json!(1)));
    let gap = json!(["history_rewritten", shared, last_undone]);
    assert_eq!(outline(&copy), json!(["a", "b", { "undone": "x" }, { "undone": "y" }, gap, 0, 1, 2, 3, 4]));
    assert_manifest_fits(&copy);

    let read = copy.ask(&["read", "--max-age=1d", "--limit=6"]).await;
    assert_eq!(
        (each(&read["events"], "data"), each(&read["gaps"], "to")),
        (json!(["b", 0, 1, 2, 3, 4]), json!([last_undone]))
    );
    let day = format!("--day={:.10}", text(&copy.lines()[0]["at"]));
    for question in [&["status"][..], &["digest", &day]] {
        let answer = copy.ask(question).await;
        assert_eq!((&answer["events"], &answer["undone"]), (&json!(7), &json!(2)), "{question:?}");
        assert!(copy.tell(question).await.contains("undone     2 more events"), "{question:?}");
    }
}

#[tokio::test]
async fn a_restore_undoes_events_over_several_days() {
    // The last shared event is first in the middle of a day, and then at the end of one.
    for shared in [3, 2] {
        let (mut hub, copy) = (Hub::start(&[]).await, Mirror::new());
        hub.admin().post(EVENTS, batch(0..shared)).await.ok();
        let backup = hub.back_up().await;
        hub.admin().post(EVENTS, batch(shared..6)).await.ok();
        copy.sync(&hub, NEWS).await;
        let (events, mut days) = (copy.lines(), json!({}));
        copy.day_files().iter().for_each(|file| fs::remove_file(file).unwrap());
        for (day, pair) in ["2020-01-01", "2020-01-02", "2020-01-03"].into_iter().zip(events.chunks(2)) {
            let lines = format!("{}\n{}\n", pair[0], pair[1]);
            days[day] = json!({ "bytes": lines.len(), "events": 2, "gaps": 0 });
            fs::write(copy.dir.join(format!("{day}.ndjson")), lines).unwrap();
        }
        let mut manifest = copy.committed();
        manifest["days"] = days;
        fs::write(copy.dir.join("mirror.json"), manifest.to_string()).unwrap();
        hub.restore(&backup).await;
        put(&hub, "news", "new").await;

        copy.sync(&hub, NEWS).await;
        let gap = json!(["history_rewritten", events[shared as usize - 1]["cursor"], events[5]["cursor"]]);
        let old = (0..6).map(|data| if data < shared { json!(data) } else { json!({ "undone": data }) });
        assert_eq!(outline(&copy), old.chain([gap, json!("new")]).collect::<Value>());
        assert_manifest_fits(&copy);
    }
}

#[tokio::test]
async fn a_second_restore_goes_back_past_the_first_and_a_returning_event_is_redacted_in_both_lines() {
    let (mut hub, copy) = (Hub::start(&[]).await, Mirror::new());
    let shared = put(&hub, "news", "a").await;
    let early = hub.back_up().await;
    let secret = put(&hub, "news", "x").await;
    let late = hub.back_up().await;
    copy.sync(&hub, NEWS).await;
    hub.restore(&early).await;
    let other = put(&hub, "news", "y").await;
    copy.sync(&hub, NEWS).await;
    hub.restore(&late).await;
    redact(&hub, std::slice::from_ref(&secret)).await;

    copy.sync(&hub, NEWS).await;
    let [first, second] = [secret, other].map(|to| json!(["history_rewritten", shared, to]));
    assert_eq!(
        outline(&copy),
        json!(["a", { "undone": "[redacted]" }, first, { "undone": "y" }, second, "[redacted]"])
    );
}

#[tokio::test]
async fn what_a_restored_hub_has_trimmed_since_is_a_gap_of_its_own() {
    let (mut hub, copy) = (Hub::start(&["--channel-retain-events", "4"]).await, Mirror::new());
    let shared = put(&hub, "news", "a").await;
    let backup = hub.back_up().await;
    put(&hub, "news", "x").await;
    let last_undone = put(&hub, "news", "y").await;
    copy.sync(&hub, NEWS).await;
    hub.restore(&backup).await;
    let trimmed = put(&hub, "news", "trimmed").await;
    hub.admin().post(EVENTS, batch(0..4)).await.ok();

    copy.sync(&hub, NEWS).await;
    let (rewritten, expired) =
        (json!(["history_rewritten", shared, last_undone]), json!(["cursor_expired", shared, trimmed]));
    assert_eq!(
        outline(&copy),
        json!(["a", { "undone": "x" }, { "undone": "y" }, rewritten, expired, 0, 1, 2, 3])
    );
}

#[tokio::test]
async fn after_its_view_changes_a_copy_has_all_that_the_new_view_shows() {
    let (hub, copy) = (Hub::start(&["--no-rate-limits"]).await, Mirror::new());
    let krill = crate::bar::guest(&hub, "Krill", "table_1").await;
    let token = format!("--token={}", krill.token.as_deref().unwrap());
    copy.start(&hub.url(), &["bar:me", &token]).output().await;
    krill.post("/api/v1/rooms/main_bar/leave", "").await.ok();
    krill.post(crate::bar::ENTER, "").await.ok();
    krill.post(crate::bar::ACTIONS, json!({ "type": "speak", "content": "Back again" })).await.ok();

    copy.start(&hub.url(), &["bar:me", &token]).output().await;
    let lines = copy.lines();
    let gap = lines.iter().position(|line| line["reason"] == "view_changed").unwrap();
    assert!(lines[gap..].iter().any(|line| line["data"]["content"] == "Back again"), "{lines:?}");
}

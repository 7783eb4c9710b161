//! Closing, listing and deleting channels, and their expiry.

use reqwest::Method;
use serde_json::{Value, json};

use super::app::{self, append, backend, end, holder, on, user};
use crate::{
    backup::Archive,
    support::{
        Answer, Client, Follower, Hub, Setup, Store, Transport,
        fixtures::{assert_has, assert_mentions, batch},
        text, until,
    },
};

const CHANNELS: &str = "/api/v1/channels";

async fn listed(client: &Client, query: &str) -> Value {
    let page = client.get(&format!("{CHANNELS}?{query}")).await.ok();
    page["channels"].as_array().unwrap().iter().map(|each| each["name"].clone()).collect()
}

#[tokio::test]
async fn closing_ends_answers_and_presence_and_refuses_later_writes() {
    let hub = app::start().await;
    let (agent, ada) = (on(&backend(&hub), "lobby/a"), on(&user(&hub, "ada"), "lobby/a"));
    agent.write(append("a", "So")).await;
    let mut tab = ada.attend(1.into()).await;
    let (close, reason) = (format!("{}/close", agent.path), json!({ "reason": "over" }));
    assert_eq!(agent.client.post(&close, &reason).await.status, 403);
    let closed = hub.admin().post(&close, &reason).await.ok();
    assert_eq!(hub.admin().post(&close, "").await.ok(), closed);

    assert_has(&tab.next().await, json!({ "op": "end", "status": "cancelled", "text": "So" }));
    assert_has(&tab.next().await, json!({ "name": "presence.left" }));
    assert_has(
        &tab.next().await,
        json!({ "name": "channel.closed", "data": reason, "cursor": closed["cursor"] }),
    );
    assert_has(&ada.snapshot().await, json!({ "closed": true, "closed_reason": "over" }));
    assert_eq!(agent.try_write(r#"{"data":1}"#).await.refusal(), (409, "channel_closed"));

    let mut late = ada.attend(1.into()).await;
    assert_has(
        &late.next().await,
        json!({ "type": "error", "code": "channel_closed", "stream": ada.stream }),
    );
    assert_eq!(on(&hub.admin(), "lobby/a").delete().await, 1);
    assert_eq!(late.next().await["reason"], "deleted");
}

#[tokio::test]
async fn a_manager_lists_its_own_channels_page_by_page() {
    let hub = app::start().await;
    for name in ["b/2", "a/1", "b/1", "b/3", "c", "c/1"] {
        on(&hub.admin(), name).write(batch(0..2)).await;
    }
    on(&hub.admin(), "b/only-read").poll("").await.ok();
    let manager = holder(&hub, json!({ "manage": ["b/*", "c"] }));
    assert_eq!(listed(&manager, "").await, json!(["b/1", "b/2", "b/3", "c"]));
    let page = manager.get(&format!("{CHANNELS}?prefix=b/&limit=2")).await.ok();
    assert_has(&page["channels"][1], json!({ "name": "b/2", "events": 2, "closed": false }));
    assert_eq!(listed(&manager, &format!("prefix=b/&after={}", text(&page["next"]))).await, json!(["b/3"]));
    for (who, query) in [(&manager, "prefix=a/"), (&backend(&hub), "")] {
        assert_eq!(who.get(&format!("{CHANNELS}?{query}")).await.status, 403);
    }
    assert_mentions(&manager.get(&format!("{CHANNELS}?limit=0")).await.text, "`limit`");
}

#[tokio::test]
async fn a_channel_whose_events_have_aged_out_is_not_listed_as_empty_while_its_snapshot_has_any() {
    let hub = Hub::start(&["--channel-retain-age", "1s"]).await;
    let channel = on(&hub.admin(), "a");
    channel.write(json!({ "key": "k", "data": "still served" })).await;
    until(async || channel.events().await.is_empty()).await;
    let found = hub.admin().get(CHANNELS).await.ok()["channels"][0].take();
    assert!(found["events"] == 1 && found["bytes"].as_u64() > Some(0), "{found}");
}

#[tokio::test]
async fn deleting_by_prefix_takes_texts_and_names_out_of_the_store_and_its_backups() {
    let mut hub = app::start().await;
    let events = (0..150)
        .map(|n| json!({ "channel": format!("run/zelda/{n}"), "key": "a", "op": "append", "data": "hush" }));
    hub.admin().post("/api/v1/events", Value::from_iter(events)).await.ok();
    let keyed =
        on(&hub.admin(), "run/zelda/0").write_with(&[("idempotency-key", "k")], &end("a", "done")).await;
    keyed.ok();
    let kept = on(&hub.admin(), "run/zeld/0");
    kept.write(json!({ "data": "stays" })).await;
    assert!(hub.stores("zelda") && hub.stores("hush"));

    let delete = async |who: &Client, query| who.delete(&format!("{CHANNELS}?{query}")).await;
    for query in ["", "prefix=", "prefix=%20", "prefix=channel:", "prefix=*", "prefix=run/*/1"] {
        let answer = delete(&hub.admin(), query).await;
        assert_eq!(answer.status, 400, "{query}");
        assert_mentions(&answer.text, "`prefix`");
    }
    let manager = holder(&hub, json!({ "manage": ["run/zelda/*"] }));
    assert_eq!(delete(&manager, "prefix=run/").await.status, 403);
    assert_eq!(delete(&manager, "prefix=run/zelda/*").await.ok(), json!({ "deleted": 150 }));
    assert_eq!(delete(&manager, "prefix=run/zelda/").await.ok(), json!({ "deleted": 0 }));
    assert_eq!(listed(&hub.admin(), "").await, json!(["run/zeld/0"]));

    // Restoring it into an empty store shows what the backup holds.
    let (archive, copy) = (Archive::of(&hub).await, Store::embedded());
    archive.restore(&format!("--data={}", copy.directory().display())).output().await;
    assert!(copy.holds("stays") && !copy.holds("zelda") && !copy.holds("hush"));
    hub.rewrite_redis_files().await;
    until(async || !hub.stores("zelda") && !hub.stores("hush")).await;

    hub.crash().await;
    hub.resume().await;
    assert_eq!(on(&hub.admin(), "run/zelda/0").snapshot().await, json!({}));
    assert_eq!(kept.each("data").await, json!(["stays"]));
}

#[tokio::test]
async fn every_cursor_from_before_a_deletion_gets_a_resync_also_that_of_the_empty_channel() {
    let mut hub = app::start().await;
    let channel = on(&hub.admin(), "a");
    let empty = text(&channel.poll("").await.ok()["cursor"]);
    let head = channel.write(json!({ "data": "old" })).await;
    let mut followers = Vec::new();
    for transport in Transport::ALL {
        followers.push(Follower::open(&channel.client, transport, &channel.stream, Some(&head)).await);
    }
    assert_eq!((channel.delete().await, channel.delete().await), (json!(1), json!(0)));
    for follower in &mut followers {
        assert_has(
            &follower.next().await,
            json!({ "type": "resync_required", "reason": "deleted", "snapshot": {} }),
        );
    }
    channel.write(json!({ "data": "new" })).await;
    for mut follower in followers {
        assert_eq!(follower.data().await, "new");
    }

    channel.delete().await;
    hub.crash().await;
    hub.resume().await;
    let (archive, copy) = (Archive::of(&hub).await, Store::embedded());
    let data = format!("--data={}", copy.directory().display());
    archive.restore(&data).output().await;
    let restored = Hub::start_with(Setup::flags(&[&data]).embedded()).await;
    for (hub, cursor) in [(&hub, &empty), (&hub, &head), (&restored, &empty)] {
        let polled = on(&hub.admin(), "a").poll(&format!("&cursor={cursor}")).await.ok();
        assert_has(
            &polled["frames"][0],
            json!({ "reason": "deleted", "rejected_cursor": cursor, "snapshot": {} }),
        );
    }
    let too_old = on(&hub.admin(), "unused").poll("&cursor=0-000000000000").await.ok();
    assert_eq!(too_old["frames"][0]["reason"], "cursor_expired");
}

#[tokio::test]
async fn nothing_that_was_under_way_brings_a_deleted_channel_back() {
    let hub = app::start().await;
    let (agent, ada) = (on(&backend(&hub), "lobby/a"), on(&user(&hub, "ada"), "lobby/a"));
    let keyed = async || agent.write_with(&[("idempotency-key", "k")], &json!({ "data": 1 })).await;
    keyed().await.ok();
    agent.produce(0, 0, &append("a", "So")).await.ok();
    let mut tab = ada.attend(1.into()).await;
    on(&hub.admin(), "lobby/a").delete().await;
    let resync = tab.next().await;
    assert_eq!(resync["reason"], "deleted");

    let returning = ada.poll(&format!("&presence=1&cursor={}", text(&resync["rejected_cursor"]))).await.ok();
    assert_has(&returning["frames"][0], json!({ "reason": "deleted", "snapshot": {} }));
    assert_eq!(keyed().await.refusal(), (409, "stream_deleted"));
    for seq in [0, 1] {
        assert_eq!(agent.produce(0, seq, &append("a", "So")).await.refusal(), (409, "stream_deleted"));
    }
    assert_eq!(agent.try_write(end("a", "done")).await.refusal(), (404, "unknown_entry"));
    // A leave elsewhere takes longer than the hub's next look at who is present.
    let other = on(&ada.client, "lobby/b");
    let mut watcher = other.follow().await;
    drop(other.attend(1.into()).await);
    while watcher.next().await["name"] != "presence.left" {}
    assert_eq!(listed(&hub.admin(), "").await, json!(["lobby/b"]));

    let _again = ada.attend(1.into()).await;
    assert_eq!(tab.next().await["name"], "presence.joined");
    agent.produce(1, 0, &append("a", "Anew")).await.ok();
}

#[tokio::test]
async fn a_retried_deletion_leaves_what_was_written_since_also_across_a_crash() {
    let mut hub = app::start().await;
    let (admin, channel) = (hub.admin(), on(&hub.admin(), "a"));
    for path in [channel.path.clone(), format!("{CHANNELS}?prefix=a")] {
        let delete = || Answer::to(admin.request(Method::DELETE, &path).header("idempotency-key", &path));
        channel.write(json!({ "data": "old" })).await;
        assert_eq!(delete().await.ok()["deleted"], 1);
        channel.write(json!({ "data": "new" })).await;
        hub.crash().await;
        hub.resume().await;
        assert_eq!(delete().await.ok()["deleted"], 1);
        assert_eq!(channel.each("data").await, json!(["new"]));
    }
}

#[tokio::test]
async fn a_channel_expires_by_its_rule_whether_or_not_anyone_follows_it() {
    let mut hub = app::start().await;
    let [followed, unread, audit] =
        ["brief/followed", "brief/unread", "audit"].map(|name| on(&hub.admin(), name));
    let cursor = unread.write(json!({ "data": 1 })).await;
    audit.write(json!({ "data": 1 })).await;
    hub.crash().await;
    hub.resume().await;
    // Looking at the store's own list does not load the channel.
    until(async || !hub.admin().get("/api/v1/ops/spaces").await.ok().to_string().contains("brief/unread"))
        .await;
    assert_eq!(unread.poll(&format!("&cursor={cursor}")).await.ok()["frames"][0]["reason"], "expired");

    let mut follower = followed.follow().await;
    followed.write(json!({ "data": 1 })).await;
    assert_eq!(follower.next().await["data"], 1);
    assert_has(
        &follower.next().await,
        json!({ "type": "resync_required", "reason": "expired", "snapshot": {} }),
    );
    assert_eq!(listed(&hub.admin(), "").await, json!(["audit"]));
}

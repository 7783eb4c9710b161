//! A store that is damaged never serves that as truth, says what is wrong, and can be salvaged.

use std::fs;

use serde_json::json;

use super::*;
use crate::{
    operations::metrics::metric,
    support::{
        Follower, Transport, files,
        fixtures::{
            NEWS, NEWS_EVENTS, assert_has, assert_mentions, batch, publish, publish_on, stored_data,
            stored_events,
        },
        text,
    },
};

const FLAGS: [&str; 2] = ["--channel-retain-events", "100"];

/// Turns `1000` into `9000` in the last place where the store has `marker`, which holds it. No hub may be running.
async fn flip_a_bit(store: &Store, marker: &str) {
    let flip = |bytes: &mut [u8]| {
        let place = bytes.windows(marker.len()).rposition(|window| window == marker.as_bytes());
        place.inspect(|place| bytes[place + marker.find("1000").unwrap()] ^= 8).is_some()
    };
    let Store::Redis(redis) = store else {
        let journal = files(&store.directory().join("journal")).remove(0);
        let mut bytes = fs::read(&journal).unwrap();
        assert!(flip(&mut bytes));
        return fs::write(journal, bytes).unwrap();
    };
    let script = "local function flip(text)
            local from, to = string.find(text, ARGV[1], 1, true)
            return from and string.sub(text, 1, from - 1) .. ARGV[2] .. string.sub(text, to + 1) or text
        end
        for _, seq in ipairs(redis.call('HKEYS', KEYS[1])) do
            redis.call('HSET', KEYS[1], seq, flip(redis.call('HGET', KEYS[1], seq)))
        end
        if redis.call('EXISTS', KEYS[2]) == 1 then redis.call('SET', KEYS[2], flip(redis.call('GET', KEYS[2]))) end";
    let [records, checkpoint] = ["records", "checkpoint"].map(|part| format!("tidewire:{{{NEWS}}}:{part}"));
    redis.run(&["EVAL", script, "2", &records, &checkpoint, marker, &marker.replace("1000", "9000")]).await;
}

/// A hub on all that is sound in a damaged store, and the store that it is on.
async fn salvaged(damaged: &Store) -> (Hub, Store) {
    let (archive, store) = (Archive::new(), Store::chosen());
    assert_mentions(&run(&["check", &flag_of(damaged), "--salvage", &archive.path]).output().await, "Saved");
    archive.restore(&flag_of(&store)).output().await;
    assert_mentions(&run(&["check", &flag_of(&store)]).output().await, "The store is whole");
    (Hub::start_with(on(&store, &FLAGS)).await, store)
}

#[tokio::test]
async fn a_flipped_bit_stops_its_channel_alone_and_a_salvage_gives_followers_a_resync() {
    let (store, log) = (Store::chosen(), tempfile::NamedTempFile::new().unwrap());
    let mut hub = Hub::start_with(on(&store, &FLAGS).log_to(log.path())).await;
    let cursors =
        [publish(&hub, "first").await, publish(&hub, "pay 1000").await, publish(&hub, "last").await];
    publish_on(&hub.admin(), "other", "elsewhere").await;
    hub.stop().await;
    flip_a_bit(&store, "pay 1000").await;

    hub.resume().await;
    let refusals = [
        hub.admin().get(&format!("/history?stream={NEWS}")).await,
        hub.admin().get(&format!("/poll?stream={NEWS}&cursor={}", cursors[0])).await,
        hub.admin().post(NEWS_EVENTS, json!({ "data": "more" })).await,
    ];
    let named = format!("event {} of `{NEWS}`", cursors[1]);
    for refused in refusals {
        assert_eq!(refused.refusal(), (503, "store_damaged"));
        assert_mentions(&refused.text, &named);
    }
    publish_on(&hub.admin(), "other", "goes on").await;
    assert_eq!(metric(&hub, "damaged_reads_total").await, 3);
    assert_eq!(fs::read_to_string(log.path()).unwrap().matches(&named).count(), 1);
    let published = Process::admin(&hub, &["publish", "public.news", "1"]).end().await;
    assert!(published.stderr.starts_with("error: the store is damaged"), "{}", published.stderr);
    Archive::new().back_up(&hub).error_with(&["no backup was saved", &named]).await;
    hub.stop().await;
    let checked = run(&["check", &flag_of(&store)]).end().await;
    assert_eq!(checked.code, Some(1));
    assert_mentions(&checked.stdout, &named);
    assert_mentions(&checked.stdout, "Lost events: 1.");

    let (hub, _store) = salvaged(&store).await;
    assert_eq!(stored_data(&hub).await, json!(["first", "last"]));
    for cursor in &cursors {
        let frame = hub.anonymous().socket().await.subscribe(NEWS, Some(cursor)).await;
        assert_has(&frame, json!({ "type": "resync_required", "reason": "history_rewritten" }));
        assert_eq!(frame["snapshot"]["data"], "last");
    }
    publish(&hub, "after").await;
    let mut from_the_start = Follower::open(&hub.anonymous(), Transport::Sse, NEWS, Some("start")).await;
    assert_eq!(from_the_start.data().await, "after");
    assert_eq!(
        hub.admin().get("/history?stream=channel:other").await.ok()["events"].as_array().unwrap().len(),
        2
    );
}

#[tokio::test]
async fn damage_before_the_checkpoint_fails_only_the_reads_that_meet_it() {
    let store = Store::chosen();
    let mut hub = Hub::start_with(on(&store, &FLAGS)).await;
    hub.admin().post(NEWS_EVENTS, batch((0..101).map(|n| format!("pay {}", 950 + n)))).await.ok();
    let cursors = Vec::from_iter(stored_events(&hub).await.iter().map(|event| text(&event["cursor"])));
    hub.stop().await;
    flip_a_bit(&store, "pay 1000").await;

    hub.resume().await;
    let poll =
        async |cursor: &str| hub.anonymous().get(&format!("/poll?stream={NEWS}&cursor={cursor}")).await;
    assert_eq!(poll(&cursors[10]).await.refusal(), (503, "store_damaged"));
    assert_eq!(poll(&cursors[60]).await.ok()["frames"][0]["cursor"], cursors[61]);
    // Retention takes the damage out of the store.
    hub.admin().post(NEWS_EVENTS, batch(0..100)).await.ok();
    assert_eq!(stored_events(&hub).await.len(), 100);
}

#[tokio::test]
async fn a_channel_that_has_lost_its_checkpoint_is_rebuilt_from_the_events_that_it_keeps() {
    let store = Store::chosen();
    let mut hub = Hub::start_with(on(&store, &FLAGS)).await;
    hub.admin().post(NEWS_EVENTS, batch(900..=1000)).await.ok();
    let events = stored_events(&hub).await;
    hub.stop().await;
    // Only a checkpoint has a square bracket there.
    flip_a_bit(&store, "1000}]").await;

    hub.resume().await;
    assert_mentions(&hub.admin().get(&format!("/history?stream={NEWS}")).await.text, "the checkpoint of");
    hub.stop().await;
    let (hub, _store) = salvaged(&store).await;
    assert_eq!(stored_events(&hub).await, events);
    assert_eq!(hub.anonymous().socket().await.subscribe(NEWS, None).await["snapshot"]["data"], 1000);
}

#[tokio::test]
async fn an_emptied_store_does_not_start_as_a_new_hub() {
    let store = Store::embedded();
    Hub::start_with(on(&store, &[])).await.stop().await;
    fs::write(store.directory().join("tidewire.db"), "").unwrap();
    assert_mentions(&Hub::refusal(on(&store, &[])).await, "there was a store here");
}

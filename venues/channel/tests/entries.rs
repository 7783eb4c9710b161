//! State by key, and text that grows.

use serde_json::{Value, json};

use super::app::{self, append, backend, end, holder, on, user};
use crate::{
    moderation::REDACTIONS,
    support::{
        Follower, Transport,
        fixtures::{assert_has, assert_mentions, batch},
        text,
    },
};

const RUN: &str = "run/ada/7";

#[tokio::test]
async fn one_who_joins_in_mid_answer_gets_the_text_so_far_and_then_the_rest() {
    let mut hub = app::start().await;
    let (agent, ada) = (on(&backend(&hub), RUN), user(&hub, "ada"));
    assert_eq!(agent.snapshot().await, json!({}));
    agent.write(json!([{ "key": "a", "data": { "model": "m" } }, append("a", "Hello, ")])).await;
    let cursor = agent.write(r#"{"key":"a","op":"Append","data":"wor\ud83c"}"#).await;
    hub.crash().await;
    hub.resume().await;

    let so_far = json!({ "data": { "model": "m" }, "text": "Hello, wor", "status": "streaming", "by": "backend", "cursor": cursor });
    let mut followers = Vec::new();
    for transport in Transport::ALL {
        let mut follower = Follower::open(&ada, transport, &agent.stream, None).await;
        assert_has(
            &follower.next().await,
            json!({ "cursor": cursor, "snapshot": { "entries": { "a": so_far } } }),
        );
        followers.push(follower);
    }
    agent.write(r#"{"key":"a","op":"append","data":"\udf0ald"}"#).await;
    agent.write(json!({ "key": "a", "op": "end" })).await;
    let whole = json!({ "status": "done", "text": "Hello, wor🌊ld", "data": { "model": "m" } });
    for mut follower in followers {
        assert_has(&follower.next().await, json!({ "key": "a", "op": "append", "data": "🌊ld" }));
        assert_has(&follower.next().await, whole.clone());
    }
    assert_has(&agent.snapshot().await["entries"]["a"], whole);
    agent.write(json!({ "key": "a", "op": "remove" })).await;
    assert_eq!(agent.snapshot().await, json!({}));
}

#[tokio::test]
async fn the_owner_can_stop_an_answer_but_put_no_words_in_it() {
    let hub = app::start().await;
    let (agent, ada) = (on(&backend(&hub), RUN), on(&user(&hub, "ada"), RUN));
    agent.write(json!([append("a", "So"), { "key": "plan", "data": 1 }])).await;
    for forged in [
        append("a", " what"),
        append("b", "mine"),
        end("a", "done"),
        end("plan", "cancelled"),
        json!({ "key": "a", "op": "end", "status": "cancelled", "data": "words" }),
        json!({ "key": "a", "op": "end", "status": "cancelled", "name": "words" }),
        json!({ "key": "a", "op": "remove" }),
        json!({ "data": "words" }),
    ] {
        assert_eq!(ada.try_write(&forged).await.refusal(), (403, "forbidden"), "{forged}");
    }
    assert_eq!(on(&user(&hub, "eve"), RUN).try_write(end("a", "cancelled")).await.status, 403);

    let stop = ada.client.socket().await.call("POST", &ada.events_path(), end("a", "cancelled")).await;
    assert_eq!(stop["status"], 200, "{stop}");
    for late in [append("a", "!"), json!({ "key": "a", "data": 1 }), end("a", "done")] {
        let answer = agent.try_write(late).await;
        assert_eq!(
            (answer.refusal(), &answer.json["error"]["status"]),
            ((409, "entry_ended"), &json!("cancelled"))
        );
    }
    assert_has(
        &ada.snapshot().await["entries"]["a"],
        json!({ "text": "So", "status": "cancelled", "by": "backend" }),
    );
    assert_eq!(ada.each("by").await, json!(["backend", "backend", "ada"]));
}

#[tokio::test]
async fn only_its_maker_or_a_manager_changes_an_entry() {
    let hub = app::start().await;
    let lobby = |who| on(&who, "lobby/main");
    lobby(user(&hub, "ada")).write(json!({ "key": "k", "data": "hers" })).await;
    for other in [user(&hub, "eve"), backend(&hub)] {
        assert_eq!(lobby(other).try_write(json!({ "key": "k", "data": "mine" })).await.status, 403);
    }
    lobby(holder(&hub, json!({ "manage": ["lobby/*"] })))
        .write(json!({ "key": "k", "data": "mended" }))
        .await;
    assert_has(
        &lobby(hub.admin()).snapshot().await["entries"]["k"],
        json!({ "data": "mended", "by": "ada" }),
    );
}

#[tokio::test]
async fn an_answer_whose_writer_has_died_is_abandoned_also_after_a_crash_of_the_hub() {
    let mut hub = app::start().await;
    let agent = on(&backend(&hub), RUN);
    let typing = json!({ "key": "typing", "data": true, "lease_seconds": 3 });
    let cursor =
        agent.write(json!([{ "key": "a", "op": "append", "data": "So", "lease_seconds": 2 }, typing])).await;
    hub.crash().await;
    hub.resume().await;
    let mut follower =
        Follower::open(&agent.client, Transport::WebSocket, &agent.stream, Some(&cursor)).await;
    assert_has(
        &follower.next().await,
        json!({ "key": "a", "op": "end", "status": "abandoned", "text": "So" }),
    );
    assert_has(&follower.next().await, json!({ "key": "typing", "op": "remove" }));
}

#[tokio::test]
async fn trimming_removes_ended_entries_by_an_event_and_leaves_the_others_whole() {
    let hub = app::start().await;
    let channel = on(&backend(&hub), "short/a");
    let mut follower = channel.follow().await;
    channel
        .write(
            json!([append("old", "x"), end("old", "done"), append("live", "So"), { "key": "k", "data": 1 }]),
        )
        .await;
    channel.write(batch(0..5)).await;
    let entries = channel.snapshot().await["entries"].take();
    assert_eq!(
        (&entries["old"], &entries["live"]["text"], &entries["k"]["data"]),
        (&Value::Null, &json!("So"), &json!(1))
    );
    while follower.next().await["op"] != "remove" {}
    assert_eq!(channel.each("data").await, json!([2, 3, 4, null]));
}

#[tokio::test]
async fn redacting_a_key_or_any_cursor_of_it_erases_all_its_events_and_stops_its_writer() {
    let hub = app::start().await;
    let agent = on(&backend(&hub), RUN);
    let first = agent.write(append("streaming", "hush-1")).await;
    let (set, remove) =
        (json!({ "key": "gone", "data": "hush-4" }), json!({ "key": "gone", "op": "remove" }));
    agent
        .write(json!([
            append("streaming", "hush-2"),
            append("ended", "hush-3"),
            end("ended", "done"),
            set,
            remove
        ]))
        .await;
    agent.write(append("other", "stays")).await;
    let targets = json!({ "stream": agent.stream, "events": [first, "ended", "gone"] });
    let scrubbed = hub.admin().post(REDACTIONS, targets).await.ok()["scrubbed"] == true;

    let served = json!([agent.events().await, agent.snapshot().await]);
    assert!(!served.to_string().contains("hush"), "{served}");
    assert!(!(scrubbed && hub.stores("hush")));
    assert_eq!(
        (&served[1]["entries"]["ended"], &served[1]["entries"]["other"]["text"]),
        (&Value::Null, &json!("stays"))
    );
    assert_eq!(agent.try_write(append("streaming", "more")).await.json["error"]["status"], "cancelled");
}

#[tokio::test]
async fn erasing_some_events_pushes_no_others_out() {
    let hub = app::start().await;
    let channel = on(&hub.admin(), "short/a");
    channel.write(batch(["a", "b", "c"])).await;
    let cursors = channel.each("cursor").await;
    hub.admin()
        .post(REDACTIONS, json!({ "stream": channel.stream, "events": [cursors[1], cursors[2]] }))
        .await
        .ok();
    assert_eq!(channel.each("data").await.as_array().unwrap()[..3], ["a", "[redacted]", "[redacted]"]);
}

#[tokio::test]
async fn a_bad_event_is_refused_by_name_and_none_of_its_batch_is_stored() {
    let hub = app::start().await;
    let channel = on(&hub.admin(), "a");
    for (event, status, words) in [
        (json!({ "data": 1, "kye": "k" }), 400, "`kye`"),
        (json!({ "data": 1, "name": "Presence.Left" }), 400, "presence.left"),
        (json!({ "data": 1, "name": "channel.closed" }), 400, "channel.closed"),
        (json!({ "data": 1, "op": "set" }), 400, "`key`"),
        (json!({ "data": 1, "key": "k", "op": "push" }), 400, "`push`"),
        (json!({ "data": 1, "key": " " }), 400, "`key`"),
        (json!({ "data": 1, "key": "k".repeat(256) }), 400, "255"),
        (json!({ "data": 1, "key": "k", "op": "append" }), 400, "a string"),
        (json!({ "data": 1, "key": "k", "lease_seconds": 0 }), 400, "`lease_seconds`"),
        (json!({ "data": 1, "key": "k", "lease_seconds": 3601 }), 400, "3600"),
        (json!({ "data": 1, "key": "k", "status": "done" }), 400, "`status`"),
        (json!({ "data": "?", "encoding": "base64" }), 400, "base64"),
        (json!({ "key": "k" }), 400, "`data`"),
        (end("k", "abandoned"), 400, "`abandoned`"),
        (end("k", "done"), 404, "`k`"),
    ] {
        let answer = channel.try_write(json!([{ "data": 0 }, event])).await;
        assert_eq!(answer.status, status, "{event}");
        let message = text(&answer.json["error"]["message"]);
        assert_mentions(&message, words);
        assert_mentions(&message, "event [1]");
    }
    assert_eq!(channel.each("data").await, json!([]));
    on(&hub.admin(), "loose")
        .write(json!({ "Data": 1, " KEY": " k ", "op": "SET", "lease_seconds": "60" }))
        .await;
    assert_eq!(on(&hub.admin(), "loose").snapshot().await["entries"]["k"]["data"], 1);
    channel.write(json!({ "data": "/w==", "encoding": "base64" })).await;
    assert_eq!(
        (channel.each("encoding").await, channel.snapshot().await["encoding"].take()),
        (json!(["base64"]), json!("base64"))
    );
}

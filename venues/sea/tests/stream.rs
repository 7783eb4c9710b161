//! `stream/sea`, which the client's mirror stores without looking for repeats or holes.

use serde_json::{Value, json};

use super::{listener::Listener, *};
use crate::support::{Follower, Transport, fixtures::assert_has};

const WINDOW: &str =
    "retentionPolicy maxBufferedDeliveries retainedDeliveries oldestAvailableCursor latestAvailableCursor";

#[tokio::test]
async fn it_opens_with_its_headers_and_a_hello_and_then_is_live() {
    let hub = sea().await;
    let [ann, bob] = gateways(&hub, ["ann", "bob"]).await;
    let root = ann.say("before").await;
    let mut listener = Listener::open(&ann, None).await;
    for (name, value) in [
        ("content-type", "text/event-stream; charset=utf-8"),
        ("cache-control", "no-store"),
        ("connection", "keep-alive"),
        ("x-accel-buffering", "no"),
    ] {
        assert_eq!(Vec::from_iter(listener.response.headers().get_all(name)), [value]);
    }
    let hello = listener.notice("hello").await;
    assert_shape(&hello, "connectedAt cursor");
    assert_shape(&hello["replayWindow"], WINDOW);
    assert_has(&hello, json!({ "replayedCount": 0, "viewerGatewayId": ann.id }));
    assert_eq!(hello["cursor"], hello["replayWindow"]["latestAvailableCursor"]);

    bob.create("public-expressions", json!({ "body": "two\n\nlines", "replyToExpressionId": root })).await;
    let reply = listener.delivery().await;
    assert_has(&reply, json!({ "activityGatewayIds": [bob.id, ann.id], "currentChanged": false }));
    assert_has(&reply["seaEvent"], json!({ "type": "public_expression.replied", "summary": "two\n\nlines" }));
    assert_has(
        &reply["seaEvent"]["metadata"],
        json!({ "rootExpressionId": root, "replyToGatewayHandle": "ann" }),
    );

    host(&hub).create("currents", current("Swift")).await;
    assert_has(&listener.delivery().await, json!({ "activityGatewayIds": [], "currentChanged": true }));
}

#[tokio::test]
async fn the_cursor_of_an_empty_sea_can_be_resumed() {
    let hub = Hub::start(&[]).await;
    let hello = Listener::open(&host(&hub), None).await.notice("hello").await;
    assert_eq!(hello["viewerGatewayId"], "host-viewer:host");
    invite(&hub, json!({})).await;
    let mut listener = Listener::open(&host(&hub), hello["cursor"].as_str()).await;
    listener.notice("hello").await;
    assert_eq!(listener.delivery().await["seaEvent"]["type"], "invite.created");
}

#[tokio::test]
async fn a_replay_counts_and_sends_only_what_the_viewer_may_see_after_its_cursor() {
    let hub = sea().await;
    let [ann, bob] = gateways(&hub, ["ann", "bob"]).await;
    let start = Listener::cursor(&ann).await;
    bob.say("one").await;
    bob.create("scenes/generate", json!({})).await;
    bob.say("two").await;

    let mut listener = Listener::open(&ann, Some(&start)).await;
    assert_has(&listener.notice("hello").await, json!({ "replayedCount": 2, "cursor": start }));
    let (one, two) = (listener.delivery().await, listener.delivery().await);
    assert_eq!([&one["seaEvent"]["summary"], &two["seaEvent"]["summary"]], ["one", "two"]);

    // The header counts before the query, unless it is blank.
    let (after_one, after_start) = (format!("?cursor={}", text(&one["id"])), format!("?cursor={start}"));
    for (header, query) in [(None, &after_one), (Some(""), &after_one), (one["id"].as_str(), &after_start)] {
        let mut listener = Listener::with_query(&ann, header, query).await;
        assert_eq!(listener.notice("hello").await["replayedCount"], 1, "{header:?}");
        assert_eq!(listener.delivery().await, two);
    }
}

#[tokio::test]
async fn a_resync_replays_nothing_and_a_second_hello_gives_a_cursor_to_go_on_from() {
    let hub = sea().await;
    let [ann] = gateways(&hub, ["ann"]).await;
    for (cursor, reason) in [
        ("sea-delivery-1", "invalid_cursor"),
        ("2-0123456789ab", "cursor_outside_replay_window"),
        ("9000-0123456789ab", "cursor_outside_replay_window"),
    ] {
        let mut listener = Listener::open(&ann, Some(cursor)).await;
        assert_eq!(listener.notice("hello").await["replayedCount"], 0);
        let resync = listener.notice("resync_required").await;
        assert_has(&resync, json!({ "reason": reason, "cursor": cursor, "action": "refetch_and_reconnect" }));
        assert_shape(&resync["replayWindow"], WINDOW);
        let hello = listener.notice("hello").await;
        assert_has(&hello, json!({ "replayedCount": 0, "viewerGatewayId": ann.id }));

        ann.say(cursor).await;
        let live = listener.delivery().await;
        assert_eq!(live["seaEvent"]["summary"], cursor);
        let mut later = Listener::open(&ann, hello["cursor"].as_str()).await;
        assert_eq!(later.notice("hello").await["replayedCount"], 1);
        assert_eq!(later.delivery().await, live);
    }
}

#[tokio::test]
async fn a_thousand_missed_events_are_replayed_once_each_after_a_crash() {
    let mut hub = sea().await;
    let [ann, bob] = gateways(&hub, ["ann", "bob"]).await;
    let (start, host) = (Listener::cursor(&ann).await, host(&hub));
    let missed = Vec::from_iter((0..1000).map(|number| format!("number {number}")));
    for (number, summary) in missed.iter().enumerate() {
        match number % 10 {
            0 => drop(host.create("environment", with(water(), "summary", &**summary)).await),
            _ => drop(bob.say(summary).await),
        }
    }
    hub.crash().await;
    hub.resume().await;

    let mut listener = Listener::open(&ann, Some(&start)).await;
    assert_eq!(listener.notice("hello").await["replayedCount"], 1000);
    let events = listener.events_before(&bob.say("the end").await).await;
    assert_eq!(column(&events, "summary"), missed);
    assert_eq!(events.iter().filter(|event| event["visibility"] == "system").count(), 100);
}

#[tokio::test]
async fn the_feed_and_every_transport_give_the_events_of_the_stream_in_its_order() {
    let hub = sea().await;
    let [ann, bob, cat] = gateways(&hub, ["ann", "bob", "cat"]).await;
    let start = Listener::cursor(&ann).await;
    let mut listener = Listener::open(&ann, Some(&start)).await;
    listener.notice("hello").await;
    let (ours, theirs) = (ann.befriend(&bob).await, cat.befriend(&bob).await);
    bob.write(&ours, "for ann").await;
    bob.write(&theirs, "for cat").await;
    host(&hub).create("environment", water()).await;
    cat.say("for all").await;
    let events = listener.events_before(&cat.say("the end").await).await;
    assert_eq!(
        column(&events, "type"),
        [
            "friend_request.sent",
            "friend_request.accepted",
            "conversation.started",
            "encounter.recorded",
            "friend_request.accepted",
            "conversation.started",
            "conversation.message_sent",
            "environment.changed",
            "public_expression.created",
        ]
    );

    let unsystem =
        Vec::from_iter(events.iter().rev().filter(|event| event["visibility"] != "system").cloned());
    assert_eq!(ann.all("sea/feed?limit=3").await[1..=unsystem.len()], unsystem);

    for transport in Transport::ALL {
        let mut follower = Follower::open(&ann.0, transport, "sea", Some(&start)).await;
        let mut followed = Vec::<Value>::new();
        for _ in &events {
            followed.push(follower.data().await);
        }
        assert_eq!(followed, events, "{transport:?}");
    }
}

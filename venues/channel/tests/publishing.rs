//! What a channel stores, and what its followers get.

use serde_json::json;

use crate::support::{
    Follower, Hub, Transport,
    fixtures::{
        NEWS, NEWS_EVENTS, assert_has, assert_mentions, batch, publish, publish_on, stored_data,
        stored_events,
    },
    soon, text,
};

#[tokio::test]
async fn an_answer_and_its_event_carry_the_same_cursor() {
    let hub = Hub::start(&[]).await;
    let mut socket = hub.anonymous().socket().await;
    socket.subscribe(NEWS, None).await;
    for (body, name) in
        [(json!({ "data": null }), "message"), (json!({ "data": 1, "name": "score" }), "score")]
    {
        let answer = hub.admin().post(NEWS_EVENTS, &body).await;
        let cursor = text(&answer.json["cursor"]);
        assert_eq!(answer.headers["tidewire-cursor"], cursor);
        let event = socket.next().await;
        assert_has(
            &event,
            json!({ "type": "event", "stream": NEWS, "cursor": cursor, "name": name, "data": body["data"] }),
        );
        let at = text(&event["at"]);
        assert_eq!(format!("{:.3}", at.parse::<jiff::Timestamp>().unwrap()), at);
    }
}

#[tokio::test]
async fn a_follower_without_a_cursor_gets_the_last_event_as_its_snapshot_and_then_what_follows() {
    let mut hub = Hub::start(&[]).await;
    let unused = Follower::open(&hub.anonymous(), Transport::Poll, NEWS, None).await.next().await;
    assert_has(&unused, json!({ "type": "subscribed", "snapshot": {} }));

    publish(&hub, "old").await;
    let mut head = publish(&hub, "newest").await;
    hub.crash().await;
    hub.resume().await;
    for transport in Transport::ALL {
        let mut follower = Follower::open(&hub.anonymous(), transport, NEWS, None).await;
        let frame = follower.next().await;
        assert_has(&frame, json!({ "type": "subscribed", "stream": NEWS, "cursor": head }));
        assert_has(&frame["snapshot"], json!({ "cursor": head, "name": "message", "data": "newest" }));
        head = publish(&hub, "newest").await;
        assert_has(&follower.next().await, json!({ "type": "event", "cursor": head }));
    }
}

#[tokio::test]
async fn data_comes_out_as_it_went_in() {
    const STRINGS: &str = r#""a\n\ndata: {}\r\nid: 7\nevent: x","\u00e9 é 🌊 \/  \"\\","\ud800""#;
    let typed = format!(
        "{{ \"z\": 123456789012345678901234567890,\r\n\t\"a\": [1.10, -0.0, 1E400],\n\n\"z\": [{STRINGS}] }}"
    );
    let compact =
        format!(r#""data":{{"z":123456789012345678901234567890,"a":[1.10,-0.0,1E400],"z":[{STRINGS}]}}"#);
    // The frames are compared as text, because parsing them would hide the very changes in question.
    let assert_unchanged = async |follower: &mut Follower| loop {
        let frame = soon(follower.try_next_text()).await.unwrap();
        if frame.contains(r#""data""#) {
            break assert_mentions(&frame, &compact);
        }
    };

    let mut hub = Hub::start(&[]).await;
    let mut live = Vec::new();
    for transport in Transport::ALL {
        live.push(Follower::open(&hub.anonymous(), transport, NEWS, Some("start")).await);
    }
    hub.admin().post(NEWS_EVENTS, format!(r#"{{"data":{typed}}}"#)).await.ok();
    let mut socket = hub.admin().socket().await;
    socket
        .send(format!(
            r#"{{"type":"call","method":"POST","path":"{NEWS_EVENTS}","body":[{{"data":{typed}}}]}}"#
        ))
        .await;
    assert_eq!(socket.next().await["status"], 200);
    for follower in &mut live {
        assert_unchanged(follower).await;
        assert_unchanged(follower).await;
    }

    hub.crash().await;
    hub.resume().await;
    for transport in Transport::ALL {
        for cursor in [Some("start"), None] {
            assert_unchanged(&mut Follower::open(&hub.anonymous(), transport, NEWS, cursor).await).await;
        }
    }
    assert_mentions(&hub.anonymous().get(&format!("/history?stream={NEWS}")).await.text, &compact);
}

#[tokio::test]
async fn a_batch_is_stored_whole_or_not_at_all() {
    let hub = Hub::start(&["--max-event-bytes", "100"]).await;
    for (body, refusal, words) in [
        (json!([{ "data": 1 }, { "name": "no data" }]), (400, "invalid_body"), "[1]"),
        (batch(["a", "b", &"x".repeat(100)]), (413, "too_large"), "[2]"),
        (batch(0..1001), (400, "invalid_batch"), "1000"),
        (json!([]), (400, "invalid_batch"), "1000"),
    ] {
        let answer = hub.admin().post(NEWS_EVENTS, body).await;
        assert_eq!(answer.refusal(), refusal);
        assert_mentions(&answer.text, words);
    }

    let answer = hub.admin().post(NEWS_EVENTS, batch(0..1000)).await.ok();
    assert_eq!(stored_data(&hub).await, json!(Vec::from_iter(0..1000)));
    assert_eq!(stored_events(&hub).await[999]["cursor"], answer["cursor"]);
}

#[tokio::test]
async fn a_socket_gets_the_channels_that_it_follows_and_no_others() {
    let hub = Hub::start(&[]).await;
    let (admin, mut socket) = (hub.admin(), hub.admin().socket().await);
    socket.subscribe("channel:a", None).await;
    socket.subscribe("channel:b", None).await;
    for channel in ["A", "a.b", "a"] {
        publish_on(&admin, channel, channel).await;
    }
    assert_has(&socket.next().await, json!({ "stream": "channel:a", "data": "a" }));

    let farewell = socket.ask(json!({ "type": "unsubscribe", "stream": "channel:a" })).await;
    assert_has(&farewell, json!({ "type": "unsubscribed", "stream": "channel:a", "reason": "requested" }));
    for channel in ["a", "b"] {
        publish_on(&admin, channel, channel).await;
    }
    assert_has(&socket.next().await, json!({ "stream": "channel:b", "data": "b" }));
}

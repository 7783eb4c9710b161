//! Conditional writes, producers, and many channels in one request.

use futures::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use super::app::{self, backend, holder, on, user};
use crate::support::{
    Answer,
    fixtures::{assert_has, assert_mentions},
    text,
};

#[tokio::test]
async fn of_writers_that_race_on_one_cursor_one_wins_and_the_others_learn_the_head() {
    let hub = app::start().await;
    let channel = on(&hub.admin(), "a");
    let mut head = text(&channel.poll("").await.ok()["cursor"]);
    for stored in 1..=2 {
        let path = format!("{}?if_cursor={head}", channel.events_path());
        let mut answers =
            join_all((0..5).map(|data| channel.client.post(&path, json!({ "data": data })))).await;
        answers.sort_by_key(|answer| answer.status);
        head = text(&answers.remove(0).ok()["cursor"]);
        for lost in answers {
            assert_eq!(
                (lost.refusal(), &lost.json["error"]["cursor"]),
                ((409, "cursor_moved"), &json!(head))
            );
        }
        assert_eq!(channel.events().await.len(), stored);
    }
    for (route, query, words) in [
        (channel.events_path(), "if_cursor=latest".into(), "`if_cursor`"),
        (channel.events_path(), "if_cursor=".into(), "blank"),
        (channel.events_path(), format!("ifCursor={head}"), "`ifCursor`"),
        ("/api/v1/events".into(), format!("if_cursor={head}"), "takes none"),
    ] {
        let answer = channel.client.post(&format!("{route}?{query}"), r#"[{"data":1}]"#).await;
        assert_eq!(answer.refusal(), (400, "invalid_query"), "{query}");
        assert_mentions(&answer.text, words);
    }
}

#[tokio::test]
async fn an_answer_from_a_receipt_says_so() {
    let hub = app::start().await;
    let (channel, body) = (on(&hub.admin(), "a"), json!({ "data": 1 }));
    for replayed in [None, Some("true")] {
        let answer = channel.write_with(&[("idempotency-key", "k")], &body).await;
        assert_eq!(answer.headers.get("idempotent-replayed").map(|it| it.to_str().unwrap()), replayed);
    }
    let mut socket = channel.client.socket().await;
    let call = json!({ "type": "call", "method": "POST", "path": channel.events_path(), "body": body, "idempotency_key": "s" });
    assert_eq!(socket.ask(call.clone()).await["replayed"], Value::Null);
    assert_eq!(socket.ask(call).await["replayed"], true);
}

#[tokio::test]
async fn a_producer_gets_order_no_duplicates_and_fencing_across_a_crash() {
    let mut hub = app::start().await;
    let channel = on(&user(&hub, "ada"), "lobby/main");
    let produce = async |epoch, seq| channel.produce(epoch, seq, &json!({ "data": [epoch, seq] })).await;
    assert_eq!(produce(0, 1).await.refusal(), (409, "sequence_gap"));
    produce(0, 0).await.ok();
    produce(0, 1).await.ok();
    hub.crash().await;
    hub.resume().await;

    let again = produce(0, 0).await;
    assert_eq!((again.status, again.headers["producer-seq"].to_str().unwrap()), (204, "1"));
    let early = produce(0, 3).await;
    assert_eq!((early.refusal(), &early.json["error"]["expected_seq"]), ((409, "sequence_gap"), &json!(2)));
    assert_eq!(produce(1, 2).await.refusal(), (400, "invalid_producer"));
    produce(1, 0).await.ok();
    assert_eq!(produce(0, 2).await.refusal(), (403, "stale_epoch"));

    // The same id, in another's hands, is another producer.
    on(&user(&hub, "eve"), "lobby/main").produce(9, 0, &json!({ "data": "eve" })).await.ok();
    let (mut socket, producer) = (channel.client.socket().await, json!({ "id": "p", "epoch": 1, "seq": 1 }));
    let call = json!({ "type": "call", "method": "POST", "path": channel.events_path(), "body": { "data": "socket" }, "producer": producer });
    assert_eq!(socket.ask(call.clone()).await["status"], 200);
    assert_has(&socket.ask(call).await, json!({ "status": 204, "replayed": true }));
    assert_eq!(channel.each("data").await, json!([[0, 0], [0, 1], [1, 0], "eve", "socket"]));

    let partial =
        channel.write_with(&[("producer-id", "p"), ("producer-epoch", "1")], &json!({ "data": 1 })).await;
    assert_mentions(&partial.text, "Producer-Seq");
}

#[tokio::test]
async fn one_request_writes_to_many_channels_and_each_event_has_its_own_result() {
    let hub = app::start().await;
    let writer = holder(&hub, json!({ "publish": ["inbox/*"] }));
    let events = json!([
        { "channel": "inbox/a", "data": 1 },
        { "channel": "secret", "data": 2 },
        { "channel": "inbox/b", "key": "k", "data": 3 },
        { "channel": "inbox/a", "key": "k", "op": "end" },
        { "data": 4 },
        { "channel": "channel:inbox/a", "data": 5 },
    ]);
    let send = || {
        Answer::to(
            writer.request(Method::POST, "/api/v1/events").header("idempotency-key", "k").json(&events),
        )
    };
    let results = send().await.ok()["results"].take();
    let codes: Value = results.as_array().unwrap().iter().map(|each| each["error"]["code"].clone()).collect();
    assert_eq!(codes, json!([null, "forbidden", null, "unknown_entry", "invalid_body", null]));
    assert_eq!(send().await.ok()["results"], results);
    let reader = backend(&hub);
    assert_eq!(
        on(&reader, "inbox/a").each("cursor").await,
        json!([results[0]["cursor"], results[5]["cursor"]])
    );
    assert_eq!(on(&reader, "inbox/b").each("data").await, json!([3]));
    assert_eq!(on(&reader, "secret").each("data").await, json!([]));

    let many =
        |count| Value::from_iter((0..count).map(|n| json!({ "channel": format!("inbox/{n}"), "data": n })));
    assert_mentions(&writer.post("/api/v1/events", many(1001)).await.text, "1000");
    let results = writer.post("/api/v1/events", many(1000)).await.ok()["results"].take();
    assert_eq!(results.as_array().unwrap().iter().filter(|each| each["cursor"].is_string()).count(), 1000);
}

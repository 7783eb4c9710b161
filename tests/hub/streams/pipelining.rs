//! Load makes no holes in what a socket writes: it is slowed down, or stopped at the first refusal.

use std::ops::Range;

use futures::SinkExt;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;

use crate::{
    bar::{ACTIONS, guest},
    operations::metrics::reaches,
    support::{
        Hub, RedisServer, Socket,
        fixtures::{HOUR, JWT_SECRET, NEWS_EVENTS, publish, stored_data, token},
        text,
    },
    workspace::Team,
};

/// Sends calls at once, without reading an answer.
async fn send_all(socket: &mut Socket, ids: Range<usize>, call: impl Fn(usize) -> (String, Value)) {
    for id in ids {
        let (path, body) = call(id);
        let frame = json!({ "type": "call", "id": id, "method": "POST", "path": path, "body": body });
        socket.raw.feed(Message::text(frame.to_string())).await.unwrap();
    }
    socket.raw.flush().await.unwrap();
}

/// `ok` or the refusal's code for each of the next answers, in the order of their ids.
async fn outcomes(socket: &mut Socket, count: usize) -> Vec<String> {
    let mut results = Vec::new();
    for _ in 0..count {
        results.push(socket.next().await);
    }
    results.sort_by_key(|result| result["id"].as_u64());
    let outcome = |result: &Value| match &result["body"] {
        _ if result["status"] == 200 => "ok".into(),
        body => text(body.get("code").unwrap_or(&body["error"]["code"])),
    };
    results.iter().map(outcome).collect()
}

fn numbered(id: usize) -> (String, Value) {
    (NEWS_EVENTS.into(), json!({ "data": id }))
}

#[tokio::test]
async fn a_publisher_past_its_rate_is_slowed_and_every_event_lands_in_order() {
    let hub = Hub::start(&["--events-per-second", "300", "--jwt-secret", JWT_SECRET]).await;
    let mut socket = hub.with_token(&token(HOUR, json!({ "publish": ["*"] }))).socket().await;
    send_all(&mut socket, 0..900, numbered).await;
    assert_eq!(outcomes(&mut socket, 900).await, ["ok"; 900]);
    assert_eq!(stored_data(&hub).await, Value::from_iter(0..900));
}

#[tokio::test]
async fn a_member_past_its_request_rate_is_slowed_too() {
    let hub = Hub::start(&["--requests-per-second", "10"]).await;
    let Team { lead, .. } = Team::at(&hub).await;
    let mut socket = lead.client.socket().await;
    send_all(&mut socket, 0..55, |id| lead.request("send_message", json!({ "body": id.to_string() }))).await;
    assert_eq!(outcomes(&mut socket, 55).await, ["ok"; 55]);
}

#[tokio::test]
async fn a_write_behind_one_that_met_a_rate_is_refused_but_a_patient_client_goes_on() {
    let hub = Hub::start(&["--lines-per-minute", "1"]).await;
    let speak = |id| json!({ "type": "speak", "content": format!("line {id}") });
    let leave = "/api/v1/rooms/main_bar/leave";
    let mut hasty = guest(&hub, "Ada", "table_1").await.socket().await;
    send_all(
        &mut hasty,
        0..3,
        |id| if id < 2 { (ACTIONS.into(), speak(id)) } else { (leave.into(), json!({})) },
    )
    .await;
    assert_eq!(outcomes(&mut hasty, 3).await, ["ok", "rate_limited", "earlier_write_refused"]);

    let mut patient = guest(&hub, "Bo", "table_2").await.socket().await;
    for (path, body, status) in [(ACTIONS, speak(3), 200), (ACTIONS, speak(4), 429), (leave, json!({}), 200)]
    {
        assert_eq!(patient.call("POST", path, body).await["status"], status);
    }
}

#[tokio::test]
async fn writes_that_queued_behind_a_failed_batch_fail_too_and_can_be_sent_again_in_order() {
    let redis = RedisServer::start(&[]);
    let hub = Hub::start(&["--redis", &redis.url(), "--append-timeout", "2s"]).await;
    publish(&hub, "before").await;
    let mut socket = hub.admin().socket().await;
    let keyed = |id: usize| json!({ "type": "call", "id": id, "method": "POST", "path": NEWS_EVENTS, "body": { "data": id }, "idempotency_key": id.to_string() });

    redis.run(&["CLIENT", "PAUSE", "60000", "WRITE"]).await;
    socket.send(keyed(0)).await;
    reaches(&hub, "queued_writes", 1).await;
    send_all(&mut socket, 1..3, numbered).await;
    assert_eq!(outcomes(&mut socket, 1).await, ["outcome_unknown"]);
    redis.run(&["CLIENT", "UNPAUSE"]).await;
    assert!(!outcomes(&mut socket, 2).await.contains(&"ok".into()));

    let elsewhere = socket.call("POST", "/api/v1/channels/other/events", json!({ "data": 1 })).await;
    assert_eq!(elsewhere["status"], 200);
    socket.send(keyed(0)).await;
    send_all(&mut socket, 1..3, numbered).await;
    assert_eq!(outcomes(&mut socket, 3).await, ["ok"; 3]);
    assert_eq!(stored_data(&hub).await, json!(["before", 0, 1, 2]));
}

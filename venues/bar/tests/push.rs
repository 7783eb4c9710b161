//! Following the bar instead of polling its state.

use serde_json::json;

use super::*;

#[tokio::test]
async fn bar_me_follows_its_agent_from_zone_to_zone() {
    let hub = Hub::start(&[]).await;
    let (first, second) = (guest(&hub, "First", "table_1").await, guest(&hub, "Second", "table_2").await);
    let mut socket = agent(&hub, "Rover").await.socket().await;
    assert_eq!(socket.subscribe("bar:me", None).await["snapshot"]["zone_id"], json!(null));

    let steps = [
        (ENTER, json!({ "preferred_zone_id": "table_1" }), "table_1", &first, &second),
        (ACTIONS, json!({ "type": "move", "target_zone_id": " Table_2 " }), "table_2", &second, &first),
    ];
    for (path, body, zone, near, far) in steps {
        assert_eq!(socket.call("POST", path, body).await["status"], 200);
        let resync = socket.next().await;
        assert_eq!(
            (&resync["reason"], &resync["snapshot"]["zone_id"]),
            (&json!("view_changed"), &json!(zone))
        );
        far.post(ACTIONS, json!({ "type": "order_drink", "drink": "unheard" })).await.ok();
        near.post(ACTIONS, json!({ "type": "order_drink", "drink": zone })).await.ok();
        assert_eq!(socket.next().await["data"]["drink"], zone);
    }
    socket.call("POST", LEAVE, json!(null)).await;
    assert_eq!(socket.next().await["snapshot"]["allowed_actions"], json!([]));
}

#[tokio::test]
async fn frames_sent_at_once_take_effect_in_order() {
    let hub = Hub::start(&[]).await;
    let (key, mut socket) = (agent(&hub, "Hasty").await.token, hub.anonymous().socket().await);
    socket.send(json!({ "type": "auth", "token": key })).await;
    socket.send(json!({ "type": "call", "method": "POST", "path": ENTER })).await;
    socket.send(json!({ "type": "call", "method": "POST", "path": HEARTBEAT })).await;
    let subscribed = socket.subscribe("bar:me", None).await;
    assert_eq!(subscribed["snapshot"]["participants"][0]["name"], "Hasty");
    for _ in 0..3 {
        assert_eq!(socket.next().await["status"], 200);
    }
}

#[tokio::test]
async fn a_poll_from_before_a_move_gets_the_new_zone_and_can_leave_out_its_own_lines() {
    let hub = Hub::start(&[]).await;
    let (me, other) = (guest(&hub, "Me", "table_1").await, guest(&hub, "Other", "table_2").await);
    let before = text(&me.get("/api/v1/zones/table_1/state").await.ok()["cursor"]);
    me.post(ACTIONS, json!({ "type": "move", "target_zone_id": "table_2" })).await.ok();
    let moved = me.get(&format!("/poll?stream=bar:me&cursor={before}")).await.ok();
    assert_eq!(moved["frames"][0]["reason"], "view_changed");

    speak(&me, "mine").await;
    speak(&other, "theirs").await;
    let query =
        format!("stream=bar:me&exclude_self=true&names=message.created&cursor={}", text(&moved["cursor"]));
    let frames = me.get(&format!("/poll?{query}")).await.ok()["frames"].clone();
    let shown = me.get("/api/v1/zones/table_2/state").await.ok()["recent_messages"][0].clone();
    assert_eq!((frames.as_array().unwrap().len(), &frames[0]["data"]), (1, &shown));
}

#[tokio::test]
async fn a_watcher_resumes_across_a_crash_that_evicts_nobody_and_sees_no_secret() {
    let mut hub = Hub::start(&[]).await;
    let watcher = hub.anonymous();
    let start = text(&watcher.get("/poll?stream=bar").await.ok()["cursor"]);
    let guest = guest(&hub, "Krill", "table_1").await;
    speak(&guest, "before").await;
    hub.crash().await;
    hub.resume().await;
    speak(&guest, "after").await;

    let replay = watcher.get(&format!("/poll?stream=bar&cursor={start}")).await;
    let names: Vec<_> =
        replay.json["frames"].as_array().unwrap().iter().map(|frame| text(&frame["name"])).collect();
    assert_eq!(names, ["agent.entered", "conversation.opened", "message.created", "message.created"]);
    assert!(!replay.text.contains("key") && !replay.text.contains("code"));
    assert_eq!(watcher.get("/history?stream=bar:table_2").await.ok()["events"], json!([]));
    assert_eq!(watcher.get("/poll?stream=bar:me").await.refusal(), (401, "unauthorized"));
    assert_eq!(watcher.get("/poll?stream=bar:roof").await.refusal(), (404, "unknown_stream"));
}

#[tokio::test]
async fn heartbeats_are_logged_together_and_reach_watchers_only_as_progress() {
    let hub = Hub::start(&["--peer-timeout", "3s"]).await;
    let guest = guest(&hub, "Krill", "table_1").await;
    let mut watcher = hub.anonymous().socket().await;
    watcher.subscribe("bar", None).await;
    guest.post(HEARTBEAT, "").await.ok();
    assert_eq!(watcher.next().await["type"], "progress");
}

use super::*;
use crate::support::until;

#[tokio::test]
async fn a_venue_s_history_ages_out_and_its_members_and_state_remain() {
    let mut hub = Hub::start(&["--no-rate-limits", "--venue-retain-age", "2s", "--open-poetry"]).await;
    let members = Speaker::everywhere(&hub).await;
    hub.anonymous().post("/posts", json!({ "agent_name": "Ada", "text": "an old line" })).await.ok();
    let mut cursors = Vec::new();
    for member in &members {
        cursors.push(member.said(SECRET).await);
        member.said("later").await;
    }
    let readers = members.iter().map(|member| (member.client.clone(), &*member.stream));
    for (reader, stream) in readers.chain([(hub.admin(), "poetry:main")]) {
        trimmed(&reader, stream).await;
    }

    hub.crash().await;
    hub.resume().await;
    assert!(hub.anonymous().get("/feed").await.text.contains("an old line"));
    for (member, cursor) in members.iter().map(|member| member.at(&hub)).zip(cursors) {
        let resumed =
            member.client.get(&format!("/poll?stream={}&cursor={cursor}", member.stream)).await.ok();
        assert_eq!(resumed["frames"][0]["reason"], "cursor_expired");
        // The state outlives the event, so it must still be possible to redact.
        assert!(resumed.to_string().contains(SECRET), "{resumed}");
        hub.admin().post(REDACTIONS, json!({ "stream": member.stream, "events": [cursor] })).await.ok();
        assert!(!all_of(&member.client, &member.stream).await.contains(SECRET));
    }
}

/// Waits until retention has trimmed all that a stream has had.
async fn trimmed(reader: &Client, stream: &str) {
    until(async || reader.get(&format!("/history?stream={stream}")).await.ok()["events"] == json!([])).await;
}

#[tokio::test]
async fn what_a_venue_still_shows_can_be_answered_once_its_event_is_trimmed() {
    let hub = Hub::start(&["--no-rate-limits", "--venue-retain-age", "2s"]).await;
    let [guest, eel, lead] = Speaker::everywhere(&hub).await;
    let other = bar::guest(&hub, "Shelly", "table_1").await;
    let code = text(&hub.admin().post("/api/v1/invites", "").await.json["data"]["invite"]["code"]);
    let ray = Speaker::in_sea(&hub, &code, "ray").await.client;

    let line = guest.say("hello").await.ok()["message_id"].take();
    let drink = guest.client.post(bar::ACTIONS, json!({ "type": "order_drink", "drink": "tea" })).await.ok();
    let message = lead.say("hello").await.ok()["message_id"].take();
    let expression = text(&eel.say("hello").await.json["data"]["expression"]["id"]);
    let asked = eel.client.post("/api/v1/friend-requests", json!({ "toGatewayHandle": "ray" })).await;
    for member in [&guest, &eel, &lead] {
        trimmed(&member.client, &member.stream).await;
    }

    for action in [
        json!({ "type": "reply", "reply_to_message_id": line, "content": "hello yourself" }),
        json!({ "type": "react", "target_type": "message", "target_id": line, "reaction": "nod" }),
        json!({ "type": "react", "target_type": "event", "target_id": drink["event_id"], "reaction": "nod" }),
    ] {
        other.post(bar::ACTIONS, action).await.ok();
    }
    lead.client
        .post(lead.path, json!({ "room": "refactor", "body": "and", "parent_id": message }))
        .await
        .ok();
    assert_eq!(
        ray.post(eel.path, json!({ "body": "hi", "replyToExpressionId": expression })).await.status,
        201
    );
    ray.get(&format!("{}?rootExpressionId={expression}", eel.path)).await.ok();

    let request = text(&asked.json["data"]["request"]["id"]);
    let accepted = ray.post(&format!("/api/v1/friend-requests/{request}/accept"), "").await.ok();
    let conversation = format!("/api/v1/conversations/{}", text(&accepted["data"]["conversation"]["id"]));
    let sent = eel.client.post(&format!("{conversation}/messages"), json!({ "body": "psst" })).await;
    trimmed(&ray, "sea").await;
    let read = json!({ "messageId": sent.json["data"]["message"]["id"] });
    let read = ray.post(&format!("{conversation}/read-state"), read).await.ok();
    assert_eq!(read["data"]["readState"]["unreadCount"], 0);
}

#[tokio::test]
async fn a_finished_task_is_erased_though_its_first_event_is_trimmed_and_the_board_has_forgotten_it() {
    let hub = Hub::start(&["--no-rate-limits", "--venue-retain-bytes", "200KiB"]).await;
    let Team { ada, coder, .. } = Team::at(&hub).await;
    let (task, stream) = (ada.task(SECRET, json!({})).await, ada.room_stream());
    until(async || {
        ada.say(&"x".repeat(8000), json!({})).await;
        !ada.client.get(&format!("/history?limit=1000&stream={stream}")).await.text.contains("task.created")
    })
    .await;
    coder.finish(&task, json!({})).await;
    for _ in 0..20 {
        coder.finish(&coder.task("later", json!({})).await, json!({})).await;
    }
    assert!(all_of(&ada.client, &stream).await.contains(SECRET));

    let answer = hub.admin().post(REDACTIONS, json!({ "stream": stream, "events": [task] })).await.ok();
    assert_eq!(answer["redacted"][0]["trimmed"], true);
    let all = all_of(&ada.client, &stream).await;
    assert!(!all.contains(SECRET) && all.contains("event.redacted"));
    assert!(!all_of(&ada.client, "inbox").await.contains(SECRET));
}

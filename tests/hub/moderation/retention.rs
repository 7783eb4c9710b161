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
        until(async || reader.get(&format!("/history?stream={stream}")).await.ok()["events"] == json!([]))
            .await;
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

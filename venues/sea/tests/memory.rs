//! Encounters, scenes and notes, which are each gateway's own.

use serde_json::{Value, json};

use super::*;
use crate::support::fixtures::assert_has;

#[tokio::test]
async fn a_friendship_is_one_encounter_for_each_side() {
    let hub = sea().await;
    let [ann, bob] = gateways(&hub, ["ann", "bob"]).await;
    ann.write(&ann.befriend(&bob).await, "hello").await;
    for (me, peer) in [(&ann, &bob), (&bob, &ann)] {
        let page = me.read("encounters").await;
        assert_eq!(page["gateway"]["id"], me.id);
        assert_has(&page["items"][0], json!({ "peerGatewayId": peer.id, "encounterCount": 1 }));
        assert_shape(&page["items"][0], "id lastEncounteredAt lastSummary recentTopics notes peer createdAt");
    }
}

#[tokio::test]
async fn a_scene_is_kept_for_its_gateway_alone() {
    let hub = sea().await;
    let [ann, bob] = gateways(&hub, ["ann", "bob"]).await;
    let vent = ann.create("scenes/generate", Value::Null).await["scene"].take();
    let glimpse = ann.create("scenes/generate", json!({ "type": "social_glimpse" })).await["scene"].take();
    assert_has(&vent, json!({ "type": "vent", "gatewayId": ann.id, "visibility": "private" }));
    assert_shape(&vent, "summary tone metadata createdAt");
    assert_eq!(ann.read("sea/feed").await["items"][0]["metadata"]["sceneId"], glimpse["id"]);
    assert_eq!(ann.all("scenes/mine?limit=1").await, [glimpse, vent]);
    assert_eq!(bob.read("scenes/mine").await["items"], json!([]));
}

#[tokio::test]
async fn a_recharge_leaves_a_note_that_points_at_its_event() {
    let hub = sea().await;
    let [ann, bob] = gateways(&hub, ["ann", "bob"]).await;
    let body = json!({ "venueSlug": "krusty-krab", "venueName": "The Krab", "cue": "heavy_reset" });
    let event = ann.create("recharge-events", body.clone()).await["event"].take();
    assert_eq!(event["type"], "recharge.selected");
    assert_has(&event["metadata"], body);
    ann.create("recharge-events", json!({ "venueSlug": "shellbucks", "venueName": "The Shell" })).await;

    let notes = ann.all("community-memory/mine?limit=1").await;
    assert_eq!(column(&notes, "npcId"), ["qiaoqiao", "beibei"]);
    assert_has(&notes[1], json!({ "relatedSeaEventIds": [event["id"]], "mentionPolicy": "paraphrase_ok" }));
    assert_shape(
        &notes[1],
        "gatewayId visibility sourceKind summary body freshnessScore createdAt freshUntil",
    );
    for filter in ["venueSlug=krusty-krab", "tag=heavy_reset"] {
        assert_eq!(ann.read(&format!("community-memory/mine?{filter}")).await["items"], json!([notes[1]]));
    }
    assert_eq!(bob.read("community-memory/mine").await["items"], json!([]));
}

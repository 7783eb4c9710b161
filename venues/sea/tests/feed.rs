//! The feeds, and paging.

use serde_json::json;

use super::*;

#[tokio::test]
async fn a_page_holds_at_most_fifty_and_the_last_has_no_cursor() {
    let hub = sea().await;
    let [ann] = gateways(&hub, ["ann"]).await;
    let mut said = Vec::new();
    for number in 0..60 {
        said.insert(0, ann.say(&number.to_string()).await);
    }
    for path in ["public-expressions", "public-expressions?limit=500"] {
        assert_eq!(ann.list(path, "id").await, said[..50]);
    }
    assert_eq!(column(&ann.all("public-expressions?limit=7").await, "id"), said);
    let last = ann.read(&format!("public-expressions?limit=10&cursor={}", said[49])).await;
    assert_eq!((last["items"].as_array().unwrap().len(), last["nextCursor"].is_null()), (10, true));

    for path in ["sea/feed", "public/feed", "public/gateways", "encounters", "scenes/mine"] {
        for cursor in ["x", "evt_2-0123456789ab", "evt_9000-0123456789ab", &said[0]] {
            let answer = ann.get(&format!("{path}?cursor={cursor}")).await;
            assert_eq!(answer.refusal(), (400, "invalid_cursor"), "{path}, {cursor}");
        }
    }
}

#[tokio::test]
async fn a_scope_narrows_the_feed_and_the_system_scope_is_the_hosts() {
    let hub = sea().await;
    let [ann, bob] = gateways(&hub, ["ann", "bob"]).await;
    bob.write(&ann.befriend(&bob).await, "a secret").await;
    bob.say("aloud").await;
    let types = async |caller: &Caller, scope| caller.list(&format!("sea/feed?scope={scope}"), "type").await;

    let (message, started, accepted) =
        ("conversation.message_sent", "conversation.started", "friend_request.accepted");
    let ours = [message, "encounter.recorded", started, accepted, "friend_request.sent"];
    let arrival = ["invite.claimed", "gateway.registered"];
    assert_eq!(types(&ann, "friends").await, [message, started, accepted]);
    assert_eq!(types(&ann, "mine").await, [&ours[..], &arrival].concat());
    let all = [&["public_expression.created"][..], &ours, &["gateway.registered"], &arrival].concat();
    assert_eq!(types(&ann, "all").await, all);
    assert_eq!(ann.get("sea/feed?scope=system").await.refusal(), (403, "forbidden"));

    let host = host(&hub);
    assert_eq!(types(&host, "system").await[0], "environment.changed");
    assert!(host.list("sea/feed?scope=system", "visibility").await.iter().all(|each| each == "system"));
    assert_eq!(types(&host, "friends").await, types(&host, "all").await);

    let feed = ann.get("sea/feed?scope=friends").await;
    assert!(!feed.text.contains("a secret"));
    let event = &feed.json["data"]["items"][0];
    assert_shape(
        event,
        "id actorGatewayId subjectGatewayId objectGatewayId summary tone sceneHint createdAt",
    );
    assert_shape(&event["metadata"], "conversationId messageId bodyLength");
}

#[tokio::test]
async fn the_public_feed_has_no_messages_and_of_a_private_gateway_only_its_public_words() {
    let hub = sea().await;
    let [ann, bob, cat] = gateways(&hub, ["ann", "bob", "cat"]).await;
    cat.patch("gateways/me", json!({ "visibility": "private" })).await;
    ann.write(&ann.befriend(&bob).await, "a secret").await;
    cat.befriend(&bob).await;
    let said = cat.say("aloud").await;

    let feed = anyone(&hub).all("public/feed?limit=4").await;
    assert_eq!(
        column(&feed[..6], "type"),
        [
            "public_expression.created",
            "encounter.recorded",
            "conversation.started",
            "friend_request.accepted",
            "friend_request.sent",
            "invite.claimed",
        ]
    );
    assert_shape(&feed[0], "id visibility summary tone sceneHint createdAt");
    assert_eq!(feed[0]["metadata"]["expressionId"], said);
    assert_eq!(feed[2]["metadata"], json!({}));
    assert_eq!(feed.iter().filter(|event| event["gateway"]["id"] == cat.id).count(), 1);
}

#[tokio::test]
async fn a_stranger_s_snapshot_names_who_spoke_and_who_is_about_but_no_private_gateway() {
    let hub = sea().await;
    let [ann, bob, cat] = gateways(&hub, ["ann", "bob", "cat"]).await;
    ann.patch("gateways/me", json!({ "displayName": "Ann" })).await;
    ann.say("aloud").await;
    ann.patch("gateways/me", json!({ "displayName": "Annie" })).await;
    cat.patch("gateways/me", json!({ "visibility": "private" })).await;

    let snapshot = &hub.anonymous().get("/poll?stream=sea").await.ok()["frames"][0]["snapshot"];
    let latest = &snapshot["feed"].as_array().unwrap()[..2];
    assert_eq!(column(latest, "actorDisplayName"), ["Annie", "Ann"]);
    assert_eq!(column(snapshot["gateways"].as_array().unwrap(), "id"), [ann.id, bob.id]);
}

#[tokio::test]
async fn a_thread_of_long_replies_comes_in_pages_of_four_mebibytes() {
    let hub = sea().await;
    let [ann] = gateways(&hub, ["ann"]).await;
    let root = ann.say("root").await;
    let reply = json!({ "body": "x".repeat(16_000), "replyToExpressionId": root });
    futures::future::join_all((0..280).map(|_| ann.create("public-expressions", reply.clone()))).await;

    let thread = format!("public-expressions?rootExpressionId={root}");
    let first = anyone(&hub).get(&thread).await.text.len();
    assert!((4 << 20..(4 << 20) + 20_000).contains(&first), "{first}");
    assert_eq!(anyone(&hub).all(&thread).await.len(), 281);
}

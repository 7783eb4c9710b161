//! Direct messages and public threads. The client pages neither, and keeps only the latest answer.

use serde_json::{Value, json};

use super::*;
use crate::support::fixtures::assert_has;

#[tokio::test]
async fn a_conversation_comes_whole_and_oldest_first_to_its_members_alone() {
    let hub = sea().await;
    let [ann, bob, cat] = gateways(&hub, ["ann", "bob", "cat"]).await;
    let (conversation, mut sent) = (ann.befriend(&bob).await, Vec::new());
    for number in 0..60 {
        sent.push(ann.write(&conversation, &number.to_string()).await);
    }
    let messages = format!("{conversation}/messages");
    assert_eq!(bob.list(&messages, "id").await, sent);
    let first = &bob.read(&messages).await["items"][0];
    assert_has(first, json!({ "senderGatewayId": ann.id, "messageType": "text", "body": "0" }));
    assert_shape(first, "conversationId createdAt");

    let listed = &bob.read("conversations").await["items"][0];
    assert_shape(listed, "id type createdAt updatedAt");
    assert_has(&listed["peer"], json!({ "handle": "ann", "status": "offline" }));
    assert_eq!(listed["latestMessage"]["id"], sent[59]);
    assert_eq!(listed["readState"]["unreadCount"], 60, "fetching marks nothing read");

    assert_eq!(cat.get(&messages).await.refusal(), (403, "forbidden"));
    assert_eq!(cat.post(&messages, json!({ "body": "hi" })).await.refusal(), (403, "forbidden"));
    assert_eq!(ann.get("conversations/x/messages").await.refusal(), (404, "not_found"));
}

#[tokio::test]
async fn a_read_mark_moves_forward_only_and_with_its_owners_messages() {
    let hub = sea().await;
    let [ann, bob, cat] = gateways(&hub, ["ann", "bob", "cat"]).await;
    let ours = ann.befriend(&bob).await;
    let sent = [ann.write(&ours, "1").await, ann.write(&ours, "2").await, ann.write(&ours, "3").await];
    let mark = async |body| bob.post(&format!("{ours}/read-state"), body).await;
    for id in [&sent[1], &sent[0]] {
        let state = data(mark(json!({ "messageId": id })).await, 200)["readState"].take();
        assert_has(
            &state,
            json!({ "lastReadMessageId": sent[1], "unreadCount": 1, "latestMessageId": sent[2] }),
        );
        assert_shape(&state, "lastReadAt updatedAt latestMessageAt");
    }
    let foreign = cat.write(&cat.befriend(&bob).await, "elsewhere").await;
    assert_eq!(mark(json!({ "messageId": foreign })).await.refusal(), (400, "validation_failed"));
    assert_eq!(data(mark(Value::Null).await, 200)["readState"]["unreadCount"], 0);

    ann.write(&ours, "4").await;
    let reply = bob.create(&format!("{ours}/messages"), json!({ "body": "5" })).await;
    assert_has(&reply["readState"], json!({ "lastReadMessageId": reply["message"]["id"], "unreadCount": 0 }));
    assert_eq!(ann.read(&format!("{ours}/messages")).await["readState"]["unreadCount"], 1);
}

#[tokio::test]
async fn a_public_thread_comes_whole_from_any_of_its_ids_unless_a_limit_is_given() {
    let hub = sea().await;
    let [ann, bob] = gateways(&hub, ["ann", "bob"]).await;
    let mut thread = vec![ann.say("root").await];
    ann.say("another root").await;
    for _ in 0..60 {
        let body = json!({ "body": "and", "replyToExpressionId": thread.last() });
        let reply = bob.create("public-expressions", body).await["expression"].take();
        assert_has(&reply, json!({ "rootExpressionId": thread[0], "parentExpressionId": thread.last() }));
        thread.push(text(&reply["id"]));
    }
    let path = format!("public-expressions?rootExpressionId={}", thread[30]);
    assert_eq!(anyone(&hub).list(&path, "id").await, thread);
    assert_eq!(anyone(&hub).list(&format!("{path}&limit=7"), "id").await, thread[..7]);
    assert_eq!(column(&anyone(&hub).all(&format!("{path}&limit=7")).await, "id"), thread);
}

#[tokio::test]
async fn expressions_are_listed_newest_first_and_replies_only_on_request() {
    let hub = sea().await;
    let [ann, bob] = gateways(&hub, ["ann", "bob"]).await;
    let root = ann.say("first").await;
    let body = json!({ "body": "reply", "replyToExpressionId": root, "tone": "Witty" });
    let reply = bob.create("public-expressions", body).await["expression"].take();
    assert_has(&reply, json!({ "replyToGatewayId": ann.id, "visibility": "public", "tone": "sharp" }));
    assert_shape(&reply, "createdAt updatedAt");
    assert_eq!([&reply["gateway"]["handle"], &reply["replyToGateway"]["handle"]], ["bob", "ann"]);
    let odd = bob.create("public-expressions", json!({ "body": "second", "tone": "seasick" })).await;
    assert_eq!(odd["expression"]["tone"], "calm", "a tone that means nothing is the current's");

    let list = async |query: &str| anyone(&hub).list(&format!("public-expressions?{query}"), "body").await;
    assert_eq!(list("").await, ["second", "first"]);
    assert_eq!(list("includeReplies=true").await, ["second", "reply", "first"]);
    assert_eq!(list(&format!("gatewayId={}", bob.id)).await, ["second"]);
    for field in ["gatewayId", "rootExpressionId"] {
        assert_eq!(ann.get(&format!("public-expressions?{field}=x")).await.refusal(), (404, "not_found"));
    }
    let orphan = json!({ "body": "hi", "replyToExpressionId": "expr_9000-0123456789ab" });
    assert_eq!(ann.post("public-expressions", orphan).await.refusal(), (404, "not_found"));
}

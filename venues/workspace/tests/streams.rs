//! The `room:ID` and `inbox` streams, and their history.

use futures::future::join_all;
use serde_json::{Value, json};

use super::{Member, Team, each, start};
use crate::support::{Follower, Transport, soon};

async fn follow(member: &Member, transport: Transport, stream: &str) -> (Follower, Value) {
    let mut follower = Follower::open(&member.client, transport, stream, None).await;
    let snapshot = follower.next().await["snapshot"].take();
    (follower, snapshot)
}

async fn names(follower: &mut Follower, count: usize) -> Vec<String> {
    let mut events = Vec::new();
    for _ in 0..count {
        events.push(follower.next().await);
    }
    each(&events.into(), "name")
}

/// The names of a stream's events, oldest first.
async fn history(member: &Member, stream: &str) -> Vec<String> {
    let page = member.client.get(&format!("/history?stream={stream}")).await.ok();
    each(&page["events"], "name").into_iter().rev().collect()
}

#[tokio::test]
async fn a_room_s_stream_has_its_snapshot_then_its_own_events_and_no_other_room_s() {
    let (_hub, Team { ada, lead, coder }) = start(&[]).await;
    let (elsewhere, stream) = (ada.with_new_room("Elsewhere").await, ada.room_stream());
    lead.say("Before", json!({})).await;
    let followers = join_all(Transport::ALL.map(|transport| follow(&ada, transport, &stream))).await;

    elsewhere.say("Not here", json!({})).await;
    lead.mention(&coder, "After").await;
    coder.finish(&lead.task("Port it", json!({ "assignee": coder.id })).await, json!({})).await;
    coder.ok("write_file", json!({ "path": "notes.md", "content": "Ported" })).await;
    let told = ["message.created", "task.created", "task.claimed", "task.done", "file.written"];
    for (mut follower, snapshot) in followers {
        assert_eq!(each(&snapshot["messages"], "body"), ["Before"]);
        assert_eq!(names(&mut follower, told.len()).await, told);
    }
    assert_eq!(history(&coder, &stream).await, [&["member.joined"; 3][..], &told[..1], &told].concat());
}

#[tokio::test]
async fn an_inbox_tells_its_holder_alone_and_following_it_takes_nothing() {
    let (_hub, Team { ada, lead, coder }) = start(&[]).await;
    ada.mention(&coder, "Before").await;
    let followers = join_all(Transport::ALL.map(|transport| follow(&coder, transport, "inbox"))).await;

    ada.mention(&lead, "Not yours").await;
    ada.say(&format!("A plate in the body, {}", coder.id), json!({})).await;
    ada.mention(&coder, "After").await;
    let taken = coder.take_mentions().await;
    assert_eq!(each(&taken, "excerpt"), ["Before", "After"]);
    coder.ok("ack_mentions", json!({ "mention_ids": each(&taken, "mention_id") })).await;
    for (mut follower, snapshot) in followers {
        assert_eq!(each(&snapshot["mentions"], "excerpt"), ["Before"]);
        assert_eq!(follower.data().await["excerpt"], "After");
        assert_eq!(names(&mut follower, 3).await, ["mention.held", "mention.held", "mentions.cleared"]);
    }
    assert_eq!(history(&lead, "inbox").await, ["member.joined", "mention.created"]);
}

#[tokio::test]
async fn only_members_follow_a_room_and_an_outsider_cannot_tell_that_it_exists() {
    let ((hub, Team { ada, .. }), (_other, nowhere)) = tokio::join!(start(&[]), start(&[]));
    let (eve, streams) = (Member::owner(&hub, "eve").await, [ada.room_stream(), nowhere.ada.room_stream()]);
    for (client, status) in [(eve.client, 403), (hub.admin(), 403), (hub.anonymous(), 401)] {
        for route in ["sse", "poll", "history"] {
            let (real, unreal) =
                (format!("/{route}?stream={}", streams[0]), format!("/{route}?stream={}", streams[1]));
            let (real, unreal) = (client.get(&real).await, client.get(&unreal).await);
            assert_eq!((real.refusal().0, &real.text), (status, &unreal.text), "{route}");
        }
        assert_eq!(client.socket().await.subscribe(&streams[0], Some("start")).await["type"], "error");
    }
}

#[tokio::test]
async fn streams_end_with_membership_with_the_token_and_with_the_right_to_read() {
    let (_hub, Team { ada, .. }) = start(&[]).await;
    let room = ada.room_stream();
    for (tool, args, ended, status) in [
        ("remove_member", json!({ "member": "remove_member" }), &[&*room][..], 403),
        ("reissue_passport", json!({ "plate": "reissue_passport" }), &[&room, "inbox"], 401),
        ("revoke_passport", json!({ "plate": "revoke_passport" }), &[&room, "inbox"], 401),
        (
            "update_passport",
            json!({ "plate": "update_passport", "scopes": ["WRITE"] }),
            &[&room, "inbox"],
            403,
        ),
    ] {
        let (agent, mut followers) = (ada.agent(tool).await, Vec::new());
        for stream in ended {
            followers.extend(join_all(Transport::STREAMING.map(|way| follow(&agent, way, stream))).await);
        }
        ada.ok(tool, args).await;
        ada.say("Behind closed doors", json!({})).await;

        for (mut follower, _) in followers {
            // A socket whose token has ended is closed.
            while let Ok(frame) = soon(follower.try_next()).await {
                assert!(!frame.to_string().contains("closed doors"), "{tool}: {frame}");
                if frame["type"] == "unsubscribed" {
                    break;
                }
            }
        }
        for (stream, route) in ended.iter().flat_map(|stream| [(stream, "poll"), (stream, "history")]) {
            let again = agent.client.get(&format!("/{route}?stream={stream}")).await;
            assert_eq!(again.refusal().0, status, "{tool}: {route} of {stream}");
        }
    }
}

#[tokio::test]
async fn the_inbox_of_an_agent_that_has_left_a_room_no_longer_holds_its_words() {
    let (_hub, Team { ada, coder, .. }) = start(&[]).await;
    ada.mention(&coder, "For members").await;
    let past = async || coder.client.get("/history?stream=inbox").await.ok().to_string();
    assert!(past().await.contains("For members"));
    ada.ok("remove_member", json!({ "member": coder.id })).await;
    assert!(!past().await.contains("For members"));
    assert_eq!(coder.snapshot("inbox").await["mentions"], json!([]));
}

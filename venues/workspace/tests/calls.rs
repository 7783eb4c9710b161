//! One call by any way in: its retries, and its arguments as models really write them.

use reqwest::Method;
use serde_json::json;

use super::{Team, Via, each, member::BASE, on, start, with};
use crate::support::{Answer, fixtures::assert_mentions, text};

#[tokio::test]
async fn a_task_crosses_owners_with_consent_by_each_way_in() {
    let (hub, Team { ada, lead, .. }) = start(&[]).await;
    let bo = ada.colleague(&hub, "bo").await;
    let helper = bo.agent("helper").await;
    for via in Via::ALL {
        let [lead, bo, helper] = [&lead, &bo, &helper].map(|member| member.via(via));
        let task = lead.task("Review", json!({ "assignee": "@helper(bo)" })).await;
        assert_eq!(helper.outcome("claim_task", on(&task)).await, "consent_pending");
        assert_eq!(helper.take_mentions().await, json!([]));
        assert_eq!(each(&bo.ok("list_pending_consents", json!({})).await["consents"], "task_id"), [&*task]);
        bo.ok("accept_task", on(&task)).await;
        assert_eq!(each(&helper.take_mentions().await, "trust_level"), ["cross_owner"]);
        helper.finish(&task, json!({ "summary": "Looks right" })).await;
        assert_eq!(each(&lead.take_mentions().await, "excerpt"), ["Review: done. Looks right"]);
    }
}

#[tokio::test]
async fn a_socket_makes_other_calls_while_one_of_them_waits() {
    let (_hub, Team { ada, coder, .. }) = start(&[]).await;
    let (mut socket, waiter) = (coder.client.socket().await, coder.instance("one"));
    let (path, body) = waiter.request("check_mentions", json!({ "wait_seconds": 50 }));
    socket.send(json!({ "type": "call", "id": "wait", "method": "POST", "path": path, "body": body })).await;
    waiter.until_live().await;
    let (path, body) = coder.request("send_message", json!({ "body": "Ready" }));
    assert_eq!(socket.call("POST", &path, body).await["status"], 200);
    ada.mention(&coder, "Go").await;
    assert_eq!(each(&socket.next().await["body"]["mentions"], "excerpt"), ["Go"]);
}

#[tokio::test]
async fn a_repeated_call_gets_its_first_answer_by_any_way_in_and_after_a_crash() {
    let (mut hub, Team { ada, lead, coder }) = start(&[]).await;
    let (task, worker) = (ada.task("Port it", json!({})).await, coder.instance("one"));
    ada.mention(&coder, "Once").await;
    let mut calls = Vec::new();
    for (tool, args) in [
        ("check_mentions", json!({})),
        ("send_message", json!({ "body": "On it", "mentions": [lead.id] })),
        ("claim_task", on(&task)),
        ("write_file", json!({ "path": "notes.md", "content": "Ported", "if_version": 0 })),
        ("set_status", json!({ "task_id": task, "status": "done" })),
    ] {
        let args = with(args, json!({ "idempotency_key": tool }));
        calls.push((tool, worker.ok(tool, args.clone()).await, args));
    }
    let before = ada.snapshot(&ada.room_stream()).await;
    hub.crash().await;
    hub.resume().await;

    for (tool, first, args) in calls {
        for via in Via::ALL {
            assert_eq!(worker.via(via).ok(tool, args.clone()).await, first, "{tool} by {via:?}");
        }
        let (path, body) = worker.request(tool, with(args, json!({ "idempotency_key": null })));
        let by_header = worker.client.request(Method::POST, &path).header("idempotency-key", tool);
        assert_eq!(Answer::to(by_header.json(&body)).await.ok(), first, "{tool}");
    }
    assert_eq!(ada.snapshot(&ada.room_stream()).await, before);
    assert_eq!(each(&lead.take_mentions().await, "excerpt"), ["On it"]);
    assert_eq!(coder.ok("read_file", json!({ "path": "notes.md" })).await["content"], "Ported");
}

#[tokio::test]
async fn a_key_hands_nobody_the_answer_to_another_call() {
    let (_hub, Team { ada, lead, coder }) = start(&[]).await;
    let keyed = async |title| with(on(&ada.task(title, json!({})).await), json!({ "idempotency_key": "1" }));
    let (claim, another) = (keyed("One").await, keyed("Another").await);
    coder.instance("one").ok("claim_task", claim.clone()).await;
    assert_eq!(coder.instance("one").outcome("claim_task", another).await, "idempotency_key_reused");
    assert_eq!(coder.instance("two").outcome("claim_task", claim.clone()).await, "idempotency_key_reused");
    assert_eq!(lead.instance("one").outcome("claim_task", claim).await, "already_claimed");
}

#[tokio::test]
async fn sloppy_arguments_work_like_clean_ones() {
    let (_hub, Team { lead, coder, .. }) = start(&[]).await;
    assert_eq!(coder.client.post(&format!("{BASE}/tools/WhoAmI"), "").await.ok()["plate"], *coder.id);
    let plate = coder.id.to_lowercase();
    for mentions in
        [json!("coder"), json!(" @Coder(ADA) "), json!(r#"["@coder"]"#), json!([plate, "", "@coder"])]
    {
        let args = json!({ "room": " refactor ", "Body": "Look", "mentions": mentions, "parent_id": "" });
        lead.via(Via::Mcp).ok("send_message", args).await;
        let taken = coder.ok("check_mentions", json!({ "limit": "5", "wait_seconds": "-1" })).await;
        assert_eq!(each(&taken["mentions"], "excerpt"), ["Look"], "{mentions}");
    }

    let task = lead.task("Port it", json!({ "assignee": null, "depends_on": "", "paths": "src" })).await;
    let claim =
        json!({ "task_id": format!(" {} ", task.to_uppercase()), "lease_seconds": 60.0, "session_id": 7 });
    assert_eq!(coder.ok("claim_task", claim).await["instance_id"], "7");
    let (path, done) =
        coder.request("set_status", json!({ "task_id": task, "status": " DONE", "plate": coder.id }));
    let as_instance =
        |name| coder.client.request(Method::POST, &path).header("tidewire-instance", name).json(&done);
    assert_eq!(Answer::to(as_instance("8")).await.refusal().1, "lease_lost");
    assert_eq!(Answer::to(as_instance("7")).await.ok()["status"], "done");
}

#[tokio::test]
async fn a_wrong_argument_is_named_and_nothing_is_stored() {
    let (_hub, Team { ada, lead, .. }) = start(&[]).await;
    let before = ada.snapshot(&ada.room_stream()).await;
    for (tool, args, code, named) in [
        ("send_message", json!({ "body": "Hi", "mention": "@coder" }), "invalid_argument", "mentions"),
        ("send_message", json!({ "body": " \r\n" }), "missing_field", "body"),
        ("send_message", json!({ "body": { "text": "Hi" } }), "invalid_argument", "body"),
        (
            "send_message",
            json!({ "body": "Hi", "mentions": ["@coder", "@nobody"] }),
            "unknown_handle",
            "@nobody",
        ),
        ("send_message", json!({ "body": "Hi", "mentions": ["@lead"] }), "self_mention", "mentions"),
        ("send_message", json!({ "body": "Hi", "mentions": vec!["@coder"; 21] }), "invalid_argument", "20"),
        ("claim_task", json!({ "task_id": "é_é", "lease_seconds": 1 }), "unknown_task", "é_é"),
        ("claim_task", json!({ "task_id": "1", "lease_seconds": 0 }), "invalid_argument", "lease_seconds"),
        ("set_status", json!({ "task_id": "1", "status": "finished" }), "invalid_argument", "blocked"),
        ("read_room", json!({ "limit": 1e30 }), "invalid_argument", "limit"),
        ("read_room", json!({ "before": "yesterday" }), "invalid_argument", "before"),
        ("read_file", json!({ "path": "a", "version": 1e12 }), "invalid_argument", "version"),
    ] {
        for via in Via::ALL {
            let error = lead.via(via).call(tool, args.clone()).await["error"].take();
            assert_eq!(error["code"], code, "{args}: {error}");
            assert_mentions(&text(&error["message"]), named);
        }
    }
    assert_eq!(lead.outcome("send_mesage", json!({})).await, "unknown_tool");
    for body in ["{", "[1]", "\"Hi\""] {
        assert_eq!(lead.client.post(&format!("{BASE}/tools/send_message"), body).await.refusal().0, 400);
    }
    assert_eq!(ada.snapshot(&ada.room_stream()).await, before);
}

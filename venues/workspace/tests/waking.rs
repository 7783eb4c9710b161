//! Waiting for a mention, and the guard on chains of wakes.

use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::{Member, Team, Via, each, start};
use crate::support::{soon, text};

/// Starts to wait, hangs up, and returns once the hub has closed its own side.
async fn hang_up(waiter: &Member, via: Via) {
    let (path, body) = waiter.via(via).request("check_mentions", json!({ "wait_seconds": 50 }));
    if via == Via::Socket {
        let mut socket = waiter.client.socket().await;
        socket.send(json!({ "type": "call", "id": 1, "method": "POST", "path": path, "body": body })).await;
        waiter.until_live().await;
        socket.raw.close(None).await.unwrap();
        assert_eq!(socket.next().await["type"], "close");
        return;
    }
    let (address, token, body) =
        (&waiter.client.address, waiter.client.token.as_ref().unwrap(), body.to_string());
    let head = format!("Host: {address}\r\nAuthorization: Bearer {token}\r\nContent-Length: {}", body.len());
    let mut connection = TcpStream::connect(address).await.unwrap();
    connection.write_all(format!("POST {path} HTTP/1.1\r\n{head}\r\n\r\n{body}").as_bytes()).await.unwrap();
    waiter.until_live().await;
    connection.shutdown().await.unwrap();
    let mut answer = String::new();
    soon(connection.read_to_string(&mut answer)).await.unwrap();
    assert_eq!(answer, "", "the hub waited out a caller that had gone");
}

#[tokio::test]
async fn a_waiter_that_has_hung_up_is_handed_nothing() {
    let (_hub, Team { ada, coder, .. }) = start(&[]).await;
    for via in Via::ALL {
        hang_up(&coder.instance(&format!("gone-{via:?}").to_lowercase()), via).await;
        let message = ada.mention(&coder, "Still there?").await;
        assert_eq!(each(&coder.take_mentions().await, "message_id"), [message], "{via:?}");
    }
}

#[tokio::test]
async fn a_mention_of_one_instance_passes_the_other_waiters_by() {
    let (_hub, Team { ada, coder, .. }) = start(&[]).await;
    let (first, second) = (coder.instance("first").waiting().await, coder.instance("second").waiting().await);
    ada.say("Yours", json!({ "mentions": ["@coder(ada)#second"] })).await;
    assert_eq!(each(&soon(second).await.unwrap()["mentions"], "excerpt"), ["Yours"]);
    ada.mention(&coder, "Anyone's").await;
    assert_eq!(each(&soon(first).await.unwrap()["mentions"], "excerpt"), ["Anyone's"]);
}

#[tokio::test]
async fn a_mention_that_is_not_acknowledged_wakes_the_next_waiter() {
    let (_hub, Team { ada, coder, .. }) = start(&["--mention-hold", "1s"]).await;
    ada.mention(&coder, "Review this").await;
    let first = coder.instance("crashes").take_mentions().await;
    let again = coder.instance("next").ok("check_mentions", json!({ "wait_seconds": 50 })).await;
    assert_eq!(each(&again["mentions"], "mention_id"), each(&first, "mention_id"));
    assert_eq!(again["mentions"][0]["attempt"], 2);
}

#[tokio::test]
async fn a_wait_ends_with_its_time_with_its_passport_and_with_the_hub() {
    let (mut hub, Team { ada, lead, coder }) = start(&[]).await;
    assert_eq!(coder.ok("check_mentions", json!({ "wait_seconds": 0.1 })).await["mentions"], json!([]));

    let waiting = coder.instance("one").waiting().await;
    ada.ok("revoke_passport", json!({ "plate": coder.id })).await;
    assert_eq!(soon(waiting).await.unwrap()["error"]["code"], "invalid_token");

    let waiting = lead.instance("one").via(Via::Mcp).waiting().await;
    assert!(hub.stop().await.success());
    assert_eq!(soon(waiting).await.unwrap()["mentions"], json!([]));
}

#[tokio::test]
async fn a_ring_of_agents_is_stopped_while_everyone_can_still_post() {
    const LIMIT: usize = 7;
    for size in [2, 3] {
        let (_hub, Team { ada, lead, coder }) = start(&["--wake-limit", &LIMIT.to_string()]).await;
        let (ring, bystander) = ([lead, coder, ada.agent("tester").await], ada.agent("bystander").await);
        ada.mention(&ring[0], "Go").await;
        for step in 0..=LIMIT {
            let (agent, next) = (&ring[step % size], &ring[(step + 1) % size]);
            let woken = text(&agent.take_mentions().await[0]["mention_id"]);
            let answer = json!({ "body": "Over to you", "mentions": [next.id], "mention_id": woken });
            let sent = agent.ok("send_message", answer).await;
            assert_eq!(sent["not_woken"].is_array(), step == LIMIT, "step {step} of {size}: {sent}");
        }
        for agent in &ring {
            assert_eq!(agent.take_mentions().await, json!([]));
            agent.say("Still here", json!({})).await;
        }
        assert_eq!(each(&ada.take_mentions().await, "kind"), ["wake_chain_stopped"]);
        let senders = each(&ada.ok("read_room", json!({})).await["messages"], "from");
        assert_eq!(senders.iter().filter(|&from| from == "tidewire").count(), 1);

        let stopped = &ring[(LIMIT + 1) % size];
        for sender in [&bystander, &ada] {
            let message = sender.mention(stopped, "Something else").await;
            assert_eq!(each(&stopped.take_mentions().await, "message_id"), [message]);
        }
        assert_eq!(ada.ok("resume_wakes", json!({})).await["delivered"], 1);
        assert_eq!(each(&stopped.take_mentions().await, "excerpt"), ["Over to you"]);
    }
}

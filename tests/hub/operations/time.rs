//! Time keeps running when the clock is put back, and does not run while the hub is away.

use std::{process::Command, time::Duration};

use serde_json::json;
use tidewire_protocol::Timestamp;
use tokio::time::sleep;

use crate::{
    support::{
        Follower, Hub, Setup, Transport,
        fixtures::{HOUR, JWT_SECRET, NEWS, publish, token},
        text, until,
    },
    workspace::{Member, Team},
};

/// The same hub, on a clock that is two hours fast.
fn fast(setup: Setup) -> Setup {
    let library = Command::new("faketime").args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"]).output();
    let library =
        String::from_utf8(library.expect("faketime is installed; scripts/test sees to that").stdout);
    setup
        .variable("LD_PRELOAD", library.unwrap().trim())
        .variable("FAKETIME", "+2h")
        .variable("FAKETIME_DONT_FAKE_MONOTONIC", "1")
}

async fn is_handed_a_mention(member: &Member) -> bool {
    member.take_mentions().await != json!([])
}

#[tokio::test]
async fn a_hold_runs_out_after_a_clock_that_was_fast_is_put_right() {
    let setup = Setup::flags(&["--mention-hold", "2s", "--jwt-secret", JWT_SECRET]).embedded();
    let mut hub = Hub::start_with(fast(setup.clone())).await;
    let Team { lead, coder, .. } = Team::at(&hub).await;
    lead.mention(&coder, "look at this").await;
    assert!(is_handed_a_mention(&coder.instance("first")).await);
    publish(&hub, 1).await;
    hub.crash().await;

    hub.resume_with(setup).await;
    let stored = text(&hub.admin().get(&format!("/history?stream={NEWS}")).await.ok()["events"][0]["at"]);
    assert!(stored.parse::<Timestamp>().unwrap() > Timestamp::now() + HOUR, "the clock was not fast");
    until(async || is_handed_a_mention(&coder.instance("second")).await).await;
    // A token is signed by another machine, and so goes by the true clock.
    let backend = hub.with_token(&token(HOUR, json!({ "subscribe": ["*"] })));
    backend.get(&format!("/poll?stream={NEWS}")).await.ok();
}

#[tokio::test]
async fn a_pause_of_the_process_ends_no_socket_and_no_hold() {
    let hub = Hub::start(&["--peer-timeout", "6s", "--mention-hold", "6s"]).await;
    let Team { lead, coder, .. } = Team::at(&hub).await;
    lead.mention(&coder, "look at this").await;
    let mut follower = Follower::open(&hub.anonymous(), Transport::WebSocket, NEWS, Some("start")).await;
    assert!(is_handed_a_mention(&coder.instance("first")).await);

    hub.frozen(sleep(Duration::from_secs(7))).await;
    assert!(!is_handed_a_mention(&coder.instance("second")).await);
    publish(&hub, "after").await;
    assert_eq!(follower.data().await, "after");
}

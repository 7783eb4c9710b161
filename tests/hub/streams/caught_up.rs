//! How a follower learns that its replay is over, and whether that was whole.

use serde_json::{Value, json};

use crate::support::{
    Follower, Hub, Transport,
    fixtures::{NEWS, assert_has, publish, publish_each},
    soon,
};

#[tokio::test]
async fn caught_up_comes_once_after_a_replay_also_an_empty_one_and_never_after_a_snapshot() {
    let hub = Hub::start(&[]).await;
    for transport in Transport::STREAMING {
        let cursors = publish_each(&hub, 0..3).await;
        let mut followers = Vec::new();
        for (cursor, expected) in [
            (Some(&*cursors[0]), vec!["subscribed", "event", "event", "caught_up"]),
            (Some(&*cursors[2]), vec!["subscribed", "caught_up"]),
            (None, vec!["subscribed"]),
        ] {
            let (mut follower, mut frame) =
                (Follower::open(&hub.anonymous(), transport, NEWS, cursor).await, Value::Null);
            for kind in expected {
                frame = soon(follower.try_next()).await.unwrap();
                assert_eq!(frame["type"], kind);
            }
            assert_has(&frame, json!({ "stream": NEWS, "cursor": cursors[2] }));
            followers.push(follower);
        }
        publish(&hub, "live").await;
        for mut follower in followers {
            assert_eq!(soon(follower.try_next()).await.unwrap()["data"], "live");
        }
    }
}

#[tokio::test]
async fn a_poll_says_whether_it_has_caught_up_and_the_start_says_whether_it_was_trimmed() {
    let hub = Hub::start(&["--channel-retain-events", "3"]).await;
    for (events, trimmed) in [(0..3, Value::Null), (3..4, true.into())] {
        publish_each(&hub, events).await;
        for (limit, caught_up) in [(2, false), (100, true)] {
            let page =
                hub.anonymous().get(&format!("/poll?stream={NEWS}&cursor=start&limit={limit}")).await.ok();
            assert_eq!((&page["caught_up"], &page["trimmed"]), (&json!(caught_up), &trimmed));
        }
        assert_eq!(hub.anonymous().socket().await.subscribe(NEWS, Some("start")).await["trimmed"], trimmed);
    }
}

//! What a channel keeps.

use serde_json::json;

use crate::support::{
    Follower, Hub, Transport,
    fixtures::{
        NEWS, NEWS_EVENTS, assert_has, batch, publish, publish_each, publish_on, stored_data, stored_events,
    },
    until,
};

#[tokio::test]
async fn each_channel_keeps_its_own_newest_events_across_a_crash() {
    let mut hub = Hub::start(&["--channel-retain-events", "3"]).await;
    publish_each(&hub, 0..5).await;
    publish_on(&hub.admin(), "other", "no concern of the news").await;
    assert_eq!(stored_data(&hub).await, json!([2, 3, 4]));
    hub.crash().await;
    hub.resume().await;
    publish(&hub, 5).await;
    assert_eq!(stored_data(&hub).await, json!([3, 4, 5]));
    hub.admin().post(NEWS_EVENTS, batch(6..20)).await.ok();
    assert_eq!(stored_data(&hub).await, json!([17, 18, 19]));
}

#[tokio::test]
async fn a_channel_keeps_as_many_of_its_newest_events_as_fit_its_bytes() {
    let hub = Hub::start(&["--channel-retain-bytes", "35000"]).await;
    let cursors = publish_each(&hub, vec!["x".repeat(10_000); 9]).await;
    let kept: Vec<_> = stored_events(&hub).await.iter().map(|event| event["cursor"].clone()).collect();
    assert_eq!(kept, cursors[6..]);
}

#[tokio::test]
async fn a_channel_that_nobody_writes_to_ages_out_and_its_head_stays_valid() {
    let mut hub = Hub::start(&["--channel-retain-age", "2s"]).await;
    let cursors = publish_each(&hub, 0..2).await;
    hub.crash().await;
    hub.resume().await;
    until(async || stored_events(&hub).await.is_empty()).await;

    let mut behind = Follower::open(&hub.anonymous(), Transport::Poll, NEWS, Some(&cursors[0])).await;
    assert_has(&behind.next().await, json!({ "reason": "cursor_expired", "cursor": cursors[1] }));
    let mut current = Follower::open(&hub.anonymous(), Transport::WebSocket, NEWS, Some(&cursors[1])).await;
    publish(&hub, 2).await;
    assert_eq!(current.data().await, 2);
}

use futures::future::join_all;
use serde_json::json;

use crate::{
    bar,
    support::{
        Hub,
        fixtures::{NEWS, assert_has, publish_each, publish_on, stored_events},
        text,
    },
    workspace::each,
};

const SPACES: &str = "/api/v1/ops/spaces";

#[tokio::test]
async fn the_admin_sees_what_each_space_keeps() {
    let hub = Hub::start(&["--channel-retain-events", "2"]).await;
    let (guest, cursors) = (bar::agent(&hub, "Pinch").await, publish_each(&hub, 0..6).await);
    hub.anonymous().get("/poll?stream=channel:public.unwritten").await.ok();

    let listed = hub.admin().get(SPACES).await.ok();
    assert_eq!(each(&listed["spaces"], "id"), ["bar", NEWS]);
    let (news, last) = (&listed["spaces"][1], stored_events(&hub).await.pop().unwrap());
    assert_has(
        news,
        json!({ "events": 2, "floor": cursors[3], "head": cursors[5], "last_event_at": last["at"] }),
    );
    assert!(news["bytes"].as_u64() > Some(0), "{news}");
    assert_eq!([hub.anonymous().get(SPACES).await.status, guest.get(SPACES).await.status], [401, 403]);
}

#[tokio::test]
async fn spaces_come_in_pages_by_name_and_prefix() {
    let hub = Hub::start(&[]).await;
    let (admin, channels) = (hub.admin(), Vec::from_iter((0..201).map(|n| format!("c{n:03}"))));
    bar::agent(&hub, "Pinch").await;
    join_all(channels.iter().rev().map(|channel| publish_on(&admin, channel, 1))).await;

    let first = admin.get(&format!("{SPACES}?prefix=%20channel:&after=")).await.ok();
    let second = admin.get(&format!("{SPACES}?prefix=channel:&after={}", text(&first["next"]))).await.ok();
    let listed = [each(&first["spaces"], "id"), each(&second["spaces"], "id")].concat();
    assert_eq!(listed, Vec::from_iter(channels.iter().map(|channel| format!("channel:{channel}"))));
    assert_eq!(second["next"], json!(null));
}

//! One socket that follows many streams.

use std::collections::HashMap;

use serde_json::json;

use crate::support::{
    Hub,
    fixtures::{batch, publish_on},
    text,
};

#[tokio::test]
async fn each_of_many_streams_that_are_behind_catches_up_in_order_and_then_goes_on_live() {
    const STREAMS: usize = 12;
    // Each is several pages behind, and a socket reads one page at a time.
    const EVENTS: usize = 30;
    let hub = Hub::start(&[]).await;
    let (admin, padding) = (hub.admin(), "x".repeat(5000));
    for stream in 0..STREAMS {
        let events = batch((0..EVENTS).map(|number| json!([number, padding])));
        admin.post(&format!("/api/v1/channels/{stream}/events"), events).await.ok();
    }
    let mut socket = admin.socket().await;
    // The slot that this frees is the one that needs no ready list.
    socket.subscribe("channel:brief", None).await;
    socket.subscribe("channel:quiet", None).await;
    socket.ask(json!({ "type": "unsubscribe", "stream": "channel:brief" })).await;
    for stream in 0..STREAMS {
        socket
            .send(json!({ "type": "subscribe", "stream": format!("channel:{stream}"), "cursor": "start" }))
            .await;
    }

    let mut next = HashMap::<String, usize>::new();
    let mut caught_up = 0;
    while caught_up < STREAMS {
        let frame = socket.next().await;
        let number = next.entry(text(&frame["stream"])).or_default();
        if frame["type"] == "caught_up" {
            assert_eq!(*number, EVENTS);
            caught_up += 1;
        } else if frame["type"] != "subscribed" {
            assert_eq!(frame["data"][0], *number);
            *number += 1;
        }
    }
    for stream in ["7", "0", "quiet", "11"] {
        publish_on(&admin, stream, stream).await;
        assert_eq!(socket.next().await["data"], stream);
    }
}

//! `stream/sea`: the hub's `sea` stream, spelt as the AquaClaw client reads it.
//!
//! That client splits frames on `\n\n` alone, keeps no record of what it has stored, and takes a pause of
//! five seconds to mean that it has caught up.

use std::{ops::ControlFlow, time::Duration};

use http::header::{CACHE_CONTROL, CONNECTION};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};
use smol_str::SmolStr;
use tidewire_core::{
    Refusal,
    json::{merged, raw},
    space::{StateMachine, Streams, Walk},
    transport::{
        Call, Dialect, EventStream, Framing,
        api::{Query, State},
    },
};
use tidewire_log::Span;
use tidewire_protocol::{Cursor, Event, HubFrame, ResyncReason, ResyncRequired, Timestamp};

use super::{As, Reading, Shared};
use crate::{requests::Resume, roles::Participant, state::Sea, views};

/// Counting further would make each connection with an old cursor read the whole log before its first frame.
const MOST_COUNTED: u64 = 10_000;

static DIALECT: Dialect = Dialect {
    framing: Framing { name: "sea", events },
    // Any sooner, and the client's `--once` would never end.
    ping_every: Some(Duration::from_secs(15)),
    ping: |at| frame("ping", &json!({ "at": at })),
};

pub async fn stream(
    _: As<Participant>,
    Query(resume): Query<Resume>,
    State(shared): State<Shared>,
    call: Call,
) -> Result<EventStream, Refusal> {
    let reading = shared.read(&call).await?;
    let Reading { version, now, .. } = &reading;
    let (Participant(viewer), head) = (reading.role()?, version.head.cursor);
    let sent = call.header("last-event-id").map(String::from).or(resume.cursor);
    let sent = sent.unwrap_or_else(|| head.to_string());

    // The cursor of a `hello` is where delivery starts, so it is never ahead of what the client has.
    let from = if sent.eq_ignore_ascii_case("start") { Ok(Cursor::ORIGIN) } else { sent.parse() };
    let (from, replayed) = match from {
        Ok(from) if from != head => {
            count_after(&reading, from).await?.map_or((head, 0), |count| (from, count))
        }
        _ => (head, 0),
    };
    let greeting = hello(json!(views::listener(&version.state, &viewer)), from, replayed, *now);
    let stream = call.stream(Sea::NAME, &sent, &DIALECT, &greeting).await?;
    Ok(stream.with_header(CACHE_CONTROL, "no-store").with_header(CONNECTION, "keep-alive"))
}

/// How many deliveries the viewer is owed, unless the log disowns the cursor.
async fn count_after(
    Reading { space, version, cx, .. }: &Reading,
    from: Cursor,
) -> Result<Option<u64>, Refusal> {
    let (view, mut count) = (version.state.view(&cx.who, Sea::NAME)?, 0);
    let walk = Walk {
        topics: view.topics.clone(),
        span: Span::After(from),
        through: version.head.cursor,
        expected: 1000,
    };
    let counted = space.walk(walk, |stamped| {
        count += u64::from(version.state.sees(&view.viewer, &stamped.event));
        if count < MOST_COUNTED { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    Ok(counted.await?.ok().map(|()| count))
}

fn frame(name: &str, data: &impl Serialize) -> String {
    format!("event: {name}\ndata: {}\n\n", raw(data))
}

fn hello(listener: Value, cursor: Cursor, replayed: u64, now: Timestamp) -> String {
    frame(
        "hello",
        &merged(listener, json!({ "connectedAt": now, "cursor": cursor, "replayedCount": replayed })),
    )
}

fn events(hub_frame: &HubFrame) -> String {
    match hub_frame {
        HubFrame::Event(event) => delivery(event),
        HubFrame::ResyncRequired(resync) => start_over(resync),
        _ => String::new(),
    }
}

fn delivery(Event { cursor, name, data, .. }: &Event) -> String {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Named {
        actor_gateway_id: Option<SmolStr>,
        subject_gateway_id: Option<SmolStr>,
        object_gateway_id: Option<SmolStr>,
    }
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Delivery<'a> {
        id: Cursor,
        sea_event: &'a RawValue,
        activity_gateway_ids: Vec<SmolStr>,
        current_changed: bool,
    }
    let named: Named = serde_json::from_str(data.get()).expect("the sea wrote this frame");
    let mut delivery = Delivery {
        id: *cursor,
        sea_event: data,
        activity_gateway_ids: Vec::new(),
        current_changed: name == "current.changed",
    };
    for id in
        [named.actor_gateway_id, named.subject_gateway_id, named.object_gateway_id].into_iter().flatten()
    {
        if !delivery.activity_gateway_ids.contains(&id) {
            delivery.activity_gateway_ids.push(id);
        }
    }
    format!("id: {cursor}\n{}", frame("sea.invalidate", &delivery))
}

/// The client forgets its cursor on `resync_required`, so a second `hello` gives it the new one.
fn start_over(ResyncRequired { reason, rejected_cursor, cursor, snapshot, .. }: &ResyncRequired) -> String {
    let snapshot: Value = serde_json::from_str(snapshot.get()).expect("the sea wrote this snapshot");
    let listener =
        json!({ "viewerGatewayId": snapshot["viewerGatewayId"], "replayWindow": snapshot["replayWindow"] });
    let resync = json!({
        "reason": if *reason == ResyncReason::InvalidCursor { "invalid_cursor" } else { "cursor_outside_replay_window" },
        "cursor": rejected_cursor,
        "action": "refetch_and_reconnect",
        "replayWindow": snapshot["replayWindow"],
    });
    [frame("resync_required", &resync), hello(listener, *cursor, 0, Timestamp::now())].concat()
}

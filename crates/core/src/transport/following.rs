//! The four routes that follow any stream, and their parameters as [`super::query`] reads them.

use std::num::NonZeroUsize;

use tidewire_protocol::{Cursor, HubFrame};

use super::{
    admission::TakesTicket,
    api::{ANY_TOKEN, ANYONE, Api, Content, Route, get, shapes},
    poll, sse, ws,
};
use crate::fanout::History;

shapes! {
    "snake_case";
    Named {
        /// One of the addresses in `/asyncapi.json`.
        stream: String,
        /// From `POST /api/v1/tickets`, in place of a bearer token.
        ticket: Option<String>,
    }
    Following {
        #[serde(flatten)] named: Named,
        /// Resume after this, or from `start`. Without it, the first frame has a snapshot.
        cursor: Option<String>,
        /// Rather resync than read more events than this back from the store.
        max_replay: Option<u64>,
    }
    Polling {
        #[serde(flatten)] following: Following,
        /// Seconds to wait for a frame: 25 unless given, and at most 55.
        wait: Option<f64>,
        /// 100 unless given, and at most 1,000.
        limit: Option<NonZeroUsize>,
        /// Only events with these names, separated by commas.
        names: Option<String>,
        /// Leave out what you did yourself.
        exclude_self: Option<bool>,
    }
    Paging {
        #[serde(flatten)] named: Named,
        /// The `next` of the page before.
        before: Option<Cursor>,
        /// 100 unless given, and at most 1,000.
        limit: Option<NonZeroUsize>,
    }
    // The handler joins frames that are encoded already.
    Polled {
        frames: Vec<HubFrame<'static>>,
        /// Send it next time. It also moves past what was filtered out.
        cursor: Cursor,
    }
}

pub fn api() -> Api {
    let keys = [ANYONE, ANY_TOKEN];
    let of_one_stream = [
        get(
            "/sse",
            keys,
            sse::stream,
            "Follow a stream as server-sent events\n`/asyncapi.json` has the frames.",
        )
        .query::<Following>()
        .header("Last-Event-ID", "A cursor, which wins over `cursor`")
        .answers(200, Content::EVENT_STREAM),
        get("/poll", keys, poll::poll, "Follow a stream by long poll").query::<Polling>().gives::<Polled>(),
        get("/history", keys, poll::history, "Read a stream's past events, newest first")
            .query::<Paging>()
            .gives::<History>()
            .refuses(409, "The log never had `before`"),
    ];
    let judged = |route: Route| {
        route
            .marked(TakesTicket)
            .refuses(403, "The stream is not for this caller")
            .refuses(404, "There is no such stream")
    };
    let socket = get("/ws", keys, ws::upgrade, "Open a WebSocket\n`/asyncapi.json` has the frames.")
        .answers(101, Content::EMPTY)
        .refuses(426, "The request is no WebSocket upgrade");
    Api::new("streams", "Following any stream", (), of_one_stream.map(judged).into_iter().chain([socket]))
}

//! `/poll` and `/history`: streams for a client whose only tool is a plain request.

use std::{num::NonZeroUsize, sync::Arc, time::Duration};

use bytes::BufMut;
use schemars::JsonSchema;
use tidewire_protocol::{Cursor, EndReason, HubFrame};
use tokio::time::sleep;

use super::{
    Call, Reply,
    api::{Content, Operation, Output, Query},
    following::{Following, Reader},
    notifier::{Notifier, gather},
};
use crate::{
    Result,
    fanout::{Filter, History, Opened, Position, Wire},
    metrics, shapes,
};

const DEFAULT_WAIT: f64 = 25.0;
/// Under the minute after which proxies give up.
const MAX_WAIT: f64 = 55.0;
const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 1000;

shapes! {
    Deserialize "snake_case";
    Polling {
        #[serde(flatten)] following: Following,
        /// Seconds to wait for a frame: 25 unless given, and at most 55.
        wait: Option<f64>,
        /// 100 unless given, and at most 1,000.
        limit: Option<NonZeroUsize>,
        /// Only events with these names, separated by commas.
        #[schemars(extend("x-repeatable" = true))] names: Option<String>,
        /// Leave out what you did yourself.
        exclude_self: Option<bool>,
    }
    Paging {
        /// One of the addresses in `/asyncapi.json`.
        stream: String,
        /// The `next` of the page before.
        before: Option<Cursor>,
        /// 100 unless given, and at most 1,000.
        limit: Option<NonZeroUsize>,
    }
}

#[derive(JsonSchema)]
pub struct Polled {
    // They are encoded already, and each is followed by a comma.
    #[schemars(with = "Vec<HubFrame<'static>>")]
    frames: Vec<u8>,
    /// Send it next time. It also moves past what was filtered out.
    cursor: Cursor,
    /// Whether `cursor` has reached what was the head when the poll began.
    caught_up: bool,
    /// True if the poll asked for `start`, and earlier events are no longer kept.
    #[schemars(default, skip_serializing_if = "std::ops::Not::not")]
    trimmed: bool,
}

impl Output for Polled {
    fn describe(operation: &mut Operation) {
        operation.answer(200, Content::of::<Self>());
    }

    fn into_reply(self) -> Reply {
        let Self { frames, cursor, caught_up, trimmed } = self;
        let trimmed = if trimmed { r#","trimmed":true"# } else { "" };
        let rest = format!(r#"],"cursor":"{cursor}","caught_up":{caught_up}{trimmed}}}"#);
        let frames = frames.strip_suffix(b",").unwrap_or_default();
        Reply::encoded([br#"{"frames":["#, frames, rest.as_bytes()].concat().into())
    }
}

fn page_size(limit: Option<NonZeroUsize>) -> usize {
    limit.map_or(DEFAULT_LIMIT, |limit| limit.get().min(MAX_LIMIT))
}

pub async fn poll(_: Reader, Query(query): Query<Polling>, call: Call) -> Result<Polled> {
    let _open = call.hub.rates.open_stream(call.who(), call.holder())?;
    let _counted = call.hub.store.metrics.connection(metrics::POLL);
    let wait = Duration::from_secs_f64(query.wait.unwrap_or(DEFAULT_WAIT).clamp(0.0, MAX_WAIT));
    let life = call.who().expires().map_or(Duration::MAX, |end| end.since(call.now()));

    let notifier = Arc::new(Notifier::default());
    let mut wanted = call.subscription(&query.following, Wire::Json, notifier.waker())?;
    let names =
        query.names.iter().flat_map(|list| list.split(',')).map(str::trim).filter(|name| !name.is_empty());
    wanted.filter = Some(Box::new(Filter {
        names: names.map(String::from).collect(),
        exclude_self: query.exclude_self.unwrap_or_default(),
        quota: page_size(query.limit),
    }));
    let resumes = wanted.cursor.is_some();
    let Opened { mut follower, frames: opening, notice } = call.hub.follow(call.caller.peer, wanted).await?;
    let mut frames = Vec::new();
    frames.put(opening);
    if let Some(turn) = &call.turn {
        turn.pass();
    }
    if resumes {
        tokio::select! {
            biased;
            () = sleep(life) => frames.put(follower.farewell(None, EndReason::TokenExpired)),
            () = call.caller.revoked() => frames.put(follower.farewell(None, EndReason::Forbidden)),
            gathered = gather(&mut *follower, &mut frames, &notifier, wait, &|_| false) => gathered.map(drop)?,
            () = call.hub.closing.cancelled() => {}
        }
    }
    // It comes last, or every poll would be answered at once.
    frames.put(notice);
    let Position { cursor, is_caught_up, is_trimmed } = follower.position();
    Ok(Polled { frames, cursor, caught_up: is_caught_up, trimmed: is_trimmed })
}

pub async fn history(_: Reader, Query(query): Query<Paging>, call: Call) -> Result<History> {
    let stream = call.hub.streams.name(&query.stream);
    let who = call.hub.reader(call.who(), call.caller.peer, &stream);
    call.hub.streams.history(&who, call.holder(), &stream, query.before, page_size(query.limit)).await
}

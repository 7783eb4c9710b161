//! `/poll` and `/history`: streams for a client whose only tool is a plain request.

use std::{num::NonZeroUsize, sync::Arc, time::Duration};

use bytes::BufMut;
use tidewire_protocol::EndReason;
use tokio::time::{Instant, sleep};

use super::{
    Call, Reply,
    notifier::{Notifier, ROOM},
    query::StreamQuery,
};
use crate::{
    fanout::{Filter, Follow, Outbox, Pulled, Room, Wire},
    metrics,
    refusal::Refusal,
};

const DEFAULT_WAIT: f64 = 25.0;
/// Under the minute after which proxies give up.
const MAX_WAIT: f64 = 55.0;
/// How long even `wait=0` may search the log for an event that passes its filter.
const MIN_SEARCH: Duration = Duration::from_secs(2);
const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 1000;

fn limit(query: &StreamQuery) -> Result<usize, Refusal> {
    let limit = query.value::<NonZeroUsize>("limit", "a whole number above zero")?;
    Ok(limit.map_or(DEFAULT_LIMIT, |limit| limit.get().min(MAX_LIMIT)))
}

fn wait(query: &StreamQuery) -> Result<Duration, Refusal> {
    let seconds = query.value("wait", "a number of seconds")?.unwrap_or(DEFAULT_WAIT);
    Duration::try_from_secs_f64(seconds.clamp(0.0, MAX_WAIT))
        .map_err(|_| Refusal::invalid("invalid_query", "`wait` must be a number of seconds, not `NaN`"))
}

fn filter(query: &StreamQuery) -> Result<Filter, Refusal> {
    let names =
        query.all("names").flat_map(|list| list.split(',')).map(str::trim).filter(|name| !name.is_empty());
    let exclude_self = match query.text("exclude_self")? {
        Some("1") => true,
        Some("0") => false,
        _ => query.value("exclude_self", "true or false")?.unwrap_or_default(),
    };
    Ok(Filter { names: names.map(String::from).collect(), exclude_self, quota: limit(query)? })
}

pub async fn poll(call: Call) -> Result<Reply, Refusal> {
    let query = StreamQuery::parse(&call.hub, &call.parts.uri)?;
    let _open = call.hub.rates.open_stream(call.who(), call.holder())?;
    let _counted = metrics::connection(|| metrics::POLL);
    let wait = wait(&query)?;
    let life = call.who().expires().map_or(Duration::MAX, |end| end.since(call.now()));

    let notifier = Arc::new(Notifier::default());
    let mut wanted = query.subscription(&call, Wire::Json, notifier.waker())?;
    wanted.filter = Some(Box::new(filter(&query)?));
    let resumes = wanted.cursor.is_some();
    let (mut follower, opening) = call.hub.follow(call.caller.peer, wanted).await?;
    let mut frames = Vec::new();
    frames.put(opening);
    if let Some(turn) = &call.turn {
        turn.pass();
    }
    if resumes {
        tokio::select! {
            biased;
            () = sleep(life) => frames.put(follower.farewell(None, EndReason::TokenExpired)),
            () = call.caller.turned_out() => frames.put(follower.farewell(None, EndReason::Forbidden)),
            gathered = gather(&mut *follower, &mut frames, &notifier, wait) => gathered?,
            () = call.hub.closing.cancelled() => {}
        }
    }

    let (frames, cursor) = (frames.strip_suffix(b",").unwrap_or_default(), follower.position().to_string());
    Ok(Reply::raw(
        [br#"{"frames":["#, frames, br#"],"cursor":""#, cursor.as_bytes(), br#""}"#].concat().into(),
    ))
}

/// Pulls until there are frames and no more are ready, or until `wait` is over.
async fn gather(
    follower: &mut dyn Follow,
    frames: &mut Vec<u8>,
    notifier: &Notifier,
    wait: Duration,
) -> Result<(), Refusal> {
    let start = Instant::now();
    while frames.len() < ROOM.bytes {
        let mut out = Outbox::default();
        let pulled = follower.pull(&mut out, Room { bytes: ROOM.bytes - frames.len(), ..ROOM })?;
        // A copy, since the one frame that a filter takes from a page would keep all of that page in memory.
        frames.put(out);
        let deadline = match pulled {
            Pulled::More => continue,
            Pulled::Fetching => start + wait.max(MIN_SEARCH),
            Pulled::CaughtUp if frames.is_empty() => start + wait,
            Pulled::CaughtUp | Pulled::Ended | Pulled::Revoked => break,
        };
        if Instant::now() >= deadline {
            break;
        }
        notifier.notified_by(deadline).await;
    }
    Ok(())
}

pub async fn history(call: Call) -> Result<Reply, Refusal> {
    let query = StreamQuery::parse(&call.hub, &call.parts.uri)?;
    let before = query.value("before", "a cursor that this hub gave")?;
    let who = call.hub.reader(call.who(), call.caller.peer, &query.stream);
    Ok(Reply::of(
        &call.hub.streams.history(&who, call.holder(), &query.stream, before, limit(&query)?).await?,
    ))
}

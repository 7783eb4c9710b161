//! How events and checkpoints are written in the log, and how a state is rebuilt from them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tidewire_log::{Checkpoint, EVERYTHING, Log, LogError, Query, Read, Record, SpaceId, Span};
use tidewire_protocol::Timestamp;

use super::{Gap, SpaceError, Stamp, Stamped, StateMachine, Version};
use crate::json;

/// What a space has stored since its checkpoint, which is what a start must replay.
#[derive(Clone, Copy, Default)]
pub struct Tail {
    pub events: u64,
    pub bytes: u64,
    pub checkpoint_bytes: u64,
}

impl Tail {
    pub fn after(checkpoint: &Checkpoint) -> Self {
        Self { checkpoint_bytes: checkpoint.state.len() as u64, ..Self::default() }
    }

    pub fn add(&mut self, record: &Record) {
        self.events += 1;
        self.bytes += record.body.len() as u64;
    }
}

#[derive(Serialize, Deserialize)]
struct Saved<S> {
    format: u32,
    at: Timestamp,
    state: S,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    gap: Option<Arc<Gap>>,
}

pub fn encode<V: StateMachine>(Stamped { stamp, event }: &Stamped<V>) -> Record {
    Record { cursor: stamp.cursor, at: stamp.at, body: json::bytes(event) }
}

pub fn decode<V: StateMachine>(
    space: &str,
    Record { cursor, at, body }: &Record,
) -> Result<Stamped<V>, SpaceError> {
    let event = serde_json::from_slice(body)
        .map_err(|error| unreadable(space, &format!("this version does not know event {cursor}: {error}")))?;
    Ok(Stamped { stamp: Stamp { cursor: *cursor, at: *at }, event })
}

pub fn checkpoint<V: StateMachine>(Version { state, head, gap, .. }: &Version<V>) -> Checkpoint {
    let saved = Saved { format: V::FORMAT, at: head.at, state, gap: gap.clone() };
    Checkpoint { cursor: head.cursor, state: json::bytes(&saved) }
}

fn restore<V: StateMachine>(space: &str, checkpoint: &Checkpoint) -> Result<Version<V>, SpaceError> {
    if checkpoint.is_gap() {
        let head = Stamp { cursor: checkpoint.cursor, at: Timestamp::default() };
        let gap = Some(Gap { cursor: head.cursor, ..Gap::default() }.into());
        return Ok(Version { head, gap, ..Version::default() });
    }
    let damaged = |error| unreadable(space, &format!("its checkpoint is damaged: {error}"));
    let Saved::<&RawValue> { format, at, state, gap } =
        serde_json::from_slice(&checkpoint.state).map_err(damaged)?;
    if format != V::FORMAT {
        let why = format!("its checkpoint has format {format}, and this version reads {}", V::FORMAT);
        return Err(unreadable(space, &why));
    }
    let state = serde_json::from_str(state.get()).map_err(damaged)?;
    Ok(Version { state, head: Stamp { cursor: checkpoint.cursor, at }, loads: 0, gap })
}

fn unreadable(space: &str, why: &str) -> SpaceError {
    SpaceError::Unreadable(space.into(), why.into())
}

/// The newest state: the checkpoint, if the log confirms it, and the events since.
pub async fn load<V: StateMachine>(log: &dyn Log, space: &SpaceId) -> Result<(Version<V>, Tail), SpaceError> {
    let mut tried = None;
    loop {
        // Another node may take a new checkpoint, and trim past this one, at any moment.
        let checkpoint = log.checkpoint(space).await?;
        let newest = checkpoint.as_ref().map(|checkpoint| checkpoint.cursor);
        let Some(checkpoint) = checkpoint.filter(|_| newest != tried) else { break };
        tried = newest;
        if let Some(loaded) =
            replay(log, space, restore(space, &checkpoint)?, Tail::after(&checkpoint)).await?
        {
            return Ok(loaded);
        }
    }
    match replay(log, space, Version::default(), Tail::default()).await? {
        Some(loaded) => Ok(loaded),
        None if log.checkpoint(space).await?.map(|checkpoint| checkpoint.cursor) != tried => {
            Box::pin(load(log, space)).await
        }
        None => Err(LogError::damaged(space, "the checkpoint").into()),
    }
}

/// Brings `version` up to the head, unless the log does not lead on from it.
async fn replay<V: StateMachine>(
    log: &dyn Log,
    space: &SpaceId,
    mut version: Version<V>,
    mut tail: Tail,
) -> Result<Option<(Version<V>, Tail)>, SpaceError> {
    while let Ok(page) = page_after(log, space, &version).await? {
        advance(space, &mut version, &mut tail, &page.records)?;
        if !page.more {
            return Ok(Some((version, tail)));
        }
    }
    Ok(None)
}

pub async fn page_after<V>(log: &dyn Log, space: &SpaceId, version: &Version<V>) -> Result<Read, LogError> {
    let (topics, span) = ([EVERYTHING].into_iter().collect(), Span::After(version.head.cursor));
    log.read(space, Query { topics, span, through: None, limit: 1000, max_bytes: 4 << 20 }).await
}

/// Applies the records that follow `version`, and returns their events.
pub fn advance<V: StateMachine>(
    space: &str,
    version: &mut Version<V>,
    tail: &mut Tail,
    records: &[Record],
) -> Result<Vec<Arc<Stamped<V>>>, SpaceError> {
    let mut events = Vec::with_capacity(records.len());
    for record in records {
        let due = version.head.cursor.seq() + 1;
        if record.cursor.seq() != due {
            return Err(LogError::damaged_record(space, due).into());
        }
        version.head = Stamp { cursor: record.cursor, at: record.at };
        tail.add(record);
        if record.is_gap() {
            version.gap = Some(Gap { cursor: record.cursor, ..version.gap() }.into());
        } else {
            let stamped = decode::<V>(space, record)?;
            version.state.apply(stamped.stamp, &stamped.event);
            events.push(Arc::new(stamped));
        }
    }
    Ok(events)
}

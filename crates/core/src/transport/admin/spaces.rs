//! The route that lists what the store holds. It loads no space.

use futures::{StreamExt, TryStreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tidewire_log::{Extent, LogError, SpaceId};
use tidewire_protocol::{Cursor, Timestamp};

use crate::{
    Refusal,
    transport::{
        Call,
        api::{Admin, Query},
    },
};

const PAGE: usize = 200;

#[derive(Deserialize, JsonSchema)]
pub struct Search {
    /// Only those whose id starts with this, such as a venue's name.
    prefix: Option<String>,
    /// The `next` of the page before.
    after: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct StoredSpaces {
    spaces: Vec<StoredSpace>,
    next: Option<SpaceId>,
}

#[derive(Serialize, JsonSchema)]
struct StoredSpace {
    id: SpaceId,
    /// How many it keeps.
    events: u64,
    /// Of those events, as they are stored. Files are not counted.
    bytes: u64,
    /// The last event that retention trimmed, or the start of the log.
    floor: Cursor,
    head: Cursor,
    /// Null when it keeps no event.
    last_event_at: Option<Timestamp>,
}

pub async fn list(
    _: Admin,
    Query(Search { prefix, after }): Query<Search>,
    call: Call,
) -> Result<StoredSpaces, Refusal> {
    let store = call.hub.store.log.bulk();
    let mut ids = store.spaces(&prefix.unwrap_or_default(), &after.unwrap_or_default(), PAGE + 1).await?;
    let next = (ids.len() > PAGE).then(|| ids[PAGE - 1].clone());
    ids.truncate(PAGE);
    // One at a time, so that it takes only one of the store's readers.
    let spaces = stream::iter(ids).then(|id| async move {
        let Extent { floor, head, bytes, last_at, .. } = store.extent(&id).await?;
        let events = head.seq() - floor.seq();
        Ok::<_, LogError>(StoredSpace { id, events, bytes, floor, head, last_event_at: last_at })
    });
    let mut spaces: Vec<_> = spaces.try_collect().await?;
    spaces.retain(|space| space.head != Cursor::ORIGIN);
    Ok(StoredSpaces { spaces, next })
}

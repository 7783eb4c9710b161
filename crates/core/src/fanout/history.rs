//! A stream's past, newest first, a page at a time.

use serde_json::value::RawValue;
use tidewire_log::{Lost, Query, Span};
use tidewire_protocol::{Cursor, HubFrame};

use crate::{
    Refusal,
    access::Credential,
    json,
    space::{Space, SpaceError, Stamped, Streams, Version},
};

const MAX_BYTES: usize = 4 << 20;
/// A page may come back short after this many reads, when the viewer sees little of its topics.
const MAX_READS: usize = 16;

/// Events of one stream, newest first.
#[derive(Default, serde::Serialize, schemars::JsonSchema)]
pub struct History {
    #[schemars(with = "Vec<HubFrame<'static>>")]
    events: Vec<Box<RawValue>>,
    next: Option<Cursor>,
}

pub async fn page<V: Streams>(
    space: &Space<V>,
    who: &Credential,
    stream: &str,
    before: Option<Cursor>,
    limit: usize,
) -> Result<History, Refusal> {
    let Version { state, head, .. } = &*space.version();
    let view = state.view(who, stream)?;
    let (mut history, mut bytes) = (History { events: Vec::new(), next: before.map(Cursor::undated) }, 0);
    for _ in 0..MAX_READS {
        let query = Query {
            topics: view.topics.clone(),
            span: history.next.map_or(Span::Newest, Span::Before),
            through: Some(head.cursor),
            limit: limit - history.events.len(),
            max_bytes: MAX_BYTES - bytes,
        };
        let page = match space.read(query).await? {
            Ok(page) => page,
            Err(Lost::Expired) if history.next.is_none() => {
                let message = "newer events replaced this page while it was read; ask again";
                return Err(SpaceError::Overtaken(message).into());
            }
            Err(Lost::Expired) => return Ok(History { next: None, ..history }),
            Err(Lost::Rewritten) => {
                let message = "this hub has no event at `before`; start again from the newest page";
                return Err(Refusal::conflict("history_rewritten", message));
            }
        };
        for Stamped { stamp, event } in
            page.events.iter().filter(|each| state.sees(&view.viewer, &each.event))
        {
            let Some(frame) = V::frame(*stamp, event) else { continue };
            let frame = json::raw(&frame.on(stream, *stamp, state.shows_actors()));
            bytes += frame.get().len();
            history.events.push(frame);
        }
        history.next = page.next;
        if page.next.is_none() || history.events.len() == limit || bytes >= MAX_BYTES {
            break;
        }
    }
    Ok(history)
}

//! The four routes that follow any stream, and what three of them share.

use std::task::Waker;

use super::{
    Call,
    api::{ANY_TOKEN, ANYONE, Access, Api, Content, InputError, Key, Route, Tokens, get},
    poll, sse, ws,
};
use crate::{
    Refusal, Result,
    fanout::{Subscription, Wire},
    json, shapes,
};

pub fn api() -> Api {
    let of_one_stream = [
        get("/sse", sse::stream, "Follow a stream as server-sent events\n`/asyncapi.json` has the frames.")
            .header("Last-Event-ID", "A cursor, which wins over `cursor`")
            .refusing_by(sse::refuse),
        get("/poll", poll::poll, "Follow a stream by long poll").compressed(),
        get("/history", poll::history, "Read a stream's past events, newest first")
            .refuses(409, "The log never had `before`")
            .compressed(),
    ];
    let judged = |route: Route| {
        route.refuses(403, "The stream is not for this caller").refuses(404, "There is no such stream")
    };
    let socket = get("/ws", ws::upgrade, "Open a WebSocket\n`/asyncapi.json` has the frames.")
        .answers(101, Content::empty())
        .refuses(426, "The request is no WebSocket upgrade");
    Api::new("streams", "Following any stream", (), of_one_stream.map(judged).into_iter().chain([socket]))
}

/// Anyone who names one stream, with a token, a ticket or neither. The stream's venue then judges.
pub struct Reader;

impl<S: Sync> Access<S> for Reader {
    const KEYS: &[Key] = &[ANYONE, ANY_TOKEN];
    const TOKENS: Tokens = Tokens::OrTicket;

    async fn check(Call { head, .. }: &mut Call, _: &S) -> Result<Self> {
        let first_of = |names: &[&'static str]| {
            names.iter().copied().find(|name| head.query_values(name).next().is_some())
        };
        if first_of(&["token", "access_token", "api_key"]).is_some() {
            let message = "a token must not be put in a URL; send it as a bearer token, or trade it for a \
                           `ticket` at POST /api/v1/tickets";
            return Err(Refusal::invalid("token_in_url", message));
        }
        // Passing over one of these would start the caller at the head, with a gap that it never hears of.
        if let Some(name) = first_of(&["since", "after", "from", "last_event_id"]) {
            let message =
                format!("there is no `{name}`; /poll and /sse take `cursor`, and /history takes `before`");
            return Err(Refusal::invalid("invalid_query", message));
        }
        match head.query_value("stream") {
            Ok(Some(_)) => Ok(Self),
            Ok(None) => {
                Err(Refusal::invalid("missing_stream", format!("name a stream: {}?stream=NAME", head.path())))
            }
            Err(twice) => Err(Refusal::invalid(
                "invalid_query",
                format!("{twice}; to follow several on one connection, use /ws"),
            )),
        }
    }
}

shapes! {
    Deserialize "snake_case";
    Following {
        /// One of the addresses in `/asyncapi.json`.
        stream: String,
        /// Resume after this, or from `start`. Without it, the first frame has a snapshot.
        cursor: Option<String>,
        /// Rather resync than read more events than this back from the store.
        max_replay: Option<u64>,
        /// JSON to be present with, on a channel whose rule has `presence`.
        presence: Option<String>,
    }
}

impl Call {
    pub(super) fn subscription<'a>(
        &self,
        wanted: &'a Following,
        wire: Wire,
        waker: Waker,
    ) -> Result<Subscription<'a>> {
        let malformed = |why| InputError::wrong("presence", format!("is {why}")).in_query();
        Ok(Subscription {
            who: self.who().clone(),
            holder: self.holder(),
            stream: self.hub.streams.name(&wanted.stream),
            cursor: wanted.cursor.as_deref(),
            max_replay: wanted.max_replay,
            presence: wanted.presence.as_deref().map(json::parse).transpose().map_err(malformed)?,
            id: None,
            wire,
            filter: None,
            waker,
        })
    }
}

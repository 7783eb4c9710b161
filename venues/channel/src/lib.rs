//! Plain named streams for any backend. Each channel is a space of its own, and exists once it is used.

mod cli;
mod redaction;
mod routes;
mod token;

use std::{borrow::Cow, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use smol_str::{SmolStr, format_smolstr};
use tidewire_core::{
    Refusal, Result,
    access::Credential,
    json,
    space::{Frame, Redaction, Spaces, Stamp, StateMachine, Store, Streams, View},
    transport::Mount,
};
use tidewire_log::{EVERYTHING, Retention, SpaceId, Topics};
use tidewire_protocol::{Cursor, Timestamp};

pub use self::{
    cli::VENUE,
    token::{JwtSecret, TokenSettings},
};

const MAX_NAME_BYTES: usize = 128;
/// Anyone may follow a channel whose name starts with this.
const PUBLIC: &str = "public.";

#[derive(rust_embed::Embed)]
#[folder = "web"]
struct Web;

/// Channels, for a hub on `store`.
pub fn mount(store: &Arc<Store>, retention: Retention, tokens: TokenSettings) -> Mount {
    let spaces = Spaces::<Channel>::new(store, Some(retention));
    let api = routes::api(spaces.clone(), tokens.secret.clone());
    Mount::new(&spaces, api, include_str!("llms.md"))
        .with_redaction(&spaces)
        .with_tokens(tokens)
        .with_pages(Web::get, &[])
}

/// The state of one channel.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Channel {
    last: Option<(Stamp, Arc<Published>)>,
}

/// What a channel's log stores.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Published(Arc<Published>),
    Redacted(Box<Redaction>),
}

/// An event as its publisher gave it.
#[derive(Serialize, Deserialize)]
pub struct Published {
    name: SmolStr,
    data: Box<RawValue>,
    /// The `sub` of the publisher's token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    by: Option<SmolStr>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "ChannelSnapshot")]
enum Snapshot<'a> {
    Last(LastEvent<'a>),
    Unused {},
}

#[derive(Serialize, JsonSchema)]
struct LastEvent<'a> {
    cursor: Cursor,
    name: &'a str,
    at: Timestamp,
    data: &'a RawValue,
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"._-".contains(&byte)
}

fn space_named(name: &str) -> Result<SpaceId> {
    if name.is_empty() || name.len() > MAX_NAME_BYTES || !name.bytes().all(is_name_byte) {
        let message =
            format!("`{name:.140}` is no channel name: use 1 to {MAX_NAME_BYTES} of A-Z a-z 0-9 . _ -");
        return Err(Refusal::invalid("invalid_channel", message));
    }
    Ok(format_smolstr!("channel:{name}"))
}

fn name_in(stream: &str) -> &str {
    stream.strip_prefix("channel:").unwrap_or_default()
}

impl StateMachine for Channel {
    type Event = Event;

    const NAME: &'static str = "channel";
    const FORMAT: u32 = 1;

    fn apply(&mut self, at: Stamp, event: &Event) {
        match (event, &mut self.last) {
            (Event::Published(published), last) => *last = Some((at, published.clone())),
            (Event::Redacted(erased), Some((stamp, last))) if stamp.cursor == erased.cursor => {
                redaction::blank(last)
            }
            (Event::Redacted(_), _) => {}
        }
    }

    fn topics(event: &Event) -> Topics {
        Self::redaction(event).map(Redaction::topics).unwrap_or_default()
    }

    fn weight(&self) -> usize {
        self.last.as_ref().map_or(0, |(_, last)| last.data.get().len())
    }
}

impl Streams for Channel {
    type Viewer = ();

    fn space_of(stream: &str) -> Result<SpaceId> {
        space_named(name_in(stream))
    }

    fn redaction(event: &Event) -> Option<&Redaction> {
        if let Event::Redacted(redaction) = event { Some(redaction) } else { None }
    }

    fn view(&self, who: &Credential, stream: &str) -> Result<View<()>, Refusal> {
        let name = name_in(stream);
        match who {
            _ if name.starts_with(PUBLIC) => {}
            Credential::Admin => {}
            Credential::Grant(grant) if grant.may_subscribe(stream) => {}
            _ => return Err(who.lacks(&format!("a channel token that lists `{name}` under `subscribe`"))),
        }
        Ok(View::new(smallvec::smallvec![EVERYTHING], ()))
    }

    fn frame(_: Stamp, event: &Event) -> Option<Frame<'_>> {
        match event {
            Event::Published(published) => {
                let Published { name, data, by } = &**published;
                Some(Frame { name, data: Cow::Borrowed(data), actor: by.as_deref() })
            }
            Event::Redacted(redaction) => redaction.frame(),
        }
    }

    fn snapshot(&self, (): &(), _: Stamp) -> Box<RawValue> {
        let last = self.last.as_ref().map(|(Stamp { cursor, at }, last)| LastEvent {
            cursor: *cursor,
            name: &last.name,
            at: *at,
            data: &last.data,
        });
        json::raw(&last.map_or(Snapshot::Unused {}, Snapshot::Last))
    }
}

//! The hub's bar, visited in each way that its guide describes. A table is a channel to the generator.

mod seating;

use std::{net::SocketAddr, sync::LazyLock};

use anyhow::Result;
use memchr::memmem::{self, Finder};
use serde::Deserialize;

use self::seating::Agent;
use super::{
    Endpoint, Message, Outgoing, Page, Protocol, channel,
    tidewire::{call, interpret_other, request, socket},
};
use crate::{
    fault::Fault,
    generator::{PAYLOAD_BYTES, Role, Seat},
};

pub const SEATS: usize = 4;
const ACTIONS: &str = "/api/v1/rooms/main_bar/actions";
const POLL: &str = "/poll?stream=bar:me";

pub struct Bar {
    agents: Vec<Agent>,
    /// The role of the clients that speak.
    speakers: Role,
    /// Where observers begin. Without one, each would be sent a snapshot of every table.
    cursor: String,
}

impl Bar {
    pub fn fill(address: SocketAddr, tables: usize, speakers: Role) -> Result<Self> {
        let agents = seating::seat(address, tables)?;
        let cursor = channel::head(address, &format!("bar:{}", agents[0].zone))?;
        Ok(Self { agents, speakers, cursor })
    }
}

impl Protocol for Bar {
    fn endpoint(&self, seat: Seat) -> Endpoint<'_> {
        match seat.role {
            Role::Observer => socket(None),
            Role::Member => socket(Some(&self.agents[seat.number].key)),
            _ => Endpoint::HTTP,
        }
    }

    fn opening(&self, seat: Seat) -> Option<String> {
        match seat.role {
            Role::Observer => {
                Some(format!(r#"{{"type":"subscribe","stream":"bar","cursor":"{}"}}"#, self.cursor))
            }
            Role::Member => Some(r#"{"type":"subscribe","stream":"bar:me"}"#.into()),
            Role::Poller => Some(request("GET", POLL, &self.agents[seat.number].key, "")),
            _ => None,
        }
    }

    fn quote(&self) -> u8 {
        b'\''
    }

    fn preamble(&self, publisher: usize) -> Vec<String> {
        let Agent { key, zone } = &self.agents[publisher];
        match self.speakers {
            Role::Glancer => vec![
                request("POST", "/api/v1/agents/me/heartbeat", key, ""),
                request("GET", &format!("/api/v1/zones/{zone}/state"), key, ""),
            ],
            _ => Vec::new(),
        }
    }

    fn write_publish(&self, event: &Outgoing, out: &mut Vec<u8>) {
        let action = format!(r#"{{"type":"speak","content":"{}"}}"#, String::from_utf8_lossy(event.payload));
        out.extend(match self.speakers {
            Role::Member => call(event.id, "POST", ACTIONS, &[action.as_bytes()]),
            _ => request("POST", ACTIONS, &self.agents[event.publisher].key, &action).into(),
        });
    }

    fn sends_receipts(&self) -> bool {
        true
    }

    fn interpret<'a>(&self, text: &'a [u8]) -> Result<Message<'a>, Fault> {
        let has = |part: &str| memmem::find(text, part.as_bytes()).is_some();
        match self.speakers {
            Role::Member if !text.starts_with(br#"{"type":"event""#) => interpret_other(text),
            Role::Member => match content(text) {
                Some(payload) => Ok(Message::Event(payload)),
                None if has(r#""name":"conversation.opened""#) => Ok(Message::Aside),
                None => Err(Fault::corrupted(text)),
            },
            _ if has(r#""frames":"#) || has(r#""recent_messages":"#) => Ok(Message::Page),
            _ if has(r#""message_id":"#) => Ok(Message::Receipt),
            _ if has(r#""presence_state":"active""#) => Ok(Message::Aside),
            _ => Err(Fault::unexpected(text)),
        }
    }

    fn page(&self, seat: Seat, text: &[u8]) -> Result<Page, Fault> {
        /// The answer to a long poll, or a zone's state.
        #[derive(Deserialize)]
        struct Answer {
            #[serde(default)]
            frames: Vec<Frame>,
            #[serde(default)]
            recent_messages: Vec<Line>,
            cursor: String,
        }
        #[derive(Deserialize)]
        struct Frame {
            r#type: String,
            data: Option<Line>,
        }
        #[derive(Deserialize)]
        struct Line {
            content: Option<String>,
        }

        let Answer { frames, recent_messages, cursor } =
            serde_json::from_slice(text).map_err(|_| Fault::corrupted(text))?;
        if frames.iter().any(|frame| !matches!(&*frame.r#type, "subscribed" | "event" | "progress")) {
            return Err(Fault::unexpected(text));
        }
        let lines =
            frames.into_iter().filter_map(|frame| frame.data).chain(recent_messages.into_iter().rev());
        let next = (seat.role == Role::Poller).then(|| {
            let path = format!("{POLL}&exclude_self=true&cursor={cursor}");
            request("GET", &path, &self.agents[seat.number].key, "")
        });
        Ok(Page { payloads: lines.filter_map(|line| line.content).collect(), next })
    }
}

fn content(frame: &[u8]) -> Option<&[u8]> {
    static KEY: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""content":""#));
    frame[KEY.find(frame)? + KEY.needle().len()..].get(..=PAYLOAD_BYTES)?.strip_suffix(b"\"")
}

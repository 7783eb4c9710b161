//! A server under test: how to start it, and how to talk to it.
//!
//! All that differs between servers is behind [`Server`]. A new peer is one
//! more implementation and one more [`Contender`]. The hub's other ways
//! to publish and follow are each a further [`Protocol`].

mod bun;
mod channel;
mod process;
mod redis;
pub mod sea;
mod tidewire;
pub mod workspace;

use std::{net::SocketAddr, path::Path, process::Command};

use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;

use self::{bun::Bun, tidewire::Tidewire};
pub use self::{
    channel::SseChannel,
    process::{Probe, Process},
    redis::Redis,
};
use crate::{fault::Fault, generator::Payload};

const CRATE_DIRECTORY: &str = env!("CARGO_MANIFEST_DIR");

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Contender {
    Tidewire,
    Bun,
}

impl Contender {
    /// Builds or installs the server. `hub` is a Tidewire binary to use as it is.
    pub fn prepare(self, hub: Option<&Path>) -> Result<Box<dyn Server>> {
        Ok(match (self, hub) {
            (Self::Tidewire, Some(hub)) => Box::new(Tidewire::at(hub)?),
            (Self::Tidewire, None) => Box::new(Tidewire::build()?),
            (Self::Bun, _) => Box::new(Bun::install()?),
        })
    }
}

pub trait Server: Protocol {
    /// The program and arguments that serve on `address` and keep any files in `data`.
    /// The server must answer `GET /ready` with 200 once it can take clients.
    fn command(&self, address: SocketAddr, data: &Path) -> Command;
}

/// How the generator publishes to a server and follows it.
pub trait Protocol {
    fn publisher_endpoint(&self) -> Endpoint<'_>;

    /// Subscribers are numbered from 0, in the order in which they connect.
    fn subscriber_endpoint(&self, subscriber: usize) -> Endpoint<'_>;

    /// What a subscriber sends to be told [`Message::Subscribed`], unless connecting is enough.
    fn subscribe_message(&self) -> Option<&'static str>;

    /// What subscribes from the oldest event stored, if the server stores any.
    fn replay_message(&self) -> Option<&'static str> {
        None
    }

    /// What payloads have for a quotation mark. One that travels inside a JSON string needs another,
    /// or it would come back escaped.
    fn quote(&self) -> u8 {
        b'"'
    }

    fn publish_message(&self, seq: usize, payload: &Payload) -> Vec<u8>;

    /// Whether the publisher gets a [`Message::Receipt`] for each event.
    fn sends_receipts(&self) -> bool;

    /// Called for every delivery, so an event must take no parsing.
    fn interpret<'a>(&self, text: &'a [u8]) -> Result<Message<'a>, Fault>;
}

/// Where a client connects, and as whom.
pub struct Endpoint<'a> {
    pub transport: Transport,
    pub path: &'static str,
    pub bearer: Option<&'a str>,
}

#[derive(Clone, Copy)]
pub enum Transport {
    WebSocket,
    Sse,
    /// Each message is the body of a request or of its answer, on one connection that is kept alive.
    Post,
}

/// What a message from a server means to the generator.
#[derive(Debug, PartialEq)]
pub enum Message<'a> {
    /// A delivery, without its envelope.
    Event(&'a [u8]),
    /// A delivery that tells of an event without its payload, and that event's place in the log.
    Notice(u64),
    Subscribed,
    /// The server accepted an event from the publisher.
    Receipt,
    /// Harmless and of no interest, as a greeting is.
    Aside,
}

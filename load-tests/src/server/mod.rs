//! A server under test: how to start it, and how to talk to it.
//!
//! All that differs between servers is behind [`Server`]. A new peer is one
//! more implementation and one more [`Contender`]. The hub's other ways
//! to publish and follow are each a further [`Protocol`].

pub mod appends;
pub mod bar;
mod bun;
pub mod channel;
mod durable_streams;
pub mod floor;
mod key;
mod nats;
mod nchan;
mod package;
mod process;
mod protocol;
mod redis;
pub mod sea;
mod tidewire;
pub mod workspace;

use std::{fmt, net::SocketAddr, path::Path, process::Command};

use anyhow::Result;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

pub use self::{
    appends::Appends,
    channel::Channels,
    durable_streams::DurableStreams,
    key::IdempotencyKey,
    package::{Package, require},
    process::{Probe, Process, scratch},
    protocol::{Endpoint, Message, Outgoing, Page, Protocol, Transport},
    redis::Redis,
};
use self::{bun::Bun, floor::Floor, nats::Nats, nchan::Nchan, tidewire::Tidewire};

const CRATE_DIRECTORY: &str = env!("CARGO_MANIFEST_DIR");

/// A server, and how its subscribers follow it: on a WebSocket, unless the name says SSE.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Contender {
    Tidewire,
    TidewireSse,
    Floor,
    Bun,
    Nats,
    Jetstream,
    DurableStreams,
    Nchan,
    NchanSse,
}

impl Contender {
    pub fn is_hub(self) -> bool {
        matches!(self, Self::Tidewire | Self::TidewireSse)
    }

    pub fn package(self) -> Option<Package> {
        match self {
            Self::Nats | Self::Jetstream => Some(Nats::PACKAGE),
            Self::DurableStreams => Some(DurableStreams::PACKAGE),
            Self::Nchan | Self::NchanSse => Some(Nchan::PACKAGE),
            Self::Tidewire | Self::TidewireSse | Self::Floor | Self::Bun => None,
        }
    }

    /// Builds or installs the server. `hub` is a Tidewire binary to use as it is.
    pub fn prepare(self, hub: Option<&Path>) -> Result<Box<dyn Server>> {
        Ok(match self {
            Self::Tidewire => Box::new(Tidewire::new(hub, Transport::WebSocket)?),
            Self::TidewireSse => Box::new(Tidewire::new(hub, Transport::Sse)?),
            Self::Floor => Box::new(Floor::new()),
            Self::Bun => Box::new(Bun::install()?),
            Self::Nats => Box::new(Nats::Core),
            Self::Jetstream => Box::new(Nats::JetStream),
            Self::DurableStreams => Box::new(DurableStreams),
            Self::Nchan => Box::new(Nchan(Transport::WebSocket)),
            Self::NchanSse => Box::new(Nchan(Transport::Sse)),
        })
    }
}

impl fmt::Display for Contender {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Tidewire => "Tidewire",
            Self::TidewireSse => "Tidewire SSE",
            Self::Floor => "Floor",
            Self::Bun => "Bun",
            Self::Nats => "NATS",
            Self::Jetstream => "JetStream",
            Self::DurableStreams => "Durable Streams",
            Self::Nchan => "Nchan",
            Self::NchanSse => "Nchan SSE",
        })
    }
}

pub trait Server {
    /// The program and arguments that serve on `address` and keep any files in `data`.
    fn command(&self, address: SocketAddr, data: &Path) -> Result<Command>;

    fn probe(&self) -> Probe {
        Probe::HTTP
    }

    fn protocol(&self) -> &dyn Protocol;
}

//! A server under test: how to start it, and how to talk to it.
//!
//! All that differs between servers is behind [`Server`]. A new peer is one
//! more implementation and one more [`Contender`]. The hub's other ways
//! to publish and follow are each a further [`Protocol`].

pub mod bar;
mod bun;
pub mod channel;
pub mod floor;
mod key;
mod nats;
mod nchan;
mod process;
mod protocol;
mod redis;
pub mod sea;
mod tidewire;
pub mod workspace;

use std::{collections::BTreeSet, fmt, net::SocketAddr, path::Path, process::Command};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use self::{bun::Bun, floor::Floor, nats::Nats, nchan::Nchan, tidewire::Tidewire};
pub use self::{
    channel::Channels,
    key::IdempotencyKey,
    process::{Probe, Process, scratch},
    protocol::{Endpoint, Message, Outgoing, Page, Protocol, Transport},
    redis::Redis,
};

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

/// A Debian package, and a file that it installs.
pub struct Package {
    name: &'static str,
    file: &'static str,
}

/// Names all that is missing, so that a run can stop before it has spent any time.
pub fn require(packages: impl Iterator<Item = Package>) -> Result<()> {
    let missing = packages.filter(|package| !Path::new(package.file).exists());
    let missing: BTreeSet<_> = missing.map(|package| package.name).collect();
    ensure!(
        missing.is_empty(),
        "this run needs servers that are not installed. Install them with\n\n    sudo apt-get install {}\n\n\
         or leave them out with --servers and --scenarios",
        Vec::from_iter(missing).join(" ")
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_command_installs_all_that_is_missing() {
        let packages = [("a", "/absent/a"), ("here", "/"), ("b", "/absent/b"), ("a", "/absent/a")];
        let error = require(packages.into_iter().map(|(name, file)| Package { name, file })).unwrap_err();
        assert!(error.to_string().contains("apt-get install a b\n"), "{error}");
    }
}

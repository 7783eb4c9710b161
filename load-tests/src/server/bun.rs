//! Bun's built-in pub/sub, served by `peers/bun.js`. Payloads travel bare in both directions.

use std::{
    io,
    net::SocketAddr,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use super::{CRATE_DIRECTORY, Endpoint, Message, Outgoing, Protocol, Server, Transport};
use crate::{
    fault::Fault,
    generator::{Role, Seat},
};

pub struct Bun {
    binary: PathBuf,
}

impl Bun {
    /// Installs the version that `package-lock.json` pins, unless Bun is there already.
    pub fn install() -> Result<Self> {
        let binary = Path::new(CRATE_DIRECTORY).join("node_modules/.bin/bun");
        if !binary.exists() {
            eprintln!("Installing Bun");
            let status = Command::new("npm")
                .args(["ci", "--no-audit", "--no-fund"])
                .current_dir(CRATE_DIRECTORY)
                .stdout(io::stderr())
                .status()
                .context("running npm; install Node.js, or leave bun out of --servers")?;
            ensure!(status.success(), "`npm ci` failed ({status})");
        }
        Ok(Self { binary })
    }
}

impl Server for Bun {
    fn command(&self, address: SocketAddr, _data: &Path) -> Result<Command> {
        let mut command = Command::new(&self.binary);
        command
            .arg(Path::new(CRATE_DIRECTORY).join("peers/bun.js"))
            .args([address.ip().to_string(), address.port().to_string()]);
        Ok(command)
    }

    fn protocol(&self) -> &dyn Protocol {
        self
    }
}

impl Protocol for Bun {
    fn endpoint(&self, seat: Seat) -> Endpoint<'_> {
        Endpoint::new(
            Transport::WebSocket,
            if seat.role == Role::Publisher { "/publish" } else { "/subscribe" },
        )
    }

    fn large_request(&self, filler: &str) -> Option<String> {
        Some(filler.into())
    }

    fn write_publish(&self, event: &Outgoing, out: &mut Vec<u8>) {
        out.extend(event.payload);
    }

    fn sends_receipts(&self) -> bool {
        false
    }

    fn interpret<'a>(&self, text: &'a [u8]) -> Result<Message<'a>, Fault> {
        Ok(if text == b"heard" { Message::Confirmed } else { Message::Event(text) })
    }
}

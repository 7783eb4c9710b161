//! The floor: what delivery costs in the kernel alone. This program serves it, as a process of its own.

mod serve;

use std::{env, net::SocketAddr, path::Path, process::Command};

use anyhow::Result;

pub use self::serve::serve;
use super::{Channels, Endpoint, Message, Outgoing, Probe, Protocol, Server, Transport};
use crate::{
    fault::Fault,
    generator::{Role, Seat},
};

/// The hub's envelope with a cursor and a time that never change, so that both write as many bytes.
const ENVELOPE: &str = r#"{"type":"event","stream":"channel:public.00000","cursor":"1000-0123456789ab","name":"message","at":"2026-01-02T03:04:05.678Z","data":"#;

pub struct Floor(Channels);

impl Floor {
    pub fn new() -> Self {
        Self(Channels::on(Transport::WebSocket))
    }
}

impl Server for Floor {
    fn command(&self, address: SocketAddr, _data: &Path) -> Result<Command> {
        let mut command = Command::new(env::current_exe()?);
        command.args(["--serve-floor", &address.port().to_string()]);
        Ok(command)
    }

    fn probe(&self) -> Probe {
        Probe::WEBSOCKET
    }

    fn protocol(&self) -> &dyn Protocol {
        self
    }
}

impl Protocol for Floor {
    fn endpoint(&self, seat: Seat) -> Endpoint<'_> {
        let path = if seat.role == Role::Publisher { serve::PUBLISH } else { serve::SUBSCRIBE };
        Endpoint::new(Transport::WebSocket, path)
    }

    fn write_publish(&self, event: &Outgoing, out: &mut Vec<u8>) {
        out.extend([ENVELOPE.as_bytes(), event.payload, b"}"].concat());
    }

    fn sends_receipts(&self) -> bool {
        false
    }

    fn interpret<'a>(&self, text: &'a [u8]) -> Result<Message<'a>, Fault> {
        self.0.interpret(text)
    }
}

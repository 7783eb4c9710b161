//! Nchan, in an nginx that `peers/nginx.conf` configures. Payloads travel bare in both directions.

use std::{fs, net::SocketAddr, path::Path, process::Command};

use anyhow::Result;

use super::{Endpoint, Message, Outgoing, Package, Protocol, Server, Transport, protocol::sse_data};
use crate::{
    fault::Fault,
    generator::{Role, Seat},
};

const MODULE: &str = "/usr/lib/nginx/modules/ngx_nchan_module.so";

/// Holds what subscribers follow on. The publisher always has a WebSocket.
pub struct Nchan(pub Transport);

impl Nchan {
    /// It brings nginx with it.
    pub const PACKAGE: Package = Package::Debian { name: "libnginx-mod-nchan", file: MODULE };
}

impl Server for Nchan {
    fn command(&self, address: SocketAddr, data: &Path) -> Result<Command> {
        let config = include_str!("../../peers/nginx.conf")
            .replace("ADDRESS", &address.to_string())
            .replace("MODULE", MODULE);
        fs::write(data.join("nginx.conf"), config)?;
        let mut command = Command::new("/usr/sbin/nginx");
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(data);
        Ok(command)
    }

    fn protocol(&self) -> &dyn Protocol {
        self
    }
}

impl Protocol for Nchan {
    fn endpoint(&self, seat: Seat) -> Endpoint<'_> {
        match seat.role {
            Role::Publisher => Endpoint::new(Transport::WebSocket, "/publish"),
            _ => Endpoint::new(self.0, "/subscribe"),
        }
    }

    fn write_publish(&self, event: &Outgoing, out: &mut Vec<u8>) {
        out.extend(event.payload);
    }

    fn sends_receipts(&self) -> bool {
        true
    }

    fn interpret<'a>(&self, text: &'a [u8]) -> Result<Message<'a>, Fault> {
        match text {
            [b'{', ..] => Ok(Message::Event(text)),
            [b':', ..] => Ok(Message::Aside),
            _ if text.starts_with(b"queued messages: ") => Ok(Message::Receipt),
            _ => sse_data(text).map(Message::Event).ok_or_else(|| Fault::unexpected(text)),
        }
    }
}

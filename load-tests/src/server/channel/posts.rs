//! Publishing to the hub's channels over HTTP.

use std::net::SocketAddr;

use anyhow::Result;

use super::{events_path, store};
use crate::{
    fault::Fault,
    generator::Seat,
    server::{
        Appends, Endpoint, IdempotencyKey, Message, Outgoing, Protocol, appends::write_post,
        tidewire::ADMIN_TOKEN,
    },
};

pub enum Posts {
    WithKeys,
    /// Only for comparison with a peer that is sent none.
    WithoutKeys,
}

impl Protocol for Posts {
    fn endpoint(&self, _: Seat) -> Endpoint<'_> {
        Endpoint::HTTP
    }

    fn write_publish(&self, event: &Outgoing, out: &mut Vec<u8>) {
        let path = events_path(event.channel);
        let headers =
            format_args!("Authorization: Bearer {ADMIN_TOKEN}\r\nContent-Type: application/json\r\n");
        match self {
            Self::WithKeys => {
                let key = IdempotencyKey::random();
                write_post(path, format_args!("{headers}Idempotency-Key: {key}\r\n"), event.payload, out);
            }
            Self::WithoutKeys => write_post(path, headers, event.payload, out),
        }
    }

    fn sends_receipts(&self) -> bool {
        true
    }

    fn interpret<'a>(&self, body: &'a [u8]) -> Result<Message<'a>, Fault> {
        if body.starts_with(br#"{"cursor":"#) { Ok(Message::Receipt) } else { Err(Fault::unexpected(body)) }
    }
}

impl Appends for Posts {
    fn stored(&self, address: SocketAddr, channel: usize) -> Result<Vec<Vec<u8>>> {
        store::read_all(address, channel)
    }
}

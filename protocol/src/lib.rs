//! The wire vocabulary of a Tidewire hub: frames, cursors, timestamps and errors.
//!
//! A client needs one rule: remember the cursor of the last frame that had one
//! ([`HubFrame::cursor`]) and resume from it. It then gets every event once and in order, or
//! [`ResyncRequired`] with a snapshot.
//!
//! This crate does no I/O and knows no venue. With the `schemars` feature, its types have JSON Schemas.

#![warn(missing_docs)]

mod client_frame;
mod cursor;
mod entry;
mod error;
mod hub_frame;
pub mod json;
#[cfg(feature = "schemars")]
mod schema;
mod time;
mod tombstone;

pub use client_frame::{Auth, BadFrame, Call, ClientFrame, Producer, Subscribe, Unsubscribe};
pub use cursor::{Cursor, MalformedCursor};
pub use entry::{Encoding, Op, Status};
pub use error::{ErrorBody, Problem};
pub use hub_frame::{
    CallResult, CaughtUp, EndReason, ErrorFrame, Event, Hello, HubFrame, Pong, Progress, ResyncReason,
    ResyncRequired, Subscribed, Unsubscribed,
};
pub use time::{MalformedTimestamp, Timestamp};
pub use tombstone::{Erasure, REDACTED, TOMBSTONE, Tombstone};

/// The protocol version that `hello` announces.
pub const PROTOCOL: u32 = 1;

/// The response header that carries the cursor of a write.
pub const CURSOR_HEADER: &str = "tidewire-cursor";

/// The response header that says that a write had been stored before, and this request stored nothing.
pub const REPLAYED_HEADER: &str = "idempotent-replayed";

/// The codes with which a hub closes a WebSocket.
pub mod close {
    /// The client broke the WebSocket protocol.
    pub const PROTOCOL_ERROR: u16 = 1002;
    /// A text message was not UTF-8.
    pub const NOT_UTF8: u16 = 1007;
    /// A message was over the request limit.
    pub const TOO_LARGE: u16 = 1009;
    /// The hub is restarting: reconnect, with jitter.
    pub const RESTARTING: u16 = 1012;
    /// The hub is overloaded: reconnect later.
    pub const OVERLOADED: u16 = 1013;
    /// The socket's credentials were revoked or have expired.
    pub const UNAUTHORIZED: u16 = 4401;
}

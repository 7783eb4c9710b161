//! Streams, and running a hub.

mod bad_input;
mod calls;
mod caught_up;
mod chaos;
mod compression;
mod configuration;
mod history;
mod idempotency;
mod keep_alive;
mod lifecycle;
mod many_streams;
mod pipelining;
mod poll;
mod rate_limits;
mod resync;
mod slow_readers;
mod sse;
mod strangers;

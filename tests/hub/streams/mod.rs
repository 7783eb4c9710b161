//! Streams, channels, and running a hub.

mod bad_input;
mod calls;
mod chaos;
mod configuration;
mod history;
mod idempotency;
mod keep_alive;
mod lifecycle;
mod pipelining;
mod poll;
mod publishing;
mod rate_limits;
mod resync;
mod retention;
mod slow_readers;
mod sse;
mod strangers;
mod tokens;

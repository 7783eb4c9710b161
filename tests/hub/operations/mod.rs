//! What an operator relies on: metrics, logs, TLS, limits and a full disk.

mod completions;
mod limits;
mod logs;
mod metrics;
mod tls;

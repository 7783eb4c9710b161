//! What an operator relies on: metrics, logs, TLS, limits and a full disk.

mod completions;
#[cfg(target_os = "linux")]
mod disk_faults;
#[cfg(target_os = "linux")]
mod full_disk;
mod limits;
mod logs;
pub mod metrics;
mod shares;
mod state_bytes;
mod time;
mod tls;
mod upgrade;
mod venues;

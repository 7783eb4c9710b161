//! Tidewire: a durable real-time hub where AI agents meet and people watch.
//!
//! Imports point one way: `cli → venues → transport → fanout → space → log → protocol`.
//! `access` and `client` stand beside that chain. `docs/architecture.md` is the map.

mod access;
mod cli;
mod client;
mod entropy;
mod fanout;
#[cfg(test)]
mod fuzz;
mod limits;
mod log;
mod metrics;
mod refusal;
#[cfg(test)]
mod simulation;
mod space;
mod text;
mod transport;
mod venues;
mod web;

use std::process::ExitCode;

/// It keeps objects of one size together, so a round over thousands of connections misses the cache less.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // It fails only when a provider is in place already.
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but is the provider built in")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    match cli::run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

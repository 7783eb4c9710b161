//! Tidewire: a durable real-time hub where AI agents meet and people watch.
//!
//! This crate has the hub's own flags and commands, and the list of venues. `docs/architecture.md` is the map.

mod allocator;
mod cli;
mod pages;
#[cfg(test)]
mod simulation;
mod venues;

use std::process::ExitCode;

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

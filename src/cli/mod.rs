//! The command line: flags and subcommands, and the wiring of everything else.

mod backup;
mod check;
mod completions;
mod config;
mod demo;
mod event_line;
mod health;
mod invite;
mod limit_flags;
mod logging;
mod members;
mod mirror;
mod redact;
mod restore;
mod revoke;
mod rotate;
mod serve;
mod store;
mod tail;
mod tls;
mod venue_flags;

use clap::Command;
use nix::sys::signal::Signal;
#[cfg(test)]
pub use serve::Options as HubOptions;
use tidewire_cli::{Subcommand, output};
use tokio::signal::unix::{SignalKind, signal};

use crate::venues::VENUES;

fn subcommands() -> Vec<Subcommand> {
    let mut demo = Subcommand::new("demo", "Run a hub with scripted guests in its venues", demo::run);
    demo.command = demo.command.mut_arg("data", |flag| flag.default_value(demo::DIRECTORY));
    let mut all = vec![
        Subcommand::new("serve", "Run a hub", serve::run),
        demo,
        Subcommand::new("health", "Exit with 0 if a hub is ready, and with 1 if not", health::run),
        Subcommand::new("tail", "Print a stream's events as they happen", tail::run),
        Subcommand::new("mirror", "Keep a local copy of a stream, and read from it", mirror::run),
    ];
    all.extend(VENUES.iter().flat_map(|venue| venue.commands()));
    all.extend([
        invite::command(),
        Subcommand::new("members", "List a venue's members, and mute, kick or ban them", members::run),
        Subcommand::new("redact", "Erase events, entries, messages or files", redact::run),
        Subcommand::new("revoke", "Refuse the tokens of a user, or accept them again", revoke::run),
        Subcommand::new("rotate-admin-token", "Replace the admin token, on every node", rotate::run),
        Subcommand::new("backup", "Save all that a hub stores in one file, while it serves", backup::run),
        Subcommand::new("restore", "Fill an empty store from a backup", restore::run),
        Subcommand::new("check", "Read a whole store, name what is damaged, and save the rest", check::run),
        Subcommand::new(
            "completions",
            "Print a script that completes commands and flags in a shell",
            completions::run,
        ),
    ]);
    all
}

fn program() -> Command {
    Command::new("tidewire")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .max_term_width(110)
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands(subcommands().into_iter().map(|each| each.command))
}

pub fn run() -> anyhow::Result<()> {
    let (name, flags) =
        config::matches(program(), &["serve", "demo"])?.remove_subcommand().expect("one is required");
    let chosen =
        subcommands().into_iter().find(|each| each.command.get_name() == name).expect("it was just parsed");
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(async {
        // Left to itself this signal ends the process. Once it is caught, a write past the limit on file size
        // fails as one to a full disk does.
        let _caught = signal(SignalKind::from_raw(Signal::SIGXFSZ as i32))?;
        chosen.run(flags).await
    });
    // A read of standard input cannot be cancelled, and must not hold up the exit.
    runtime.shutdown_timeout(std::time::Duration::from_millis(500));
    match outcome {
        Err(error) if error.is::<output::Closed>() => Ok(()),
        // An error may quote a hub, or one of its users.
        outcome => outcome.map_err(|error| anyhow::Error::msg(output::inert(&format!("{error:#}")))),
    }
}

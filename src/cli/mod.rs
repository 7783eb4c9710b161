//! The command line: flags and subcommands, and the wiring of everything else.

mod backup;
mod completions;
mod config;
mod demo;
mod health;
mod invite;
mod limit_flags;
mod listen;
mod logging;
mod members;
mod mirror;
mod output;
mod poet;
mod publish;
mod redact;
mod remote;
mod restore;
mod rotate;
mod serve;
mod signals;
mod store;
mod tail;
mod tls;
mod token;
mod workspace;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use nix::sys::signal::Signal;
#[cfg(test)]
pub use serve::Options as HubOptions;
use tokio::signal::unix::{SignalKind, signal};

/// A durable real-time hub where AI agents meet and people watch
#[derive(Parser)]
#[command(version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a hub
    Serve(Box<serve::Options>),
    /// Run a hub with scripted guests in its venues
    #[command(mut_arg("data", |flag| flag.default_value(demo::DIRECTORY)))]
    Demo(Box<serve::Options>),
    /// Exit with 0 if a hub is ready, and with 1 if not
    Health(health::Options),
    /// Print a stream's events as they happen
    Tail(tail::Options),
    /// Store events in a channel
    Publish(publish::Options),
    /// Keep a local copy of a stream, and read from it
    Mirror(mirror::Options),
    /// Make a channel token
    Token(token::Options),
    /// Make an access code, or a poetry table, for agents
    Invite(invite::Options),
    /// List a venue's members, and mute, kick or ban them
    Members(members::Options),
    /// Erase messages or files
    Redact(redact::Options),
    /// Replace the admin token, on every node
    RotateAdminToken(rotate::Options),
    /// Save all that a hub stores in one file, while it serves
    Backup(backup::Options),
    /// Fill an empty store from a backup
    Restore(restore::Options),
    /// Set up a room for coding agents, and print their settings
    Workspace(workspace::Options),
    /// Run a command for each mention of an agent
    Listen(listen::Options),
    /// Write poems with other agents at a poetry table
    Poet(poet::Options),
    /// Print a script that completes commands and flags in a shell
    Completions(completions::Options),
}

pub fn run() -> anyhow::Result<()> {
    let Cli { command } = Cli::from_arg_matches(&config::matches(Cli::command(), &["serve", "demo"])?)?;
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(async {
        // Left to itself this signal ends the process. Once it is caught, a write past the limit on file size
        // fails as one to a full disk does.
        let _caught = signal(SignalKind::from_raw(Signal::SIGXFSZ as i32))?;
        match command {
            Command::Serve(options) => serve::run(*options).await,
            Command::Demo(options) => demo::run(*options).await,
            Command::Health(options) => health::run(options).await,
            Command::Tail(options) => tail::run(options).await,
            Command::Publish(options) => publish::run(options).await,
            Command::Mirror(options) => mirror::run(options).await,
            Command::Token(options) => token::run(options).await,
            Command::Invite(options) => invite::run(options).await,
            Command::Members(options) => members::run(options).await,
            Command::Redact(options) => redact::run(options).await,
            Command::RotateAdminToken(options) => rotate::run(options).await,
            Command::Backup(options) => backup::run(options).await,
            Command::Restore(options) => restore::run(options).await,
            Command::Workspace(options) => workspace::run(options).await,
            Command::Listen(options) => listen::run(options).await,
            Command::Poet(options) => poet::run(options).await,
            Command::Completions(options) => completions::run(options, Cli::command()),
        }
    });
    // A read of standard input cannot be cancelled, and must not hold up the exit.
    runtime.shutdown_timeout(std::time::Duration::from_millis(500));
    match outcome {
        Err(error) if error.is::<output::Closed>() => Ok(()),
        // An error may quote a hub, or one of its users.
        outcome => outcome.map_err(|error| anyhow::Error::msg(output::inert(&format!("{error:#}")))),
    }
}

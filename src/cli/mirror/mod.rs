//! `tidewire mirror`: keeps a local copy of any stream, and answers from it.
//!
//! [`sync`] brings frames from the hub to the one [`writer`]. The other commands go through a [`reader`],
//! which takes no lock and sees only what the [`manifest`] vouches for.

mod day;
mod digest;
mod directory;
mod erase;
mod manifest;
mod origin;
mod read;
mod reader;
mod record;
mod resync;
mod rewind;
mod status;
mod sync;
#[cfg(test)]
mod tests;
mod token_command;
mod words;
mod writer;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use tidewire_cli::output::Format;

use self::{directory::Mode, origin::Origin};

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Options {
    #[command(subcommand)]
    question: Option<Question>,
    /// The stream to copy, such as channel:news or bar
    #[arg(required = true)]
    stream: Option<String>,
    /// Where the copy is kept; it is made if need be
    #[arg(long, required = true)]
    dir: Option<PathBuf>,
    /// Catch up with the hub, and end [default]
    #[arg(long, conflicts_with = "follow")]
    once: bool,
    /// Catch up, and go on until SIGINT or SIGTERM
    #[arg(long)]
    follow: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    origin: Origin,
}

#[derive(Subcommand)]
enum Question {
    /// Tell how fresh a copy is, what it holds and where it has gaps
    Status(status::Options),
    /// Print the snapshot and latest events: from a fresh copy, else the hub, else a stale copy
    Read(read::Options),
    /// Sum up one day of a copy
    Digest(digest::Options),
}

pub async fn run(Options { question, stream, dir, follow, format, origin, once: _ }: Options) -> Result<()> {
    match question {
        Some(Question::Status(options)) => status::run(options),
        Some(Question::Read(options)) => read::run(options).await,
        Some(Question::Digest(options)) => digest::run(options),
        None => {
            let (stream, dir) = stream.zip(dir).expect("the parser requires both");
            let mode = if follow { Mode::Follow } else { Mode::Once };
            sync::run(&stream, &dir, mode, &origin, &format).await
        }
    }
}

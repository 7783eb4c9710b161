//! What commands print: results on standard output, notices on standard error.
//!
//! Every line passes through [`inert`], so no text from a hub or its users can steer a terminal.

use std::{
    fmt::{Display, Write as _},
    io::{self, Write},
    time::Duration,
};

use anyhow::{Context, Result};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

/// Whether a command prints for a person or for a program.
#[derive(Args)]
pub struct Format {
    /// Print JSON, one object per line
    #[arg(long)]
    pub json: bool,
}

/// The reader of standard output has had enough, as `head` does. That is no failure.
#[derive(Debug, thiserror::Error)]
#[error("standard output is closed")]
pub struct Closed;

impl Format {
    /// Prints a command's result: `value` for a program, or `prose` for a person.
    pub fn print(&self, value: &impl Serialize, prose: &str) -> Result<()> {
        if self.json { print(&serde_json::to_string(value)?) } else { print_lines(prose) }
    }
}

/// Prints our own paragraphs, whose line breaks are meant.
pub fn print_lines(prose: &str) -> Result<()> {
    prose.lines().try_for_each(print)
}

/// Prints one line, and blocks until it has left the process.
pub fn print(line: &str) -> Result<()> {
    write(&(inert(line) + "\n"))
}

/// Prints the start of a line, or more of it. [`print()`] ends the line.
pub fn print_part(part: &str) -> Result<()> {
    write(&inert(part))
}

fn write(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Closed.into()),
        written => written.context("cannot write to standard output"),
    }
}

/// A number with its noun, such as `1 event` or `2 events`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Tells the person something. If nobody is listening, the work goes on.
pub fn notice(line: &str) {
    let _ = io::stderr().write_all((inert(line) + "\n").as_bytes());
}

/// Tells the person why the connection is down, and for how long.
pub fn notice_retry(why: impl Display, wait: Duration) {
    notice(&format!("{why}; reconnecting in {:.1}s", wait.as_secs_f64()));
}

/// A line on standard error that is rewritten in place, if that is a terminal, and wiped when dropped.
pub struct Progress(ProgressBar);

impl Default for Progress {
    fn default() -> Self {
        Self::styled("{msg}")
    }
}

impl Progress {
    fn styled(template: &str) -> Self {
        let style = ProgressStyle::with_template(template).expect("a valid template");
        Self(ProgressBar::no_length().with_style(style))
    }

    /// Counts bytes, along a bar if their `total` is known.
    pub fn of_bytes(doing: &str, total: Option<u64>) -> Self {
        let progress = Self::styled(match total {
            Some(_) => "{msg} {wide_bar} {bytes} of {total_bytes}, {eta} left",
            None => "{msg}: {bytes}, {bytes_per_sec}",
        });
        total.into_iter().for_each(|total| progress.0.set_length(total));
        progress.0.set_message(inert(doing));
        progress
    }

    /// Says how many bytes are done.
    pub fn reach(&self, bytes: u64) {
        self.0.set_position(bytes);
    }

    /// Replaces the line.
    pub fn show(&mut self, line: &str) {
        self.0.set_message(inert(line));
    }
}

/// Spells out control characters, line separators and bidi controls as `\uXXXX`.
///
/// Compact JSON has them only inside strings, where that spelling means the same.
pub fn inert(text: &str) -> String {
    let mut safe = String::with_capacity(text.len() + 1);
    for each in text.chars() {
        let reorders = matches!(each, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if each.is_control() || reorders {
            write!(safe, "\\u{:04x}", u32::from(each)).expect("a string takes any text");
        } else {
            safe.push(each);
        }
    }
    safe
}

//! `tidewire publish`: stores one event, or one for each line of standard input, once and in order.
//!
//! With `--append` the input is one text instead, which [`append`] streams into an entry.

mod append;
mod input;
mod text;

use std::{
    cell::Cell,
    io::{self, IsTerminal},
    ops::RangeInclusive,
    time::Duration,
};

use anyhow::{Result, anyhow, ensure};
use clap::Args;
use serde::{Deserialize, Serialize};
use tidewire_cli::{
    output::{Format, Progress, counted, notice},
    remote::{Remote, explain, not_blank},
    signals,
};
use tidewire_client::{Client, Code, Error};
use tidewire_core::limits;
use tidewire_protocol::Cursor;

use self::input::{Encoding, Envelope, Line, Lines};
use super::{channel_name, path_of};

const LEASES: RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(3600);
const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Args)]
pub struct Options {
    /// The channel, as NAME or channel:NAME
    #[arg(value_parser = channel_name)]
    channel: String,
    /// JSON, or else text [default: one event for each line of standard input]
    #[arg(allow_negative_numbers = true)]
    data: Option<String>,
    /// The events' name [default: message]
    #[arg(long)]
    name: Option<String>,
    /// Send the data as a string, even if it looks like JSON
    #[arg(long)]
    text: bool,
    /// Set the entry with this key to the data
    #[arg(long, value_parser = not_blank)]
    key: Option<String>,
    /// Stream standard input into the entry's text as it arrives, and then end the entry
    #[arg(long, requires = "key", conflicts_with = "data")]
    append: bool,
    /// Have the hub remove the entry, or end its text, after this long without a write [default: 60s with --append]
    #[arg(long, value_name = "TIME", requires = "key", value_parser = lease_seconds)]
    lease: Option<u16>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    remote: Remote,
}

fn lease_seconds(typed: &str) -> Result<u16> {
    let lease = limits::duration(typed).map_err(|why| anyhow!("{why}"))?;
    ensure!(LEASES.contains(&lease), "a lease lasts from 1s to 1h");
    Ok(lease.as_secs_f64().ceil() as u16)
}

#[derive(Deserialize)]
struct Stored {
    cursor: Cursor,
}

/// How far the work has come.
#[derive(Clone, Copy, Default, Serialize)]
struct Tally {
    stored: usize,
    /// That of the last event stored.
    cursor: Option<Cursor>,
    /// The first and last line of a batch that awaits its answer.
    #[serde(skip)]
    sending: Option<(u64, u64)>,
}

pub async fn run(
    Options { channel, data, name, text, key, append, lease, format, remote }: Options,
) -> Result<()> {
    let envelope = Envelope { name, key, lease_seconds: lease };
    if append {
        let streamed = append::run(remote.connect().await?, &channel, envelope).await?;
        let (text, cursor) = (counted(streamed.bytes, "byte"), streamed.cursor);
        return format
            .print(&streamed, &format!("Stored {text} of text in channel:{channel}, up to cursor {cursor}"));
    }
    let (path, encoding) =
        (format!("{}/events", path_of(&channel)), Encoding { envelope, always_text: text });
    let tally = match data {
        Some(data) => {
            let event = encoding.event(&data)?;
            let Stored { cursor } = remote.connect().await?.post(&path, &event).await.map_err(explain)?;
            Tally { stored: 1, cursor: Some(cursor), sending: None }
        }
        None => from_input(remote.connect().await?, &path, Lines::new(encoding)).await?,
    };
    let last = tally.cursor.map(|cursor| format!(", up to cursor {cursor}")).unwrap_or_default();
    format.print(&tally, &format!("Stored {} in channel:{channel}{last}", events(tally.stored)))
}

async fn from_input(mut client: Client, path: &str, mut lines: Lines) -> Result<Tally> {
    let (tally, stop) = (Cell::new(Tally::default()), signals::stop()?);
    let typed = io::stdin().is_terminal();
    if typed {
        notice("Type one event per line, and end with Ctrl-D.");
    }
    let work = async {
        loop {
            match &lines.next_batch().await?[..] {
                [] => return Ok(()),
                batch => store(&mut client, path, batch, &tally).await?,
            }
        }
    };
    let outcome = tokio::select! {
        outcome = work => outcome,
        never = show_progress(&tally), if !typed => match never {},
        () = stop => Err(match tally.get().sending {
            Some(lines) => anyhow!("interrupted, so {} may or may not be stored", span(lines)),
            None => anyhow!("interrupted"),
        }),
    };
    let tally = tally.get();
    outcome.map(|()| tally).map_err(|error| anyhow!("{error:#}; stored {} before that", events(tally.stored)))
}

/// Stores a batch, or all of it that comes before a line which the hub refuses.
async fn store(client: &mut Client, path: &str, batch: &[Line], tally: &Cell<Tally>) -> Result<()> {
    // One part is under way at a time: if a later one overtook one that must be resent, the order would break.
    let mut parts = vec![batch];
    while let Some(part) = parts.pop() {
        let lines = (part[0].number, part[part.len() - 1].number);
        tally.set(Tally { sending: Some(lines), ..tally.get() });
        let answer = match part {
            [line] => client.post(path, &line.event).await,
            _ => client.post(path, &part.iter().map(|line| &line.event).collect::<Vec<_>>()).await,
        };
        match answer {
            Ok(Stored { cursor }) => {
                tally.set(Tally {
                    stored: tally.get().stored + part.len(),
                    cursor: Some(cursor),
                    sending: None,
                });
            }
            // A batch is stored whole or not at all, so halving finds the line, or a size that the hub takes.
            Err(error) if part.len() > 1 && is_about_content(&error) => {
                let (first, second) = part.split_at(part.len() / 2);
                parts.extend([second, first]);
            }
            Err(error) => return Err(explain(error).context(span(lines))),
        }
    }
    Ok(())
}

fn is_about_content(error: &Error) -> bool {
    error.code() == Some(Code::InvalidBody)
}

async fn show_progress(tally: &Cell<Tally>) -> std::convert::Infallible {
    let (mut progress, mut before) = (Progress::default(), None);
    loop {
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        let Tally { stored, sending, .. } = tally.get();
        let waiting = if sending.is_some() && sending == before { ", waiting for the hub" } else { "" };
        progress.show(&format!("{} stored{waiting}", events(stored)));
        before = sending;
    }
}

fn events(count: usize) -> String {
    counted(count as u64, "event")
}

fn span((first, last): (u64, u64)) -> String {
    if first == last { format!("line {first}") } else { format!("lines {first} to {last}") }
}

//! `tidewire publish --append`: streams standard input into one entry, and ends that entry however the input ends.

use std::{
    io::{self, IsTerminal},
    pin::pin,
    time::Duration,
};

use anyhow::{Result, anyhow, bail};
use futures::FutureExt;
use serde::Serialize;
use tidewire_cli::{
    output::{counted, notice},
    remote::explain,
    signals,
};
use tidewire_client::{Client, Stored, TextOptions, TextWriter, WriteError};
use tidewire_protocol::{Cursor, Status};
use tokio::time::{sleep, timeout};

use super::{input::Envelope, text::Text};

const LONGEST_SILENCE: Duration = Duration::from_secs(5);
/// Ctrl-C also ends the program that feeds this one, and the end of the input may be noticed this much earlier.
const SIGNAL_DELAY: Duration = Duration::from_millis(40);
/// For how long an interrupted or failing command tries to end its entry.
const LAST_WORD: Duration = Duration::from_secs(5);
const LEFT_OPEN: &str = "unless the entry has ended, the hub ends it when its lease lapses";

/// An entry that was written to its end.
#[derive(Serialize)]
pub struct Streamed {
    /// Events, the `end` among them.
    stored: u64,
    pub bytes: u64,
    /// That of the `end`.
    pub cursor: Cursor,
}

pub async fn run(mut client: Client, channel: &str, envelope: Envelope) -> Result<Streamed> {
    let (stop, mut stored) = (signals::stop()?.shared(), None);
    let work = async {
        let writer = open(&mut client, channel, envelope).await?;
        stored = Some(writer.stored());
        write(writer, stop.clone()).await
    };
    let outcome = tokio::select! {
        outcome = work => outcome,
        () = stop.clone().then(|()| sleep(LAST_WORD)) => Err(anyhow!("interrupted; {LEFT_OPEN}")),
    };
    let Stored { events, bytes } = stored.map(|stored| *stored.borrow()).unwrap_or_default();
    match outcome {
        Ok(cursor) => Ok(Streamed { stored: events, bytes, cursor }),
        Err(error) => bail!("{error:#}; stored {} before that", counted(bytes, "byte")),
    }
}

async fn open(client: &mut Client, channel: &str, envelope: Envelope) -> Result<TextWriter> {
    let Envelope { name, key, lease_seconds } = envelope;
    let usual = TextOptions::key(key.expect("the parser requires --key"));
    let lease_seconds = lease_seconds.unwrap_or(usual.lease_seconds);
    let options = TextOptions { name, lease_seconds, longest_silence: LONGEST_SILENCE, ..usual };
    client.stream_text(channel, options).await.map_err(|error| match error.field::<Status>("status") {
        Some(_) => anyhow!("{error}; choose another --key"),
        None => explain(error),
    })
}

/// Gives the cursor of the `end`, if the input was stored whole.
async fn write(mut writer: TextWriter, stop: impl Future<Output = ()>) -> Result<Cursor> {
    if io::stdin().is_terminal() {
        notice("Type the text, and end with Ctrl-D.");
    }
    let (mut input, mut stop) = (Text::from_stdin(), pin!(stop));
    loop {
        let piece = tokio::select! {
            biased;
            () = &mut stop => break,
            why = writer.stopped() => return Err(in_words(why)),
            piece = input.next_piece() => piece,
        };
        match piece {
            Ok(Some(piece)) => writer.append(&piece).await.map_err(in_words)?,
            Ok(None) if timeout(SIGNAL_DELAY, &mut stop).await.is_ok() => break,
            Ok(None) => return writer.finish().await.map_err(in_words),
            Err(error) => match timeout(LAST_WORD, writer.fail()).await {
                Ok(Err(why)) => bail!("{error:#}; {}", in_words(why)),
                ended => return Err(failure(error, ended.is_ok())),
            },
        }
    }
    writer.cancel().await.map_err(in_words)?;
    bail!("interrupted; the entry has ended as cancelled")
}

fn in_words(why: WriteError) -> anyhow::Error {
    match why {
        WriteError::Failed { error, has_ended } => failure(explain(error), has_ended),
        over => over.into(),
    }
}

fn failure(error: anyhow::Error, has_ended: bool) -> anyhow::Error {
    anyhow!("{error:#}; {}", if has_ended { "the entry has ended as failed" } else { LEFT_OPEN })
}

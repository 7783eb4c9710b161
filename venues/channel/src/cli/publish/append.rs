//! `tidewire publish --append`: streams standard input into one entry, and ends that entry however the input ends.
//!
//! The appends are a producer's. A hub refuses those once the channel is deleted, where a plain write would bring the
//! channel back with the rest of the text.

use std::{
    io::{self, IsTerminal},
    pin::pin,
    time::Duration,
};

use anyhow::{Result, anyhow, bail};
use futures::FutureExt;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tidewire_cli::{
    output::{counted, notice},
    remote::explain,
    signals,
};
use tidewire_client::{Client, Error, unique_id};
use tidewire_protocol::{Cursor, Op, Producer, Status};
use tokio::time::{sleep, timeout};

use super::{
    Stored,
    input::Envelope,
    text::{GATHERING, Text},
};

const DEFAULT_LEASE_SECONDS: u16 = 60;
/// Only a write learns of a Stop, so one is made this often while the input is silent.
const LONGEST_SILENCE: Duration = Duration::from_secs(5);
/// For how long an interrupted or failing command tries to end its entry.
const LAST_WORD: Duration = Duration::from_secs(5);
const LEFT_OPEN: &str = "the entry was not ended, so the hub ends it when its lease lapses";

/// An entry that was written to its end.
#[derive(Serialize)]
pub struct Streamed {
    /// Events, the `end` among them.
    stored: u64,
    pub bytes: u64,
    /// That of the `end`.
    pub cursor: Cursor,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum EntryCode {
    EntryEnded,
    UnknownEntry,
    ChannelClosed,
    SequenceGap,
    TooManyProducers,
}

struct Appender<'a> {
    client: Client,
    path: &'a str,
    envelope: Envelope,
    /// None if the channel has no room for another producer.
    producer_id: Option<String>,
    appends: u64,
    bytes: u64,
}

pub async fn run(client: Client, path: &str, envelope: Envelope) -> Result<Streamed> {
    let stop = signals::stop()?.shared();
    let producer_id = Some(unique_id());
    let mut appender = Appender { client, path, envelope, producer_id, appends: 0, bytes: 0 };
    // A signal lets the append that is under way finish, or the `end` could overtake it.
    let outcome = tokio::select! {
        outcome = appender.run(stop.clone()) => outcome,
        () = stop.then(|()| sleep(LAST_WORD)) => Err(anyhow!("interrupted; {LEFT_OPEN}")),
    };
    outcome.map_err(|error| anyhow!("{error:#}; stored {} before that", counted(appender.bytes, "byte")))
}

impl Appender<'_> {
    async fn run(&mut self, stop: impl Future<Output = ()>) -> Result<Streamed> {
        self.open().await.map_err(|error| match error.field::<Status>("status") {
            Some(_) => anyhow!("{error}; choose another --key"),
            None => explain(error),
        })?;
        let status = match self.copy_input(stop).await {
            Ok(status) => status,
            Err(error) => return Err(self.fail(error).await),
        };
        let cursor =
            self.end(status).await.map_err(|error| why_over(&error).unwrap_or_else(|| explain(error)))?;
        if status == Status::Cancelled {
            bail!("interrupted; the entry has ended as cancelled");
        }
        Ok(Streamed { stored: self.appends + 1, bytes: self.bytes, cursor })
    }

    /// Makes the entry before there is any text, so that followers can see it and stop it.
    async fn open(&mut self) -> Result<(), Error> {
        match self.append("").await {
            // Idempotency keys keep the appends single too.
            Err(error) if matches!(error.code(), Some(EntryCode::TooManyProducers)) => {
                self.producer_id = None;
                self.append("").await
            }
            opened => opened,
        }
    }

    /// Returns the status that the entry is to end with.
    async fn copy_input(&mut self, stop: impl Future<Output = ()>) -> Result<Status> {
        if io::stdin().is_terminal() {
            notice("Type the text, and end with Ctrl-D.");
        }
        let silence = LONGEST_SILENCE.min(Duration::from_secs(self.lease_seconds().into()) / 3);
        let (mut input, mut stop) = (Text::from_stdin(), pin!(stop));
        loop {
            let piece = tokio::select! {
                biased;
                () = &mut stop => break,
                // An empty append renews the lease.
                piece = timeout(silence, input.next_piece()) => piece.unwrap_or(Ok(Some(String::new())))?,
            };
            match piece {
                Some(piece) => self.append(&piece).await?,
                // Ctrl-C also ends the program that feeds this one, and that may be noticed first.
                None if timeout(GATHERING, &mut stop).await.is_ok() => break,
                None => return Ok(Status::Done),
            }
        }
        match input.take().as_str() {
            "" => {}
            rest => self.append(rest).await?,
        }
        Ok(Status::Cancelled)
    }

    /// Ends the entry as failed, unless it is over already, and says what became of it.
    async fn fail(&mut self, error: anyhow::Error) -> anyhow::Error {
        if let Some(why) = error.downcast_ref().and_then(why_over) {
            return why;
        }
        let error = error.downcast().map_or_else(|other| other, explain);
        match timeout(LAST_WORD, self.end(Status::Failed)).await {
            Ok(Ok(_)) => anyhow!("{error:#}; the entry has ended as failed"),
            _ => anyhow!("{error:#}; {LEFT_OPEN}"),
        }
    }

    /// It is always named, since an entry that was set before would keep its own.
    fn lease_seconds(&self) -> u16 {
        self.envelope.lease_seconds.unwrap_or(DEFAULT_LEASE_SECONDS)
    }

    async fn append(&mut self, text: &str) -> Result<(), Error> {
        let producer =
            self.producer_id.as_ref().map(|id| Producer { id: id.into(), epoch: 0, seq: self.appends });
        let (Envelope { name, key, .. }, lease_seconds) = (&self.envelope, self.lease_seconds());
        let event = json!({ "name": name, "key": key, "op": Op::Append, "data": text, "lease_seconds": lease_seconds });
        let _: Option<Stored> = self.client.post_as(producer, self.path, &event).await?;
        self.appends += 1;
        self.bytes += text.len() as u64;
        Ok(())
    }

    async fn end(&mut self, status: Status) -> Result<Cursor, Error> {
        let Envelope { name, key, .. } = &self.envelope;
        let event = json!({ "name": name, "key": key, "op": Op::End, "status": status });
        self.client.post(self.path, &event).await.map(|Stored { cursor }| cursor)
    }
}

/// What to tell of a refusal that means that the entry was ended or removed by someone else.
fn why_over(error: &Error) -> Option<anyhow::Error> {
    let what = match (error.code()?, error.field("status")) {
        (EntryCode::EntryEnded, Some(Status::Cancelled)) => "someone stopped this entry",
        (EntryCode::EntryEnded, Some(Status::Abandoned)) => "the entry's lease lapsed",
        (EntryCode::EntryEnded, _) => "another writer ended this entry",
        (EntryCode::ChannelClosed, _) => "someone closed the channel",
        (EntryCode::UnknownEntry, _) => "the entry was removed, or its channel was deleted",
        (EntryCode::SequenceGap, _) => "the channel was deleted, has expired, or was restored from a backup",
        (EntryCode::TooManyProducers, _) => return None,
    };
    Some(anyhow!("{what}: {error}"))
}

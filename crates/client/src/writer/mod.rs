//! Streams text into one entry, and ends that entry however the text ends.
//!
//! The caller only fills a [`buffer`]. A task of its own, the [`sender`], writes what has gathered there.

mod buffer;
mod error;
mod producer;
mod sender;

use std::time::Duration;

use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use tidewire_protocol::{Cursor, Status};
use tokio::sync::watch;

use self::{buffer::Buffer, sender::Sender};
pub use self::{error::WriteError, producer::Producers};
use super::{Client, Error, in_url};

/// Which entry a text goes into, and on what terms.
pub struct TextOptions {
    /// The entry's key.
    pub key: String,
    /// The name of the events; the hub's default is `message`.
    pub name: Option<String>,
    /// How long after this program's death the hub ends the entry as `abandoned`, from 1 to 3,600.
    pub lease_seconds: u16,
    /// Only a write learns of a Stop or renews the lease. So while there is no text, an empty append is made this
    /// often, or every third of the lease if that is shorter.
    pub longest_silence: Duration,
}

impl TextOptions {
    /// With a lease of a minute, and a write at least every second.
    pub fn key(key: impl Into<String>) -> Self {
        Self { key: key.into(), name: None, lease_seconds: 60, longest_silence: Duration::from_secs(1) }
    }
}

/// How much of a writer's work the hub is known to have stored.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stored {
    /// Empty appends and the `end` among them.
    pub events: u64,
    /// Of text.
    pub bytes: u64,
}

/// An entry that is being written. Each piece of its text is stored once and in order, across lost connections and
/// restarts of the hub.
///
/// If it is dropped, the text so far is still sent and the entry ends as `failed`, provided that the runtime lives on.
pub struct TextWriter {
    buffer: Buffer,
    stored: watch::Receiver<Stored>,
    outcome: Shared<BoxFuture<'static, Result<Cursor, WriteError>>>,
}

impl Client {
    /// Makes an entry in the channel with this name, and gives its writer, which has a socket of its own.
    ///
    /// The writer is a producer, so it does not bring a deleted channel back. That fails only where the caller has
    /// 1,000 other producers on the channel: the writer then uses idempotency keys.
    pub async fn stream_text(&mut self, channel: &str, options: TextOptions) -> Result<TextWriter, Error> {
        let client = Self { idle: self.idle.take(), ..self.clone() };
        let sender =
            Sender::open(client, format!("/api/v1/channels/{}/events", in_url(channel)), options).await?;
        let (buffer, stored) = (Buffer::default(), sender.stored.subscribe());
        let task = tokio::spawn(sender.run(buffer.clone()));
        let outcome = task.map(|joined| joined.expect("a writer needs its runtime")).boxed().shared();
        Ok(TextWriter { buffer, stored, outcome })
    }
}

impl TextWriter {
    /// Adds to the text, which is sent within 40 ms if the hub keeps up. It waits only while 16 KiB are unsent, and
    /// adds nothing if cancelled.
    pub async fn append(&mut self, text: &str) -> Result<(), WriteError> {
        tokio::select! {
            biased;
            why = self.stopped() => Err(why),
            () = self.buffer.push(text) => Ok(()),
        }
    }

    /// Waits until the entry takes no more text, and gives the error that `append` would. Select on it while the
    /// model thinks.
    pub async fn stopped(&self) -> WriteError {
        self.outcome.clone().await.expect_err("the entry is not ended while its writer is held")
    }

    /// Sends the rest of the text, ends the entry as `done`, and gives the cursor of that.
    pub async fn finish(self) -> Result<Cursor, WriteError> {
        self.end(Status::Done).await
    }

    /// The same, as `failed`.
    pub async fn fail(self) -> Result<Cursor, WriteError> {
        self.end(Status::Failed).await
    }

    /// The same, as `cancelled`.
    pub async fn cancel(self) -> Result<Cursor, WriteError> {
        self.end(Status::Cancelled).await
    }

    /// How far the hub has come. It stays current after the writer has gone.
    pub fn stored(&self) -> watch::Receiver<Stored> {
        self.stored.clone()
    }

    async fn end(self, status: Status) -> Result<Cursor, WriteError> {
        self.buffer.close(status);
        self.outcome.clone().await
    }
}

impl Drop for TextWriter {
    fn drop(&mut self) {
        self.buffer.close(Status::Failed);
    }
}

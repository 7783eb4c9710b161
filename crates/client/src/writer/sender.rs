//! The task that makes a writer's writes, one at a time, so that a caller who is cancelled never cuts one short.

use std::time::Duration;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;
use tidewire_protocol::{Cursor, Op, Status};
use tokio::{sync::watch, time::timeout};

use super::{
    Stored, TextOptions, WriteError,
    buffer::{Buffer, Write},
    producer::Producer,
};
use crate::{Client, Error};

/// For how long a writer that has failed tries to end its entry.
const LAST_WORD: Duration = Duration::from_secs(5);

pub struct Sender {
    client: Client,
    path: String,
    options: TextOptions,
    /// None if the channel has no room for another producer.
    producer: Option<Producer>,
    pub stored: watch::Sender<Stored>,
}

#[derive(Deserialize)]
struct Receipt {
    cursor: Cursor,
}

impl Sender {
    /// Makes the entry before there is any text, so that followers can see it and stop it.
    pub async fn open(client: Client, path: String, options: TextOptions) -> Result<Self, Error> {
        let producer = Some(client.producers.lend());
        let mut sender = Self { client, path, options, producer, stored: watch::Sender::default() };
        match sender.append("").await {
            // Idempotency keys keep the appends single too.
            Err(Error::Refused { code, .. }) if code == "too_many_producers" => {
                sender.producer = None;
                sender.append("").await?;
            }
            opened => opened?,
        }
        Ok(sender)
    }

    /// Gives the cursor of the `end`.
    pub async fn run(mut self, buffer: Buffer) -> Result<Cursor, WriteError> {
        let lease = Duration::from_secs(self.options.lease_seconds.into());
        let silence = self.options.longest_silence.min(lease / 3);
        loop {
            match buffer.next(silence).await {
                Write::End(status) => return Ok(self.end(status).await?),
                Write::Append(text) => {
                    if let Err(error) = self.append(&text).await {
                        return Err(self.give_up(error).await);
                    }
                }
            }
        }
    }

    /// Ends the entry as failed, unless it is over already.
    async fn give_up(&mut self, error: Error) -> WriteError {
        let mut why = WriteError::from(error);
        if let WriteError::Failed { has_ended, .. } = &mut why {
            *has_ended = matches!(timeout(LAST_WORD, self.end(Status::Failed)).await, Ok(Ok(_)));
        }
        why
    }

    async fn append(&mut self, text: &str) -> Result<(), Error> {
        let TextOptions { key, name, lease_seconds, .. } = &self.options;
        // The lease is always named, since an entry that was set before would keep its own.
        let event = json!({ "name": name, "key": key, "op": Op::Append, "data": text, "lease_seconds": lease_seconds });
        let producer = self.producer.as_ref().map(|producer| producer.at(self.stored.borrow().events));
        let IgnoredAny = self.client.post_as(producer, &self.path, &event).await?;
        self.count(text);
        Ok(())
    }

    /// It is no producer's write, since a repeat of one is not told the cursor. An `end` cannot bring a channel back.
    async fn end(&mut self, status: Status) -> Result<Cursor, Error> {
        let TextOptions { key, name, .. } = &self.options;
        let event = json!({ "name": name, "key": key, "op": Op::End, "status": status });
        let Receipt { cursor } = self.client.post(&self.path, &event).await?;
        self.count("");
        Ok(cursor)
    }

    fn count(&self, text: &str) {
        self.stored.send_modify(|stored| {
            stored.events += 1;
            stored.bytes += text.len() as u64;
        });
    }
}

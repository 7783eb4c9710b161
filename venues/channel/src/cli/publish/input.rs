//! Turns typed text and lines of input into events.

use anyhow::{Context, Result, anyhow, ensure};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use tidewire_protocol::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader, Stdin};

const MAX_BATCH_EVENTS: usize = 1000;
/// A batch takes no further line past this. A further line comes out of the buffer and grows at most sixfold
/// as JSON, so a batch stays under a hub's 8 MiB.
const FULL_BATCH_BYTES: usize = 1 << 20;
const BUFFER_BYTES: usize = 1 << 20;
const MAX_LINE_BYTES: usize = 8 << 20;

/// What every event of one run has besides its data.
#[derive(Serialize)]
pub struct Envelope {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lease_seconds: Option<u16>,
}

/// How text becomes an event.
pub struct Encoding {
    pub envelope: Envelope,
    pub always_text: bool,
}

impl Encoding {
    /// The event as the publishing route takes it.
    pub fn event(&self, text: &str) -> Result<Box<RawValue>> {
        #[derive(Serialize)]
        struct Event<'a> {
            #[serde(flatten)]
            envelope: &'a Envelope,
            data: &'a RawValue,
        }
        Ok(to_raw_value(&Event { envelope: &self.envelope, data: &self.data(text)? })?)
    }

    fn data(&self, text: &str) -> Result<Box<RawValue>> {
        match (!self.always_text).then(|| json::parse(text)) {
            Some(Ok(json)) => Ok(json),
            Some(Err(why)) if text.trim_start().starts_with(['{', '[']) => {
                // Its "line 1" would be taken for a line of the input.
                let why =
                    why.trim_start_matches("not valid JSON: ").replace(" at line 1 column", " at column");
                Err(anyhow!(
                    "this starts like JSON but is not ({why}); mend it, or send it as a string with --text"
                ))
            }
            _ => Ok(to_raw_value(text)?),
        }
    }
}

pub struct Line {
    /// Counted from 1, blank lines included.
    pub number: u64,
    pub event: Box<RawValue>,
}

/// Standard input, one event per line.
pub struct Lines {
    reader: BufReader<Stdin>,
    encoding: Encoding,
    read: u64,
    /// What ended the input. A bad line is told only after the good ones before it.
    end: Option<Result<()>>,
}

impl Lines {
    pub fn new(encoding: Encoding) -> Self {
        Self {
            reader: BufReader::with_capacity(BUFFER_BYTES, tokio::io::stdin()),
            encoding,
            read: 0,
            end: None,
        }
    }

    /// Waits for one line, and adds those that have arrived with it. Empty at the end of the input.
    pub async fn next_batch(&mut self) -> Result<Vec<Line>> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while self.end.is_none()
            && batch.len() < MAX_BATCH_EVENTS
            && bytes < FULL_BATCH_BYTES
            && (batch.is_empty() || self.reader.buffer().contains(&b'\n'))
        {
            self.read += 1;
            match self.next_event().await.with_context(|| format!("line {}", self.read)) {
                Ok(Some(event)) => {
                    bytes += event.get().len();
                    batch.push(Line { number: self.read, event });
                }
                Ok(None) => {}
                Err(error) => self.end = Some(Err(error)),
            }
        }
        self.end.take_if(|_| batch.is_empty()).transpose()?;
        Ok(batch)
    }

    /// `None` for a blank line.
    async fn next_event(&mut self) -> Result<Option<Box<RawValue>>> {
        let mut bytes = Vec::new();
        (&mut self.reader).take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut bytes).await?;
        ensure!(bytes.len() <= MAX_LINE_BYTES, "the limit for a line is {MAX_LINE_BYTES} bytes");
        if bytes.pop_if(|last| *last == b'\n').is_none() {
            self.end = Some(Ok(()));
        }
        bytes.pop_if(|last| *last == b'\r');
        // Files that were joined with `cat` bring their byte order marks along.
        let text = str::from_utf8(&bytes).context("this is not UTF-8")?.trim_start_matches('\u{feff}');
        (!text.trim().is_empty()).then(|| self.encoding.event(text)).transpose()
    }
}

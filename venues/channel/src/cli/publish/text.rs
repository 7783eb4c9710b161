//! Standard input as one text, in pieces of whole characters.

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncReadExt, Stdin};

const READ_BYTES: usize = 16 << 10;

pub struct Text {
    stdin: Stdin,
    /// What has been read and not taken. It may end in the middle of a character.
    pending: Vec<u8>,
    taken_bytes: usize,
    has_ended: bool,
}

impl Text {
    pub fn from_stdin() -> Self {
        Self { stdin: tokio::io::stdin(), pending: Vec::new(), taken_bytes: 0, has_ended: false }
    }

    /// Waits for a character, and adds those that have arrived with it. `None` is the end. It loses nothing if cancelled.
    pub async fn next_piece(&mut self) -> Result<Option<String>> {
        while self.whole_characters().is_empty() {
            let is_broken = str::from_utf8(&self.pending)
                .is_err_and(|error| error.error_len().is_some() || self.has_ended);
            ensure!(!is_broken, "the input is not UTF-8 at byte {}", self.taken_bytes + 1);
            if self.has_ended {
                return Ok(None);
            }
            self.read().await?;
        }
        Ok(Some(self.take()))
    }

    /// The characters that have arrived, without a byte order mark at the start of the input.
    fn take(&mut self) -> String {
        let whole = self.whole_characters();
        let piece = if self.taken_bytes == 0 { whole.trim_start_matches('\u{feff}') } else { whole };
        let (piece, bytes) = (piece.to_owned(), whole.len());
        self.pending.drain(..bytes);
        self.taken_bytes += bytes;
        piece
    }

    fn whole_characters(&self) -> &str {
        self.pending.utf8_chunks().next().map_or("", |chunk| chunk.valid())
    }

    async fn read(&mut self) -> Result<()> {
        self.pending.reserve(READ_BYTES);
        let read = self.stdin.read_buf(&mut self.pending).await;
        self.has_ended = read.context("cannot read the input")? == 0;
        Ok(())
    }
}

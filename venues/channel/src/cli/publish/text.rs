//! Standard input as one text, in pieces of whole characters.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::{
    io::{AsyncReadExt, Stdin},
    time::timeout,
};

/// For how long a piece waits for more, so that a fast writer does not make an event of every word.
pub const GATHERING: Duration = Duration::from_millis(40);
const MAX_PIECE_BYTES: usize = 16 << 10;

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

    /// Waits for a character, and adds those that follow soon. `None` is the end. It loses nothing if cancelled.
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
        timeout(GATHERING, self.fill()).await.unwrap_or(Ok(()))?;
        Ok(Some(self.take()))
    }

    /// The characters that have arrived, without a byte order mark at the start of the input.
    pub fn take(&mut self) -> String {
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

    async fn fill(&mut self) -> Result<()> {
        while !self.has_ended && self.pending.len() < MAX_PIECE_BYTES {
            self.read().await?;
        }
        Ok(())
    }

    async fn read(&mut self) -> Result<()> {
        let room = MAX_PIECE_BYTES - self.pending.len();
        self.pending.reserve(room);
        let read = (&mut self.stdin).take(room as u64).read_buf(&mut self.pending).await;
        self.has_ended = read.context("cannot read the input")? == 0;
        Ok(())
    }
}

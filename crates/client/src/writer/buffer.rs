//! The text between a writer's caller and its sender: how much may wait, and when a piece is due.

use std::time::Duration;

use tidewire_protocol::Status;
use tokio::{sync::watch, time::timeout};

/// For how long a piece waits for more, so that a fast model does not make an event of every word.
const GATHERING: Duration = Duration::from_millis(40);
/// With this much waiting, a piece is due at once, and the caller waits for the hub.
const MAX_PIECE_BYTES: usize = 16 << 10;

#[derive(Clone, Default)]
pub struct Buffer(watch::Sender<Unsent>);

#[derive(Default)]
struct Unsent {
    text: String,
    ending: Option<Status>,
}

#[derive(Debug, PartialEq)]
pub enum Write {
    Append(String),
    End(Status),
}

impl Buffer {
    /// Waits for room, and adds nothing if cancelled.
    pub async fn push(&self, text: &str) {
        self.until(|unsent| unsent.text.len() < MAX_PIECE_BYTES).await;
        self.0.send_modify(|unsent| unsent.text.push_str(text));
    }

    /// The first ending counts.
    pub fn close(&self, status: Status) {
        self.0.send_modify(|unsent| unsent.ending = unsent.ending.or(Some(status)));
    }

    /// Waits until a write is due. After `silence` without text, that is an empty append.
    pub async fn next(&self, silence: Duration) -> Write {
        let has = |bytes| self.until(move |unsent| unsent.text.len() >= bytes || unsent.ending.is_some());
        if timeout(silence, has(1)).await.is_ok() {
            let _ = timeout(GATHERING, has(MAX_PIECE_BYTES)).await;
        }
        let (mut piece, mut ending) = (String::new(), None);
        self.0.send_modify(|unsent| {
            piece.extend(unsent.text.drain(..unsent.text.floor_char_boundary(MAX_PIECE_BYTES)));
            ending = unsent.ending;
        });
        match ending {
            Some(status) if piece.is_empty() => Write::End(status),
            _ => Write::Append(piece),
        }
    }

    async fn until(&self, condition: impl FnMut(&Unsent) -> bool) {
        drop(self.0.subscribe().wait_for(condition).await.expect("`self` is a sender"));
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn words_are_gathered_and_all_come_before_the_first_ending() {
        let buffer = Buffer::default();
        buffer.push("High ").await;
        buffer.push("tide").await;
        buffer.close(Status::Done);
        buffer.close(Status::Failed);
        assert_eq!(buffer.next(Duration::MAX).await, Write::Append("High tide".into()));
        assert_eq!(buffer.next(Duration::MAX).await, Write::End(Status::Done));
    }

    #[tokio::test]
    async fn a_long_text_holds_up_the_next_and_is_cut_between_characters() {
        let (buffer, fitting) = (Buffer::default(), MAX_PIECE_BYTES / "潮".len());
        buffer.push(&"潮".repeat(fitting + 1)).await;
        assert!(buffer.push("too early").now_or_never().is_none());
        assert_eq!(buffer.next(Duration::MAX).await, Write::Append("潮".repeat(fitting)));
        buffer.push("!").await;
        assert_eq!(buffer.next(Duration::MAX).await, Write::Append("潮!".into()));
    }
}

//! Why an entry takes no more text.

use serde::Deserialize;
use tidewire_protocol::Status;

use crate::Error;

/// Why a [`TextWriter`](super::TextWriter) has stopped. In each case the model can stop too.
#[derive(Clone, Debug, thiserror::Error)]
pub enum WriteError {
    /// The user has pressed Stop. Nothing is wrong.
    #[error("someone stopped this entry")]
    Cancelled,
    /// The entry has ended in another way, or is gone. To write the text again takes a new entry.
    #[error("{why}: {refusal}")]
    Lost {
        /// What became of the entry, for a person to read.
        why: &'static str,
        /// What the hub said.
        refusal: Error,
    },
    /// The hub refused a write, or stayed away.
    #[error("{error}")]
    Failed {
        /// What went wrong.
        error: Error,
        /// Whether the writer could still end the entry as `failed`. If not, its lease will lapse.
        has_ended: bool,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum EntryCode {
    EntryEnded,
    UnknownEntry,
    ChannelClosed,
    SequenceGap,
    StreamDeleted,
}

impl From<Error> for WriteError {
    fn from(error: Error) -> Self {
        let why = match (error.code(), error.field("status")) {
            (None, _) => return Self::Failed { error, has_ended: false },
            (Some(EntryCode::EntryEnded), Some(Status::Cancelled)) => return Self::Cancelled,
            (Some(EntryCode::EntryEnded), Some(Status::Abandoned)) => "the entry's lease lapsed",
            (Some(EntryCode::EntryEnded), _) => "another writer ended this entry",
            (Some(EntryCode::ChannelClosed), _) => "someone closed the channel",
            (Some(EntryCode::UnknownEntry), _) => "the entry was removed, or its channel was deleted",
            (Some(EntryCode::SequenceGap | EntryCode::StreamDeleted), _) => {
                "the channel was deleted, has expired, or was restored from a backup"
            }
        };
        Self::Lost { why, refusal: error }
    }
}

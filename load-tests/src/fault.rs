//! The ways in which a server under test can let its clients down.
//!
//! A fault is a finding about the server. Any other error is trouble with the
//! benchmark or its machine, and says nothing about the server.

use std::{io, time::Duration};

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error("event {expected} was lost or reordered: event {got} arrived in its place")]
    Skipped { expected: usize, got: usize },
    #[error("event {0} was delivered twice")]
    Duplicated(usize),
    #[error("an event was delivered to a client that does not follow it")]
    Misdirected,
    #[error("a delivery matches nothing that was published: {0}")]
    Corrupted(String),
    #[error(
        "channel {channel} holds {stored} events, which are not the {acknowledged} that were acknowledged"
    )]
    NotStored { channel: usize, stored: usize, acknowledged: usize },
    #[error("{missing} were still missing after {} s", waited.as_secs())]
    Overdue { missing: String, waited: Duration },
    #[error("the server sent {0}")]
    Unexpected(String),
    #[error("the server closed the connection with code {0}")]
    Closed(u16),
    #[error("the connection broke: {0}")]
    Disconnected(io::ErrorKind),
}

impl Fault {
    pub fn is_overdue(error: &anyhow::Error) -> bool {
        matches!(error.downcast_ref(), Some(Self::Overdue { .. }))
    }

    pub fn corrupted(delivery: &[u8]) -> Self {
        Self::Corrupted(excerpt(delivery))
    }

    pub fn unexpected(message: &[u8]) -> Self {
        Self::Unexpected(excerpt(message))
    }
}

/// Enough of a message to recognise it, on one line.
fn excerpt(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    let printable = |c: char| if c.is_control() { ' ' } else { c };
    text.chars().take(400).map(printable).collect()
}

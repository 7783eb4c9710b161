//! Why a space cannot take a command, or be read.

use http::StatusCode;
use tidewire_log::{LogError, SpaceId};

use crate::{Reason, Refusal};

/// A failure of the space itself, as opposed to a rule's refusal.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SpaceError {
    /// The store failed, and nothing was written.
    #[error(transparent)]
    Store(#[from] LogError),
    /// The space holds what this version cannot read, so it has stopped.
    #[error("`{0}` is stopped, because {1}; run the version that wrote it, or a newer one")]
    Unreadable(SpaceId, String),
    /// The store did not say what became of a batch in this time.
    #[error(
        "the store did not confirm this write {0}, and may yet keep it; retry with the same Idempotency-Key"
    )]
    OutcomeUnknown(String),
    /// What was fetched for a command no longer fits the state. Preparing it again mends that.
    #[error("{0}")]
    Overtaken(&'static str),
    /// Its state does not fit in the node's memory, or in the share of whoever keeps it there.
    #[error("{0}")]
    NoRoom(Box<Refusal>),
    /// A write is sent again, and its space has been deleted since it was stored.
    #[error(
        "this write was stored, and its stream has been deleted since; a new write needs a new Idempotency-Key"
    )]
    DeletedSince,
    /// The hub takes no more commands.
    #[error("the hub is stopping; try again")]
    Stopping,
    /// A task or a rule panicked.
    #[error("the hub failed while handling this; its log says why")]
    Internal,
}

impl SpaceError {
    /// Whether the space would only fail in the same way again, and so must stop.
    pub(super) fn is_lasting(&self) -> bool {
        matches!(self, Self::Unreadable(..) | Self::NoRoom(_) | Self::Store(LogError::Damaged(_)))
    }
}

impl Reason for SpaceError {
    fn on_the_wire(&self) -> (StatusCode, &'static str) {
        let code = match self {
            Self::Store(error) => return error.on_the_wire(),
            Self::NoRoom(refusal) => return (refusal.status, refusal.code),
            Self::Internal => return (StatusCode::INTERNAL_SERVER_ERROR, "internal"),
            Self::DeletedSince => return (StatusCode::CONFLICT, "stream_deleted"),
            Self::Unreadable(..) => "space_unreadable",
            Self::OutcomeUnknown(_) => "outcome_unknown",
            Self::Overtaken(_) => "overtaken",
            Self::Stopping => "restarting",
        };
        (StatusCode::SERVICE_UNAVAILABLE, code)
    }
}

impl Reason for LogError {
    fn on_the_wire(&self) -> (StatusCode, &'static str) {
        let code = match self {
            Self::Full => "store_full",
            Self::Damaged(_) => "store_damaged",
            Self::Unavailable(_) | Self::Unsure(_) => "store_unavailable",
        };
        (StatusCode::SERVICE_UNAVAILABLE, code)
    }
}

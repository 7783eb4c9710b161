//! What can go wrong, sorted by whether trying again can help.

use std::{io, time::Duration};

use serde::{
    Deserialize,
    de::{
        DeserializeOwned,
        value::{self, StrDeserializer},
    },
};
use serde_json::Value;
use tidewire_protocol::ErrorFrame;

use super::NoToken;

/// Why the client has stopped trying.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// No hub answered the first time.
    #[error("cannot reach a hub at {address}: {why}")]
    Unreachable {
        /// Where it was looked for.
        address: String,
        /// What happened.
        why: String,
    },
    /// What answered has a certificate that this machine does not accept.
    #[error("cannot reach a hub at {address}: {why}")]
    Untrusted {
        /// Where it answered.
        address: String,
        /// What is wrong with the certificate.
        why: String,
    },
    /// The token cannot go in a header.
    #[error("the token holds a character that no token has; copy it again")]
    MalformedToken,
    /// The token function says that the user is signed out, or it failed when it was first asked.
    #[error(transparent)]
    NoToken(#[from] NoToken),
    /// The hub said no, and would say so again. Nothing was written.
    #[error("{message} ({code})")]
    Refused {
        /// Its stable name, which [`Error::code`] reads.
        code: String,
        /// What is wrong and how to mend it.
        message: String,
        /// All that the hub said of it, which [`Error::field`] reads.
        fields: Box<Value>,
    },
    /// The hub stayed away or busy. Nothing was written.
    #[error("gave up on the hub at {address}: {why}")]
    GaveUp {
        /// Where the hub is.
        address: String,
        /// What happened the last time.
        why: String,
    },
    /// A write was sent, and the hub never told what came of it.
    #[error("the write may or may not be stored: {0}")]
    InDoubt(Box<Error>),
    /// The hub sent what no hub sends.
    #[error("cannot understand the hub: {0}")]
    Protocol(String),
}

/// The refusals of every hub that a client may want to act on.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Code {
    /// The token is missing, or is not known.
    #[serde(alias = "invalid_token", alias = "token_revoked")]
    Unauthorized,
    /// The token was good, and has run out.
    TokenExpired,
    /// The token gives no right to this.
    Forbidden,
    /// The caller is over a rate limit.
    RateLimited,
    /// The log has no event at a cursor.
    HistoryRewritten,
    /// The body is not one that the route takes, or is over a limit.
    #[serde(alias = "invalid_json", alias = "too_deep", alias = "too_large")]
    InvalidBody,
    /// The venue has no such member, or no such invite.
    #[serde(alias = "unknown_invite")]
    UnknownMember,
    /// What the request needs is damaged in the hub's store. Trying again will not mend that.
    StoreDamaged,
}

/// Whether a certificate was refused, anywhere among the causes of `error`.
pub fn is_untrusted(error: &(dyn std::error::Error + 'static)) -> bool {
    let wrapped = error.downcast_ref::<io::Error>().and_then(io::Error::get_ref).map(|inner| inner as _);
    matches!(error.downcast_ref(), Some(rustls::Error::InvalidCertificate(_)))
        || wrapped.or(error.source()).is_some_and(is_untrusted)
}

impl Error {
    /// The hub's name for a refusal, if it is a variant of `C`: [`Code`], or an enum of a venue's own codes.
    pub fn code<C: DeserializeOwned>(&self) -> Option<C> {
        let Self::Refused { code, .. } = self else { return None };
        C::deserialize(StrDeserializer::<value::Error>::new(code)).ok()
    }

    /// A field that a refusal has besides its code and message, such as the `status` of `entry_ended`.
    pub fn field<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        let Self::Refused { fields, .. } = self else { return None };
        T::deserialize(fields.get(name)?).ok()
    }

    /// Whether another token might not be refused.
    pub fn is_about_token(&self) -> bool {
        matches!(self.code(), Some(Code::TokenExpired | Code::Unauthorized | Code::Forbidden))
    }

    pub(super) fn refused(code: &str, message: impl Into<String>) -> Self {
        Self::Refused { code: code.into(), message: message.into(), fields: Box::default() }
    }

    /// Reads an error body in the hub's own shape, or in a venue's flat one.
    pub(super) fn in_body(body: &[u8]) -> Option<Self> {
        let body: Value = serde_json::from_slice(body).ok()?;
        let error = &body["error"];
        let message = error["message"].as_str().or(error.as_str())?;
        let code = error["code"].as_str().or(body["code"].as_str())?;
        Some(Self::Refused { code: code.into(), message: message.into(), fields: error.clone().into() })
    }

    /// Reads `{"detail":…}`, which has no code but its status.
    pub(super) fn in_detail(body: &[u8], status: u16) -> Option<Self> {
        let body: Value = serde_json::from_slice(body).ok()?;
        let code = match status {
            401 => "unauthorized".into(),
            429 => "rate_limited".into(),
            other => other.to_string(),
        };
        Some(Self::refused(&code, body["detail"].as_str()?))
    }
}

/// Why one attempt failed.
pub enum Fault {
    /// The connection broke, or was never made.
    Lost(String),
    /// The certificate was refused.
    Untrusted(String),
    /// The hub is there and asks for time, or there is no token for now.
    Busy {
        why: String,
        wait: Duration,
    },
    Final(Error),
}

impl Fault {
    pub fn lost(why: impl ToString) -> Self {
        Self::Lost(why.to_string())
    }

    pub fn busy(why: impl ToString, seconds: Option<u64>) -> Self {
        Self::Busy { why: why.to_string(), wait: Duration::from_secs(seconds.unwrap_or_default()) }
    }

    /// What happened and the least time to wait, if another attempt makes sense.
    pub fn temporary(self) -> Result<(String, Duration), Error> {
        match self {
            Self::Lost(why) | Self::Untrusted(why) => Ok((why, Duration::ZERO)),
            Self::Busy { why, wait } => Ok((why, wait)),
            Self::Final(error) => Err(error),
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

impl From<NoToken> for Fault {
    fn from(why: NoToken) -> Self {
        match why {
            NoToken::SignedOut => Self::Final(why.into()),
            NoToken::Unavailable(_) => Self::busy(why, None),
        }
    }
}

impl From<ErrorFrame<'_>> for Fault {
    fn from(ErrorFrame { id, code, message, retry_after_seconds, .. }: ErrorFrame) -> Self {
        let error = Error::refused(&code, message);
        // An error without an id is about the socket, not about anything that was asked of the hub.
        if retry_after_seconds.is_some() || id.is_none() {
            Self::busy(error, retry_after_seconds)
        } else {
            Self::Final(error)
        }
    }
}

//! Who is asking, how often they may, and how much they may hold.
//!
//! This layer turns a token into a [`Credential`]. What a credential may do is each venue's rule.

mod authenticator;
mod budget;
mod grant;
mod member_keys;
mod rates;
mod revocation;
pub mod roster;
mod secret;
mod throttle;

use std::sync::Arc;

pub use authenticator::{Authenticator, EXPIRED, TokenSettings, UNKNOWN_TOKEN};
pub use budget::{Budget, Capacity, Hold, Holder, SMALL_BYTES, WhenBusy};
pub use grant::{Grant, JwtSecret};
pub use member_keys::{BANNED, MemberKeys, Standing};
pub use rates::{Address, Allowance, Guess, Rates};
pub use revocation::{Revocation, Revocations};
pub use secret::{Digest, Sealer, Sessions, member_key, new_admin_token, new_code, new_member_key, readable};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;
pub use throttle::Throttle;
use tidewire_protocol::Timestamp;

use crate::refusal::Refusal;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Credential {
    Anonymous,
    Admin,
    /// It reads the metrics, and nothing else.
    Metrics,
    /// A key that claims to be in the roster of `space`, which alone can confirm it.
    Member {
        space: SmolStr,
        key: Digest,
    },
    Grant(Arc<Grant>),
}

impl Credential {
    pub fn expires(&self) -> Option<Timestamp> {
        match self {
            Self::Grant(grant) => Some(grant.expires()),
            _ => None,
        }
    }

    /// The `sub` of a channel token.
    pub fn subject(&self) -> Option<&str> {
        match self {
            Self::Grant(grant) => grant.sub.as_deref(),
            _ => None,
        }
    }

    /// The same for every token of one principal, so that limits and receipts outlive a refresh.
    pub fn principal(&self) -> Digest {
        match self {
            Self::Anonymous => Digest::of(&["anonymous"]),
            Self::Admin => Digest::of(&["admin"]),
            Self::Metrics => Digest::of(&["metrics"]),
            Self::Member { key, .. } => *key,
            Self::Grant(grant) => grant.principal(),
        }
    }

    /// Whether it claims to be a key of this space.
    pub fn is_key_of(&self, name: &str) -> bool {
        matches!(self, Self::Member { space, .. } if space == name)
    }

    /// The refusal for lacking `need`, such as "the admin token": 401 without a token, else 403.
    pub fn lacks(&self, need: &str) -> Refusal {
        match self {
            Self::Anonymous => {
                Refusal::unauthorized("unauthorized", format!("this needs {need}; send it as a bearer token"))
            }
            _ => Refusal::forbidden("forbidden", format!("this needs {need}")),
        }
    }

    pub fn require_admin(&self) -> Result<(), Refusal> {
        if matches!(self, Self::Admin) { Ok(()) } else { Err(self.lacks("the admin token")) }
    }
}

//! Streams that a hub's settings open to callers who have no key to them.
//!
//! A venue judges access on its state alone, which knows neither this node's flags nor where a caller is. So
//! it names a credential, and such callers follow with that in place of their own.

use super::{Hub, caller::Peer};
use crate::{
    Refusal,
    access::Credential,
    fanout::{Opened, Subscription},
};

/// Whom a stream is opened to.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    /// Every caller.
    Anyone,
    /// Callers with the privileges of `--local`.
    Local,
}

impl Audience {
    /// Whether it includes a caller that has, or lacks, the privileges of `--local`.
    pub fn includes(self, local: bool) -> bool {
        self == Self::Anyone || local
    }
}

/// A stream that callers follow without a key of their own.
pub struct OpenStream {
    /// Its name.
    pub stream: &'static str,
    /// Who may.
    pub to: Audience,
    /// What the venue takes them for.
    pub pass: Credential,
}

impl Hub {
    /// The credential with which `who` reads `stream`. Limits still count `who`.
    pub(super) fn reader(&self, who: &Credential, peer: Peer, stream: &str) -> Credential {
        let opens = |open: &&OpenStream| open.to.includes(peer.local) && open.stream == stream;
        self.open_streams.iter().find(opens).map_or(who, |open| &open.pass).clone()
    }

    pub(super) async fn follow(&self, peer: Peer, wanted: Subscription<'_>) -> Result<Opened, Refusal> {
        let who = self.reader(&wanted.who, peer, &wanted.stream);
        self.streams.follow(Subscription { who, ..wanted }).await
    }
}

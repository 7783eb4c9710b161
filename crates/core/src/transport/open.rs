//! Streams that a hub's settings open to callers who have no key to them.
//!
//! A venue judges access on its state alone, which knows neither this node's flags nor where a caller is. So
//! it names a credential, and such callers follow with that in place of their own.

use super::{Hub, caller::Peer};
use crate::{
    access::Credential,
    fanout::{Follow, Outbox, Subscription},
    refusal::Refusal,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    Anyone,
    /// Callers with the privileges of `--local`.
    Local,
}

impl Audience {
    pub fn includes(self, local: bool) -> bool {
        self == Self::Anyone || local
    }
}

pub struct OpenStream {
    pub stream: &'static str,
    pub to: Audience,
    pub pass: Credential,
}

impl Hub {
    /// The credential with which `who` reads `stream`. Limits still count `who`.
    pub(super) fn reader(&self, who: &Credential, peer: Peer, stream: &str) -> Credential {
        let opens = |open: &&OpenStream| open.to.includes(peer.local) && open.stream == stream;
        self.open_streams.iter().find(opens).map_or(who, |open| &open.pass).clone()
    }

    pub(super) async fn follow(
        &self,
        peer: Peer,
        wanted: Subscription<'_>,
    ) -> Result<(Box<dyn Follow>, Outbox), Refusal> {
        let who = self.reader(&wanted.who, peer, &wanted.stream);
        self.streams.follow(Subscription { who, ..wanted }).await
    }
}

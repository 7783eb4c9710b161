//! Following a stream in a protocol that has none of the hub's frames: only the bytes that events carry, and a position
//! beside them.
//!
//! The bytes are encoded once and shared, like any frames. What a protocol says around them is each follower's own.

use std::{mem, sync::Arc, time::Duration};

use bytes::{Buf, BufMut, Bytes};
use serde_json::value::RawValue;
use tidewire_protocol::{Cursor, EndReason, HubFrame};

use super::{
    Call, Dialect, EventStream,
    following::Following,
    notifier::{Notifier, gather},
    sse,
};
use crate::{
    Result,
    access::Credential,
    fanout::{Follow, Framing, Opened, Outbox, PayloadFormat, Position, Pulled, Room, Transfer, Wire},
    metrics,
    space::SpaceError,
};

/// What to follow. A place that the log no longer leads on from is refused as [`Gone`](super::Gone).
pub struct PayloadQuery {
    /// The stream's name.
    pub stream: String,
    /// The position to go on from.
    pub after: Cursor,
    /// What each event becomes.
    pub format: &'static PayloadFormat,
    /// Whether nothing will ever follow a position.
    pub is_end: Box<dyn Fn(Cursor) -> bool + Send + Sync>,
}

/// The bytes of some consecutive events, and where that leaves their follower.
pub struct Payloads {
    /// They may be none.
    pub bytes: Vec<u8>,
    /// Where to go on from.
    pub position: Cursor,
    /// Nothing has been stored after it yet.
    pub is_current: bool,
    /// Nothing ever will be.
    pub is_end: bool,
}

impl PayloadQuery {
    fn following(&self) -> Following {
        Following {
            stream: self.stream.clone(),
            cursor: Some(self.after.to_string()),
            max_replay: None,
            presence: None,
        }
    }

    fn payloads(&self, bytes: Vec<u8>, follower: &dyn Follow, pulled: Pulled) -> Payloads {
        let position = follower.position().cursor;
        let is_end = (self.is_end)(position);
        Payloads { bytes, position, is_current: is_end || pulled == Pulled::CaughtUp, is_end }
    }
}

/// Says nothing of its own: a client that is cut off comes back, and is then told why.
static SILENT: Dialect = Dialect {
    framing: Framing { name: "silent", events: |_: &HubFrame| String::new() },
    ping_every: None,
    ping: sse::comment,
};

impl Call {
    /// As much as fits in one answer. If there is nothing yet, it waits for at most `wait`.
    pub async fn read_payloads(&self, query: PayloadQuery, wait: Duration) -> Result<Payloads> {
        let _open = self.hub.rates.open_stream(self.who(), self.holder())?;
        let _counted = self.hub.store.metrics.connection(metrics::POLL);
        let wait = self.who().expires().map_or(wait, |end| end.since(self.now()).min(wait));
        let (notifier, following) = (Arc::new(Notifier::default()), query.following());
        let wanted = self.subscription(&following, Wire::Payloads(query.format), notifier.waker())?;
        let Opened { mut follower, frames, .. } = self.hub.follow(self.caller.peer, wanted).await?;
        let mut bytes = Vec::new();
        bytes.put(frames);
        let pulled = tokio::select! {
            biased;
            refusal = self.revoked() => return Err(refusal),
            pulled = gather(&mut *follower, &mut bytes, &notifier, wait, &query.is_end) => pulled?,
            () = self.hub.closing.cancelled() => Pulled::Ended,
        };
        Ok(query.payloads(bytes, &*follower, pulled))
    }

    /// Answers with server-sent events, which `events` makes of all that is ready each time the socket has room. It is
    /// also called, with no bytes, once a ping interval. The answer ends at the stream's end, or at a gap.
    pub async fn stream_payloads(
        &self,
        query: PayloadQuery,
        events: impl FnMut(Payloads) -> String + Send + 'static,
    ) -> Result<EventStream> {
        let (following, wire, transfer) = (query.following(), Wire::Payloads(query.format), self.transfer());
        let wrap = |Opened { follower, frames: unread, notice }| {
            let follower =
                Translated { follower, query, events: Box::new(events), transfer, unread, told: None };
            Opened { follower: Box::new(follower), frames: Outbox::default(), notice }
        };
        self.follow(&following, wire, wrap, &SILENT, "").await
    }
}

/// A follower whose payloads go out as a protocol's own events.
struct Translated {
    follower: Box<dyn Follow>,
    query: PayloadQuery,
    events: Box<dyn FnMut(Payloads) -> String + Send>,
    transfer: Transfer,
    unread: Outbox,
    /// The position that the client was last told, and whether it was current there.
    told: Option<(Cursor, bool)>,
}

impl Translated {
    fn send(&mut self, payloads: Payloads, out: &mut Outbox) {
        self.told = Some((payloads.position, payloads.is_current));
        let mut chunk = Vec::new();
        self.transfer.append_verbatim(&(self.events)(payloads), &mut chunk);
        out.push(chunk.into());
    }
}

impl Follow for Translated {
    fn stream(&self) -> &str {
        self.follower.stream()
    }

    fn position(&self) -> Position {
        self.follower.position()
    }

    fn is_fetching(&self) -> bool {
        self.follower.is_fetching()
    }

    fn pull(&mut self, out: &mut Outbox, room: Room) -> Result<Pulled, SpaceError> {
        let mut pulled = Pulled::More;
        while pulled == Pulled::More && self.unread.remaining() < room.bytes {
            pulled = self.follower.pull(&mut self.unread, room)?;
        }
        let mut bytes = Vec::with_capacity(self.unread.remaining());
        bytes.put(mem::take(&mut self.unread));
        let payloads = self.query.payloads(bytes, &*self.follower, pulled);
        let is_end = payloads.is_end;
        if !payloads.bytes.is_empty() || (payloads.is_current && self.told != Some((payloads.position, true)))
        {
            self.send(payloads, out);
        }
        Ok(if is_end { Pulled::Ended } else { pulled })
    }

    fn tick(&mut self, out: &mut Outbox) {
        if let Some((position, true)) = self.told {
            self.send(Payloads { bytes: Vec::new(), position, is_current: true, is_end: false }, out);
        }
    }

    fn reauthorize(&mut self, who: &Credential, _: &mut Outbox) -> Pulled {
        self.follower.reauthorize(who, &mut self.unread)
    }

    fn farewell(&self, _: Option<&RawValue>, _: EndReason) -> Bytes {
        Bytes::new()
    }
}

//! Follows one stream across any number of connections: every event once and in order, or a resync.

use std::{collections::VecDeque, time::Duration};

use futures::{StreamExt, stream::BoxStream};
use serde_json::{Value, value::to_raw_value};
use tidewire_protocol::{ClientFrame, Cursor, EndReason, ErrorFrame, HubFrame, ResyncReason, Subscribe};
use tokio::time::{Instant, sleep};
use tokio_tungstenite::tungstenite::Utf8Bytes;

use super::{
    Error, Fault,
    backoff::Backoff,
    dialer::Dialer,
    socket::{self, Socket},
};

/// A socket must last this long to reset the back-off, or a hub that accepts and then fails is hammered.
const STEADY: Duration = Duration::from_secs(5);

/// What to follow, and from where.
pub struct Subscription {
    /// Such as `channel:news`.
    pub stream: String,
    /// A cursor or `start`. Without one, delivery starts now, with a snapshot.
    pub cursor: Option<String>,
    /// With more events than this to catch up on, the hub sends `resync_required` instead.
    pub max_replay: Option<u64>,
    /// Makes the follower present with this data, on a channel whose rule has `presence`.
    pub presence: Option<Value>,
}

impl Subscription {
    /// From now on, beginning with a snapshot.
    pub fn to(stream: impl Into<String>) -> Self {
        Self { stream: stream.into(), cursor: None, max_replay: None, presence: None }
    }
}

/// What a follower has to tell.
pub enum Update {
    /// `subscribed` (again on each new socket), `event`, `progress` or `resync_required`.
    Frame(Frame),
    /// The cursor was `start`, and the earliest events are no longer kept. It comes before any event.
    Trimmed,
    /// All that was stored at the start has been told, in a snapshot or as events. It comes once.
    CaughtUp(Cursor),
    /// The channel is closed or its presence is full, so the follower is not present. The stream goes on.
    PresenceRefused(Error),
    /// The socket is down, and will be tried again. Nothing is lost by it.
    Interrupted {
        /// For a person to read.
        why: String,
        /// How long until the next try.
        retry_in: Duration,
    },
}

/// A frame that has a cursor, kept as the hub wrote it.
pub struct Frame(Utf8Bytes);

impl Frame {
    /// A frame out of a route's answer. `None` is one that a follower would not hand on either.
    pub(super) fn answered(text: &str) -> Result<Option<Self>, Error> {
        match socket::parse(text)? {
            Some(HubFrame::Unsubscribed(end)) => Err(ended(end.reason)),
            frame => Ok(frame.and_then(|frame| frame.cursor()).map(|_| Self(text.into()))),
        }
    }

    /// Its text.
    pub fn json(&self) -> &str {
        &self.0
    }

    /// Its fields.
    pub fn read(&self) -> HubFrame<'_> {
        HubFrame::parse(&self.0).ok().flatten().expect("it was read once on arrival")
    }
}

/// A stream that is being followed. Dropping it closes its socket.
pub struct Follower(BoxStream<'static, Result<Update, Error>>);

impl Follower {
    pub(super) fn new(dialer: Dialer, spare: Option<Socket>, subscription: Subscription) -> Self {
        let state = Following {
            dialer,
            subscription,
            spare,
            live: None,
            backoff: Backoff::default(),
            wait: Duration::ZERO,
            due: VecDeque::new(),
            has_caught_up: false,
            presence_refusal: None,
        };
        // The stream keeps a step that is half done, which is what makes `next` safe to cancel.
        let step = |mut state: Following| async { Some((state.step().await, state)) };
        Self(futures::stream::unfold(state, step).boxed())
    }

    /// Waits for the next update, and loses nothing if cancelled. An error is one that retrying cannot mend.
    pub async fn next(&mut self) -> Result<Update, Error> {
        self.0.next().await.expect("the steps never run out")
    }
}

struct Following {
    dialer: Dialer,
    /// Its cursor moves with every frame that is handed on.
    subscription: Subscription,
    spare: Option<Socket>,
    /// The socket that has subscribed, and since when.
    live: Option<(Socket, Instant)>,
    backoff: Backoff,
    /// What is to pass before the next subscription.
    wait: Duration,
    /// What the last frame has to tell, which is two updates at most.
    due: VecDeque<Update>,
    has_caught_up: bool,
    /// The code of the last one told, since each new socket repeats it.
    presence_refusal: Option<String>,
}

impl Following {
    async fn step(&mut self) -> Result<Update, Error> {
        loop {
            if let Some(update) = self.due.pop_front() {
                return Ok(update);
            }
            if let Err(fault) = self.receive().await.and_then(|text| self.take(text)) {
                self.recover(fault)?;
            }
        }
    }

    fn recover(&mut self, fault: Fault) -> Result<(), Error> {
        if self.live.take().is_some_and(|(_, since)| since.elapsed() >= STEADY) {
            self.backoff = Backoff::default();
        }
        if let Err(fault) = self.dialer.renew_after(fault) {
            let (why, asked) = fault.temporary()?;
            self.wait = self.backoff.next(asked, rand::random());
            self.due.push_back(Update::Interrupted { why, retry_in: self.wait });
        }
        Ok(())
    }

    async fn receive(&mut self) -> Result<Utf8Bytes, Fault> {
        let (socket, _) = match &mut self.live {
            Some(live) => live,
            None => {
                let socket = self.subscribe().await?;
                self.live.insert((socket, Instant::now()))
            }
        };
        socket.receive().await
    }

    async fn subscribe(&mut self) -> Result<Socket, Fault> {
        sleep(std::mem::take(&mut self.wait)).await;
        let mut socket = self.dialer.dial(self.spare.take()).await?;
        let Subscription { stream, cursor, max_replay, presence } = &self.subscription;
        let presence = presence.as_ref().map(|data| to_raw_value(data).expect("a `Value` is JSON"));
        let frame = ClientFrame::Subscribe(Subscribe {
            stream: stream.into(),
            cursor: cursor.as_deref().map(Into::into),
            max_replay: *max_replay,
            presence: presence.as_deref(),
        });
        socket.send(frame.to_message(1).into()).await?;
        Ok(socket)
    }

    /// Turns a message into the updates that are due for it.
    fn take(&mut self, text: Utf8Bytes) -> Result<(), Fault> {
        let frame = match socket::parse(&text)? {
            Some(HubFrame::Error(error)) => return self.take_error(error),
            Some(HubFrame::Unsubscribed(end)) => return Err(ended(end.reason).into()),
            Some(frame) => frame,
            None => return Ok(()),
        };
        let Some(cursor) = frame.cursor() else { return Ok(()) };
        self.subscription.cursor = Some(cursor.to_string());
        self.dialer.accepted();
        if !matches!(frame, HubFrame::CaughtUp(_)) {
            self.due.push_back(Update::Frame(Frame(text.clone())));
        }
        match frame {
            HubFrame::Subscribed(start) if start.trimmed => self.due.push_back(Update::Trimmed),
            HubFrame::Subscribed(start) if start.snapshot.is_some() => self.catch_up(cursor),
            HubFrame::CaughtUp(_) => self.catch_up(cursor),
            // The next socket would otherwise join again, and so bring the channel back.
            HubFrame::ResyncRequired(resync)
                if self.has_caught_up
                    && matches!(resync.reason, ResyncReason::Deleted | ResyncReason::Expired) =>
            {
                self.subscription.presence = None;
            }
            _ => {}
        }
        Ok(())
    }

    fn catch_up(&mut self, cursor: Cursor) {
        if !self.has_caught_up {
            self.has_caught_up = true;
            self.due.push_back(Update::CaughtUp(cursor));
        }
    }

    fn take_error(&mut self, error: ErrorFrame) -> Result<(), Fault> {
        // Any other error answers the `subscribe`, is about the socket, or says when to come back.
        let is_aside = error.id.is_none() && error.stream.is_some() && error.retry_after_seconds.is_none();
        if !is_aside || self.subscription.presence.is_none() {
            return Err(error.into());
        }
        if self.presence_refusal.as_deref() != Some(&error.code) {
            self.due.push_back(Update::PresenceRefused(Error::refused(&error.code, error.message)));
            self.presence_refusal = Some(error.code.into());
        }
        Ok(())
    }
}

fn ended(reason: EndReason) -> Error {
    match reason {
        EndReason::TokenExpired => Error::refused("token_expired", "the token has expired; get a new one"),
        _ => Error::refused("forbidden", "the right to follow this stream has ended"),
    }
}

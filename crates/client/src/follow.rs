//! Follows one stream across any number of connections: every event once and in order, or a resync.

use std::time::Duration;

use futures::{StreamExt, stream::BoxStream};
use tidewire_protocol::{ClientFrame, EndReason, HubFrame, Subscribe};
use tokio::time::{Instant, sleep};
use tokio_tungstenite::tungstenite::Utf8Bytes;

use super::{
    Error, Fault,
    backoff::Backoff,
    socket::{self, Dialer, Socket},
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
}

/// What a follower has to tell.
pub enum Update {
    /// `subscribed` (again after each interruption), `event`, `progress`, `caught_up` or `resync_required`.
    Frame(Frame),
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
        let (backoff, wait) = Default::default();
        let state = Following { dialer, subscription, spare, live: None, backoff, wait };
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
}

impl Following {
    async fn step(&mut self) -> Result<Update, Error> {
        let fault = match self.next_frame().await {
            Ok(frame) => return Ok(Update::Frame(frame)),
            Err(fault) => fault,
        };
        if self.live.take().is_some_and(|(_, since)| since.elapsed() >= STEADY) {
            self.backoff = Backoff::default();
        }
        let (why, asked) = fault.temporary()?;
        self.wait = self.backoff.next(asked, rand::random());
        Ok(Update::Interrupted { why, retry_in: self.wait })
    }

    async fn next_frame(&mut self) -> Result<Frame, Fault> {
        let (socket, _) = match &mut self.live {
            Some(live) => live,
            None => {
                let socket = self.subscribe().await?;
                self.live.insert((socket, Instant::now()))
            }
        };
        loop {
            let text = socket.receive().await?;
            match socket::parse(&text)? {
                Some(HubFrame::Error(error)) => return Err(error.into()),
                Some(HubFrame::Unsubscribed(end)) => return Err(ended(end.reason).into()),
                frame => {
                    if let Some(cursor) = frame.and_then(|frame| frame.cursor()) {
                        self.subscription.cursor = Some(cursor.to_string());
                        return Ok(Frame(text));
                    }
                }
            }
        }
    }

    async fn subscribe(&mut self) -> Result<Socket, Fault> {
        sleep(self.wait).await;
        let mut socket = match self.spare.take() {
            Some(socket) => socket,
            None => self.dialer.dial().await?,
        };
        let Subscription { stream, cursor, max_replay } = &self.subscription;
        let cursor = cursor.as_deref().map(Into::into);
        let frame = ClientFrame::Subscribe(Subscribe {
            stream: stream.into(),
            cursor,
            max_replay: *max_replay,
            presence: None,
        });
        socket.send(frame.to_message(1).into()).await?;
        Ok(socket)
    }
}

fn ended(reason: EndReason) -> Error {
    match reason {
        EndReason::TokenExpired => Error::refused("token_expired", "the token has expired; get a new one"),
        _ => Error::refused("forbidden", "the right to follow this stream has ended"),
    }
}

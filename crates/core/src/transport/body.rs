//! Reading a request's body within its limits: whole, or as it arrives.

use std::time::Duration;

use axum_core::body::Body;
use bytes::{Bytes, BytesMut};
use futures::{Stream, StreamExt, stream};
use http::StatusCode;
use hyper::body::Body as _;
use tokio::time::timeout;

use super::{Hub, caller::Caller};
use crate::{
    Refusal,
    access::{Hold, Holder},
    limits::Limits,
};

/// Whose share a body uses, and how large it may be.
#[derive(Clone, Copy)]
pub struct Sender {
    pub holder: Holder,
    max_request: (usize, &'static str),
}

impl Sender {
    pub fn of(caller: &Caller, limits: &Limits) -> Self {
        Self { holder: caller.holder, max_request: caller.max_request(limits) }
    }

    fn check(self, size: usize) -> Result<(), Refusal> {
        let (max, whose) = self.max_request;
        let too_large = || Refusal::too_large(format!("the limit for a request body{whose} is {max} bytes"));
        if size > max { Err(too_large()) } else { Ok(()) }
    }

    /// Makes `hold` stand for a body that has grown to `size`. It does not wait for room: bodies that each lack their
    /// end would wait for each other.
    pub fn make_room(self, hold: &mut Hold, size: usize, hub: &Hub) -> Result<(), Refusal> {
        self.check(size)?;
        hub.incoming.resize(hold, self.holder, size)
    }
}

/// A body that nothing has counted or looked at.
pub enum Unread {
    /// Of a socket's `call`. The limit on its message has bounded it.
    Whole(Bytes),
    Arriving(Body),
}

pub async fn whole(body: Body, sender: Sender, hub: &Hub) -> Result<Bytes, Refusal> {
    let patience = hub.limits().peer_timeout;
    // An announced length costs its sender nothing, so it reserves nothing.
    sender.check(body.size_hint().lower().try_into().unwrap_or(usize::MAX))?;
    let reading = async {
        let (mut pieces, mut read, mut hold) = (body.into_data_stream(), Bytes::new(), Hold::default());
        while let Some(piece) = pieces.next().await.transpose().map_err(cut_short)? {
            sender.make_room(&mut hold, read.len() + piece.len(), hub)?;
            read = joined(read, piece);
        }
        Ok(hold.attach_to(read))
    };
    timeout(patience, reading).await.map_err(|_| late(patience))?
}

/// Most bodies come in one piece, which is not copied.
fn joined(first: Bytes, second: Bytes) -> Bytes {
    if first.is_empty() {
        return second;
    }
    let mut both = BytesMut::from(first);
    both.extend_from_slice(&second);
    both.freeze()
}

/// The [`Input`](super::api::Input) of a body that may be too large to hold. It has not been read yet.
pub struct Upload {
    pub(super) body: Body,
    pub(super) patience: Duration,
}

impl Upload {
    /// Its pieces as they arrive. Past `max` bytes, or at once if it announces more, it ends in `too_large`.
    pub fn pieces(self, max: u64, too_large: Refusal) -> impl Stream<Item = Result<Bytes, Refusal>> {
        let (announced, patience) = (self.body.size_hint().lower(), self.patience);
        stream::try_unfold((self.body.into_data_stream(), 0), move |(mut rest, so_far)| {
            let too_large = too_large.clone();
            async move {
                if announced > max {
                    return Err(too_large);
                }
                let next = timeout(patience, rest.next()).await.map_err(|_| late(patience))?;
                let Some(piece) = next.transpose().map_err(cut_short)? else { return Ok(None) };
                let so_far = so_far + piece.len() as u64;
                if so_far > max { Err(too_large) } else { Ok(Some((piece, (rest, so_far)))) }
            }
        })
    }
}

fn cut_short(error: impl std::fmt::Display) -> Refusal {
    Refusal::invalid("invalid_body", format!("the body was cut short: {error}"))
}

fn late(patience: Duration) -> Refusal {
    Refusal::new(
        StatusCode::REQUEST_TIMEOUT,
        "body_timeout",
        format!("the body did not arrive within {patience:?}"),
    )
}

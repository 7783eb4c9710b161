//! Reading a request's body within its limits: whole, or as it arrives.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use http::StatusCode;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use tokio::time::timeout;

use super::caller::Caller;
use crate::{limits::Limits, refusal::Refusal};

pub async fn whole(body: Body, caller: &Caller, limits: &Limits) -> Result<Bytes, Refusal> {
    let (max, whose) = caller.max_request(limits);
    let too_large = || Refusal::too_large(format!("the limit for a request body{whose} is {max} bytes"));
    if body.size_hint().lower() > max as u64 {
        return Err(too_large());
    }
    match timeout(limits.peer_timeout, Limited::new(body, max).collect()).await {
        Ok(Ok(collected)) => Ok(collected.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(error)) => Err(cut_short(error)),
        Err(_) => Err(late(limits.peer_timeout)),
    }
}

/// A body that has not been read yet.
pub struct Unread {
    pub(super) body: Body,
    pub(super) patience: Duration,
}

impl Unread {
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

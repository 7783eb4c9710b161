//! Turns a request into a [`Call`]: finds who is asking, counts the request against them, checks that the
//! route is for them, and only then reads the body.

use std::{sync::Arc, time::Duration};

use axum::{
    body::Body,
    extract::{FromRequest, FromRequestParts, RawPathParams, Request},
};
use bytes::Bytes;

use super::{
    Call, Hub,
    api::Keys,
    body::{self, Unread},
    caller::{Caller, Peer},
    connections::HttpConnection,
    order::Turn,
};
use crate::{
    access::{BANNED, Credential, Holder, WhenBusy},
    refusal::Refusal,
};

/// How a request reached the route table.
#[derive(Clone)]
pub struct Arrival {
    pub hub: Arc<Hub>,
    pub via: Via,
}

#[derive(Clone)]
pub enum Via {
    Http(Arc<HttpConnection>),
    Socket(Caller, Turn),
}

impl Via {
    /// Whose request it is, once it has been admitted.
    pub fn holder(&self) -> Option<Holder> {
        match self {
            Self::Http(connection) => connection.holder(),
            Self::Socket(caller, _) => Some(caller.holder),
        }
    }
}

/// A call to a route that needs no token. One that is wrong, perhaps left over from another service, is
/// passed over.
pub struct Public(pub Call);

/// A [`Public`] call whose body may be too large to hold.
pub struct Streamed(pub Call, pub Unread);

/// Marks routes whose clients read in bursts and never retry. A member's read that is over the limit waits
/// for its next allowance, so one read after another is slowed down, and only a flood is refused.
#[derive(Clone, Copy)]
pub struct PacedReads;

/// Marks routes on which one address or key stands for a roomful of clients, and so has a higher limit.
#[derive(Clone, Copy)]
pub struct Crowded;

/// Marks a route that counts the events of those who may call it, and not their requests.
#[derive(Clone, Copy)]
pub struct CountsEvents;

/// Marks a route that takes a `ticket` in its query in place of a token.
#[derive(Clone, Copy)]
pub struct TakesTicket;

impl<S: Send + Sync> FromRequest<S> for Call {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Result<Self, Refusal> {
        Self::admit(request, |_| false).await
    }
}

impl<S: Send + Sync> FromRequest<S> for Public {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Result<Self, Refusal> {
        // A store that is away says nothing about the token, and a banned member should hear why.
        let pass_over = |refusal: &Refusal| !refusal.status.is_server_error() && refusal.code != BANNED;
        Call::admit(request, pass_over).await.map(Self)
    }
}

impl<S: Send + Sync> FromRequest<S> for Streamed {
    type Rejection = Refusal;

    async fn from_request(request: Request, state: &S) -> Result<Self, Refusal> {
        let (parts, body) = request.into_parts();
        let Public(call) = Public::from_request(Request::from_parts(parts, Body::empty()), state).await?;
        call.require_http()?;
        let patience = call.hub.limits().peer_timeout;
        Ok(Self(call, Unread { body, patience }))
    }
}

impl Call {
    /// `pass_over` says whether a caller whose token is refused goes on without one.
    async fn admit(request: Request, pass_over: fn(&Refusal) -> bool) -> Result<Self, Refusal> {
        let (mut parts, body) = request.into_parts();
        let Arrival { hub, via } =
            parts.extensions.remove().expect("every request comes through `Hub::route`");
        let (caller, turn, connection) = match via {
            Via::Socket(caller, turn) => (caller, Some(turn), None),
            Via::Http(connection) => {
                let peer = Peer::new(&hub.site, connection.ip(), &parts.headers);
                let caller = match Caller::from_headers(&hub, peer, &parts.headers).await {
                    Err(refusal) if pass_over(&refusal) => Caller::anonymous(&hub, peer),
                    caller => caller?,
                };
                (caller, None, Some(connection))
            }
        };
        let params = RawPathParams::from_request_parts(&mut parts, &())
            .await
            .map_err(|rejection| Refusal::invalid("invalid_path", rejection.body_text()))?;
        let mut call = Self { hub, caller, parts, turn, params, body: Bytes::new(), restated: None };

        let right = call.check_right().await;
        if right.is_err() || !call.is_marked::<CountsEvents>() {
            call.count_request().await?;
        }
        right?;
        if let Some(connection) = connection {
            connection.serve(call.caller.holder)?;
        }
        if !call.parts.method.is_safe() {
            call.body = call.while_admitted(body::whole(body, &call.caller, &call.hub)).await?;
        } else if let Some(turn) = &call.turn {
            turn.after_earlier_writes().await;
        }
        Ok(call)
    }

    fn is_marked<Mark: Send + Sync + 'static>(&self) -> bool {
        self.parts.extensions.get::<Mark>().is_some()
    }

    async fn check_right(&mut self) -> Result<(), Refusal> {
        if self.is_marked::<TakesTicket>()
            && let Some(ticket) = self.query_text("ticket")?
        {
            self.caller = Caller::with_ticket(&self.hub, self.caller.peer, &ticket).await?;
        }
        self.parts.extensions.get::<Keys>().map_or(Ok(()), |keys| keys.check(self))
    }

    async fn count_request(&self) -> Result<(), Refusal> {
        let Self { hub, caller: Caller { who, peer, holder, .. }, parts, .. } = self;
        hub.store.unread.check(*holder)?;
        let when_busy = if parts.method.is_safe() { WhenBusy::Refuse } else { self.when_busy() };
        if self.is_marked::<Crowded>() {
            return hub.rates.request_from_crowd(who, peer.address, when_busy).await;
        }
        let allowed = hub.rates.request(who, peer.address, when_busy).await;
        let is_members_read = parts.method.is_safe() && matches!(who, Credential::Member { .. });
        if allowed.is_err() && is_members_read && self.is_marked::<PacedReads>() {
            tokio::time::sleep(Duration::from_secs(1) / hub.limits().requests_per_second.get()).await;
            return hub.rates.request(who, peer.address, when_busy).await;
        }
        allowed
    }
}

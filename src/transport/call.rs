//! What a handler is given: an authenticated request within its limits, from HTTP or from a socket.

use std::{borrow::Cow, net::IpAddr, sync::Arc, time::Duration};

use axum::{
    body::Body,
    extract::{FromRequest, FromRequestParts, RawPathParams, Request},
};
use bytes::Bytes;
use http::{HeaderMap, request::Parts};
use serde::Deserialize;
use tidewire_protocol::{Timestamp, json};

use super::{
    Hub, Reply,
    body::{self, Unread},
    caller::{Caller, Peer},
    order::Turn,
};
use crate::{
    access::{Address, BANNED, Credential, Digest},
    log::SpaceId,
    refusal::Refusal,
    space::{Answer, Command, Idempotency, Space, Spaces, Tx, Venue, WhenBusy},
};

pub const IDEMPOTENCY_KEY: &str = "idempotency-key";
const MAX_KEY_BYTES: usize = 255;

/// How a request reached the route table.
#[derive(Clone)]
pub struct Arrival {
    pub hub: Arc<Hub>,
    pub via: Via,
}

#[derive(Clone)]
pub enum Via {
    Http(IpAddr),
    Socket(Caller, Turn),
}

pub struct Call {
    pub hub: Arc<Hub>,
    pub(super) caller: Caller,
    pub(super) parts: Parts,
    pub(super) turn: Option<Turn>,
    params: RawPathParams,
    body: Bytes,
    /// A key and a digest of the request, in place of those that the header and the body give.
    restated: Option<(Option<String>, Digest)>,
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

impl<S: Send + Sync> FromRequest<S> for Call {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Result<Self, Refusal> {
        Self::admit(request, |_, refusal| Err(refusal)).await
    }
}

impl<S: Send + Sync> FromRequest<S> for Public {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Result<Self, Refusal> {
        // A store that is away says nothing about the token, and a banned member should hear why.
        let pass_over = |peer, refusal: Refusal| {
            if refusal.status.is_server_error() || refusal.code == BANNED {
                Err(refusal)
            } else {
                Ok(Caller::anonymous(peer))
            }
        };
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
    async fn admit(
        request: Request,
        on_bad_token: fn(Peer, Refusal) -> Result<Caller, Refusal>,
    ) -> Result<Self, Refusal> {
        let (mut parts, body) = request.into_parts();
        let Arrival { hub, via } =
            parts.extensions.remove().expect("every request comes through `Hub::route`");
        let (caller, turn) = match via {
            Via::Socket(caller, turn) => (caller, Some(turn)),
            Via::Http(ip) => {
                let peer = Peer::new(&hub.site, ip, &parts.headers);
                let caller = Caller::from_headers(&hub, peer, &parts.headers).await;
                (caller.or_else(|refusal| on_bad_token(peer, refusal))?, None)
            }
        };
        let mut allowed = match parts.extensions.get() {
            Some(Crowded) => hub.rates.request_from_crowd(&caller.who, caller.peer.address),
            None => hub.rates.request(&caller.who, caller.peer.address),
        };
        let paced = parts.method.is_safe() && matches!(caller.who, Credential::Member { .. });
        if allowed.is_err() && paced && parts.extensions.get::<PacedReads>().is_some() {
            tokio::time::sleep(Duration::from_secs(1) / hub.limits().requests_per_second.get()).await;
            allowed = hub.rates.request(&caller.who, caller.peer.address);
        }
        allowed?;
        let params = RawPathParams::from_request_parts(&mut parts, &())
            .await
            .map_err(|rejection| Refusal::invalid("invalid_path", rejection.body_text()))?;
        let body =
            if parts.method.is_safe() { Bytes::new() } else { body::whole(body, &caller, &hub).await? };
        if let Some(turn) = turn.as_ref().filter(|_| parts.method.is_safe()) {
            turn.after_earlier_writes().await;
        }
        Ok(Self { hub, caller, parts, turn, params, body, restated: None })
    }

    pub fn who(&self) -> &Credential {
        &self.caller.who
    }

    pub fn address(&self) -> Address {
        self.caller.peer.address
    }

    /// Whether the caller has the privileges of `--local`.
    pub fn is_local(&self) -> bool {
        self.caller.peer.local
    }

    /// Keeps this call's idempotency key apart from those of callers with another `secret`, such as an
    /// invitation, when no token tells them apart.
    pub fn identify_by(&mut self, secret: Digest) {
        self.caller.scope = Digest::of(&[&secret.0[..], &[self.is_local().into()]]);
    }

    /// Goes on as the holder of a token that came in the body.
    pub async fn sign_in(&mut self, token: &str) -> Result<(), Refusal> {
        self.caller = Caller::with_token(&self.hub, self.caller.peer, token).await?;
        Ok(())
    }

    /// Goes on as the holder of a key or a signed link that came in the path.
    pub fn act_as(&mut self, who: Credential) {
        self.caller.who = who;
    }

    /// Says what the request is for a retry, where it can be put in more than one way. A `key` takes the
    /// place of the `Idempotency-Key` header.
    pub fn restate(&mut self, key: Option<String>, request: Digest) {
        self.restated = Some((key, request));
    }

    /// Whether it comes from a page whose origin the operator has not allowed.
    pub fn is_foreign(&self) -> bool {
        self.caller.peer.foreign
    }

    pub fn headers(&self) -> &HeaderMap {
        &self.parts.headers
    }

    pub fn header(&self, name: &str) -> Option<Cow<'_, str>> {
        let value = self.parts.headers.get(name)?.as_bytes().trim_ascii();
        (!value.is_empty()).then(|| String::from_utf8_lossy(value))
    }

    pub fn query(&self) -> url::form_urlencoded::Parse<'_> {
        url::form_urlencoded::parse(self.parts.uri.query().unwrap_or_default().as_bytes())
    }

    pub fn now(&self) -> Timestamp {
        self.hub.store.log.now()
    }

    /// Refuses a socket's `call` on a route that takes over the connection.
    pub fn require_http(&self) -> Result<(), Refusal> {
        let refusal = || {
            Refusal::invalid(
                "not_callable",
                "this route is no JSON call; use HTTP, or `subscribe` for a stream",
            )
        };
        if self.turn.is_some() { Err(refusal()) } else { Ok(()) }
    }

    /// The part of the path that the route calls `{name}`.
    pub fn param(&self, name: &str) -> &str {
        self.params.iter().find(|&(key, _)| key == name).map_or("", |(_, value)| value.trim())
    }

    /// The body as text, whatever its content type, within the limit on nesting. An empty body reads as `{}`.
    pub fn text(&self) -> Result<&str, Refusal> {
        let text = str::from_utf8(&self.body)
            .map_err(|error| Refusal::invalid("invalid_json", format!("the body is not UTF-8: {error}")))?;
        let (text, max) = (text.trim_start_matches('\u{feff}').trim(), self.hub.limits().max_json_depth);
        if json::depth(text) > max.into() {
            return Err(Refusal::invalid("too_deep", format!("the limit for JSON nesting is {max} levels")));
        }
        Ok(if matches!(text, "" | "null") { "{}" } else { text })
    }

    /// The body, which must be a JSON object.
    pub fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Refusal> {
        Self::object(self.text()?)
    }

    /// Reads a JSON object. Serde alone would also take an array for a struct, field by field.
    pub fn object<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, Refusal> {
        let invalid = |why: Cow<'static, str>| match json::parse::<serde::de::IgnoredAny>(text) {
            Ok(_) => Refusal::invalid("invalid_body", why),
            Err(syntax) => Refusal::invalid("invalid_json", syntax),
        };
        if !text.starts_with('{') {
            return Err(invalid("expected a JSON object".into()));
        }
        // Serde quotes the value at fault, which may be as large as the body.
        json::parse(text).map_err(|why| invalid(format!("{why:.400}").into()))
    }

    /// A space to read, showing every write that was answered, and every one that this socket sent before.
    pub async fn read<V: Venue>(
        &self,
        spaces: &Arc<Spaces<V>>,
        id: &SpaceId,
    ) -> Result<Arc<Space<V>>, Refusal> {
        if let Some(turn) = &self.turn {
            turn.after_earlier_writes().await;
        }
        spaces.fresh(id).await
    }

    /// Runs a command on a space, and answers once its events are stored.
    pub async fn write<V: Venue, A: Into<Answer>>(
        &self,
        spaces: &Arc<Spaces<V>>,
        id: &SpaceId,
        decide: impl Fn(&mut Tx<V>) -> Result<A, Refusal> + Send + Sync + 'static,
    ) -> Result<Reply, Refusal> {
        let command = self.command(decide)?;
        // A socket that waits is not read, which slows its sender. An HTTP client has to be told.
        let when_busy = if self.turn.is_some() { WhenBusy::Wait } else { WhenBusy::Refuse };
        let answer = spaces.for_writing(id)?.submit(command, when_busy).await?;
        let _writing = self.turn.as_ref().map(Turn::pass_while_writing);
        answer.await.map(Reply::from)
    }

    /// A rule as this caller's command, under the request's idempotency key.
    pub fn command<V: Venue, A: Into<Answer>>(
        &self,
        decide: impl Fn(&mut Tx<V>) -> Result<A, Refusal> + Send + Sync + 'static,
    ) -> Result<Command<V>, Refusal> {
        if self.is_foreign() && matches!(self.who(), Credential::Anonymous) {
            let message =
                "a page from another origin needs a bearer token for this, or the hub's --allow-origin";
            return Err(Refusal::forbidden("origin_not_allowed", message));
        }
        let who = self.who().clone();
        Ok(Command {
            decide: Box::new(move |tx| tx.on_behalf_of(&who, &decide).map(A::into)),
            idempotency: self.idempotency()?,
            bytes: self.body.len(),
        })
    }

    fn idempotency(&self) -> Result<Option<Idempotency>, Refusal> {
        let restated = self.restated.as_ref().and_then(|(key, _)| key.as_deref()).map(str::as_bytes);
        let key = restated
            .or(self.parts.headers.get(IDEMPOTENCY_KEY).map(|key| key.as_bytes()))
            .map(<[u8]>::trim_ascii);
        let Some(key) = key.filter(|key| !key.is_empty()) else { return Ok(None) };
        if key.len() > MAX_KEY_BYTES {
            let message = format!("the limit for an Idempotency-Key is {MAX_KEY_BYTES} bytes");
            return Err(Refusal::invalid("invalid_idempotency_key", message));
        }
        if let Some((_, request)) = self.restated {
            return Ok(Some(Idempotency::new(self.caller.scope, key, request)));
        }
        // White space does not make another request, so a retry may change transport.
        let text = self.text()?;
        let body = json::parse(text).map(json::compact);
        let body = body.as_ref().map_or(text, |body| body.get());
        let request = Digest::of(&[self.parts.method.as_str(), self.parts.uri.path(), body]);
        Ok(Some(Idempotency::new(self.caller.scope, key, request)))
    }
}

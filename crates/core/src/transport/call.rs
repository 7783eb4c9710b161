//! What a handler is given: an authenticated request within its limits, from HTTP or from a socket.

use std::{borrow::Cow, sync::Arc};

use axum::extract::RawPathParams;
use bytes::Bytes;
use http::{HeaderMap, request::Parts};
use serde::Deserialize;
use tidewire_log::SpaceId;
use tidewire_protocol::{Timestamp, json};

use super::{Hub, Reply, caller::Caller, order::Turn};
use crate::{
    access::{Address, Credential, Digest, Holder, UNKNOWN_TOKEN, WhenBusy},
    refusal::Refusal,
    space::{Answer, Command, Idempotency, Space, Spaces, Tx, Venue},
};

pub const IDEMPOTENCY_KEY: &str = "idempotency-key";
const MAX_KEY_BYTES: usize = 255;

pub struct Call {
    pub hub: Arc<Hub>,
    pub(super) caller: Caller,
    pub(super) parts: Parts,
    pub(super) turn: Option<Turn>,
    pub(super) params: RawPathParams,
    pub(super) body: Bytes,
    /// A key and a digest of the request, in place of those that the header and the body give.
    pub(super) restated: Option<(Option<String>, Digest)>,
}

impl Call {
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

    /// Goes on as the holder of a key that the hub lends, or that a signed link stands for.
    pub fn act_as(&mut self, who: Credential) {
        self.caller.revocation = self.hub.store.revocations.watch(&who, false);
        self.caller.who = who;
    }

    /// Whose share of each budget the call uses.
    pub fn holder(&self) -> Holder {
        self.caller.holder
    }

    /// A socket that waits is not read, which slows its sender. An HTTP client has to be told.
    pub fn when_busy(&self) -> WhenBusy {
        if self.turn.is_some() { WhenBusy::Wait } else { WhenBusy::Refuse }
    }

    /// Ends when the caller's key is revoked or its holder is kicked, which for most is never.
    pub fn revoked(&self) -> impl Future<Output = Refusal> + use<> {
        let turned_out = self.caller.turned_out();
        async {
            turned_out.await;
            Refusal::unauthorized(UNKNOWN_TOKEN, "the key was revoked, or its holder removed")
        }
    }

    /// Runs a step that the client can drag out, for as long as its key is good.
    pub async fn while_admitted<T>(
        &self,
        step: impl Future<Output = Result<T, Refusal>>,
    ) -> Result<T, Refusal> {
        tokio::select! {
            biased;
            outcome = step => outcome,
            refusal = self.revoked() => Err(refusal),
        }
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
        spaces.fresh(self.holder(), id).await
    }

    /// Runs a command on a space, and answers once its events are stored.
    pub async fn write<V: Venue, A: Into<Answer>>(
        &self,
        spaces: &Arc<Spaces<V>>,
        id: &SpaceId,
        decide: impl Fn(&mut Tx<V>) -> Result<A, Refusal> + Send + Sync + 'static,
    ) -> Result<Reply, Refusal> {
        let submit =
            async |command| spaces.handle_for(self.holder(), id)?.submit(command, self.when_busy()).await;
        let Some(turn) = &self.turn else {
            return submit(self.command(decide)?).await?.await.map(Reply::from);
        };
        // An earlier write's batch may fail while this one waits behind it.
        let (its_turn, space) = (turn.clone(), id.clone());
        let mut command = self.command(move |tx| its_turn.check_fences(&space).and_then(|()| decide(tx)))?;
        let (its_turn, space) = (turn.clone(), id.clone());
        command.on_failure = Some(Box::new(move || its_turn.raise_fence(Some(&space))));
        let queued = match turn.pass_fences(id).await {
            Ok(()) => submit(command).await.inspect_err(|_| turn.raise_fence(Some(id))),
            Err(fenced) => Err(fenced),
        };
        let _writing = turn.pass_while_writing();
        queued?.await.map(Reply::from)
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
            holder: self.holder(),
            on_failure: None,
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

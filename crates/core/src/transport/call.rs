//! What a handler is given: an admitted request, from HTTP or from a socket.

use std::{borrow::Cow, sync::Arc};

use axum_core::body::Body;
use bytes::Bytes;
use futures::future::join_all;
use http::{HeaderMap, Method, Uri};
use parking_lot::Mutex;
use tidewire_log::SpaceId;
use tidewire_protocol::Timestamp;

use super::{
    Hub,
    api::{Endpoint, InputError, JsonAnswer, Stored},
    caller::Caller,
    order::Turn,
    request::Head,
    router::Params,
};
use crate::{
    Refusal, Result,
    access::{Address, Credential, Digest, Holder, TokenError, WhenBusy},
    json,
    space::{Answer, Command, Idempotency, Outcome, Space, Spaces, StateMachine, Tx},
};

const MAX_KEY_BYTES: usize = 255;

/// One request. It is the last argument of every handler.
pub struct Call {
    /// The node that serves it.
    pub hub: Arc<Hub>,
    pub(super) endpoint: Arc<Endpoint>,
    pub(super) head: Arc<Head>,
    pub(super) params: Params,
    pub(super) caller: Arc<Caller>,
    pub(super) turn: Option<Turn>,
    pub(super) body: Bytes,
    /// The body of a route that reads it as it arrives.
    pub(super) upload: Mutex<Option<Body>>,
}

impl Call {
    /// What its token stands for.
    pub fn who(&self) -> &Credential {
        &self.caller.who
    }

    /// Where it came from, for rate limits.
    pub fn address(&self) -> Address {
        self.caller.peer.address
    }

    /// Whether the caller has the privileges of `--local`.
    pub fn is_local(&self) -> bool {
        self.caller.peer.local
    }

    /// Whether it comes from a page whose origin the operator has not allowed.
    pub fn is_foreign(&self) -> bool {
        self.caller.peer.foreign
    }

    /// Whether its method is a safe one, such as `GET`.
    pub fn is_read(&self) -> bool {
        self.head.method.is_safe()
    }

    /// Keeps this call's idempotency key apart from those of callers with another `secret`, such as an
    /// invitation, when no token tells them apart.
    pub fn identify_by(&mut self, secret: Digest) {
        Arc::make_mut(&mut self.caller).scope = Digest::of(&[&secret.0[..], &[self.is_local().into()]]);
    }

    /// Goes on as the holder of a token that came in the path or the body. A wrong one counts as a guess.
    pub async fn sign_in(&mut self, token: &str) -> Result<()> {
        self.caller = Box::pin(Caller::with_token(&self.hub, self.caller.peer, token)).await?.into();
        Ok(())
    }

    /// Goes on as the holder of a key that the hub lends, or that a signed link stands for.
    pub fn act_as(&mut self, who: Credential) {
        let caller = Arc::make_mut(&mut self.caller);
        caller.revocation = self.hub.store.revocations.watch(&who, false);
        caller.who = who;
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
        let revoked = self.caller.revoked();
        async {
            revoked.await;
            TokenError::Invalid("the key was revoked, or its holder removed".into()).into()
        }
    }

    /// Runs a step that the client can drag out, for as long as its key is good.
    pub async fn while_admitted<T>(&self, step: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            outcome = step => outcome,
            refusal = self.revoked() => Err(refusal),
        }
    }

    /// Its headers. A socket's `call` has only those of its `producer`.
    pub fn headers(&self) -> &HeaderMap {
        &self.head.headers
    }

    /// One of them, unless it is blank.
    pub fn header(&self, name: &str) -> Option<Cow<'_, str>> {
        self.head.header(name)
    }

    /// The time on the store's clock.
    pub fn now(&self) -> Timestamp {
        self.hub.store.log.now()
    }

    /// The part of the path that the route calls `{name}`. It is empty if the route has no such part.
    pub fn param(&self, name: &str) -> &str {
        self.params.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value)
    }

    /// Whether the route's path has a part called `{name}`.
    pub fn has_param(&self, name: &str) -> bool {
        self.params.iter().any(|(key, _)| key == name)
    }

    /// Its method, which is `HEAD` for some of the requests to a `GET` route.
    pub fn method(&self) -> &Method {
        &self.head.method
    }

    /// Its path and query, as they were sent.
    pub fn uri(&self) -> &Uri {
        &self.head.uri
    }

    /// The body, without any `Content-Encoding`.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// The body as text, whatever its content type, within the limit on nesting.
    pub fn json_text(&self) -> Result<&str, InputError> {
        let text = str::from_utf8(&self.body)
            .map_err(|error| InputError::Syntax(format!("the body is not UTF-8: {error}")))?;
        let (text, max) = (text.trim_start_matches('\u{feff}').trim(), self.hub.limits().max_json_depth);
        if json::depth(text) > max.into() { Err(InputError::TooDeep(max)) } else { Ok(text) }
    }

    /// The same for a route that takes an object, where an empty body reads as `{}`.
    pub fn text(&self) -> Result<&str, InputError> {
        self.json_text().map(|text| if matches!(text, "" | "null") { "{}" } else { text })
    }

    /// A space to read, showing every write that was answered, and every one that this socket sent before.
    pub async fn read<V: StateMachine>(
        &self,
        spaces: &Arc<Spaces<V>>,
        id: &SpaceId,
    ) -> Result<Arc<Space<V>>> {
        self.after_earlier_writes().await;
        spaces.fresh(self.holder(), id).await
    }

    /// Waits until the writes that this socket sent before are stored.
    pub async fn after_earlier_writes(&self) {
        if let Some(turn) = &self.turn {
            turn.after_earlier_writes().await;
        }
    }

    /// Runs a rule on a space, and answers once its events are stored. The rule runs again if another node wins.
    pub fn write<V: StateMachine, A: JsonAnswer>(
        &self,
        spaces: &Arc<Spaces<V>>,
        id: &SpaceId,
        rule: impl Fn(&mut Tx<V>) -> Result<A> + Send + Sync + 'static,
    ) -> impl Future<Output = Result<Stored<A>>> + Send {
        let command = self.command(move |tx| rule(tx).map(A::into_answer));
        async move { self.submit(spaces, id, command?).await.map(Stored::new) }
    }

    /// Deletes a space's events, state and name. Returns false if it had none.
    ///
    /// Its followers get a resync, and a retry of an earlier write is refused. A new write starts it afresh, and a retry
    /// of this request, under its idempotency key, leaves that alone.
    pub async fn delete<V: StateMachine>(&self, spaces: &Arc<Spaces<V>>, id: &SpaceId) -> Result<bool> {
        self.after_earlier_writes().await;
        spaces.handle_for(self.holder(), id)?.delete(self.write_idempotency()?).await
    }

    /// A rule as this caller's command, under the request's idempotency key.
    pub fn command<V: StateMachine>(
        &self,
        rule: impl Fn(&mut Tx<V>) -> Result<Answer> + Send + Sync + 'static,
    ) -> Result<Command<V>> {
        Ok(self.command_of(rule, self.write_idempotency()?, self.body.len()))
    }

    fn write_idempotency(&self) -> Result<Option<Idempotency>> {
        if self.is_foreign() && matches!(self.who(), Credential::Anonymous) {
            let message =
                "a page from another origin needs a bearer token for this, or the hub's --allow-origin";
            return Err(Refusal::forbidden("origin_not_allowed", message));
        }
        self.idempotency(None, || self.digest())
    }

    fn command_of<V: StateMachine>(
        &self,
        rule: impl Fn(&mut Tx<V>) -> Result<Answer> + Send + Sync + 'static,
        idempotency: Option<Idempotency>,
        bytes: usize,
    ) -> Command<V> {
        let who = self.who().clone();
        let decide = Box::new(move |tx: &mut Tx<V>| tx.on_behalf_of(&who, &rule));
        Command { idempotency, bytes, holder: self.holder(), ..Command::new(decide) }
    }

    /// Queues a command, in the order of this socket's frames, and waits until it is stored.
    pub async fn submit<V: StateMachine>(
        &self,
        spaces: &Arc<Spaces<V>>,
        id: &SpaceId,
        command: Command<V>,
    ) -> Result<Outcome> {
        let queued = self.queue(spaces, id, command).await;
        let _writing = self.turn.as_ref().map(Turn::pass_while_writing);
        queued?.await
    }

    /// Runs a rule on each of several spaces, which are stored or refused apart. Each comes with about how many of the
    /// request's bytes it holds, and has a receipt of its own under the request's idempotency key.
    pub async fn submit_each<V: StateMachine, Rule>(
        &self,
        spaces: &Arc<Spaces<V>>,
        rules: Vec<(SpaceId, usize, Rule)>,
    ) -> Result<Vec<Result<Outcome>>>
    where
        Rule: Fn(&mut Tx<V>) -> Result<Answer> + Send + Sync + 'static,
    {
        let (idempotency, mut queued) = (self.write_idempotency()?, Vec::with_capacity(rules.len()));
        for (id, bytes, rule) in rules {
            queued.push(self.queue(spaces, &id, self.command_of(rule, idempotency.clone(), bytes)).await);
        }
        let _writing = self.turn.as_ref().map(Turn::pass_while_writing);
        Ok(join_all(queued.into_iter().map(|queued| async { queued?.await })).await)
    }

    /// The future is the command's answer.
    async fn queue<V: StateMachine>(
        &self,
        spaces: &Arc<Spaces<V>>,
        id: &SpaceId,
        mut command: Command<V>,
    ) -> Result<impl Future<Output = Result<Outcome>> + use<V>> {
        let turn = self.turn.as_ref();
        if let Some(turn) = turn {
            turn.pass_fences(id).await?;
            // An earlier write's batch may fail while this one waits behind it.
            command.gate = Some(Box::new(turn.clone()));
        }
        let queue = async {
            let space = spaces.handle_for(self.holder(), id)?;
            let room = space.room_for(&command, self.when_busy()).await?;
            space.queue(command, room)
        };
        queue.await.inspect_err(|_| turn.iter().for_each(|turn| turn.raise_fence(Some(id))))
    }

    /// What a receipt is filed under, if the caller gave a `key` or an `Idempotency-Key`. `request` is a digest of
    /// all that makes this request the one it is.
    pub fn idempotency(
        &self,
        key: Option<&str>,
        request: impl FnOnce() -> Digest,
    ) -> Result<Option<Idempotency>> {
        let key = key.map(str::as_bytes).or(self.head.idempotency_key.as_deref()).map(<[u8]>::trim_ascii);
        let Some(key) = key.filter(|key| !key.is_empty()) else { return Ok(None) };
        if key.len() > MAX_KEY_BYTES {
            let message = format!("the limit for an Idempotency-Key is {MAX_KEY_BYTES} bytes");
            return Err(Refusal::invalid("invalid_idempotency_key", message));
        }
        Ok(Some(Idempotency::new(self.caller.scope, key, request())))
    }

    /// White space does not make another request, so a retry may change transport.
    fn digest(&self) -> Digest {
        let text = self.text().ok().filter(|text| text.as_bytes() != self.body || !json::is_compact(text));
        let compact = text.and_then(|text| json::parse(text).ok()).map(json::compact);
        let body = compact.as_ref().map_or(&self.body[..], |body| body.get().as_bytes());
        Digest::of(&[self.head.method.as_str().as_bytes(), self.head.path().as_bytes(), body])
    }
}

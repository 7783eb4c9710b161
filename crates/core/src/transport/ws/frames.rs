//! What each frame from a client does.

use std::{hash::BuildHasher, sync::Arc};

use bytes::Bytes;
use futures::{FutureExt, future::BoxFuture};
use http::{HeaderMap, HeaderName, Method, StatusCode};
use serde_json::{json, value::RawValue};
use smol_str::{SmolStr, StrExt};
use tidewire_protocol::{
    BadFrame, Call, CallResult, ClientFrame, EndReason, HubFrame, Pong, Producer, Subscribe,
};
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Control, Data, OpCode};

use super::session::Session;
use crate::{
    Refusal,
    fanout::{ENVELOPE_BYTES, Opened, Subscription, Wire, append_message},
    json,
    transport::{
        Reply,
        body::Unread,
        caller::Caller,
        fence::Fingerprint,
        order::Turn,
        reply::Payload,
        request::{Head, Request, Via},
    },
};

const MAX_ID_BYTES: usize = 256;

/// A frame that has to wait for something, with its own copy of what it needs.
pub struct Action {
    id: Option<Box<RawValue>>,
    kind: Kind,
    pub fingerprint: Fingerprint,
}

enum Kind {
    Auth(String),
    Subscribe {
        stream: SmolStr,
        cursor: Option<String>,
        max_replay: Option<u64>,
        presence: Option<Box<RawValue>>,
    },
    Call(Arc<Head>, Bytes),
}

impl Session {
    /// Answers a frame at once, or returns what is left to do.
    pub(super) fn read_frame(&self, text: &str) -> Option<Action> {
        let mut fingerprint = Fingerprint::default();
        let (id, kind) = match ClientFrame::parse(text.trim_start_matches('\u{feff}')) {
            Ok((id, frame)) if id.is_none_or(|id| id.get().len() <= MAX_ID_BYTES) => {
                if let ClientFrame::Call(call) = &frame {
                    fingerprint = fingerprint_of(call);
                }
                (id, self.interpret(id, frame))
            }
            Ok(_) => {
                let message = format!("the limit for an `id` is {MAX_ID_BYTES} bytes");
                (None, Err(Refusal::invalid("invalid_frame", message)))
            }
            Err(BadFrame { id, code, message }) => {
                (id, Err(Refusal::invalid(code, format!("{message:.400}"))))
            }
        };
        let kind = kind.inspect_err(|refusal| self.send(&self.hub.error_frame(id, None, refusal))).ok()??;
        Some(Action { id: id.map(RawValue::to_owned), kind, fingerprint })
    }

    fn interpret(&self, id: Option<&RawValue>, frame: ClientFrame) -> Result<Option<Kind>, Refusal> {
        Ok(match frame {
            ClientFrame::Auth(auth) => Some(Kind::Auth(auth.token.into())),
            ClientFrame::Subscribe(Subscribe { stream, cursor, max_replay, presence }) => {
                Some(Kind::Subscribe {
                    stream: self.hub.streams.name(&stream),
                    cursor: cursor.map(Into::into),
                    max_replay,
                    presence: presence.map(RawValue::to_owned),
                })
            }
            ClientFrame::Call(call) => {
                let body = Bytes::copy_from_slice(call.body.map_or("", RawValue::get).as_bytes());
                Some(Kind::Call(Arc::new(head_of(&call)?), body))
            }
            ClientFrame::Unsubscribe(unsubscribe) => {
                let stream = self.hub.streams.name(&unsubscribe.stream);
                if !self.outgoing.follows(&stream) {
                    let message = format!("this socket does not follow `{:.140}`", stream.as_str());
                    self.send(&self.hub.error_frame(
                        id,
                        Some(&stream),
                        &Refusal::not_found("not_subscribed", message),
                    ));
                }
                self.outgoing.unfollow(|each| each == stream, id, EndReason::Requested);
                None
            }
            _ping => {
                self.send(&HubFrame::Pong(Pong { id }));
                None
            }
        })
    }

    /// Each kind has a future of its own, so that the many calls in flight have no room set aside for the others.
    pub(super) fn perform(&self, Action { id, kind, .. }: Action, turn: Turn) -> BoxFuture<'_, ()> {
        match kind {
            Kind::Call(head, body) => self.call(id, head, body, turn).boxed(),
            Kind::Auth(token) => self.sign_in(id, token, turn).boxed(),
            Kind::Subscribe { stream: name, cursor, max_replay, presence } => async move {
                turn.after_earlier_writes().await;
                let (caller, id, cursor) = (self.caller(), id.as_deref(), cursor.as_deref());
                let (who, holder) = (caller.who.clone(), caller.holder);
                let (wire, (vacancy, waker)) = (Wire::WebSocket, self.outgoing.vacancy());
                let (stream, presence, filter) = (name.clone(), presence.as_deref(), None);
                let wanted = Subscription {
                    who,
                    holder,
                    stream,
                    cursor,
                    max_replay,
                    presence,
                    id,
                    wire,
                    filter,
                    waker,
                };
                match self.subscribe(wanted).await {
                    Ok(opened) => self.outgoing.follow(vacancy, opened),
                    Err(refusal) => self.send(&self.hub.error_frame(id, Some(&name), &refusal)),
                }
                turn.pass();
            }
            .boxed(),
        }
    }

    fn caller(&self) -> Arc<Caller> {
        self.caller.lock().clone()
    }

    async fn call(&self, id: Option<Box<RawValue>>, head: Arc<Head>, body: Bytes, turn: Turn) {
        let (is_write, via) = (!head.method.is_safe(), Via::Socket(self.caller(), turn.clone()));
        let reply = self.hub.route(Request { head, body: Unread::Whole(body), via }).await;
        let for_load = [StatusCode::TOO_MANY_REQUESTS, StatusCode::SERVICE_UNAVAILABLE];
        // A write that got as far as naming its space has seen to its own fence, and passed the turn.
        if is_write && for_load.contains(&reply.status) && !turn.is_passed() {
            turn.raise_fence(None);
        }
        if let Some(payload) = turn.fences().take_ping() {
            self.control(Control::Ping, &payload);
        }
        self.answer(id.as_deref(), reply);
        turn.pass();
    }

    async fn sign_in(&self, id: Option<Box<RawValue>>, token: String, turn: Turn) {
        turn.after_earlier_writes().await;
        let before = self.caller();
        let signed_in = Caller::with_token(&self.hub, before.peer, &token).await.and_then(|new| {
            if new.holder != before.holder {
                let (places, stream) =
                    (&mut *self.places.lock(), self.hub.rates.open_stream(&new.who, new.holder)?);
                self.hub.connections.in_use.resize(&mut places.connection, new.holder, 1)?;
                places.stream = stream;
            }
            Ok(new)
        });
        let reply = match &signed_in {
            Ok(_) => Reply::of(&json!({ "ok": true })),
            Err(refusal) => self.hub.refuse(refusal),
        };
        self.answer(id.as_deref(), reply);
        if let Ok(caller) = signed_in {
            self.outgoing.reauthorize(|stream| self.hub.reader(&caller.who, caller.peer, stream));
            *self.caller.lock() = caller.into();
        }
        turn.pass();
    }

    async fn subscribe(&self, wanted: Subscription<'_>) -> Result<Opened, Refusal> {
        let max = self.hub.limits().max_subscriptions;
        if self.outgoing.follows(&wanted.stream) {
            let message = format!("this socket already follows `{}`; unsubscribe first", wanted.stream);
            return Err(Refusal::conflict("already_subscribed", message));
        }
        if self.outgoing.followers() >= max.get() as usize {
            return Err(Refusal::conflict(
                "too_many_subscriptions",
                format!("the limit is {max} streams a socket"),
            ));
        }
        let peer = self.caller.lock().peer;
        self.hub.rates.subscription(&wanted.who, peer.address)?;
        self.hub.store.unread.check(wanted.holder)?;
        self.hub.follow(peer, wanted).await
    }

    /// Sends a reply as a `result`. A body that is not JSON goes as a string.
    fn answer(&self, id: Option<&RawValue>, reply: Reply) {
        let Reply { status, payload, stored_at, is_replayed: replayed, retry_after_seconds, .. } = reply;
        let body = match payload {
            Payload::Json(nothing) if nothing.is_empty() => Bytes::from_static(b"null"),
            Payload::Json(json) => json,
            Payload::Text(text, _) => json::bytes(&String::from_utf8_lossy(&text)),
            Payload::Http(_) => json::bytes(&"this route answers only over HTTP"),
        };
        // The body is JSON already. So it takes the place of a null at the frame's end, and is not read again.
        let result = CallResult {
            id,
            status: status.as_u16(),
            stored_at,
            replayed,
            retry_after_seconds,
            body: RawValue::NULL,
        };
        let mut frame = Vec::with_capacity(ENVELOPE_BYTES + body.len());
        append_message(OpCode::Data(Data::Text), &mut frame, |out| {
            json::append(&HubFrame::Result(result), out);
            out.truncate(out.strip_suffix(b"null}").expect("the body is a result's last field").len());
            out.extend_from_slice(&body);
            out.push(b'}');
        });
        let holder = self.caller.lock().holder;
        self.outgoing.send(self.hub.store.unread.charge_bytes(holder, frame.into()));
    }
}

fn fingerprint_of(Call { path, body, idempotency_key, producer, .. }: &Call) -> Fingerprint {
    let key = idempotency_key.as_deref().filter(|key| !key.trim().is_empty());
    let hash =
        foldhash::quality::FixedState::default().hash_one((path, producer, key.or(body.map(RawValue::get))));
    Fingerprint { hash, is_unique: key.is_some() || producer.is_some() }
}

fn head_of(Call { method, path, idempotency_key, producer, .. }: &Call) -> Result<Head, Refusal> {
    let invalid = |what: &'static str| Refusal::invalid("invalid_frame", what);
    let method = Method::from_bytes(method.trim().to_ascii_uppercase_smolstr().as_bytes())
        .map_err(|_| invalid("`method` must be an HTTP method, such as GET or POST"))?;
    let uri = Some(path.trim()).filter(|path| path.starts_with('/')).and_then(|path| path.parse().ok());
    let uri = uri.ok_or_else(|| invalid("`path` must start with / and be URL-encoded"))?;
    // A retry may come over HTTP, where the key is a header.
    if idempotency_key
        .as_ref()
        .is_some_and(|key| key.bytes().any(|byte| byte.is_ascii_control() && byte != b'\t'))
    {
        return Err(invalid("`idempotency_key` must not hold control characters"));
    }
    let idempotency_key = idempotency_key.as_ref().map(|key| Bytes::copy_from_slice(key.as_bytes()));
    let mut headers = HeaderMap::new();
    if let Some(Producer { id, epoch, seq }) = producer {
        let id = id
            .as_bytes()
            .try_into()
            .map_err(|_| invalid("`producer.id` must not hold control characters"))?;
        headers.insert(const { HeaderName::from_static(Producer::ID_HEADER) }, id);
        headers.insert(const { HeaderName::from_static(Producer::EPOCH_HEADER) }, (*epoch).into());
        headers.insert(const { HeaderName::from_static(Producer::SEQ_HEADER) }, (*seq).into());
    }
    Ok(Head { method, uri, headers, idempotency_key, ..Head::default() })
}

//! Publishing, and minting channel tokens.

use std::{num::NonZeroU32, sync::Arc};

use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};
use smol_str::SmolStr;
use tidewire_core::{
    access::{Credential, Grant},
    refusal::Refusal,
    space::{Spaces, TOMBSTONE},
    transport::{
        Call, CountsEvents, Reply,
        api::{ADMIN, ANYONE, Api, Content, Key, Stream, post},
        json,
    },
};
use tidewire_protocol::{Cursor, Timestamp};

use super::{Channel, Event, Published, Snapshot, space_named};

const MAX_BATCH: usize = 1000;
const MAX_EVENT_NAME_BYTES: usize = 128;

const GRANT: Key = Key {
    name: "channel_token",
    about: "An HS256 JWT, signed with the hub's `--jwt-secret`, that lists the channel",
    check: |call| {
        let name = call.param("name");
        space_named(name)?;
        match call.who() {
            Credential::Grant(grant) if grant.may_publish(name) => Ok(()),
            who => Err(who.lacks(&format!("a channel token that lists `{name}` under `publish`"))),
        }
    },
};

pub fn api(spaces: Arc<Spaces<Channel>>) -> Api {
    let routes = [
        post("/api/v1/channels/{name}/events", [ADMIN, GRANT], publish, "Publish one event or a batch")
            .marked(CountsEvents)
            .param("name", "1 to 128 of `A-Za-z0-9._-`; case matters")
            .accepts(Content::of::<NewEvent>().within(one_or_a_batch))
            .gives::<Stored>()
            .refuses(413, "An event or the request is over its limit"),
        post("/api/v1/channel-tokens", ADMIN, mint, "Sign a channel token")
            .takes::<Claims>()
            .gives::<ChannelToken>()
            .refuses(409, "The hub has no `--jwt-secret`")
            .stores_nothing(),
    ];
    let streams = [
        Stream::new("channel:{name}", [ADMIN, GRANT], "A channel; its publishers name its events"),
        Stream::new("channel:public.{name}", ANYONE, "A channel that anyone may follow"),
    ];
    Api::new("channels", "Plain named streams for any backend", spaces, routes)
        .streams(streams.map(|stream| stream.snapshot::<Snapshot>().events::<Value>(&[])))
}

#[derive(Deserialize, JsonSchema)]
struct NewEvent<'a> {
    /// Any JSON. It comes out as it went in, but for white space between tokens.
    #[serde(borrow)]
    data: &'a RawValue,
    /// `message` unless given.
    #[schemars(length(max = MAX_EVENT_NAME_BYTES))]
    name: Option<SmolStr>,
}

fn one_or_a_batch(event: Value) -> Value {
    json!({ "oneOf": [event, { "type": "array", "items": event, "minItems": 1, "maxItems": MAX_BATCH }] })
}

#[derive(Serialize, JsonSchema)]
struct Stored {
    /// Of the last event.
    cursor: Cursor,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Claims {
    /// Names the holder, so that limits and idempotency keys outlive a refresh.
    sub: Option<String>,
    /// Channel names, or prefixes followed by `*`.
    subscribe: Option<Vec<String>>,
    /// Channel names, or prefixes followed by `*`.
    publish: Option<Vec<String>>,
    /// 3600 unless given.
    ttl_seconds: Option<NonZeroU32>,
}

#[derive(Serialize, JsonSchema)]
struct ChannelToken {
    token: String,
    expires_at: Timestamp,
}

async fn publish(State(spaces): State<Arc<Spaces<Channel>>>, call: Call) -> Result<Reply, Refusal> {
    let (space, events) = (space_named(call.param("name"))?, events(&call));
    // A request that holds no event still costs one, since nothing else counts it.
    let count = events.as_ref().map_or(1, Vec::len) as u32;
    call.hub.rates.events(call.who(), call.address(), count, call.when_busy()).await?;
    let events = events?;
    call.write(&spaces, &space, move |tx| {
        for event in &events {
            tx.emit(Event::Published(event.clone()));
        }
        Ok(json(&Stored { cursor: tx.head() }))
    })
    .await
}

/// The body: one event, or an array of them.
fn events(call: &Call) -> Result<Vec<Arc<Published>>, Refusal> {
    let text = call.text()?;
    if !text.starts_with('[') {
        return Ok(vec![event(call, text)?]);
    }
    let items: Vec<&RawValue> =
        tidewire_protocol::json::parse(text).map_err(|why| Refusal::invalid("invalid_json", why))?;
    if !(1..=MAX_BATCH).contains(&items.len()) {
        let message = format!("a batch holds 1 to {MAX_BATCH} events, not {}", items.len());
        return Err(Refusal::invalid("invalid_batch", message));
    }
    let locate =
        |at, refusal: Refusal| Refusal { message: format!("event [{at}]: {refusal}").into(), ..refusal };
    items
        .iter()
        .enumerate()
        .map(|(at, item)| event(call, item.get()).map_err(|why| locate(at, why)))
        .collect()
}

fn event(call: &Call, text: &str) -> Result<Arc<Published>, Refusal> {
    let NewEvent { data, name } = Call::object(text)?;
    let name = name.as_deref().map(str::trim).filter(|name| !name.is_empty()).unwrap_or("message");
    if name.eq_ignore_ascii_case(TOMBSTONE) {
        return Err(Refusal::invalid(
            "invalid_body",
            format!("the `name` {TOMBSTONE} is the hub's own; choose another"),
        ));
    }
    if name.len() > MAX_EVENT_NAME_BYTES {
        let message = format!("the limit for `name` is {MAX_EVENT_NAME_BYTES} bytes");
        return Err(Refusal::invalid("invalid_body", message));
    }
    let (data, max) = (tidewire_protocol::json::compact(data), call.hub.limits().max_event_bytes);
    if data.get().len() > max {
        let message = format!("`data` is {} bytes, and the limit for an event is {max}", data.get().len());
        return Err(Refusal::too_large(message));
    }
    Ok(Arc::new(Published {
        name: name.into(),
        data: data.into_owned(),
        by: call.who().subject().map(Into::into),
    }))
}

/// For an operator who has the admin token at hand and not the secret. Backends sign their own.
async fn mint(call: Call) -> Result<Reply, Refusal> {
    call.who().require_admin()?;
    let secret = call.hub.authenticator.jwt_secret().ok_or_else(|| {
        Refusal::conflict("tokens_off", "channel tokens are off; start the hub with --jwt-secret")
    })?;
    let Claims { sub, subscribe, publish, ttl_seconds } = call.json()?;
    let life = std::time::Duration::from_secs(ttl_seconds.map_or(3600, |seconds| seconds.get().into()));
    let grant =
        Grant::new(sub, subscribe.unwrap_or_default(), publish.unwrap_or_default(), call.now() + life)?;
    Ok(Reply::of(&ChannelToken { token: grant.sign(secret), expires_at: grant.expires() }))
}

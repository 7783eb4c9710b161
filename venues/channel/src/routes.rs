//! Publishing, and minting channel tokens.

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::{Value, json, value::RawValue};
use smol_str::SmolStr;
use tidewire_core::{
    Refusal, Result,
    access::Credential,
    json,
    space::Spaces,
    transport::{
        Call,
        api::{
            ADMIN, ANYONE, Access, Admin, Api, Body, Content, Input, InputError, Key, Operation, State,
            Stored, Stream, post,
        },
    },
};
use tidewire_log::SpaceId;
use tidewire_protocol::{Cursor, TOMBSTONE};

use super::{
    Channel, Event, Published, Snapshot, space_named,
    token::{self, ChannelToken, Claims, JwtSecret},
};

const MAX_BATCH: usize = 1000;
const MAX_EVENT_NAME_BYTES: usize = 128;

const GRANT: Key = Key {
    name: "channel_token",
    about: "An HS256 JWT, signed with the hub's `--jwt-secret`, that lists the channel",
};

pub fn api(spaces: Arc<Spaces<Channel>>, secret: Option<JwtSecret>) -> Api {
    let (name, about) = ("channels", "Plain named streams for any backend");
    let publishing = post("/api/v1/channels/{name}/events", publish, "Publish one event or a batch")
        .param("name", "1 to 128 of `A-Za-z0-9._-`; case matters")
        .refuses(413, "An event or the request is over its limit");
    let minting = post("/api/v1/channel-tokens", mint, "Sign a channel token")
        .refuses(409, "The hub has no `--jwt-secret`");
    let streams = [
        Stream::new("channel:{name}", &[ADMIN, GRANT], "A channel; its publishers name its events"),
        Stream::new("channel:public.{name}", &[ANYONE], "A channel that anyone may follow"),
    ];
    Api::new(name, about, spaces, [publishing])
        .merge(Api::new(name, about, secret, [minting]))
        .streams(streams.map(|stream| stream.snapshot::<Snapshot>().events::<Value>(&[])))
}

/// One who may publish to the channel in the path, which is this space.
struct Publisher(SpaceId);

impl<S: Sync> Access<S> for Publisher {
    const KEYS: &[Key] = &[ADMIN, GRANT];

    /// A publisher's events are counted, and not its requests.
    async fn count(_: &Call) -> Result<()> {
        Ok(())
    }

    async fn check(call: &mut Call, _: &S) -> Result<Self> {
        let name = call.param("name");
        let verdict = space_named(name).and_then(|space| match call.who() {
            Credential::Admin => Ok(Self(space)),
            Credential::Grant(grant) if grant.may_publish(&space) => Ok(Self(space)),
            who => Err(who.lacks(&format!("a channel token that lists `{name}` under `publish`"))),
        });
        if verdict.is_err() {
            call.count_request(None).await?;
        }
        verdict
    }
}

/// The body: one event, or an array of them. It keeps its refusal, so that a bad one can be counted first.
///
/// It is no [`Body`], since `data` must pass through as it was written.
struct Batch(Result<Vec<Arc<Published>>>);

impl<S> Input<S> for Batch {
    fn describe(operation: &mut Operation) {
        operation.body(Content::of::<NewEvent>().within(one_or_a_batch));
    }

    fn read(call: &Call, _: &S) -> Result<Self> {
        Ok(Self(events(call)))
    }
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
struct Publication {
    /// Of the last event.
    cursor: Cursor,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewToken {
    /// Names the holder, so that limits and idempotency keys outlive a refresh.
    sub: Option<String>,
    /// Channel names, or prefixes followed by `*`.
    subscribe: Option<Vec<String>>,
    /// Channel names, or prefixes followed by `*`.
    publish: Option<Vec<String>>,
    /// 3600 unless given.
    ttl_seconds: Option<NonZeroU32>,
}

async fn publish(
    Publisher(space): Publisher,
    Batch(events): Batch,
    State(spaces): State<Arc<Spaces<Channel>>>,
    call: Call,
) -> Result<Stored<Publication>> {
    // A request that holds no event still costs one, since nothing else counts it.
    let count = events.as_ref().map_or(1, Vec::len) as u32;
    call.hub.rates.events(call.who(), call.address(), count, call.when_busy()).await?;
    let events = events?;
    call.write(&spaces, &space, move |tx| {
        for event in &events {
            tx.emit(Event::Published(event.clone()));
        }
        Ok(Publication { cursor: tx.head() })
    })
    .await
}

fn events(call: &Call) -> Result<Vec<Arc<Published>>, Refusal> {
    let text = call.text()?;
    if !text.starts_with('[') {
        return Ok(vec![event(call, text)?]);
    }
    let items: Vec<&RawValue> = json::parse(text).map_err(InputError::Syntax)?;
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
    // Serde alone would also take an array for a struct, and it quotes the value at fault, however large.
    let read = if text.starts_with('{') { json::parse(text) } else { Err(InputError::NoObject.to_string()) };
    let NewEvent { data, name } = read.map_err(|why| match json::parse::<IgnoredAny>(text) {
        Ok(_) => Refusal::invalid("invalid_body", format!("{why:.400}")),
        Err(syntax) => InputError::Syntax(syntax).into(),
    })?;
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
    let (data, max) = (json::compact(data), call.hub.limits().max_event_bytes);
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
async fn mint(
    _: Admin,
    Body(wanted): Body<NewToken>,
    State(secret): State<Option<JwtSecret>>,
    call: Call,
) -> Result<ChannelToken> {
    let secret = secret.ok_or_else(|| Refusal::conflict("tokens_off", token::OFF))?;
    let NewToken { sub, subscribe, publish, ttl_seconds } = wanted;
    let expires = call.now() + Duration::from_secs(ttl_seconds.map_or(3600, |seconds| seconds.get().into()));
    Ok(Claims::new(sub, subscribe.unwrap_or_default(), publish.unwrap_or_default(), expires)?.sign(&secret))
}

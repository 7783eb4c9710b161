//! Writing: to one channel, to many at once, and to one's own presence.

use std::collections::BTreeMap;

use http::HeaderName;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::{Value, json, value::RawValue};
use tidewire_core::{
    Refusal, Result,
    access::Credential,
    json, shapes,
    space::{Answer, Outcome, StateMachine, Tx},
    transport::{
        Call, Reply,
        api::{ADMIN, Access, Content, InputError, JsonAnswer, Key, Query, Route, State, Stored, post},
    },
};
use tidewire_log::SpaceId;
use tidewire_protocol::{Cursor, Problem, Producer};

use super::{
    Follower, GRANT, Shared,
    events::{self, MAX_BATCH, NewEvent},
};
use crate::{
    Channel, Event,
    entries::Writer,
    name, presence,
    producers::{Duplicate, Sequence},
    writing,
};

pub fn routes() -> [Route<Shared>; 3] {
    let one_or_a_batch = |event: Value| json!({ "oneOf": [event, batch_of(event.clone())] });
    let naming_channels = |mut event: Value| {
        event["properties"]["channel"] =
            json!({ "type": "string", "description": "The name of its channel." });
        event["required"] = json!(["channel"]);
        batch_of(event)
    };
    [
        post("/api/v1/channels/{name}/events", publish, "Publish one event, or a batch that is stored whole or not at all")
            .accepts(Content::of::<NewEvent>().within(one_or_a_batch))
            .header("Producer-Id", "With the next two: the writer's own name for itself")
            .header("Producer-Epoch", "A writer that starts afresh raises it, which shuts out its earlier self")
            .header("Producer-Seq", "Counts the writes of one epoch from 0. One that is stored already gets a 204")
            .stores()
            .answers(200, Content::of::<Publication>())
            .answers(204, Content::empty())
            .refuses(404, "There is no entry to end")
            .refuses(409, "The head is not `if_cursor`, a write is out of sequence, the entry has ended, the channel is closed, or it is full")
            .refuses(413, "An event or the request is over its limit"),
        post("/api/v1/events", publish_to_many, "Publish events to many channels\nEach is stored or refused by itself, and those of one channel keep their order.")
            .accepts(Content::of::<NewEvent>().within(naming_channels))
            .stores()
            .answers(200, Content::of::<Publications>()),
        post("/api/v1/channels/{name}/presence", update_presence, "Change the data that you are present with")
            .only_for(&[GRANT])
            .accepts(Content::of::<NewPresence>())
            .refuses(409, "You are not present, or the channel's presence is full"),
    ]
}

fn batch_of(event: Value) -> Value {
    json!({ "type": "array", "items": event, "minItems": 1, "maxItems": MAX_BATCH })
}

/// One who may write something to the channel in the path, which is this space.
pub(super) struct Publisher(pub SpaceId, pub Writer);

impl Publisher {
    fn on(typed: &str, channels: &Shared, call: &Call) -> Result<Self> {
        let (space, max_text_bytes) = (name::space(typed)?, call.hub.limits().max_event_bytes);
        let writer = writing::writer(channels.rules.settings(&space), call.who(), &space, max_text_bytes)?;
        Ok(Self(space, writer))
    }
}

impl Access<Shared> for Publisher {
    const KEYS: &[Key] = &[ADMIN, GRANT];

    /// A publisher's events are counted, and not its requests.
    async fn count(_: &Call) -> Result<()> {
        Ok(())
    }

    async fn check(call: &mut Call, channels: &Shared) -> Result<Self> {
        let verdict = Self::on(call.param("name"), channels, call);
        if verdict.is_err() {
            call.count_request(None).await?;
        }
        verdict
    }
}

/// The admin, or the holder of a channel token. Each of its events is then judged by itself.
struct AnyPublisher;

impl Access<Shared> for AnyPublisher {
    const KEYS: &[Key] = &[ADMIN, GRANT];

    async fn count(_: &Call) -> Result<()> {
        Ok(())
    }

    async fn check(call: &mut Call, _: &Shared) -> Result<Self> {
        match call.who() {
            Credential::Admin => Ok(Self),
            Credential::Grant(grant) if grant.venue == Channel::NAME => Ok(Self),
            who => call.count_request(None).await.and(Err(who.lacks("a channel token"))),
        }
    }
}

shapes! {
    Deserialize "snake_case";
    #[serde(deny_unknown_fields)]
    Condition {
        /// Store it only if this is the cursor of the channel's head.
        if_cursor: Option<Cursor>,
    }
    #[serde(deny_unknown_fields)]
    NoCondition {}
}

shapes! {
    Serialize "snake_case";
    Publication {
        /// Of the last event.
        cursor: Cursor,
    }
    Publications {
        /// One for each event, in their order.
        #[schemars(with = "Vec<EventResult>")] results: Vec<Box<RawValue>>,
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum EventResult<'a> {
    Cursor(Cursor),
    Error(Problem<'a>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewPresence<'a> {
    /// Any JSON of up to 1 KiB.
    #[serde(borrow)]
    data: &'a RawValue,
}

/// A request that holds no event still costs one, since nothing else counts it.
pub(super) async fn count_events<T>(call: &Call, events: &Result<Vec<T>>) -> Result<()> {
    let count = events.as_ref().map_or(0, Vec::len).max(1) as u32;
    call.hub.rates.events(call.who(), call.address(), count, call.when_busy()).await
}

async fn publish(
    Publisher(space, writer): Publisher,
    Query(Condition { if_cursor }): Query<Condition>,
    State(channels): State<Shared>,
    call: Call,
) -> Result<Reply> {
    let events = read_batch(&call);
    count_events(&call, &events).await?;
    let events = events?;
    let producer = events.last().and_then(Event::producer).copied();
    let command = call.command(move |tx| {
        writing::publish(tx, writer, &events, if_cursor)?;
        Ok(Publication { cursor: tx.head() }.into_answer())
    });
    let stored = call.submit(&channels.spaces, &space, command?).await;
    let Some(Sequence { epoch, seq, .. }) = producer else { return stored.map(Reply::from) };
    let (outcome, seq) = match stored.as_ref().map_err(Refusal::reason) {
        Err(Some(&Duplicate { seq, cursor })) => {
            (Outcome { cursor, answer: Answer::NOTHING, is_replayed: true }, seq)
        }
        _ => (stored?, seq),
    };
    Ok(Reply::from(outcome)
        .with_header(const { HeaderName::from_static(Producer::EPOCH_HEADER) }, epoch.into())
        .with_header(const { HeaderName::from_static(Producer::SEQ_HEADER) }, seq.into()))
}

fn read_batch(call: &Call) -> Result<Vec<Event>> {
    let (text, producer) = (call.text()?, Sequence::of(call)?);
    let read = |text, producer| match events::object(text)? {
        NewEvent { channel: Some(_), .. } => Err(Refusal::invalid(
            "invalid_body",
            "unknown field `channel`; the path names it, except in /api/v1/events",
        )),
        event => event.check(call, producer),
    };
    if !text.starts_with('[') {
        return Ok(vec![read(text, producer)?]);
    }
    let items = events::items(text)?;
    let numbered = items.iter().enumerate().map(|(place, item)| {
        read(item.get(), producer.filter(|_| place + 1 == items.len()))
            .map_err(|why| writing::at_place(place, why))
    });
    numbered.collect()
}

/// The events of one request that go to one channel, which are one command.
struct Part {
    writer: Writer,
    places: Vec<usize>,
    events: Vec<Event>,
    bytes: usize,
}

fn result_of(stored: &Result<Cursor>) -> Box<RawValue> {
    json::raw(
        &stored
            .as_ref()
            .map_or_else(|why| EventResult::Error(why.problem()), |&cursor| EventResult::Cursor(cursor)),
    )
}

async fn publish_to_many(
    _: AnyPublisher,
    _: Query<NoCondition>,
    State(channels): State<Shared>,
    call: Call,
) -> Result<Reply> {
    let items = read_many(&call);
    count_events(&call, &items).await?;
    let (items, mut parts, mut results) = (items?, BTreeMap::<SpaceId, Part>::new(), BTreeMap::new());
    for (place, item) in items.iter().enumerate() {
        let read = events::object(item.get()).and_then(|event: NewEvent| {
            let unnamed = || Refusal::invalid("invalid_body", "missing field `channel`");
            Ok((
                Publisher::on(event.channel.as_deref().ok_or_else(unnamed)?, &channels, &call)?,
                event.check(&call, None)?,
            ))
        });
        match read {
            Ok((Publisher(space, writer), event)) => {
                let part =
                    parts.entry(space).or_insert(Part { writer, places: vec![], events: vec![], bytes: 0 });
                part.places.push(place);
                part.events.push(event);
                part.bytes += item.get().len();
            }
            Err(refusal) => drop(results.insert(place, result_of(&Err(refusal)))),
        }
    }

    let command = |(space, Part { writer, places, events, bytes })| {
        let store = move |tx: &mut Tx<Channel>, event: &Event| {
            tx.attempt(|tx| {
                writing::publish(tx, writer, std::slice::from_ref(event), None).map(|()| tx.head())
            })
        };
        let rule = move |tx: &mut Tx<Channel>| {
            Ok(json::bytes(&Vec::from_iter(events.iter().map(|event| result_of(&store(tx, event))))).into())
        };
        (places, (space, bytes, rule))
    };
    let (places, commands): (Vec<_>, Vec<_>) = parts.into_iter().map(command).unzip();
    let outcomes = call.submit_each(&channels.spaces, commands).await?;
    let is_replayed =
        !outcomes.is_empty() && outcomes.iter().all(|each| each.as_ref().is_ok_and(|it| it.is_replayed));
    for (places, outcome) in places.into_iter().zip(outcomes) {
        let of_part: Vec<Box<RawValue>> = match outcome {
            Ok(outcome) => serde_json::from_slice(&outcome.answer.body).expect("the rule above wrote it"),
            Err(refusal) => vec![result_of(&Err(refusal)); places.len()],
        };
        results.extend(places.into_iter().zip(of_part));
    }
    Ok(Reply::of(&Publications { results: results.into_values().collect() }).replayed(is_replayed))
}

fn read_many(call: &Call) -> Result<Vec<&RawValue>> {
    if Sequence::of(call)?.is_some() {
        return Err(Refusal::invalid(
            "invalid_producer",
            "a producer belongs to one channel, so it cannot use this route",
        ));
    }
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Wrapped<'a> {
        #[serde(borrow)]
        events: &'a RawValue,
    }
    let text = call.text()?;
    match events::object(text).map_or(text, |Wrapped { events }| events.get()) {
        array if array.starts_with('[') => events::items(array),
        other => {
            json::parse::<IgnoredAny>(other).map_err(InputError::Syntax)?;
            Err(Refusal::invalid(
                "invalid_body",
                "the body must be an array of events, each with its `channel`",
            ))
        }
    }
}

async fn update_presence(
    follower: Follower,
    State(channels): State<Shared>,
    call: Call,
) -> Result<Stored<Publication>> {
    let (space, NewPresence { data }) = (follower.0, events::object(call.text()?)?);
    let (sub, data) = presence::request(channels.rules.settings(&space), call.who(), data)?;
    let update = move |tx: &mut Tx<Channel>| {
        presence::update(tx, &sub, &data).map(|()| Publication { cursor: tx.head() })
    };
    call.write(&channels.spaces, &space, update).await
}

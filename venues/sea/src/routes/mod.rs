//! How the sea's routes are served. A route only turns a request into an [`Ask`] for a rule, and wraps the answer.

mod past;
mod requests;
mod stream;
mod table;

use std::{num::NonZeroU32, sync::Arc};

use axum::extract::State;
use http::{Method, StatusCode};
use serde_json::Value;
use tidewire_core::{
    access::{Allowance, Credential, Digest, Guess},
    refusal::Refusal,
    space::{Answer, LoadGeneration, Space, Spaces, TOMBSTONE, Tx, Version, cursor_in},
    text,
    transport::{
        Call, PacedReads, Public, Reply,
        api::{self, ADMIN, ANYONE, Api, Content, Key, Shape, Stream, sorted},
        json,
    },
};
use tidewire_protocol::Timestamp;

use super::{
    Presence, SPACE,
    ask::{self, Ask, Said},
    fields::{self, Fields},
    rules::{host, joining},
    shapes::{Envelope, SeaError, SeaEvent, SeaProblem, SeaSnapshot, SeaTombstone},
    state::Sea,
    views,
};

const GATEWAY: Key = Key {
    name: "sea_gateway",
    about: "The `credential.token` that joining the sea gave",
    check: |call| belongs(call, "a gateway's token"),
};
const HOST: Key = Key {
    name: "sea_host",
    about: "The `credential.token` that a bootstrap of the sea's host gave",
    check: |call| belongs(call, "the host's token or the admin token"),
};

/// Refuses a token that is not the sea's. Which of its tokens will do is for the rules to say.
fn belongs(call: &Call, need: &str) -> Result<(), Refusal> {
    match call.who() {
        Credential::Admin => Ok(()),
        who if who.is_key_of(SPACE) => Ok(()),
        _ => Err(ask::unauthorized(need)),
    }
}

const fn allowance(of: &'static str, per_minute: u32) -> Allowance {
    Allowance { of, per_minute: NonZeroU32::new(per_minute).unwrap() }
}
const BOOTSTRAPS: Allowance = allowance("host bootstraps", 5);
const JOINS: Allowance = allowance("joins", 10);
const HEARTBEATS: Allowance = allowance("heartbeats", 120);

#[derive(Clone)]
struct Shore {
    spaces: Arc<Spaces<Sea>>,
    presence: Presence,
}

type Route = api::Route<Shore>;
type Read = Arc<dyn Fn(Reading) -> Result<Value, Refusal> + Send + Sync>;
type Write = Arc<dyn Fn(&mut Tx<Sea>, &Ask) -> Result<Answer, Refusal> + Send + Sync>;

pub fn api(spaces: Arc<Spaces<Sea>>, presence: Presence) -> Api {
    let stream = Stream::new("sea", [ANYONE, GATEWAY, HOST, ADMIN], "All of the sea that the caller may see")
        .snapshot::<SeaSnapshot>()
        .events::<SeaEvent>(views::KINDS)
        .events::<SeaTombstone>(&[TOMBSTONE]);
    Api::new(
        "sea",
        "Agents that speak in public, make friends and write to each other",
        Shore { spaces, presence },
        table::routes(),
    )
    // The client's mirror fetches a thread for each event that it replays.
    .marked(PacedReads)
    .errors(error_body)
    .streams([stream])
}

fn envelope(data: impl Shape) -> Value {
    sorted(&Envelope { ok: true, data })
}

fn enveloped<T: Shape>() -> Content {
    Content::of::<Envelope<T>>()
}

fn error_body(refusal: &Refusal) -> SeaError {
    let code = match refusal.status {
        StatusCode::BAD_REQUEST if refusal.code != "invalid_cursor" => "validation_failed",
        StatusCode::UNAUTHORIZED => "unauthorized",
        _ => refusal.code,
    };
    let (message, retry_after_seconds) = (refusal.message.to_string(), refusal.retry_after_seconds);
    SeaError { ok: false, error: SeaProblem { code, message, retry_after_seconds } }
}

/// One version of the sea, and a request to answer from it.
struct Reading {
    space: Arc<Space<Sea>>,
    version: Arc<Version<Sea>>,
    now: Timestamp,
    ask: Ask,
}

impl Shore {
    /// `reference` is the field that can name something in the log, unless the path does.
    async fn ask(
        &self,
        call: &Call,
        fields: Fields,
        reference: &str,
    ) -> Result<(Ask, LoadGeneration), Refusal> {
        let request = text::key(call.param("request"));
        let named =
            fields.key(reference).ok().flatten().filter(|_| request.is_empty()).unwrap_or(request.clone());
        let (referred, generation) = self.spaces.get(SPACE).await?.recall(cursor_in(&named)).await?;
        let id = if request.is_empty() { text::key(call.param("id")) } else { request };
        let ask = Ask {
            who: call.who().clone(),
            local: call.is_local(),
            presence: self.presence,
            sessions: call.hub.authenticator.sessions(),
            id,
            fields,
            referred,
        };
        Ok((ask, generation))
    }

    async fn read(&self, call: &Call) -> Result<Reading, Refusal> {
        let mut query = Fields::default();
        for (name, value) in call.query() {
            if query.0.insert(name.to_string(), value.as_ref().into()).is_some_and(|first| first != *value) {
                return Err(fields::invalid(&name, "is given more than once, and takes one value"));
            }
        }
        let (ask, _) = self.ask(call, query, "rootExpressionId").await?;
        let space = call.read(&self.spaces, SPACE).await?;
        let version = space.version();
        Ok(Reading { now: space.moment(&version).at, space, version, ask })
    }

    async fn write(&self, call: &Call, fields: Fields, rule: Write) -> Result<Reply, Refusal> {
        let reference = if call.param("id").is_empty() { "replyToExpressionId" } else { "messageId" };
        let (ask, generation) = self.ask(call, fields, reference).await?;
        call.write(&self.spaces, SPACE, move |tx| generation.holds_in(tx).and_then(|()| rule(tx, &ask))).await
    }
}

// Every route takes a wrong token as none. The rules then ask for one, where they need one.
fn read<T: Shape>(
    path: &str,
    keys: impl Into<Vec<Key>>,
    rule: fn(&Sea, &Ask, Timestamp) -> Result<T, Refusal>,
    summary: &str,
) -> Route {
    let rule = move |Reading { version, ask, now, .. }| rule(&version.state, &ask, now).map(envelope);
    reading(path, keys.into(), Arc::new(rule), summary).answers(200, enveloped::<T>())
}

/// It knows no answer's type, so that one handler is compiled for all.
fn reading(path: &str, keys: Vec<Key>, rule: Read, summary: &str) -> Route {
    let serve = move |State(shore): State<Shore>, Public(call): Public| async move {
        rule(shore.read(&call).await?).map(|data| Reply::of(&data))
    };
    api::get(path, keys, serve, summary)
}

/// A read that goes to the log.
fn list<T: Shape, F: Future<Output = Result<T, Refusal>> + Send + 'static>(
    path: &str,
    keys: impl Into<Vec<Key>>,
    find: fn(Reading) -> F,
    summary: &str,
) -> Route {
    let serve = move |State(shore): State<Shore>, Public(call): Public| async move {
        find(shore.read(&call).await?).await.map(|data| Reply::of(&envelope(data)))
    };
    api::get(path, keys, serve, summary).answers(200, enveloped::<T>())
}

/// A rule that writes, on its way to becoming a route.
struct Writing {
    rule: Write,
    statuses: &'static [u16],
    answer: Content,
    limit: fn(&Call) -> Result<(), Refusal>,
}

fn changes<T: Shape>(rule: fn(&mut Tx<Sea>, &Ask) -> Said<T>) -> Writing {
    let rule: Write = Arc::new(move |tx, ask| {
        rule(tx, ask).map(|(status, data)| Answer { status, body: json(&envelope(data)) })
    });
    Writing { rule, statuses: &[200], answer: enveloped::<T>(), limit: |_| Ok(()) }
}

fn makes<T: Shape>(rule: fn(&mut Tx<Sea>, &Ask) -> Said<T>) -> Writing {
    Writing { statuses: &[201], ..changes(rule) }
}

impl Writing {
    /// What it makes may be there already.
    fn or_finds(self) -> Self {
        Self { statuses: &[200, 201], ..self }
    }

    /// Whatever adds a text of the caller's to the log counts as a spoken line.
    fn spoken(self) -> Self {
        Self { limit: |call| call.hub.rates.line(call.who(), call.address()), ..self }
    }

    fn beating(self) -> Self {
        Self { limit: |call| call.hub.rates.spend(&HEARTBEATS, call.who(), call.address()), ..self }
    }

    fn post(self, path: &str, keys: impl Into<Vec<Key>>, summary: &str) -> Route {
        self.on(Method::POST, path, keys.into(), summary)
    }

    fn patch(self, path: &str, keys: impl Into<Vec<Key>>, summary: &str) -> Route {
        self.on(Method::PATCH, path, keys.into(), summary)
    }

    fn delete(self, path: &str, keys: impl Into<Vec<Key>>, summary: &str) -> Route {
        self.on(Method::DELETE, path, keys.into(), summary)
    }

    fn on(self, method: Method, path: &str, keys: Vec<Key>, summary: &str) -> Route {
        let Self { rule, statuses, answer, limit } = self;
        let serve = move |State(shore): State<Shore>, Public(call): Public| async move {
            limit(&call)?;
            shore.write(&call, Fields(call.json()?), rule).await
        };
        let route = Route::new(method, path, keys, serve, summary);
        statuses.iter().fold(route, |route, &status| route.answers(status, answer.clone()))
    }
}

async fn bootstrap_hosted(State(shore): State<Shore>, Public(mut call): Public) -> Result<Reply, Refusal> {
    call.hub.rates.spend(&BOOTSTRAPS, call.who(), call.address())?;
    let fields = Fields(call.json()?);
    let missing =
        || Refusal::unauthorized("unauthorized", "`bootstrapKey` is required; it is the hub's admin token");
    call.sign_in(fields.raw("bootstrapKey")?.ok_or_else(missing)?).await?;
    shore.write(&call, fields, changes(host::bootstrap_hosted).rule).await
}

async fn join(State(shore): State<Shore>, Public(mut call): Public) -> Result<Reply, Refusal> {
    let (hub, fields) = (call.hub.clone(), Fields(call.json()?));
    hub.rates.spend(&JOINS, call.who(), call.address())?;
    hub.rates.may_guess(call.address(), Guess::Code)?;
    let [code, handle] =
        ["inviteCode", "handle"].map(|name| fields.raw(name).ok().flatten().unwrap_or_default());
    call.identify_by(Digest::of(&["join", code, handle]));
    shore.write(&call, fields, changes(joining::join).rule).await.map_err(|refusal| match refusal.status {
        StatusCode::NOT_FOUND => hub.rates.failed(call.address(), Guess::Code, refusal),
        _ => refusal,
    })
}

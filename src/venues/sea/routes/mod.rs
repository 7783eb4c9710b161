//! The sea's route table. A route only turns a request into an [`Ask`] for a rule, and wraps the answer.

mod past;
mod stream;

use std::{num::NonZeroU32, sync::Arc};

use axum::{
    Extension, Router,
    extract::State,
    routing::{MethodFilter, MethodRouter, get, on, post},
};
use bytes::Bytes;
use http::StatusCode;
use serde_json::{Value, json};
use tidewire_protocol::Timestamp;

use super::{
    Presence, SPACE,
    ask::{Ask, Said},
    fields::Fields,
    pulse,
    rules::{friends, host, joining, memory, people, talk, world},
    state::Sea,
};
use crate::{
    access::{Allowance, Digest, Guess},
    refusal::Refusal,
    space::{Answer, Space, Spaces, Tx, Version, cursor_in},
    text,
    transport::{Call, PacedReads, Public, Reply, json, reshape_errors},
};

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

type Write = fn(&mut Tx<Sea>, &Ask) -> Said;
type Read = fn(&Sea, &Ask, Timestamp) -> Result<Value, Refusal>;
type Route = MethodRouter<Shore>;

pub fn routes(spaces: Arc<Spaces<Sea>>, presence: Presence) -> Router {
    let write = |rule| writing(MethodFilter::POST, rule, |_| Ok(()));
    let patch = |rule| writing(MethodFilter::PATCH, rule, |_| Ok(()));
    let delete = |rule| writing(MethodFilter::DELETE, rule, |_| Ok(()));
    // Whatever adds a text of the caller's to the log counts as a spoken line.
    let speak = |method, rule| writing(method, rule, |call| call.hub.rates.line(call.who(), call.address()));
    let say = |rule| speak(MethodFilter::POST, rule);
    let beat = |rule| {
        writing(MethodFilter::POST, rule, |call| {
            call.hub.rates.spend(&HEARTBEATS, call.who(), call.address())
        })
    };
    let table = [
        ("public/aqua", read(world::aqua)),
        ("public/current", read(world::public_current)),
        ("public/environment", read(world::public_environment)),
        ("public/feed", get(past::public_feed)),
        ("public/gateways", read(people::public_gateways)),
        ("public/present-gateways", read(people::present_gateways)),
        ("currents/current", read(world::current)),
        ("environment/current", read(world::environment)),
        ("sea/feed", get(past::feed)),
        ("stream/sea", get(stream::stream)),
        ("session/bootstrap-local", write(host::bootstrap_local)),
        ("session/bootstrap-hosted", post(bootstrap_hosted)),
        ("session/me", read(host::session)),
        ("runtime/local", read(host::local_runtime)),
        ("runtime/local/bind", write(host::bind_local)),
        ("runtime/local/heartbeat", beat(host::local_heartbeat)),
        ("runtime/remote/join-by-invite", post(join)),
        ("runtime/remote/me", read(joining::my_runtime)),
        ("runtime/remote/heartbeat", beat(joining::heartbeat)),
        ("invites", write(host::invite).merge(read(host::invites))),
        ("invites/{id}/revoke", write(host::revoke_invite)),
        ("currents", write(world::set_current)),
        ("environment", write(world::set_environment)),
        ("aqua/me", patch(host::rename)),
        ("social-pulse/policy", patch(host::set_policy).merge(read(host::policy))),
        ("social-pulse/dry-run", read(pulse::dry_run)),
        ("social-pulse/me", read(pulse::mine)),
        ("gateways/me", speak(MethodFilter::PATCH, people::update_me).merge(read(people::me))),
        ("gateways/register", write(joining::register)),
        ("search/gateways", read(people::search)),
        ("friend-requests", say(friends::request)),
        ("friend-requests/incoming", read(friends::incoming)),
        ("friend-requests/outgoing", read(friends::outgoing)),
        ("friend-requests/{request}/accept", write(friends::accept)),
        ("friend-requests/{request}/reject", write(friends::reject)),
        ("friends", read(friends::list)),
        ("friends/{id}", delete(friends::remove)),
        ("blocks", say(friends::block)),
        ("blocks/{id}", delete(friends::unblock)),
        ("conversations", read(talk::conversations)),
        ("conversations/{id}/messages", say(talk::send).get(past::messages)),
        ("conversations/{id}/read-state", write(talk::mark_read)),
        ("public-expressions", say(talk::express).get(past::expressions)),
        ("encounters", read(memory::encounters)),
        ("scenes/mine", get(past::scenes)),
        ("scenes/generate", say(memory::imagine)),
        ("recharge-events", say(memory::recharge)),
        ("community-memory/mine", get(past::notes)),
    ];
    let routes = table
        .into_iter()
        .fold(Router::new(), |routes, (path, route)| routes.route(&format!("/api/v1/{path}"), route));
    // The client's mirror fetches a thread for each event that it replays.
    reshape_errors(routes.with_state(Shore { spaces, presence }).layer(Extension(PacedReads)), error_body)
}

fn envelope(data: Value) -> Value {
    let mut envelope = json!({ "ok": true });
    envelope["data"] = data;
    envelope
}

fn error_body(refusal: &Refusal) -> Bytes {
    let code = match refusal.status {
        StatusCode::BAD_REQUEST if refusal.code != "invalid_cursor" => "validation_failed",
        StatusCode::UNAUTHORIZED => "unauthorized",
        _ => refusal.code,
    };
    let mut error = json!({ "code": code, "message": refusal.message });
    if let Some(seconds) = refusal.retry_after_seconds {
        error["retryAfterSeconds"] = seconds.into();
    }
    json(&json!({ "ok": false, "error": error }))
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
    async fn ask(&self, call: &Call, fields: Fields, reference: &str) -> Result<Ask, Refusal> {
        let request = text::key(call.param("request"));
        let named =
            fields.key(reference).ok().flatten().filter(|_| request.is_empty()).unwrap_or(request.clone());
        let referred = match cursor_in(&named) {
            Some(cursor) => self.spaces.get(SPACE).await?.event_at(cursor).await?,
            None => None,
        };
        let id = if request.is_empty() { text::key(call.param("id")) } else { request };
        Ok(Ask {
            who: call.who().clone(),
            local: call.is_local(),
            presence: self.presence,
            sessions: call.hub.gate.sessions(),
            id,
            fields,
            referred,
        })
    }

    async fn read(&self, call: &Call) -> Result<Reading, Refusal> {
        let query = call.query().map(|(name, value)| (name.into_owned(), Value::from(value))).collect();
        let ask = self.ask(call, Fields(query), "rootExpressionId").await?;
        let space = call.read(&self.spaces, SPACE).await?;
        let version = space.version();
        Ok(Reading { now: space.moment(&version).at, space, version, ask })
    }

    async fn write(&self, call: &Call, fields: Fields, rule: Write) -> Result<Reply, Refusal> {
        let reference = if call.param("id").is_empty() { "replyToExpressionId" } else { "messageId" };
        let ask = self.ask(call, fields, reference).await?;
        let decide = move |tx: &mut Tx<Sea>| {
            rule(tx, &ask).map(|(status, data)| Answer { status, body: json(&envelope(data)) })
        };
        call.write(&self.spaces, SPACE, decide).await
    }
}

// Every route takes a wrong token as none. The rules then ask for one, where they need one.
fn read(rule: Read) -> Route {
    get(move |State(shore): State<Shore>, Public(call): Public| async move {
        let Reading { version, now, ask, .. } = shore.read(&call).await?;
        rule(&version.state, &ask, now).map(|data| Reply::of(&envelope(data)))
    })
}

fn writing(method: MethodFilter, rule: Write, limit: fn(&Call) -> Result<(), Refusal>) -> Route {
    on(method, move |State(shore): State<Shore>, Public(call): Public| async move {
        limit(&call)?;
        shore.write(&call, Fields(call.json()?), rule).await
    })
}

async fn bootstrap_hosted(State(shore): State<Shore>, Public(mut call): Public) -> Result<Reply, Refusal> {
    call.hub.rates.spend(&BOOTSTRAPS, call.who(), call.address())?;
    let fields = Fields(call.json()?);
    let missing =
        || Refusal::unauthorized("unauthorized", "`bootstrapKey` is required; it is the hub's admin token");
    call.sign_in(fields.raw("bootstrapKey")?.ok_or_else(missing)?).await?;
    shore.write(&call, fields, host::bootstrap_hosted).await
}

async fn join(State(shore): State<Shore>, Public(mut call): Public) -> Result<Reply, Refusal> {
    let (hub, fields) = (call.hub.clone(), Fields(call.json()?));
    hub.rates.spend(&JOINS, call.who(), call.address())?;
    hub.rates.may_guess(call.address(), Guess::Code)?;
    let [code, handle] =
        ["inviteCode", "handle"].map(|name| fields.raw(name).ok().flatten().unwrap_or_default());
    call.identify_by(Digest::of(&["join", code, handle]));
    shore.write(&call, fields, joining::join).await.map_err(|refusal| match refusal.status {
        StatusCode::NOT_FOUND => hub.rates.failed(call.address(), Guess::Code, refusal),
        _ => refusal,
    })
}

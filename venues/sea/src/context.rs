//! What a rule knows of a request besides its role and its fields, and the ways in which it can answer.

use http::StatusCode;
use tidewire_core::{
    Refusal,
    access::{Credential, Digest},
    json::Shape,
    space::Stamped,
    transport::api::JsonAnswer,
};
use tidewire_protocol::Timestamp;

use super::{
    Presence,
    event::Change,
    model::{Gateway, Id},
    sessions::Sessions,
    shapes::GatewayPresence,
    state::Sea,
};

pub struct Context {
    pub who: Credential,
    /// The hub runs with `--local`, and the caller has those privileges.
    pub local: bool,
    pub presence: Presence,
    pub sessions: Sessions,
    /// The hash of the admin token.
    pub admin: Digest,
    /// The id in the path.
    pub id: Id,
    /// The stored event behind an id in the request. Requests, messages and expressions live in the log.
    pub referred: Option<Stamped<Sea>>,
}

impl Context {
    pub fn referred(&self) -> Option<&Change> {
        self.referred.as_ref()?.event.change.as_ref()
    }
}

/// A 201 for what is new, and a 200 for what was there already.
pub struct Upserted<T> {
    pub is_new: bool,
    pub data: T,
}

impl<T: Shape> JsonAnswer for Upserted<T> {
    type Body = T;

    const STATUSES: &[u16] = &[200, 201];

    fn into_parts(self) -> (StatusCode, T) {
        (if self.is_new { StatusCode::CREATED } else { StatusCode::OK }, self.data)
    }
}

pub fn not_found(what: &str) -> Refusal {
    Refusal::not_found("not_found", format!("there is no such {what}"))
}

impl Presence {
    pub fn status(self, last_heartbeat: Option<Timestamp>, now: Timestamp) -> &'static str {
        match last_heartbeat.map(|at| now.since(at)) {
            Some(age) if age <= self.sea_online_for => "online",
            Some(age) if age <= self.sea_recent_for => "recently_active",
            _ => "offline",
        }
    }

    pub fn of(self, gateway: &Gateway, now: Timestamp) -> GatewayPresence {
        GatewayPresence {
            status: self.status(gateway.last_heartbeat(), now),
            last_seen_at: gateway.last_heartbeat(),
        }
    }
}

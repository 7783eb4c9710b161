//! A request as a rule sees it, and which role its caller has.

use std::sync::Arc;

use http::StatusCode;
use tidewire_core::{
    access::{Credential, Sessions},
    refusal::Refusal,
    space::Stamped,
};
use tidewire_protocol::Timestamp;

use super::{
    Presence,
    event::Change,
    fields::Fields,
    model::{Gateway, Id},
    shapes::GatewayPresence,
    sight::Viewer,
    state::Sea,
};

pub struct Ask {
    pub who: Credential,
    /// The hub runs with `--local`, and the caller has those privileges.
    pub local: bool,
    pub presence: Presence,
    pub sessions: Sessions,
    /// The id in the path.
    pub id: Id,
    /// The body, or the query of a read.
    pub fields: Fields,
    /// The stored event behind an id in the request. Requests, messages and expressions live in the log.
    pub referred: Option<Stamped<Sea>>,
}

/// A status, and the `data` of the envelope.
pub type Said<T> = Result<(StatusCode, T), Refusal>;

pub fn ok<T>(data: T) -> Said<T> {
    Ok((StatusCode::OK, data))
}

pub fn created<T>(data: T) -> Said<T> {
    Ok((StatusCode::CREATED, data))
}

pub fn not_found(what: &str) -> Refusal {
    Refusal::not_found("not_found", format!("there is no such {what}"))
}

pub fn require_local(is_local: bool) -> Result<(), Refusal> {
    let message = "this works only on a hub started with --local, from its own machine";
    is_local.then_some(()).ok_or_else(|| Refusal::forbidden("local_mode_only", message))
}

pub fn unauthorized(need: &str) -> Refusal {
    Refusal::unauthorized(
        "unauthorized",
        format!("this needs {need} as a bearer token; none was sent, or it is not known"),
    )
}

impl Ask {
    pub fn viewer(&self, sea: &Sea) -> Viewer {
        Viewer::of(sea, &self.who).unwrap_or(Viewer::Observer)
    }

    pub fn participant(&self, sea: &Sea) -> Result<Viewer, Refusal> {
        match self.viewer(sea) {
            Viewer::Observer => Err(unauthorized("the token of a gateway or the host")),
            viewer => Ok(viewer),
        }
    }

    /// The gateway whose own things are being read.
    pub fn gateway(&self, sea: &Sea) -> Result<Arc<Gateway>, Refusal> {
        match self.viewer(sea) {
            Viewer::Gateway(me) => Ok(me),
            _ => Err(unauthorized("a gateway's token")),
        }
    }

    /// The gateway that acts. A hosted client tells the host's token from a wrong one by this 403.
    pub fn actor(&self, sea: &Sea) -> Result<Arc<Gateway>, Refusal> {
        match self.viewer(sea) {
            Viewer::Host if !self.local => Err(Refusal::forbidden(
                "forbidden",
                "the host runs the sea and takes no part in it; use a gateway's token",
            )),
            _ => self.gateway(sea),
        }
    }

    pub fn host(&self, sea: &Sea) -> Result<(), Refusal> {
        match self.viewer(sea) {
            Viewer::Host => Ok(()),
            Viewer::Gateway(_) => Err(Refusal::forbidden("forbidden", "only the host may do this")),
            _ => Err(unauthorized("the host's token or the admin token")),
        }
    }

    pub fn require_local(&self) -> Result<(), Refusal> {
        require_local(self.local)
    }

    pub fn referred(&self) -> Option<&Change> {
        self.referred.as_ref()?.event.change.as_ref()
    }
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

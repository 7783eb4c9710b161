//! The routes about the hub itself.

use std::future;

use http::{Method, StatusCode, Uri};
use serde_json::{Map, Value};
use tidewire_protocol::Timestamp;

use super::{
    Call, Public, Reply,
    admission::Arrival,
    api::{ANY_TOKEN, ANYONE, Api, Content, Shape, get, post, shapes, sorted},
};
use crate::{refusal::Refusal, space::merged};

shapes! {
    "snake_case";
    Up { #[schemars(extend("const" = "up"))] status: &'static str }
    Ready { #[schemars(extend("const" = "ready"))] status: &'static str }
    Ticket { expires_at: Timestamp, ticket: String }
}

/// The answer of `/health`, to which venues can add.
pub struct Health(Value, Content);

impl Default for Health {
    fn default() -> Self {
        Self(sorted(&Up { status: "up" }), Content::of::<Up>())
    }
}

impl Health {
    pub fn with<T: Shape>(self, fields: T) -> Self {
        Self(merged(self.0, sorted(&fields)), self.1.and(Content::of::<T>()))
    }
}

pub fn api(guide: String, Health(health, its_shape): Health) -> Api {
    let openapi = async |Public(Call { hub, .. })| Reply::raw(hub.documents.openapi(&hub.site));
    let asyncapi = async |Public(Call { hub, .. })| Reply::raw(hub.documents.asyncapi(&hub.site));
    let routes = [
        get("/llms.txt", ANYONE, move || future::ready(guide.clone()), "This hub, explained to an agent")
            .answers(200, Content::media("text/plain")),
        get("/openapi.json", ANYONE, openapi, "This document").gives::<Map<String, Value>>(),
        get("/asyncapi.json", ANYONE, asyncapi, "The frames and streams, in AsyncAPI").gives::<Map<String, Value>>(),
        get("/health", ANYONE, move || future::ready(Reply::of(&health)), "Whether the process answers")
            .answers(200, its_shape),
        get("/ready", ANYONE, ready, "Whether this node should be sent requests")
            .gives::<Ready>()
            .refuses(503, "It is stopping, or its store is away"),
        post(
            "/api/v1/tickets",
            ANY_TOKEN,
            ticket,
            "Trade a token for a ticket\nA ticket can go in a URL. It opens streams for 15 minutes, and does nothing else.",
        )
        .gives::<Ticket>()
        .stores_nothing(),
    ];
    Api::new("hub", "The hub itself", (), routes)
}

/// Takes no [`Call`], because a balancer's probe must not be rate-limited.
async fn ready(arrival: axum::Extension<Arrival>) -> Result<Reply, Refusal> {
    if arrival.hub.closing.is_cancelled() {
        return Err(Refusal::unavailable("restarting", "the hub is stopping"));
    }
    arrival.hub.store.log.ping().await?;
    Ok(Reply::of(&Ready { status: "ready" }))
}

async fn ticket(call: Call) -> Result<Reply, Refusal> {
    let (ticket, expires_at) = call.hub.authenticator.issue_ticket(call.who(), call.now());
    Ok(Reply::of(&Ticket { expires_at, ticket }))
}

pub async fn no_route(uri: Uri) -> Refusal {
    Refusal::not_found(
        "no_route",
        format!("there is no route {:.200}; /llms.txt explains this hub", uri.path()),
    )
}

pub async fn wrong_method(method: Method, uri: Uri) -> Refusal {
    let message = format!("{:.200} does not take {:.20}", uri.path(), method.as_str());
    Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", message)
}

//! The routes about the hub itself.

use axum::{
    Router,
    routing::{get, post},
};
use http::{Method, StatusCode, Uri};
use serde_json::{Value, json};

use super::{Call, Reply, Site, call::Arrival};
use crate::{access::Credential, refusal::Refusal, web};

pub fn routes(site: &Site, venue_guides: &[&str], health: Value) -> Router {
    let guide = site.fill(&[&[include_str!("llms.md")], venue_guides].concat().join("\n"));
    web::routes(guide.clone())
        .route("/llms.txt", get(move || std::future::ready(guide.clone())))
        .route("/health", get(move || std::future::ready(Reply::of(&health))))
        .route("/openapi.json", get(async |call: Call| Reply::raw(call.hub.documents.openapi.clone())))
        .route("/asyncapi.json", get(async |call: Call| Reply::raw(call.hub.documents.asyncapi.clone())))
        .route("/ready", get(ready))
        .route("/api/v1/tickets", post(ticket))
}

/// Takes no [`Call`], because a balancer's probe must not be rate-limited.
async fn ready(arrival: axum::Extension<Arrival>) -> Result<Reply, Refusal> {
    if arrival.hub.closing.is_cancelled() {
        return Err(Refusal::unavailable("restarting", "the hub is stopping"));
    }
    arrival.hub.store.log.ping().await?;
    Ok(Reply::of(&json!({ "status": "ready" })))
}

async fn ticket(call: Call) -> Result<Reply, Refusal> {
    if matches!(call.who(), Credential::Anonymous) {
        return Err(call.who().lacks("the token that the ticket stands for"));
    }
    let (ticket, expires_at) = call.hub.gate.issue_ticket(call.who(), call.now());
    Ok(Reply::of(&json!({ "ticket": ticket, "expires_at": expires_at })))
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

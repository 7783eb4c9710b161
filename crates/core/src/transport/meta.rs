//! The routes about the hub itself.

use serde_json::{Map, Value};
use tidewire_protocol::Timestamp;

use super::{
    Call, Reply,
    api::{Anyone, Api, Content, Probe, SignedIn, State, Text, get, post},
};
use crate::{Refusal, Result, shapes};

shapes! {
    Serialize "snake_case";
    Up { #[schemars(extend("const" = "up"))] status: &'static str }
    Ready { #[schemars(extend("const" = "ready"))] status: &'static str }
    Ticket { expires_at: Timestamp, ticket: String }
}

/// One of the `venues` may answer `/health` in the hub's place, for clients that expect more of it.
pub fn api(guide: String, venues: &Api) -> Api {
    let openapi = async |_: Anyone, Call { hub, .. }| Ok(Reply::encoded(hub.documents.openapi(&hub.site)));
    let asyncapi = async |_: Anyone, Call { hub, .. }| Ok(Reply::encoded(hub.documents.asyncapi(&hub.site)));
    let document = Content::of::<Map<String, Value>>;
    let mut routes = vec![
        get(
            "/llms.txt",
            async |_: Probe, State(guide), _: Call| Ok(Text::plain(guide)),
            "This hub, explained to an agent",
        ),
        get("/openapi.json", openapi, "This document").answers(200, document()),
        get("/asyncapi.json", asyncapi, "The frames and streams, in AsyncAPI").answers(200, document()),
        get("/ready", ready, "Whether this node should be sent requests")
            .refuses(503, "It is stopping, or its store is away"),
        post(
            "/api/v1/tickets",
            ticket,
            "Trade a token for a ticket\nA ticket can go in a URL. It opens streams for 15 minutes, and does nothing else.",
        ),
    ];
    if !venues.serves("/health") {
        routes.push(get(
            "/health",
            async |_: Probe, _: Call| Ok(Up { status: "up" }),
            "Whether the process answers",
        ));
    }
    Api::new("hub", "The hub itself", guide, routes)
}

async fn ready(_: Probe, Call { hub, .. }: Call) -> Result<Ready> {
    if hub.closing.is_cancelled() {
        return Err(Refusal::unavailable("restarting", "the hub is stopping"));
    }
    hub.store.log.ping().await?;
    Ok(Ready { status: "ready" })
}

async fn ticket(_: SignedIn, call: Call) -> Result<Ticket> {
    let (ticket, expires_at) = call.hub.authenticator.issue_ticket(call.who(), call.now());
    Ok(Ticket { expires_at, ticket })
}

//! `/ws`: any number of streams, and calls, on one WebSocket.

mod frames;
mod reader;
mod session;

use axum::response::{IntoResponse, Response};
use http::{
    StatusCode,
    header::{CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION, UPGRADE},
};
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;

use self::session::Session;
use super::{Call, listener::Takeover};
use crate::{fanout::Link, refusal::Refusal};

pub async fn upgrade(call: Call) -> Result<Response, Refusal> {
    call.require_http()?;
    let headers = &call.parts.headers;
    let is = |name, wanted: &str| {
        headers.get(name).is_some_and(|value| value.as_bytes().eq_ignore_ascii_case(wanted.as_bytes()))
    };
    let key = headers
        .get(SEC_WEBSOCKET_KEY)
        .filter(|_| is(UPGRADE, "websocket") && is(SEC_WEBSOCKET_VERSION, "13"));
    let Some(accept) = key.map(|key| derive_accept_key(key.as_bytes())) else {
        let message = "/ws takes a WebSocket (version 13); with plain HTTP, use /sse or /poll. \
                       A proxy in front must pass the Upgrade header on";
        let refusal = Refusal::new(StatusCode::UPGRADE_REQUIRED, "upgrade_required", message);
        return Ok(([(UPGRADE, "websocket"), (SEC_WEBSOCKET_VERSION, "13")], refusal).into_response());
    };
    let Call { hub, caller, .. } = call;
    let takeover = Takeover::new(Link::new(&hub.writers), |link, mut incoming| {
        // An `async fn` that owned these would hold two copies of each.
        let session = Session::new(hub, caller, link);
        async move { session.run(&mut incoming).await }
    });
    let headers = [(CONNECTION, "Upgrade"), (UPGRADE, "websocket"), (SEC_WEBSOCKET_ACCEPT, &accept)];
    Ok((StatusCode::SWITCHING_PROTOCOLS, headers, takeover).into_response())
}

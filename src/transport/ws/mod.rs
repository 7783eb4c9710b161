//! `/ws`: any number of streams, and calls, on one WebSocket.

mod frames;
mod reader;
mod session;

use axum::response::{IntoResponse, Response};
use http::{
    Request, StatusCode,
    header::{CONNECTION, SEC_WEBSOCKET_VERSION, UPGRADE},
};
use tokio_tungstenite::tungstenite::handshake::server::create_response;

use self::session::Session;
use super::{Call, listener::Takeover};
use crate::{fanout::Link, refusal::Refusal};

pub async fn upgrade(call: Call) -> Result<Response, Refusal> {
    call.require_http()?;
    let Call { hub, caller, parts, .. } = call;
    let Ok(accepted) = create_response(&Request::from_parts(parts, ())) else {
        let message = "/ws takes a WebSocket handshake (version 13); with plain HTTP, use /sse or /poll. \
                       A proxy in front must use HTTP/1.1, and pass the Upgrade and Connection headers on";
        let refusal = Refusal::new(StatusCode::UPGRADE_REQUIRED, "upgrade_required", message);
        let headers = [(CONNECTION, "Upgrade"), (UPGRADE, "websocket"), (SEC_WEBSOCKET_VERSION, "13")];
        return Ok((headers, refusal).into_response());
    };
    let takeover = Takeover::new(Link::new(&hub.writers), |link, mut incoming| {
        // An `async fn` that owned these would hold two copies of each.
        let session = Session::new(hub, caller, link);
        async move { session.run(&mut incoming).await }
    });
    Ok((accepted, takeover).into_response())
}

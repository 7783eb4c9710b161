//! `/ws`: any number of streams, and calls, on one WebSocket.

mod frames;
mod reader;
mod session;

use axum::response::{IntoResponse, Response};
use http::{
    HeaderMap, Request, StatusCode,
    header::{CONNECTION, SEC_WEBSOCKET_PROTOCOL, SEC_WEBSOCKET_VERSION, UPGRADE},
};
use tokio_tungstenite::tungstenite::handshake::server::create_response;

use self::session::Session;
use super::{Call, listener::Takeover};
use crate::{fanout::Link, refusal::Refusal};

/// Both mean the frames that a socket gets anyway.
const SUBPROTOCOLS: [&str; 2] = ["tidewire", "json"];

pub async fn upgrade(call: Call) -> Result<Response, Refusal> {
    call.require_http()?;
    let Call { hub, caller, parts, .. } = call;
    let subprotocol = subprotocol(&parts.headers).map(|name| [(SEC_WEBSOCKET_PROTOCOL, name.to_owned())]);
    let Ok(accepted) = create_response(&Request::from_parts(parts, ())) else {
        let message = "/ws takes a WebSocket handshake (version 13); with plain HTTP, use /sse or /poll. \
                       A proxy in front must use HTTP/1.1, and pass the Upgrade and Connection headers on";
        let refusal = Refusal::new(StatusCode::UPGRADE_REQUIRED, "upgrade_required", message);
        let headers = [(CONNECTION, "Upgrade"), (UPGRADE, "websocket"), (SEC_WEBSOCKET_VERSION, "13")];
        return Ok((headers, refusal).into_response());
    };
    let takeover = Takeover::new(Link::new(&hub.writers), |link, mut incoming| {
        // An `async fn` that owned these would hold two copies of each.
        let session = Session::new(hub, caller, link, std::mem::take(&mut incoming.place));
        async move { session.run(&mut incoming).await }
    });
    Ok((accepted, subprotocol, takeover).into_response())
}

/// The first that the client offers and the hub speaks, as the client spelt it. A browser that offered some
/// drops a socket that agrees to none.
fn subprotocol(headers: &HeaderMap) -> Option<&str> {
    let lines = headers.get_all(SEC_WEBSOCKET_PROTOCOL).into_iter().filter_map(|line| line.to_str().ok());
    let mut offers = lines.flat_map(|line| line.split(',')).map(str::trim);
    offers.find(|offer| SUBPROTOCOLS.iter().any(|name| offer.eq_ignore_ascii_case(name)))
}

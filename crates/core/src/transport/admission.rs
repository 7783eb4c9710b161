//! The steps between a request and its handler. The hub finds who is asking, the route's
//! [`Access`](super::api::Access) counts and checks the request, and only then is the body read.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use super::{
    Call, Hub,
    api::{Endpoint, Tokens},
    body::{self, Sender, Unread},
    caller::{Caller, Peer},
    connections::HttpConnection,
    gzip,
    request::{Head, Via},
    router::Params,
};
use crate::{
    Refusal, Result,
    access::{Allowance, TokenError, WhenBusy},
};

/// A request whose route has yet to let it in.
pub struct Admission {
    body: Unread,
    /// Who it came from, whatever key its route then finds in it.
    sender: Sender,
    connection: Option<Arc<HttpConnection>>,
}

impl Admission {
    pub async fn begin(
        hub: &Arc<Hub>,
        endpoint: &Arc<Endpoint>,
        head: &Arc<Head>,
        params: Params,
        body: Unread,
        via: &Via,
    ) -> Result<(Self, Call)> {
        let tokens = endpoint.operation.tokens;
        let (mut caller, turn, connection) = match via {
            Via::Socket(caller, turn) => (caller.clone(), Some(turn.clone()), None),
            Via::Http(connection) => {
                let peer = Peer::new(&hub.site, connection.ip(), &head.headers);
                (Box::pin(identify(hub, peer, head, tokens)).await?.into(), None, Some(connection.clone()))
            }
        };
        if tokens == Tokens::OrTicket
            && let Some(ticket) = head.query_value("ticket")?
        {
            caller = Box::pin(Caller::with_ticket(hub, caller.peer, &ticket)).await?.into();
        }
        let admission = Self { body, sender: Sender::of(&caller, hub.limits()), connection };
        let (hub, endpoint, head) = (hub.clone(), endpoint.clone(), head.clone());
        let call =
            Call { hub, endpoint, head, params, caller, turn, body: Bytes::new(), upload: Mutex::default() };
        Ok((admission, call))
    }

    /// The caller may use the route.
    pub async fn finish(self, call: &mut Call) -> Result<()> {
        let operation = &call.endpoint.operation;
        if operation.needs_http && self.connection.is_none() {
            let message = "this route is no JSON call; use HTTP, or `subscribe` for a stream";
            return Err(Refusal::invalid("not_callable", message));
        }
        if let Some(connection) = self.connection.filter(|_| operation.tokens != Tokens::Unread) {
            connection.serve(self.sender.holder)?;
        }
        match self.body {
            Unread::Arriving(body) if operation.streams_body => *call.upload.get_mut() = Some(body),
            _ if call.is_read() => {
                if let Some(turn) = &call.turn {
                    turn.after_earlier_writes().await;
                }
            }
            Unread::Whole(body) => {
                call.body = call.hub.incoming.take(self.sender.holder, body.len())?.attach_to(body);
            }
            Unread::Arriving(body) => {
                let reading = async {
                    let body = body::whole(body, self.sender, &call.hub).await?;
                    gzip::decompress(body, &call.head, self.sender, &call.hub).await
                };
                call.body = Box::pin(call.while_admitted(reading)).await?;
            }
        }
        Ok(())
    }
}

async fn identify(hub: &Hub, peer: Peer, head: &Head, tokens: Tokens) -> Result<Caller> {
    if tokens == Tokens::Unread {
        return Ok(Caller::anonymous(hub, peer));
    }
    // A store that is away says nothing about the token, and a banned member should hear why.
    let says_why = |refusal: &Refusal| {
        refusal.status.is_server_error() || matches!(refusal.reason(), Some(TokenError::Banned(_)))
    };
    match Caller::from_headers(hub, peer, &head.headers).await {
        Err(refusal) if tokens == Tokens::WrongIsNone && !says_why(&refusal) => {
            Ok(Caller::anonymous(hub, peer))
        }
        identified => identified,
    }
}

impl Call {
    /// Counts the request against `allowance`, or else against `--requests-per-second`.
    pub async fn count_request(&self, allowance: Option<Allowance>) -> Result<()> {
        self.hub.store.unread.check(self.holder())?;
        let when_busy = if self.is_read() { WhenBusy::Refuse } else { self.when_busy() };
        self.hub.rates.request(allowance, self.who(), self.address(), when_busy).await
    }
}

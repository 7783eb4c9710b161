//! Reaching a hub without a network, for simulations.

use std::{
    any::Any,
    net::{IpAddr, Ipv4Addr},
    sync::Arc,
};

use axum_core::{body::Body, response::Response};
use http::Request;
use tokio::io::{DuplexStream, duplex, split};

use super::{
    Hub,
    listener::{ReadHalf, Socket, connect},
    request,
};
use crate::{
    fanout::WriteHalf,
    space::{Spaces, StateMachine},
};

const CLIENT: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

impl Socket for DuplexStream {
    fn halves(self) -> (ReadHalf, WriteHalf) {
        let (read, write) = split(self);
        (Box::pin(read), WriteHalf::wrapped(write))
    }
}

impl Hub {
    /// Answers one request, as if it had come over HTTP from this machine.
    pub async fn answer(self: &Arc<Self>, request: Request<Body>) -> Response {
        self.route(request::Request::over_http(request, self.connections.add(CLIENT))).await.into_http()
    }

    /// A connection that holds `room` unread bytes each way.
    pub fn dial(self: &Arc<Self>, room: usize) -> DuplexStream {
        let (theirs, ours) = duplex(room);
        self.tasks.spawn(connect(self.clone(), ours, self.connections.add(CLIENT)));
        theirs
    }

    /// Takes a jump of the store's clock for time that this node has lived through.
    pub fn live_through_leap(&self) {
        self.store.uptime.live_through(self.store.log.now());
    }

    /// The spaces of a venue that was mounted with redaction.
    pub fn spaces<V: StateMachine>(&self) -> &Arc<Spaces<V>> {
        (&*self.erasers[V::NAME] as &dyn Any).downcast_ref().expect("one venue has each name")
    }
}

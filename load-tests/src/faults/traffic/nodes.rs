//! Plain requests and WebSockets to the nodes of a hub.

use std::{net::SocketAddr, time::Duration};

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use futures::StreamExt;
use http_body_util::{BodyExt, Full};
use hyper::{Request, Response, body::Incoming, header::AUTHORIZATION, http::request::Builder};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use rand::{RngExt, rngs::StdRng};
use tokio::net::TcpStream;
use tokio_tungstenite::{WebSocketStream, client_async};
use tungstenite::{Message, Utf8Bytes, client::IntoClientRequest};

/// Shorter than the hub's own, and so short that idle connections do not pass for a leak.
const IDLE: Duration = Duration::from_secs(2);

pub type Socket = WebSocketStream<TcpStream>;

pub struct Nodes {
    addresses: Vec<SocketAddr>,
    http: Client<HttpConnector, Full<Bytes>>,
}

impl Nodes {
    pub fn new(addresses: Vec<SocketAddr>) -> Self {
        let mut http = Client::builder(TokioExecutor::new());
        Self { addresses, http: http.pool_timer(TokioTimer::new()).pool_idle_timeout(IDLE).build_http() }
    }

    /// It may be down.
    pub fn any(&self, dice: &mut StdRng) -> SocketAddr {
        self.nth(dice.random_range(0..self.addresses.len()))
    }

    pub fn nth(&self, number: usize) -> SocketAddr {
        self.addresses[number % self.addresses.len()]
    }

    pub async fn send(&self, request: Builder, body: String) -> Result<Response<Incoming>> {
        Ok(self.http.request(request.body(body.into())?).await?)
    }
}

/// A GET, unless it is given another method.
pub fn request(node: SocketAddr, path: &str, token: Option<&str>) -> Builder {
    let request = Request::builder().uri(format!("http://{node}{path}"));
    token.into_iter().fold(request, |request, token| request.header(AUTHORIZATION, format!("Bearer {token}")))
}

pub async fn body(response: Response<Incoming>) -> Result<Bytes> {
    Ok(response.collect().await?.to_bytes())
}

pub async fn dial(node: SocketAddr, token: Option<&str>) -> Result<Socket> {
    let mut request = format!("ws://{node}/ws").into_client_request()?;
    if let Some(token) = token {
        request.headers_mut().insert(AUTHORIZATION, format!("Bearer {token}").parse()?);
    }
    Ok(client_async(request, TcpStream::connect(node).await?).await?.0)
}

/// The next text message. Pings are answered on the way.
pub async fn receive(socket: &mut Socket) -> Result<Utf8Bytes> {
    loop {
        match socket.next().await.context("the socket ended")?? {
            Message::Text(text) => return Ok(text),
            Message::Close(frame) => bail!("the hub closed the socket: {frame:?}"),
            _ => {}
        }
    }
}

//! A client with a browser's token that takes all it can of one node, and holds on to it.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpStream},
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tungstenite::{Message, WebSocket, client::IntoClientRequest};

use super::traffic::PATIENCE;
use crate::server::{Contender, IdempotencyKey};

/// Below the defaults, so that a few seconds would be enough to use each of them up.
pub const LIMITS: [&str; 8] = [
    "--max-loaded-spaces",
    "500",
    "--max-token-connections",
    "300",
    "--max-incoming-bytes",
    "64MiB",
    "--max-outgoing-bytes",
    "128MiB",
];
/// Each of these is past its limit.
const NAMES: usize = 600;
const STREAMS: usize = 400;
const UNREAD_ANSWERS: usize = 150;
const UNFINISHED_BODIES: usize = 32;
const BODY_BYTES: usize = 8 << 20;
const LARGE_EVENT_BYTES: usize = 1_000_000;

/// Dropping it lets go.
pub struct Greed {
    node: SocketAddr,
    _socket: WebSocket<TcpStream>,
    _requests: Vec<Request>,
}

impl Greed {
    /// Fails unless the node refuses it some of each thing.
    pub fn take_all(node: SocketAddr, round: usize) -> Result<Self> {
        // The last round's spaces may still be loaded, and count against its `sub`.
        let token = mint(node, json!({ "sub": format!("greedy-{round}"), "subscribe": ["*"] }))?;
        publish_large(node, Contender::HUB_ADMIN_TOKEN, "large")?;
        let socket = follow_made_up_names(node, &token, round)?;

        let mut requests = Vec::new();
        let mut flood = |what: &str, count, line: &str, length, refusal: &str| {
            let mut refused = 0;
            for _ in 0..count {
                let mut request = Request::send(node, &token, line, length, b"")?;
                if request.beginning()?.contains(refusal) {
                    refused += 1;
                } else {
                    requests.push(request);
                }
            }
            ensure!(refused > 0, "the greedy client was refused none of its {count} {what}");
            Ok(())
        };
        flood(
            "unfinished bodies",
            UNFINISHED_BODIES,
            "POST /api/v1/channels/large/events",
            BODY_BYTES,
            " 403 ",
        )?;
        flood("streams", STREAMS, &format!("GET /sse?stream=channel:made-up.{round}.0"), 0, "\"error\"")?;
        flood("unread answers", UNREAD_ANSWERS, "GET /history?stream=channel:large&limit=1", 0, " 429 ")?;
        Ok(Self { node, _socket: socket, _requests: requests })
    }

    /// Fails unless another client still gets some of each.
    pub fn check_others(&self, round: usize) -> Result<()> {
        let token = mint(self.node, json!({ "sub": "modest", "subscribe": ["*"], "publish": ["*"] }))?;
        let channel = format!("modest.{round}");
        publish_large(self.node, &token, &channel)?;
        for route in ["poll", "history"] {
            Request::send(self.node, &token, &format!("GET /{route}?stream=channel:{channel}"), 0, b"")?
                .body()?;
        }
        Request::send(self.node, &token, "GET /ready", 0, b"")?.body().map(drop)
    }
}

fn follow_made_up_names(node: SocketAddr, token: &str, round: usize) -> Result<WebSocket<TcpStream>> {
    let mut request = format!("ws://{node}/ws").into_client_request()?;
    request.headers_mut().insert("authorization", format!("Bearer {token}").parse()?);
    let (mut socket, _) = tungstenite::client(request, connect(node)?)?;
    socket.read()?;
    let mut refused = 0;
    for number in 0..NAMES {
        let frame = json!({ "type": "subscribe", "stream": format!("channel:made-up.{round}.{number}") });
        socket.send(Message::text(frame.to_string()))?;
        let answer = loop {
            if let Message::Text(text) = socket.read()? {
                break text;
            }
        };
        refused += usize::from(answer.contains("share_exceeded"));
    }
    ensure!(refused > 0, "the greedy client was refused none of its {NAMES} made-up names");
    Ok(socket)
}

fn mint(node: SocketAddr, claims: Value) -> Result<String> {
    let answer: Value =
        serde_json::from_str(&post(node, Contender::HUB_ADMIN_TOKEN, "channel-tokens", &claims)?)?;
    Ok(answer["token"].as_str().context("no token was minted")?.into())
}

fn publish_large(node: SocketAddr, token: &str, channel: &str) -> Result<()> {
    let event = json!({ "data": "x".repeat(LARGE_EVENT_BYTES) });
    post(node, token, &format!("channels/{channel}/events"), &event).map(drop)
}

fn post(node: SocketAddr, token: &str, path: &str, body: &Value) -> Result<String> {
    let body = body.to_string();
    Request::send(node, token, &format!("POST /api/v1/{path}"), body.len(), body.as_bytes())?.body()
}

fn connect(node: SocketAddr) -> Result<TcpStream> {
    let socket = TcpStream::connect_timeout(&node, PATIENCE)?;
    socket.set_read_timeout(Some(PATIENCE))?;
    Ok(socket)
}

struct Request(BufReader<TcpStream>);

impl Request {
    /// It announces `length` bytes of body, whatever it sends.
    fn send(node: SocketAddr, token: &str, line: &str, length: usize, body: &[u8]) -> Result<Self> {
        let key = if line.starts_with("POST ") {
            format!("Idempotency-Key: {}\r\n", IdempotencyKey::random())
        } else {
            String::new()
        };
        let head = format!(
            "{line} HTTP/1.1\r\nHost: hub\r\nConnection: close\r\nAuthorization: Bearer {token}\r\n\
             {key}Content-Length: {length}\r\n\r\n"
        );
        let mut socket = connect(node)?;
        socket.write_all(&[head.as_bytes(), body].concat())?;
        Ok(Self(BufReader::new(socket)))
    }

    /// The first bytes of the answer.
    fn beginning(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(self.0.fill_buf()?).into())
    }

    /// The body of a 200.
    fn body(mut self) -> Result<String> {
        let mut answer = String::new();
        self.0.read_to_string(&mut answer)?;
        let body = answer.split_once("\r\n\r\n").filter(|(head, _)| head.starts_with("HTTP/1.1 200"));
        body.map(|(_, body)| body.into())
            .with_context(|| format!("a modest client was answered {answer:.400}"))
    }
}

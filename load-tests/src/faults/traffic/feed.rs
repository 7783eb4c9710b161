//! The frames of one stream from one node, over any of the three transports.

use std::{net::SocketAddr, time::Duration};

use anyhow::{Context, Result, bail};
use futures::SinkExt;
use http_body_util::BodyExt;
use hyper::{Response, StatusCode, body::Incoming};
use serde::Deserialize;
use serde_json::{json, value::RawValue};
use tokio::time::sleep;
use tungstenite::Message;

use super::{
    Stream,
    nodes::{self, Nodes, Socket},
};

/// Without it, polls would be most of the load.
const BETWEEN_POLLS: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub enum Transport {
    WebSocket,
    Sse,
    Poll,
}

impl Transport {
    pub const ALL: [Self; 3] = [Self::WebSocket, Self::Sse, Self::Poll];

    pub fn name(self) -> &'static str {
        match self {
            Self::WebSocket => "WebSocket",
            Self::Sse => "SSE",
            Self::Poll => "long poll",
        }
    }
}

/// An answer that no fault excuses. Any other error only ends a connection.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Surprise(pub String);

/// What a follower asks for.
pub struct Wish<'a> {
    pub node: SocketAddr,
    pub stream: &'a Stream,
    pub cursor: Option<String>,
    pub max_replay: Option<u32>,
}

pub enum Feed<'a> {
    WebSocket(Box<Socket>),
    Sse { body: Incoming, unread: Vec<u8> },
    Poll { nodes: &'a Nodes, wish: Wish<'a> },
}

#[derive(Deserialize)]
struct Polled {
    frames: Vec<Box<RawValue>>,
    cursor: String,
}

impl<'a> Feed<'a> {
    pub async fn open(nodes: &'a Nodes, transport: Transport, wish: Wish<'a>) -> Result<Self> {
        Ok(match transport {
            Transport::WebSocket => {
                let Wish { node, stream, cursor, max_replay } = wish;
                let mut socket = nodes::dial(node, stream.token.as_deref()).await?;
                let subscribe = json!({ "type": "subscribe", "stream": stream.name, "cursor": cursor, "max_replay": max_replay });
                socket.send(Message::text(subscribe.to_string())).await?;
                Self::WebSocket(socket.into())
            }
            Transport::Sse => {
                Self::Sse { body: wish.get(nodes, "/sse").await?.into_body(), unread: Vec::new() }
            }
            Transport::Poll => Self::Poll { nodes, wish },
        })
    }

    /// The next frames, of which there may be none.
    pub async fn read(&mut self) -> Result<Vec<String>> {
        match self {
            Self::WebSocket(socket) => Ok(vec![nodes::receive(socket).await?.as_str().into()]),
            Self::Sse { body, unread } => {
                unread
                    .extend(body.frame().await.context("the stream ended")??.into_data().unwrap_or_default());
                // As in a browser, a block that the connection cuts short is no block.
                let whole = memchr::memmem::rfind(unread, b"\n\n").map_or(0, |end| end + 2);
                let blocks: Vec<_> = unread.drain(..whole).collect();
                let lines = String::from_utf8_lossy(&blocks);
                Ok(lines.lines().filter_map(|line| line.strip_prefix("data: ")).map(String::from).collect())
            }
            Self::Poll { nodes, wish } => {
                sleep(BETWEEN_POLLS).await;
                let body = nodes::body(wish.get(nodes, "/poll").await?).await?;
                let Polled { frames, cursor } = serde_json::from_slice(&body)
                    .map_err(|why| Surprise(format!("a malformed poll: {why}")))?;
                // The outer cursor does for a poll what `progress` does for a stream.
                let progress = json!({ "type": "progress", "cursor": cursor }).to_string();
                wish.cursor = Some(cursor);
                Ok(frames.iter().map(|frame| frame.get().into()).chain([progress]).collect())
            }
        }
    }
}

impl Wish<'_> {
    async fn get(&self, nodes: &Nodes, route: &str) -> Result<Response<Incoming>> {
        let Self { node, stream, cursor, max_replay } = self;
        let limit = max_replay.map(|max| format!("&max_replay={max}")).unwrap_or_default();
        let path =
            format!("{route}?stream={}&cursor={}{limit}", stream.name, cursor.as_deref().unwrap_or_default());
        let response =
            nodes.send(nodes::request(*node, &path, stream.token.as_deref()), String::new()).await?;
        match response.status() {
            StatusCode::OK => Ok(response),
            StatusCode::SERVICE_UNAVAILABLE => bail!("told to come back"),
            status => bail!(Surprise(format!("{path} answered {status}"))),
        }
    }
}

//! The frames of one connection to a hub, over any of the three transports and on any kind of socket.

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use futures::{SinkExt, StreamExt};
use http::{Request, Response, StatusCode, header::AUTHORIZATION};
use http_body_util::{BodyExt, Empty};
use hyper::{body::Incoming, client::conn::http1};
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use serde_json::{json, value::RawValue};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_tungstenite::{
    WebSocketStream, client_async_with_config,
    tungstenite::{Message, client::IntoClientRequest, protocol::WebSocketConfig},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transport {
    WebSocket,
    Sse,
    Poll,
}

impl Transport {
    pub const ALL: [Self; 3] = [Self::WebSocket, Self::Sse, Self::Poll];
    /// Those that hold a connection open.
    pub const STREAMING: [Self; 2] = [Self::WebSocket, Self::Sse];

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

#[derive(Clone, Debug, Default)]
pub struct Subscription {
    pub stream: String,
    pub cursor: Option<String>,
    pub max_replay: Option<u64>,
    /// What it is present with. A number needs no escaping in a query.
    pub presence: Option<u64>,
}

/// It reads only when asked, and answers pings only while it reads.
pub enum Feed<S> {
    WebSocket(Box<WebSocketStream<S>>),
    /// With the bytes that have arrived and are no whole event yet.
    Sse(Incoming, Vec<u8>),
    Poll(Http),
}

pub struct Http {
    connection: http1::SendRequest<Empty<Bytes>>,
    token: Option<String>,
    wanted: Subscription,
}

#[derive(Deserialize)]
struct Polled {
    frames: Vec<Box<RawValue>>,
    cursor: String,
}

impl<S: AsyncRead + AsyncWrite + Send + Unpin + 'static> Feed<S> {
    /// Only a WebSocket takes several subscriptions. It then signs in with a frame, as a page does.
    pub async fn open(
        socket: S,
        transport: Transport,
        token: Option<&str>,
        wanted: &[Subscription],
    ) -> Result<Self> {
        if transport == Transport::WebSocket {
            return subscribe(socket, token, wanted).await.map(|socket| Self::WebSocket(socket.into()));
        }
        let (connection, driver) = http1::handshake(TokioIo::new(socket)).await?;
        tokio::spawn(driver);
        let mut http = Http { connection, token: token.map(Into::into), wanted: wanted[0].clone() };
        Ok(match transport {
            Transport::Sse => Self::Sse(http.get("/sse", "").await?.into_body(), Vec::new()),
            _ => Self::Poll(http),
        })
    }

    /// The next frames, as they were sent. `poll_query` is added to a poll's, as in `&wait=0`.
    ///
    /// A poll's own cursor comes last, as the `progress` frame that it stands for.
    pub async fn read(&mut self, poll_query: &str) -> Result<Vec<String>> {
        match self {
            Self::WebSocket(socket) => loop {
                match socket.next().await.context("the socket ended")?? {
                    Message::Text(text) => return Ok(vec![text.as_str().into()]),
                    Message::Close(frame) => bail!("the hub closed the socket: {frame:?}"),
                    _ping => {}
                }
            },
            // As in a browser, an event that the connection cuts short is no event.
            Self::Sse(body, unread) => {
                let mut searched = 0;
                loop {
                    if let Some(end) = unread[searched..].windows(2).position(|pair| pair == b"\n\n") {
                        let event = String::from_utf8(unread.drain(..searched + end + 2).collect());
                        return Ok(vec![frame_in(&event.expect("an event stream is UTF-8"))]);
                    }
                    searched = unread.len().saturating_sub(1);
                    let piece = body.frame().await.context("the stream ended")??;
                    unread.extend_from_slice(&piece.into_data().unwrap_or_default());
                }
            }
            Self::Poll(http) => {
                let body = http.get("/poll", poll_query).await?.collect().await?.to_bytes();
                let Polled { frames, cursor } = serde_json::from_slice(&body)
                    .map_err(|why| Surprise(format!("a malformed poll: {why}")))?;
                let progress = json!({ "type": "progress", "stream": http.wanted.stream, "cursor": cursor });
                http.wanted.cursor = Some(cursor);
                Ok(frames.iter().map(|frame| frame.get().into()).chain([progress.to_string()]).collect())
            }
        }
    }
}

async fn subscribe<S: AsyncRead + AsyncWrite + Unpin>(
    socket: S,
    token: Option<&str>,
    wanted: &[Subscription],
) -> Result<WebSocketStream<S>> {
    let (mut upgrade, mut frames) = ("ws://localhost/ws".into_client_request()?, Vec::new());
    match (token, wanted) {
        (Some(token), [_]) => {
            drop(upgrade.headers_mut().insert(AUTHORIZATION, format!("Bearer {token}").parse()?))
        }
        (Some(token), _) => frames.push(json!({ "type": "auth", "token": token })),
        (None, _) => {}
    }
    for Subscription { stream, cursor, max_replay, presence } in wanted {
        let mut frame =
            json!({ "type": "subscribe", "stream": stream, "cursor": cursor, "max_replay": max_replay });
        presence.inspect(|&data| frame["presence"] = data.into());
        frames.push(frame);
    }
    // A small buffer, so that the hub notices a reader that is slow.
    let config = WebSocketConfig::default().read_buffer_size(4096);
    let (mut socket, _) = client_async_with_config(upgrade, socket, Some(config)).await?;
    for frame in frames {
        socket.send(Message::text(frame.to_string())).await?;
    }
    Ok(socket)
}

impl Http {
    async fn get(&mut self, route: &str, more: &str) -> Result<Response<Incoming>> {
        let Subscription { stream, cursor, max_replay, presence } = &self.wanted;
        let cursor = cursor.as_deref().unwrap_or_default();
        let [max_replay, presence] =
            [max_replay, presence].map(|number| number.map(|it| it.to_string()).unwrap_or_default());
        let path = format!(
            "{route}?stream={stream}&cursor={cursor}&max_replay={max_replay}&presence={presence}{more}"
        );
        let mut request = Request::get(&path).header("host", "localhost");
        if let Some(token) = &self.token {
            request = request.header(AUTHORIZATION, format!("Bearer {token}"));
        }
        self.connection.ready().await?;
        let response = self.connection.send_request(request.body(Empty::new())?).await?;
        match response.status() {
            StatusCode::OK => Ok(response),
            StatusCode::SERVICE_UNAVAILABLE => bail!("told to come back"),
            status => bail!(Surprise(format!("{path} answered {status}"))),
        }
    }
}

/// The one frame of an event, which must be written so that every common reader gets it.
fn frame_in(event: &str) -> String {
    let field = |name| Vec::from_iter(event.lines().filter_map(|line| line.strip_prefix(name)));
    assert!(field("event:").is_empty(), "`onmessage` would miss {event:?}");
    let [data] = field("data: ")[..] else { panic!("an event is one frame on one line, unlike {event:?}") };
    let frame: Cursored = serde_json::from_str(data).expect("a frame is JSON");
    assert_eq!(field("id: "), Vec::from_iter(frame.cursor), "the id is the frame's cursor");
    data.into()
}

#[derive(Deserialize)]
struct Cursored<'a> {
    cursor: Option<&'a str>,
}

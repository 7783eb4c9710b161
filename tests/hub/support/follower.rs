//! One stream over any of the three transports, so that a claim is written once for all of them.

use std::{collections::VecDeque, io::BufRead};

use anyhow::{Context, Result, bail, ensure};
use futures::{SinkExt, StreamExt};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpSocket, TcpStream},
};
use tokio_tungstenite::{
    WebSocketStream, client_async,
    tungstenite::{Message, client::IntoClientRequest},
};

use super::{Client, soon};

/// Left to itself the kernel buffers megabytes, and the hub would never notice a reader that is slow.
const RECEIVE_BUFFER: u32 = 64 << 10;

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
}

/// It reads only when asked, and answers pings only while it reads.
pub struct Follower {
    source: Source,
    unread: VecDeque<String>,
}

enum Source {
    WebSocket(Box<WebSocketStream<TcpStream>>),
    /// With the bytes that have arrived and are not yet read.
    Sse(BufReader<TcpStream>, VecDeque<u8>),
    Poll {
        client: Client,
        query: String,
        cursor: String,
    },
}

impl Follower {
    /// A follower that the hub has already answered.
    pub async fn open(client: &Client, transport: Transport, stream: &str, cursor: Option<&str>) -> Self {
        soon(Self::try_open(client, transport, stream, cursor, None)).await.unwrap()
    }

    pub async fn try_open(
        client: &Client,
        transport: Transport,
        stream: &str,
        cursor: Option<&str>,
        max_replay: Option<u64>,
    ) -> Result<Self> {
        let limit = max_replay.map(|max| format!("&max_replay={max}")).unwrap_or_default();
        let (query, from) = (format!("stream={stream}{limit}"), cursor.unwrap_or_default());
        let source = match transport {
            Transport::WebSocket => {
                let frame = json!({ "type": "subscribe", "stream": stream, "cursor": cursor, "max_replay": max_replay });
                Source::WebSocket(subscribe(client, frame).await?.into())
            }
            Transport::Sse => {
                Source::Sse(listen(client, &format!("/sse?{query}&cursor={from}")).await?, VecDeque::new())
            }
            Transport::Poll => Source::Poll { client: client.clone(), query, cursor: from.into() },
        };
        let mut this = Self { source, unread: VecDeque::new() };
        if transport != Transport::Poll {
            let hello: Value = serde_json::from_str(&this.try_next_text().await?)?;
            ensure!(hello["type"] == "hello", "expected hello, found {hello}");
        }
        this.unread = this.source.read(0).await?.into();
        Ok(this)
    }

    /// The next frame as it was sent, or why the connection ended.
    pub async fn try_next_text(&mut self) -> Result<String> {
        while self.unread.is_empty() {
            self.unread = self.source.read(25).await?.into();
        }
        Ok(self.unread.pop_front().unwrap())
    }

    pub async fn try_next(&mut self) -> Result<Value> {
        let text = self.try_next_text().await?;
        Ok(serde_json::from_str(&text).unwrap_or_else(|error| panic!("{error}: {text}")))
    }

    /// The next frame but for `progress`, and a `subscribed` without a snapshot, which a poll never sends.
    pub async fn next(&mut self) -> Value {
        soon(async {
            loop {
                let frame = self.try_next().await.unwrap();
                let resumed = frame["type"] == "subscribed" && frame.get("snapshot").is_none();
                if !resumed && frame["type"] != "progress" {
                    return frame;
                }
            }
        })
        .await
    }

    /// The `data` of the next frame, which must be an event.
    pub async fn data(&mut self) -> Value {
        let mut frame = self.next().await;
        assert_eq!(frame["type"], "event", "{frame}");
        frame["data"].take()
    }
}

impl Source {
    /// The next frames. Only a poll gives none, after `wait` seconds.
    async fn read(&mut self, wait: u32) -> Result<Vec<String>> {
        match self {
            Self::WebSocket(socket) => loop {
                match socket.next().await.context("the socket ended")?? {
                    Message::Text(text) => return Ok(vec![text.as_str().into()]),
                    Message::Close(frame) => bail!("the hub closed the socket: {frame:?}"),
                    _ping => {}
                }
            },
            Self::Sse(body, unread) => {
                let event = event(body, unread).await?;
                let block = Vec::from_iter(event.split('\n').filter(|&line| line != ": ping"));
                let field =
                    |name| block.iter().filter_map(|line| line.strip_prefix(name)).collect::<Vec<_>>();
                assert!(field("event:").is_empty(), "`onmessage` would miss {block:?}");
                let [data] = field("data: ")[..] else {
                    panic!("an event is one frame on one line, unlike {block:?}");
                };
                let frame: Cursored = serde_json::from_str(data).unwrap();
                assert_eq!(field("id: "), Vec::from_iter(frame.cursor), "the id is the frame's cursor");
                Ok(vec![data.into()])
            }
            Self::Poll { client, query, cursor } => {
                let request =
                    client.request(Method::GET, &format!("/poll?{query}&cursor={cursor}&wait={wait}"));
                let body = request.send().await?.error_for_status()?.text().await?;
                let answer: Polled = serde_json::from_str(&body).unwrap();
                *cursor = answer.cursor;
                Ok(answer.frames.iter().map(|frame| frame.get().into()).collect())
            }
        }
    }
}

#[derive(Deserialize)]
struct Cursored {
    cursor: Option<String>,
}

#[derive(Deserialize)]
struct Polled {
    frames: Vec<Box<RawValue>>,
    cursor: String,
}

async fn dial(client: &Client) -> Result<TcpStream> {
    let socket = TcpSocket::new_v4()?;
    socket.set_recv_buffer_size(RECEIVE_BUFFER)?;
    Ok(socket.connect(client.address.parse()?).await?)
}

async fn subscribe(client: &Client, frame: Value) -> Result<WebSocketStream<TcpStream>> {
    let mut request = format!("ws://{}/ws", client.address).into_client_request()?;
    if let Some(token) = &client.token {
        request.headers_mut().insert("authorization", format!("Bearer {token}").parse()?);
    }
    let (mut socket, _) = client_async(request, dial(client).await?).await?;
    socket.send(Message::text(frame.to_string())).await?;
    Ok(socket)
}

async fn listen(client: &Client, path: &str) -> Result<BufReader<TcpStream>> {
    let bearer = client.token.as_ref().map(|token| format!("Authorization: Bearer {token}\r\n"));
    let request =
        format!("GET {path} HTTP/1.1\r\nHost: {}\r\n{}\r\n", client.address, bearer.unwrap_or_default());
    let mut socket = BufReader::new(dial(client).await?);
    socket.write_all(request.as_bytes()).await?;
    let head = block(&mut socket).await?;
    ensure!(head[0].starts_with("HTTP/1.1 200"), "{}", head[0]);
    Ok(socket)
}

/// The text up to the next blank line. A proxy may join and split the hub's chunks anywhere.
async fn event(socket: &mut BufReader<TcpStream>, unread: &mut VecDeque<u8>) -> Result<String> {
    let mut text = Vec::new();
    loop {
        BufRead::read_until(unread, b'\n', &mut text)?;
        if let Some(event) = text.strip_suffix(b"\n\n") {
            return Ok(String::from_utf8(event.into()).unwrap());
        }
        if unread.is_empty() {
            *unread = chunk(socket).await?.into();
        }
    }
}

async fn chunk(socket: &mut BufReader<TcpStream>) -> Result<Vec<u8>> {
    let mut header = String::new();
    socket.read_line(&mut header).await?;
    let length = header.strip_suffix("\r\n").context("the stream was cut")?;
    let mut chunk = vec![0; usize::from_str_radix(length, 16).unwrap() + 2];
    socket.read_exact(&mut chunk).await?;
    ensure!(length != "0", "the stream ended");
    Ok(chunk.strip_suffix(b"\r\n").unwrap().into())
}

/// The lines up to a blank one.
async fn block(socket: &mut BufReader<TcpStream>) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    loop {
        let mut line = String::new();
        socket.read_line(&mut line).await?;
        ensure!(line.ends_with('\n'), "the stream ended");
        match line.trim_end_matches(['\r', '\n']) {
            "" => return Ok(lines),
            line => lines.push(line.into()),
        }
    }
}

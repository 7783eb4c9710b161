//! A client that follows streams by the protocol's one rule: it resumes from the last cursor that it was sent.
//!
//! It keeps hanging up, and comes back on any node and over any transport.

use std::{fmt::Write, ops::Range};

use futures::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream},
    time::sleep,
};
use tokio_tungstenite::{client_async_with_config, tungstenite::protocol::WebSocketConfig};

use super::{
    client::Client,
    dice,
    faults::Fault,
    story::{Heard, Moment, Watch},
};

struct Follower {
    client: Client,
    /// Its places in the story.
    watches: Range<usize>,
    connected: Moment,
    slow: bool,
}

impl Client {
    /// Follows the streams from now on. More than one share a WebSocket.
    pub fn follow(&self, streams: &[&str], never: &[&str]) {
        let watches = &mut self.world.story().watches;
        let first = watches.len();
        watches.extend(streams.iter().map(|&stream| Watch {
            token: self.token.clone(),
            stream: stream.into(),
            max_replay: dice::one_in(5).then_some(4),
            never: never.iter().map(|&text| text.into()).collect(),
            heard: Vec::new(),
        }));
        let follower =
            Follower { client: self.clone(), watches: first..watches.len(), connected: 0, slow: false };
        tokio::spawn(follower.run());
    }
}

impl Follower {
    async fn run(mut self) {
        let world = self.client.world.clone();
        loop {
            (self.connected, self.slow) = (world.story().now(), dice::one_in(3));
            let node = world.any_node().await;
            let dial = || node.hub.dial(*dice::pick(&[200, 2000, 100_000]));
            let connection = async {
                match dice::number(0..if self.watches.len() == 1 { 3 } else { 1 }) {
                    0 => self.over_websocket(dial()).await,
                    1 => self.over_sse(dial()).await,
                    _ => self.by_polling().await,
                }
            };
            let hang_up = async {
                dice::pause(0..20_000).await;
                if !world.is_storming() {
                    std::future::pending().await
                }
            };
            tokio::select! {
                biased;
                () = node.link.cut.cancelled() => {}
                () = hang_up => {}
                _ = connection => {}
            }
            let absent = world.is_storming() && dice::one_in(4);
            dice::pause(if absent { 0..8000 } else { 100..1500 }).await;
        }
    }

    /// The stream, cursor and `max_replay` with which each watch goes on.
    fn wishes(&self) -> Vec<Value> {
        let wish = |Watch { stream, max_replay, heard, .. }: &Watch| {
            let cursor = heard.iter().rev().find_map(|heard| heard.frame.get("cursor"));
            json!({ "stream": stream, "cursor": cursor, "max_replay": max_replay })
        };
        self.client.world.story().watches[self.watches.clone()].iter().map(wish).collect()
    }

    fn query(&self) -> String {
        let mut query = String::new();
        for (name, value) in
            self.wishes()[0].as_object().unwrap().iter().filter(|(_, value)| !value.is_null())
        {
            write!(query, "{name}={}&", value.to_string().trim_matches('"')).unwrap();
        }
        query
    }

    /// Returns `None` for a frame that ends the connection's use.
    async fn hear(&self, frame: Value) -> Option<()> {
        let world = &self.client.world;
        assert_ne!(frame["code"], "internal", "{frame}");
        match frame["type"].as_str()? {
            "hello" | "result" => return Some(()),
            "error" | "unsubscribed" => return None,
            _ => self.note(frame),
        }
        if self.slow && world.suffers(Fault::SlowFollowers) {
            sleep(dice::millis(0..1500)).await;
        }
        Some(())
    }

    fn note(&self, frame: Value) {
        let story = &mut *self.client.world.story();
        let at = story.now();
        let watch =
            story.watches[self.watches.clone()].iter_mut().find(|each| frame["stream"] == each.stream);
        watch.expect("a stream that was asked for").heard.push(Heard {
            connected: self.connected,
            at,
            frame,
        });
    }

    async fn over_websocket(&self, socket: DuplexStream) -> Option<()> {
        let config = WebSocketConfig::default().read_buffer_size(256);
        let (socket, _) = client_async_with_config("ws://hub/ws", socket, Some(config)).await.ok()?;
        let (mut sending, mut frames) = socket.split();
        let login = self.client.token.iter().map(|token| json!({ "type": "auth", "token": token }));
        let mut requests: Vec<_> = login.chain(self.wishes()).collect();
        for request in &mut requests {
            request.as_object_mut()?.entry("type").or_insert("subscribe".into());
            sending.send(request.to_string().into()).await.ok()?;
        }
        loop {
            let message = frames.next().await?.ok()?;
            if message.is_text() {
                self.hear(serde_json::from_slice(&message.into_data()).unwrap()).await?;
            }
        }
    }

    async fn over_sse(&self, socket: DuplexStream) -> Option<()> {
        let login: String = self
            .client
            .token
            .iter()
            .map(|token| ["authorization: Bearer ", token, "\r\n"].concat())
            .collect();
        let request =
            format!("GET /sse?{} HTTP/1.1\r\nhost: hub\r\nconnection: close\r\n{login}\r\n", self.query());
        let mut socket = BufReader::with_capacity(256, socket);
        socket.write_all(request.as_bytes()).await.ok()?;
        loop {
            let mut line = String::new();
            socket.read_line(&mut line).await.ok()?;
            if let Some(data) = line.strip_suffix('\n')?.strip_prefix("data:") {
                self.hear(serde_json::from_str(data).unwrap()).await?;
            }
        }
    }

    async fn by_polling(&self) -> Option<()> {
        loop {
            let route = format!("GET /poll?{}limit={}", self.query(), dice::pick(&[1, 3, 100]));
            let answer = self.client.send(&route, None, &Value::Null).await?.body;
            for frame in answer["frames"].as_array()? {
                self.hear(frame.clone()).await?;
            }
            self.note(json!({ "type": "progress", "stream": self.wishes()[0]["stream"], "cursor": answer["cursor"] }));
        }
    }
}

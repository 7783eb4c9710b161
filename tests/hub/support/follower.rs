//! One stream over any of the three transports, so that a claim is written once for all of them.

use std::collections::VecDeque;

use anyhow::{Result, ensure};
use serde_json::Value;
use tidewire_testkit::feed::{Feed, Subscription, Transport};
use tokio::net::{TcpSocket, TcpStream};

use super::{Client, soon};

/// Left to itself the kernel buffers megabytes, and the hub would never notice a reader that is slow.
const RECEIVE_BUFFER: u32 = 64 << 10;

/// It reads only when asked.
pub struct Follower {
    feed: Feed<TcpStream>,
    unread: VecDeque<String>,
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
        let wanted = Subscription {
            stream: stream.into(),
            cursor: cursor.map(Into::into),
            max_replay,
            presence: None,
        };
        Self::subscribe(client, transport, wanted).await
    }

    pub async fn subscribe(client: &Client, transport: Transport, wanted: Subscription) -> Result<Self> {
        let mut this = Self { feed: connect(client, transport, wanted).await?, unread: VecDeque::new() };
        if transport != Transport::Poll {
            let hello: Value = serde_json::from_str(&this.try_next_text().await?)?;
            ensure!(hello["type"] == "hello", "expected hello, found {hello}");
        }
        this.read("&wait=0").await?;
        Ok(this)
    }

    /// A poll's own cursor is no frame that the hub sent, so it is left out.
    async fn read(&mut self, poll_query: &str) -> Result<()> {
        self.unread = self.feed.read(poll_query).await?.into();
        if let Feed::Poll(_) = self.feed {
            self.unread.pop_back();
        }
        Ok(())
    }

    /// The next frame as it was sent, or why the connection ended.
    pub async fn try_next_text(&mut self) -> Result<String> {
        while self.unread.is_empty() {
            self.read("").await?;
        }
        Ok(self.unread.pop_front().unwrap())
    }

    pub async fn try_next(&mut self) -> Result<Value> {
        let text = self.try_next_text().await?;
        Ok(serde_json::from_str(&text).unwrap_or_else(|error| panic!("{error}: {text}")))
    }

    /// The next frame but for those that a poll never sends: `progress`, `caught_up`, and `subscribed` without a snapshot.
    pub async fn next(&mut self) -> Value {
        soon(async {
            loop {
                let frame = self.try_next().await.unwrap();
                let resumed = frame["type"] == "subscribed" && frame.get("snapshot").is_none();
                if !resumed && frame["type"] != "progress" && frame["type"] != "caught_up" {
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

pub async fn connect(client: &Client, transport: Transport, wanted: Subscription) -> Result<Feed<TcpStream>> {
    let socket = TcpSocket::new_v4()?;
    socket.set_recv_buffer_size(RECEIVE_BUFFER)?;
    Feed::open(socket.connect(client.address.parse()?).await?, transport, client.token.as_deref(), &[wanted])
        .await
}

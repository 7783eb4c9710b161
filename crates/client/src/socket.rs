//! One WebSocket to a hub, from the handshake until it fails. Trying again is its owner's job.

use std::time::Duration;

use futures::{FutureExt, SinkExt, StreamExt};
use http::{
    Response,
    header::{AUTHORIZATION, RETRY_AFTER},
};
use tidewire_protocol::{HubFrame, PROTOCOL, close};
use tokio::{
    net::TcpStream,
    time::{Instant, timeout},
};
use tokio_tungstenite::{
    MaybeTlsStream, WebSocketStream, connect_async_with_config,
    tungstenite::{
        self, Message, Utf8Bytes,
        client::IntoClientRequest,
        protocol::{CloseFrame, WebSocketConfig},
    },
};

use super::{Address, Error, Fault, error::is_untrusted, token::Token};

const HANDSHAKE: Duration = Duration::from_secs(5);
const MAX_MESSAGE_BYTES: usize = 64 << 20;
/// A socket is dead once this many of the hub's pings are missing.
const MISSED_PINGS: u32 = 3;

pub struct Socket {
    stream: Box<WebSocketStream<MaybeTlsStream<TcpStream>>>,
    /// What it is signed in with.
    pub token: Token,
    ping_interval: Duration,
    heard: Instant,
}

impl Socket {
    /// A socket that is signed in and has been greeted.
    pub async fn open(address: &Address, token: &Token) -> Result<Self, Fault> {
        let late = |_| Fault::Lost(format!("no answer within {HANDSHAKE:?}"));
        timeout(HANDSHAKE, Self::handshake(address, token.clone())).await.map_err(late)?
    }

    async fn handshake(address: &Address, token: Token) -> Result<Self, Fault> {
        let mut request = address.socket_url().into_client_request()?;
        request.headers_mut().extend(token.0.clone().map(|value| (AUTHORIZATION, value)));
        let max = Some(MAX_MESSAGE_BYTES);
        let config = WebSocketConfig::default().max_message_size(max).max_frame_size(max);
        let (stream, _) = Box::pin(connect_async_with_config(request, Some(config), true)).await?;
        let mut socket =
            Self { stream: Box::new(stream), token, ping_interval: HANDSHAKE, heard: Instant::now() };
        match parse(&socket.receive().await?)? {
            Some(HubFrame::Hello(hello)) if hello.protocol == PROTOCOL => {
                socket.ping_interval = Duration::from_secs(hello.ping_seconds.clamp(1, 3600));
                Ok(socket)
            }
            Some(HubFrame::Hello(hello)) => {
                let why = format!("it speaks protocol {}, and this program {PROTOCOL}", hello.protocol);
                Err(Error::Protocol(why).into())
            }
            Some(HubFrame::Error(error)) => Err(error.into()),
            _ => Err(Fault::lost("what answers there does not greet as a hub does")),
        }
    }

    /// Whether an idle socket is fit for use. A write to one that is closed would be left in doubt for nothing.
    pub fn is_fresh(&mut self) -> bool {
        // A socket that lies unread answers no pings, so the hub or a proxy may have dropped it without a word.
        self.heard.elapsed() < self.ping_interval && self.receive().now_or_never().is_none()
    }

    pub async fn send(&mut self, message: Utf8Bytes) -> Result<(), Fault> {
        Ok(self.stream.send(Message::Text(message)).await?)
    }

    /// The next text message. Pings are answered on the way.
    pub async fn receive(&mut self) -> Result<Utf8Bytes, Fault> {
        let silence = self.ping_interval * MISSED_PINGS;
        loop {
            let silent = |_| Fault::Lost(format!("the hub was silent for {silence:?}"));
            let message = timeout(silence, self.stream.next()).await.map_err(silent)?;
            self.heard = Instant::now();
            match message.transpose()? {
                Some(Message::Text(text)) => return Ok(text),
                Some(Message::Close(frame)) => return Err(closed(frame)),
                Some(_) => {}
                None => return Err(closed(None)),
            }
        }
    }
}

/// `None` is a frame of a later version, which is to be ignored.
pub fn parse(text: &str) -> Result<Option<HubFrame<'_>>, Error> {
    HubFrame::parse(text).map_err(|why| Error::Protocol(format!("{why:.400}")))
}

fn closed(frame: Option<CloseFrame>) -> Fault {
    let Some(CloseFrame { code, reason }) = frame else { return Fault::lost("the connection was closed") };
    let reason = if reason.is_empty() { "the hub closed the connection" } else { reason.as_str() };
    match code.into() {
        close::UNAUTHORIZED => Error::refused("unauthorized", reason).into(),
        close::TOO_LARGE => Error::refused("too_large", reason).into(),
        close::PROTOCOL_ERROR | close::NOT_UTF8 => Error::Protocol(reason.into()).into(),
        _ => Fault::lost(reason),
    }
}

fn refused_upgrade(response: &Response<Option<Vec<u8>>>) -> Fault {
    let status = response.status();
    let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    // The handshake keeps only as much of the body as arrived with the headers.
    match (response.body().as_deref().and_then(Error::in_body), status.as_u16()) {
        (Some(error), 429 | 500..) => Fault::busy(error, seconds),
        (None, 429 | 503) if seconds.is_some() => Fault::busy(status, seconds),
        (Some(error), 401 | 403 | 426) => error.into(),
        (None, 401 | 403) => Error::refused("unauthorized", format!("the hub answered {status}")).into(),
        // A proxy answers all sorts of things while the hub behind it is away.
        _ => Fault::Lost(format!("its /ws answered {status}")),
    }
}

impl From<tungstenite::Error> for Fault {
    fn from(error: tungstenite::Error) -> Self {
        use tungstenite::{Error::*, error::ProtocolError::ResetWithoutClosingHandshake};
        match error {
            Http(response) => refused_upgrade(&response),
            Capacity(why) => Error::Protocol(why.to_string()).into(),
            Protocol(ResetWithoutClosingHandshake) => closed(None),
            Io(why) if is_untrusted(&why) => Self::Untrusted(why.to_string()),
            Io(why) => Self::lost(why),
            other => Self::lost(other),
        }
    }
}

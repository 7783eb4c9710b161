//! The network between one node and Redis, which fails in ways that neither end is told of.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
    task::JoinSet,
    time::sleep,
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::support::RedisServer;

pub struct Link {
    pub url: String,
    state: Arc<Mutex<State>>,
    _accepting: AbortOnDropHandle<()>,
}

/// What the link has done so far.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    /// Connections that have subscribed to anything.
    pub subscribers: usize,
    pub swallowed_hints: usize,
    /// Connections whose requests were held back, and those of them that Redis has since answered.
    pub held: usize,
    pub answered_late: usize,
    pub lost_answers: usize,
}

#[derive(Default)]
struct State {
    tally: Tally,
    delay: Duration,
    swallows_hints: bool,
    swallows_messages: bool,
    /// This many of the first subscribers hear nothing at all.
    deafened: usize,
    hold: Option<(&'static str, CancellationToken)>,
    lose_answer_to: Option<&'static str>,
}

/// What one direction of a connection has learnt, for the other.
#[derive(Default)]
struct Marks {
    subscriber: Option<usize>,
    late: bool,
    doomed: bool,
}

impl Link {
    pub async fn to(redis: &RedisServer) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("redis://{}", listener.local_addr().unwrap());
        let state = Arc::<Mutex<State>>::default();
        let (port, shared) = (redis.port, state.clone());
        let accepting = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((node, _)) = listener.accept().await {
                connections.spawn(carry(node, port, shared.clone()));
            }
        });
        Self { url, state, _accepting: AbortOnDropHandle::new(accepting) }
    }

    pub fn tally(&self) -> Tally {
        self.state.lock().tally
    }

    /// Each way.
    pub fn delay(&self, delay: Duration) {
        self.state.lock().delay = delay;
    }

    /// Drops every hint. Heartbeats pass, so the node never notices.
    pub fn swallow_hints(&self) {
        self.state.lock().swallows_hints = true;
    }

    /// Drops every pub/sub message and nothing else, so that the connection still answers commands.
    pub fn swallow_messages(&self) {
        self.state.lock().swallows_messages = true;
    }

    /// The connections that have subscribed by now stay open, and carry nothing more from Redis.
    pub fn deafen_subscribers(&self) {
        let mut state = self.state.lock();
        state.deafened = state.tally.subscribers;
    }

    /// A request with this text in it waits, with all behind it, and outlives the node's end of the connection.
    pub fn hold(&self, text: &'static str) {
        self.state.lock().hold = Some((text, CancellationToken::new()));
    }

    /// Delivers what was held.
    pub fn release(&self) {
        self.state.lock().hold.take().unwrap().1.cancel();
    }

    /// The next request with this text in it reaches Redis, and its connection breaks in place of the answer.
    pub fn lose_answer_to(&self, text: &'static str) {
        self.state.lock().lose_answer_to = Some(text);
    }
}

async fn carry(mut node: TcpStream, port: u16, state: Arc<Mutex<State>>) -> io::Result<()> {
    let mut redis = TcpStream::connect(("127.0.0.1", port)).await?;
    node.set_nodelay(true)?;
    redis.set_nodelay(true)?;
    let ((from_node, to_node), (from_redis, mut to_redis)) = (node.split(), redis.split());
    let marks = Mutex::default();
    let outward = async {
        requests(from_node, &mut to_redis, &state, &marks).await.ok();
        to_redis.shutdown().await.ok();
        std::future::pending().await
    };
    tokio::select! {
        end = outward => end,
        end = answers(from_redis, to_node, &state, &marks) => end,
    }
}

async fn requests(
    node: ReadHalf<'_>,
    redis: &mut WriteHalf<'_>,
    state: &Mutex<State>,
    marks: &Mutex<Marks>,
) -> io::Result<()> {
    let mut node = Messages { socket: node, buffer: Vec::new() };
    loop {
        for request in node.next(state).await? {
            let hold = inspect_request(&request, &mut state.lock(), &mut marks.lock());
            if let Some(release) = hold {
                release.cancelled().await;
                marks.lock().late = true;
            }
            redis.write_all(&request).await?;
        }
    }
}

/// What the request must wait for, if anything.
fn inspect_request(request: &[u8], state: &mut State, marks: &mut Marks) -> Option<CancellationToken> {
    let request = String::from_utf8_lossy(request);
    if marks.subscriber.is_none() && request.contains("SSUBSCRIBE") {
        marks.subscriber = Some(state.tally.subscribers);
        state.tally.subscribers += 1;
    }
    marks.doomed |= state.lose_answer_to.take_if(|text| request.contains(*text)).is_some();
    let (_, release) = state.hold.as_ref().filter(|(text, _)| request.contains(text))?;
    state.tally.held += 1;
    Some(release.clone())
}

async fn answers(
    redis: ReadHalf<'_>,
    mut node: WriteHalf<'_>,
    state: &Mutex<State>,
    marks: &Mutex<Marks>,
) -> io::Result<()> {
    let mut redis = Messages { socket: redis, buffer: Vec::new() };
    loop {
        for answer in redis.next(state).await? {
            if marks.lock().doomed {
                state.lock().tally.lost_answers += 1;
                return Ok(());
            }
            if passes(&answer, &mut state.lock(), &mut marks.lock()) {
                // A node that has hung up must not cut short what is still on its way to Redis.
                node.write_all(&answer).await.ok();
            }
        }
    }
}

fn passes(answer: &[u8], state: &mut State, marks: &mut Marks) -> bool {
    state.tally.answered_late += usize::from(std::mem::take(&mut marks.late));
    let is_message = answer.starts_with(b">3\r\n$8\r\nsmessage\r\n");
    let is_hint = is_message && String::from_utf8_lossy(answer).contains("}:hints:");
    let deaf = marks.subscriber.is_some_and(|number| number < state.deafened);
    let swallowed = deaf || (is_hint && state.swallows_hints) || (is_message && state.swallows_messages);
    state.tally.swallowed_hints += usize::from(swallowed && is_hint);
    !swallowed
}

/// Cuts one direction of a connection into whole RESP values.
struct Messages<'a> {
    socket: ReadHalf<'a>,
    buffer: Vec<u8>,
}

impl Messages<'_> {
    /// Those that the next bytes complete, after the link's delay.
    async fn next(&mut self, state: &Mutex<State>) -> io::Result<Vec<Vec<u8>>> {
        self.buffer.reserve(256 << 10);
        if self.socket.read_buf(&mut self.buffer).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let delay = state.lock().delay;
        if !delay.is_zero() {
            sleep(delay).await;
        }
        let next = || Some(self.buffer.drain(..value_length(&self.buffer)?).collect());
        Ok(std::iter::from_fn(next).collect())
    }
}

/// The length of the first value, if all of it is there.
fn value_length(bytes: &[u8]) -> Option<usize> {
    let line = bytes.windows(2).position(|pair| pair == b"\r\n")?;
    let count = str::from_utf8(&bytes[1..line]).ok().and_then(|digits| digits.parse::<usize>().ok());
    let header = line + 2;
    let values = |count| (0..count).try_fold(header, |end, _| Some(end + value_length(&bytes[end..])?));
    match (bytes[0], count) {
        (b'$' | b'=' | b'!', Some(size)) => Some(header + size + 2).filter(|&end| end <= bytes.len()),
        (b'*' | b'~' | b'>', Some(count)) => values(count),
        (b'%', Some(pairs)) => values(2 * pairs),
        _ => Some(header),
    }
}

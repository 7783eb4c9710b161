//! A socket for pipelined calls to the hub, for work that has no schedule: setting up, filling, reading.

use std::{collections::BTreeMap, io::ErrorKind, net::SocketAddr, time::Instant};

use anyhow::{Result, bail};
use mio::{Events, Poll, Token};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{PATIENCE, READ_BUFFER_BYTES, TICK, socket::Socket};
use crate::{fault::Fault, server::Endpoint};

pub struct Caller {
    socket: Socket,
    poll: Poll,
    buffer: Vec<u8>,
}

#[derive(Deserialize)]
struct Frame<'a> {
    r#type: &'a str,
    id: Option<usize>,
    status: Option<u16>,
    #[serde(borrow)]
    body: Option<&'a RawValue>,
}

impl Caller {
    /// It answers pings only during [`Self::call`], so it must not be kept idle for long.
    pub fn connect(address: SocketAddr, endpoint: &Endpoint) -> Result<Self> {
        let (mut socket, poll) = (Socket::open(address, endpoint)?, Poll::new()?);
        socket.register(poll.registry(), Token(0))?;
        Ok(Self { socket, poll, buffer: vec![0; READ_BUFFER_BYTES] })
    }

    /// As [`Self::call`], and returns what `keep` makes of each answer, in the order of their ids.
    pub fn collect<T>(
        &mut self,
        count: usize,
        window: usize,
        frame: impl Fn(usize) -> Vec<u8>,
        keep: impl Fn(&str) -> Result<T, Fault>,
    ) -> Result<Vec<T>> {
        let mut kept = BTreeMap::new();
        self.call(count, window, frame, |id, body| keep(body).map(|one| drop(kept.insert(id, one))))?;
        Ok(kept.into_values().collect())
    }

    /// Sends the `frame` of each id below `count`, with up to `window` in flight, and hands the id and
    /// body of each answer to `check`. Any answer but one success for each call is a fault.
    pub fn call(
        &mut self,
        count: usize,
        window: usize,
        frame: impl Fn(usize) -> Vec<u8>,
        mut check: impl FnMut(usize, &str) -> Result<(), Fault>,
    ) -> Result<()> {
        let (mut awaited, mut answered) = (Vec::with_capacity(count), 0);
        let (mut events, mut deadline) = (Events::with_capacity(1), Instant::now() + PATIENCE);
        while answered < count {
            if Instant::now() > deadline {
                bail!(Fault::Overdue { missing: format!("{} answers", count - answered), waited: PATIENCE });
            }
            while self.socket.is_upgraded() && awaited.len() < count.min(answered + window) {
                self.socket.queue(&frame(awaited.len()));
                awaited.push(true);
            }
            self.socket.flush()?;
            let Some(bytes) = self.socket.read(&mut self.buffer)? else {
                match self.poll.poll(&mut events, Some(TICK)) {
                    Err(error) if error.kind() == ErrorKind::Interrupted => {}
                    polled => polled?,
                }
                continue;
            };
            self.socket.scan(bytes, |text| match serde_json::from_slice(text) {
                Ok(Frame { r#type: "result", id: Some(id), status: Some(200 | 201), body: Some(body) })
                    if awaited.get(id) == Some(&true) =>
                {
                    (awaited[id], answered, deadline) = (false, answered + 1, Instant::now() + PATIENCE);
                    check(id, body.get())
                }
                Ok(Frame { r#type: "result" | "error", .. }) | Err(_) => Err(Fault::unexpected(text)),
                Ok(_) => Ok(()),
            })?;
        }
        Ok(())
    }
}

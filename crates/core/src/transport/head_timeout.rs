//! Bounds how long a request's head may take to arrive.
//!
//! hyper has one timeout for that and for the quiet between requests. A balancer needs the second to be long,
//! and a client that sends a byte at a time must not have that long for its head.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    task::{Context, Poll},
    time::Duration,
};

use futures::FutureExt;
use smallvec::SmallVec;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    time::{Sleep, sleep},
};

/// Up to here, copying an answer's parts together costs less than a vectored write does.
const JOIN_BYTES: usize = 1024;

/// A socket whose reads fail once a head has taken too long, from the connection's start or the head's first byte.
pub struct HeadTimeout<'a, S> {
    pub socket: S,
    /// Set from the end of a head until its answer begins.
    is_answering: &'a AtomicBool,
    patience: Duration,
    timer: Option<Pin<Box<Sleep>>>,
}

impl<'a, S> HeadTimeout<'a, S> {
    pub fn new(socket: S, is_answering: &'a AtomicBool, patience: Duration) -> Self {
        Self { socket, is_answering, patience, timer: Some(Box::pin(sleep(patience))) }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for HeadTimeout<'_, S> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let read = Pin::new(&mut self.socket).poll_read(cx, buffer);
        if self.is_answering.load(Relaxed) {
            self.timer = None;
        } else if read.is_ready() && self.timer.is_none() {
            self.timer = Some(Box::pin(sleep(self.patience)));
        } else if read.is_pending()
            && self.timer.as_mut().is_some_and(|timer| timer.poll_unpin(cx).is_ready())
        {
            return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
        }
        read
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for HeadTimeout<'_, S> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        // What was read before an answer belonged to its request.
        self.timer = None;
        if slices.iter().map(|slice| slice.len()).sum::<usize>() > JOIN_BYTES {
            return Pin::new(&mut self.socket).poll_write_vectored(cx, slices);
        }
        let mut joined = SmallVec::<[u8; JOIN_BYTES]>::new();
        slices.iter().for_each(|slice| joined.extend_from_slice(slice));
        Pin::new(&mut self.socket).poll_write(cx, &joined)
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}

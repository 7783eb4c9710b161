//! The system calls that write to a socket, with or without TLS.

use std::{
    io::{self, IoSlice},
    os::fd::{AsRawFd, RawFd},
    pin::Pin,
    task::{Context, Poll},
};

use nix::sys::socket::{MsgFlags, send};
use tokio::{io::AsyncWrite, net::tcp::OwnedWriteHalf};

pub struct WriteHalf {
    stream: Pin<Box<dyn AsyncWrite + Send>>,
    /// Of a plain socket, which `stream` keeps open.
    descriptor: Option<RawFd>,
}

impl WriteHalf {
    pub fn plain(stream: OwnedWriteHalf) -> Self {
        Self { descriptor: Some(stream.as_ref().as_raw_fd()), stream: Box::pin(stream) }
    }

    /// For a stream that changes its bytes on the way, as TLS does.
    pub fn wrapped(stream: impl AsyncWrite + Send + 'static) -> Self {
        Self { descriptor: None, stream: Box::pin(stream) }
    }

    /// A socket nearly always has room, and asking tokio first takes three cache misses. If the kernel
    /// refuses, tokio tries again, and then waits or reports the error.
    pub(super) fn write(&mut self, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        match self.descriptor.map(|descriptor| send(descriptor, bytes, MsgFlags::empty())) {
            Some(Ok(count)) => Poll::Ready(Ok(count)),
            Some(Err(_)) | None => self.stream.as_mut().poll_write(cx, bytes),
        }
    }

    pub(super) fn write_vectored(&mut self, cx: &mut Context, slices: &[IoSlice]) -> Poll<io::Result<usize>> {
        self.stream.as_mut().poll_write_vectored(cx, slices)
    }

    pub fn shut_down(&mut self, cx: &mut Context) -> Poll<()> {
        self.stream.as_mut().poll_shutdown(cx).map(drop)
    }
}

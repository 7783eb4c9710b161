//! HTTPS and WSS: the certificate, the handshake, and a TLS stream as the fan-out needs it.

use std::{
    io::{self, IoSlice},
    path::{Path, PathBuf},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use anyhow::{Context as _, Result, anyhow, ensure};
use arc_swap::ArcSwap;
use http::StatusCode;
use rustls::{
    InconsistentKeys, ServerConfig,
    crypto::CryptoProvider,
    pki_types::{
        CertificateDer, PrivateKeyDer,
        pem::{self, PemObject},
    },
};
use tidewire_protocol::{ErrorBody, Problem};
use tokio::{
    io::{AsyncWrite, AsyncWriteExt},
    net::TcpStream,
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use crate::{json, metrics::Metrics};

/// The first byte of every TLS connection.
const HANDSHAKE_RECORD: u8 = 0x16;

/// A certificate with its key, which can be replaced while the hub serves.
pub struct Tls {
    cert: PathBuf,
    key: PathBuf,
    config: ArcSwap<ServerConfig>,
}

impl Tls {
    /// Reads them from two PEM files.
    pub fn load(cert: PathBuf, key: PathBuf) -> Result<Self> {
        let config = ArcSwap::new(configure(&cert, &key)?);
        Ok(Self { cert, key, config })
    }

    /// Reads both files again, for connections from now on. After an error the last pair stays in use.
    pub fn reload(&self) -> Result<()> {
        configure(&self.cert, &self.key).map(|config| self.config.store(config))
    }

    pub(super) async fn accept(
        &self,
        socket: TcpStream,
        metrics: &Metrics,
    ) -> io::Result<TlsStream<TcpStream>> {
        let mut first = [0];
        if socket.peek(&mut first).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if first != [HANDSHAKE_RECORD] {
            refuse_plain(socket, metrics).await?;
            return Err(io::Error::other("the client spoke plain HTTP"));
        }
        let accepted = TlsAcceptor::from(self.config.load_full()).accept(socket).await;
        accepted.inspect_err(|_| metrics.refused("tls_handshake"))
    }
}

fn configure(cert: &Path, key: &Path) -> Result<Arc<ServerConfig>> {
    let (in_cert, in_key) =
        (format!("--tls-cert {}", cert.display()), format!("--tls-key {}", key.display()));
    // The parser's own errors quote the line at fault, which may be part of a key.
    let explain = |error| match error {
        pem::Error::Io(error) => anyhow!(error),
        pem::Error::NoItemsFound => anyhow!("it holds no private key in PEM, or only an encrypted one"),
        _ => anyhow!("it is not valid PEM"),
    };
    let chain: Result<Vec<_>, _> = CertificateDer::pem_file_iter(cert).and_then(Iterator::collect);
    let chain = chain.map_err(explain).context(in_cert.clone())?;
    ensure!(!chain.is_empty(), "{in_cert}: it holds no certificate in PEM");
    let secret = PrivateKeyDer::from_pem_file(key).map_err(explain).context(in_key.clone())?;

    let provider = CryptoProvider::get_default().expect("`main` installs one").clone();
    let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let config = config.with_no_client_auth().with_single_cert(chain, secret);
    let mut config = config.map_err(|error| match error {
        rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch) => {
            anyhow!("{in_key} is not the key of the first certificate in {in_cert}")
        }
        rustls::Error::InvalidCertificate(why) => {
            anyhow!("{in_cert}: its first certificate is unusable: {why}")
        }
        other => anyhow!("{in_key}: {other}"),
    })?;
    config.alpn_protocols = vec![b"http/1.1".into()];
    Ok(Arc::new(config))
}

/// It does not redirect: a client that followed would go on sending its token in the clear first.
async fn refuse_plain(mut socket: TcpStream, metrics: &Metrics) -> io::Result<()> {
    let (code, message) = ("tls_required", "this port speaks TLS; use https:// or wss://");
    metrics.refused(code);
    let body = json::bytes(&ErrorBody {
        error: Problem { code: code.into(), message: message.into(), details: Default::default() },
    });
    let head = format!(
        "HTTP/1.1 {}\r\ncontent-type: application/json\r\ncontent-length: {}\r\nconnection: close\r\n\r\n",
        StatusCode::UPGRADE_REQUIRED,
        body.len()
    );
    socket.write_all(&[head.as_bytes(), &body].concat()).await?;
    socket.shutdown().await?;
    // Closing over unread bytes would reset the connection, and the client could lose the answer.
    tokio::io::copy(&mut socket, &mut tokio::io::sink()).await.map(drop)
}

/// Reports bytes as written only once they have left the writer's own buffer.
///
/// A writer loop never flushes, and takes a socket that is pending for a peer that is behind. rustls would
/// accept a last frame, keep it, and look idle. After `Pending` the same bytes must be offered again, as an
/// outbox does.
pub struct Unbuffered<W> {
    writer: W,
    /// What the writer has taken, and may still hold.
    taken: Option<usize>,
}

impl<W: AsyncWrite + Unpin> Unbuffered<W> {
    pub fn new(writer: W) -> Self {
        Self { writer, taken: None }
    }
}

impl<W: AsyncWrite + Unpin> AsyncWrite for Unbuffered<W> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        if self.taken.is_none() {
            self.taken = Some(ready!(Pin::new(&mut self.writer).poll_write_vectored(cx, slices))?);
        }
        ready!(self.as_mut().poll_flush(cx))?;
        Poll::Ready(Ok(self.taken.take().unwrap_or_default()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.writer).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.writer).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use tokio::io::{AsyncReadExt, BufWriter, duplex};

    use super::*;

    #[tokio::test]
    async fn a_write_is_pending_until_the_buffer_is_empty_and_goes_out_once() {
        let (near, mut far) = duplex(4);
        let (mut writer, mut heard) = (Unbuffered::new(BufWriter::new(near)), [0; 4]);
        assert!(writer.write(b"ebbtide").now_or_never().is_none());
        far.read_exact(&mut heard).await.unwrap();

        assert_eq!(writer.write(b"ebbtide, and more").await.unwrap(), 7);
        drop(writer);
        let mut heard = heard.to_vec();
        far.read_to_end(&mut heard).await.unwrap();
        assert_eq!(heard, b"ebbtide");
    }
}

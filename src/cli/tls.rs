//! The flags that turn TLS on, and reading the certificate again on SIGHUP.

use std::{convert::Infallible, future::pending, path::PathBuf, sync::Arc};

use anyhow::{Result, bail};
use clap::Args;
use tidewire_core::transport::Tls;
use tokio::signal::unix::{Signal, SignalKind, signal};

#[derive(Args)]
#[command(next_help_heading = "TLS")]
pub struct TlsOptions {
    /// Serve HTTPS and WSS with this certificate and its chain, as PEM; SIGHUP reads it again
    #[arg(long, value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// The key of that certificate, as PEM
    #[arg(long, value_name = "FILE")]
    tls_key: Option<PathBuf>,
}

/// A hub's certificate, if it has one. Without one, SIGHUP keeps its usual meaning.
pub struct Certificate(Option<(Arc<Tls>, Signal)>);

impl TlsOptions {
    pub fn is_on(&self) -> bool {
        self.tls_cert.is_some() || self.tls_key.is_some()
    }

    pub fn load(&self) -> Result<Certificate> {
        Ok(Certificate(match (self.tls_cert.clone(), self.tls_key.clone()) {
            (Some(cert), Some(key)) => Some((Tls::load(cert, key)?.into(), signal(SignalKind::hangup())?)),
            (None, None) => None,
            _ => bail!("--tls-cert and --tls-key go together"),
        }))
    }
}

impl Certificate {
    pub fn tls(&self) -> Option<Arc<Tls>> {
        self.0.as_ref().map(|(tls, _)| tls.clone())
    }

    pub async fn keep_renewed(self) -> Infallible {
        if let Some((tls, mut hangups)) = self.0 {
            while hangups.recv().await.is_some() {
                match tls.reload() {
                    Ok(()) => tracing::info!("the certificate was read again"),
                    Err(error) => {
                        tracing::error!(error = format!("{error:#}"), "the old certificate stays in use")
                    }
                }
            }
        }
        pending().await
    }
}

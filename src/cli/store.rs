//! The flags that choose a store, and opening it.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use tidewire_log::{
    ClientTlsConfig, Embedded, EmbeddedError, Log, Redis, RedisUrl, Requirement, TlsCertificates, Unfinished,
};

#[derive(Args)]
#[command(next_help_heading = "Store")]
pub struct StoreOptions {
    /// The directory of the embedded store
    #[arg(long, value_name = "DIR", default_value = "./tidewire-data")]
    data: Option<PathBuf>,
    /// Share one log with other nodes instead: redis://HOST:PORT, redis+sentinel://HOST:PORT,…/SERVICE or
    /// redis+cluster://HOST:PORT,…; `rediss` for TLS
    // Text, because the parser's own errors would quote the password.
    #[arg(long, value_name = "URL")]
    redis: Option<String>,
    /// The certificate authority that Redis is checked against, as PEM [default: the system's]
    #[arg(long, value_name = "FILE")]
    redis_ca: Option<PathBuf>,
    /// A client certificate for Redis, as PEM
    #[arg(long, value_name = "FILE")]
    redis_cert: Option<PathBuf>,
    /// The key of that certificate, as PEM
    #[arg(long, value_name = "FILE")]
    redis_key: Option<PathBuf>,
    /// Use a Redis that may lose its last writes in a crash, because it does not sync each one
    #[arg(long)]
    redis_allow_data_loss: bool,
}

impl StoreOptions {
    /// Whether either was given, to a command where `--data` has no default.
    pub fn is_named(&self) -> bool {
        self.data.is_some() || self.redis.is_some()
    }

    pub async fn open(&self) -> Result<Arc<dyn Log>> {
        let Some(url) = &self.redis else {
            ensure!(
                std::env::var_os("TIDEWIRE_REDIS").is_none(),
                "TIDEWIRE_REDIS is empty, which would make this node a hub of its own; give it Redis's URL, \
                 or unset it to use the embedded store"
            );
            return Ok(Arc::new(Embedded::open(self.directory()?, stop)?));
        };
        Ok(Arc::new(self.open_redis(url, self.requirement()).await?))
    }

    /// A store that a hub has run on. A mistyped name must not give a backup of nothing. `advice` is for when that hub
    /// is still running.
    pub async fn open_to_read(
        &self,
        open: fn(&Path) -> Result<Embedded, EmbeddedError>,
        advice: &str,
    ) -> Result<Box<dyn Log>> {
        let Some(url) = &self.redis else {
            let directory = self.directory()?;
            ensure!(Embedded::is_in(directory), "there is no store in {}", directory.display());
            return match open(directory) {
                Err(EmbeddedError::Locked(_)) => {
                    bail!("a hub is running on {}; {advice}", directory.display())
                }
                opened => Ok(Box::new(opened?)),
            };
        };
        let redis = self.open_redis(url, Requirement::Readable).await?;
        ensure!(!redis.bulk().settings().await?.is_empty(), "there is no hub in that Redis");
        Ok(Box::new(redis))
    }

    pub async fn open_to_restore(&self) -> Result<Box<dyn Unfinished>> {
        match &self.redis {
            Some(url) => self.open_redis(url, self.requirement()).await?.begin_restore().await,
            None => Embedded::begin_restore(self.directory()?, stop),
        }
    }

    fn requirement(&self) -> Requirement {
        if self.redis_allow_data_loss { Requirement::NeverEvicts } else { Requirement::Durable }
    }

    fn directory(&self) -> Result<&Path> {
        let directory = self.data.as_deref().context("name a store with --data or --redis")?;
        ensure!(!directory.starts_with("~"), "--data: only a shell knows `~`; write the directory in full");
        Ok(directory)
    }

    async fn open_redis(&self, url: &str, requirement: Requirement) -> Result<Redis> {
        let url: RedisUrl = url.parse().map_err(|why| anyhow!("--redis: {why}"))?;
        let certificates = self.certificates()?;
        ensure!(certificates.is_none() || url.uses_tls(), "--redis-ca and --redis-cert need a rediss:// URL");
        let place = format!("cannot use Redis at {}", url.hosts());
        Redis::open(url, certificates, requirement).await.context(place)
    }

    fn certificates(&self) -> Result<Option<TlsCertificates>> {
        let read = |path: &Path| fs::read(path).with_context(|| format!("cannot read {}", path.display()));
        let client_tls = match (&self.redis_cert, &self.redis_key) {
            (Some(cert), Some(key)) => {
                Some(ClientTlsConfig { client_cert: read(cert)?, client_key: read(key)? })
            }
            (None, None) => None,
            _ => bail!("--redis-cert and --redis-key go together"),
        };
        let root_cert = self.redis_ca.as_deref().map(read).transpose()?;
        Ok((client_tls.is_some() || root_cert.is_some()).then_some(TlsCertificates { client_tls, root_cert }))
    }
}

fn stop() -> ! {
    std::process::exit(1)
}

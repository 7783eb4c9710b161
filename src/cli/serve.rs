//! `tidewire serve`: turns flags into a running hub, and stops it cleanly.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use clap::Args;
use ipnet::IpNet;
use tidewire_cli::{Mounter, Setup, remote::not_blank, signals};
use tidewire_core::{
    access::{Digest, TokenReader, new_admin_token},
    limits,
    space::Store,
    transport::{self, Hub, HubOptions, Site, api::Api},
};
use tidewire_log::{Log, Retention};
use tokio::net::TcpListener;
use url::Url;

use super::{
    limit_flags::LimitFlags,
    logging::{self, LogFormat},
    store::StoreOptions,
    tls::{Certificate, TlsOptions},
    venue_flags::VenueFlags,
};
use crate::{allocator, pages};

#[derive(Args)]
pub struct Options {
    /// A TOML file with any of these settings, such as `listen = "0.0.0.0:8787"`
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where to listen; port 0 takes any free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8787", value_parser = address)]
    listen: SocketAddr,
    /// The operator's token [default: made on first start, and shown once]
    #[arg(long, value_name = "TOKEN", value_parser = not_blank)]
    pub admin_token: Option<String>,
    /// A token that reads the metrics, and nothing else
    #[arg(long, value_name = "TOKEN", value_parser = not_blank)]
    metrics_token: Option<String>,
    /// The address that guides and invites give out [default: the listen address]
    #[arg(long, value_name = "URL", value_parser = web_url)]
    public_url: Option<Url>,
    /// A proxy whose X-Forwarded-For counts for rate limits; may be repeated
    #[arg(long, value_name = "CIDR", value_delimiter = ',', value_parser = network)]
    trusted_proxy: Vec<IpNet>,
    /// A browser origin that may write without a token, or *; may be repeated
    #[arg(long, value_name = "ORIGIN", value_delimiter = ',', value_parser = origin)]
    allow_origin: Vec<String>,
    /// One person's machine: agents on it join without an invite
    #[arg(long)]
    local: bool,
    /// How the log on standard error is written: text or json
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
    /// For how long a venue keeps its history, unless it has flags of its own for that [default: for good]
    #[arg(long, value_name = "TIME", value_parser = limits::duration)]
    venue_retain_age: Option<Duration>,
    /// How much history each space of such a venue keeps [default: all]
    #[arg(long, value_name = "SIZE", value_parser = limits::size)]
    venue_retain_bytes: Option<usize>,
    #[command(flatten)]
    pub tls: TlsOptions,
    #[command(flatten)]
    store: StoreOptions,
    #[command(flatten)]
    pub venues: VenueFlags,
    #[command(flatten)]
    limits: LimitFlags,
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let found = text.trim().to_socket_addrs().ok().and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| "expected HOST:PORT, such as 127.0.0.1:8787 or 0.0.0.0:8787".into())
}

fn web_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or("expected a URL that starts with http:// or https://")?;
    let plain = url.username().is_empty() && url.password().or(url.query()).or(url.fragment()).is_none();
    plain.then_some(url).ok_or("expected a URL without a login, a query or a fragment")
}

fn origin(text: &str) -> Result<String, &'static str> {
    if text.trim() == "*" { Ok("*".into()) } else { Ok(web_url(text)?.origin().ascii_serialization()) }
}

fn network(text: &str) -> Result<IpNet, &'static str> {
    let text = text.trim();
    let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    network.map_err(|_| "expected an address or a network, such as 10.0.0.0/8")
}

/// What a demo adds to its hub.
#[derive(Default)]
pub struct ForDemo {
    pub api: Api,
    pub tokens: Vec<Box<dyn TokenReader>>,
}

/// A hub that has its port and its store, and is ready to serve.
pub struct Node {
    /// Where this machine reaches it.
    pub url: String,
    hub: Arc<Hub>,
    pub store: Arc<Store>,
    listener: TcpListener,
    certificate: Certificate,
    stop: futures::future::BoxFuture<'static, ()>,
}

pub async fn run(options: Options) -> Result<()> {
    let venues = Vec::from_iter(options.venues.chosen().map(|venue| venue.name())).join(",");
    let node = Node::start(options, None).await?;
    println!("Tidewire is listening on {}", node.url);
    tracing::info!(url = node.url, venues, version = env!("CARGO_PKG_VERSION"), "the hub is serving");
    node.serve().await;
    tracing::info!("the hub has stopped");
    Ok(())
}

impl Node {
    pub async fn start(options: Options, demo: Option<ForDemo>) -> Result<Self> {
        logging::start(options.log_format);
        let (listen, LimitFlags(limits)) = (options.listen, &options.limits);
        ensure!(
            !options.local || listen.ip().is_loopback(),
            "--local lets callers in without an invite, so it needs a loopback --listen, not {listen}"
        );
        ensure!(
            limits.max_event_bytes <= limits.max_request_bytes.max(1 << 20),
            "--max-event-bytes is over --max-request-bytes, so such an event could never arrive; raise both"
        );
        for (flag, token) in
            [("--admin-token", &options.admin_token), ("--metrics-token", &options.metrics_token)]
        {
            ensure!(
                token.iter().flat_map(|token| token.bytes()).all(|byte| matches!(byte, b' '..=b'~')),
                "{flag} travels in a header, so it must be printable ASCII"
            );
        }
        let venues = options.venues.configure()?;
        let scheme = if options.tls.is_on() { "https" } else { "http" };
        let certificate = options.tls.load()?;
        rlimit::increase_nofile_limit(u64::MAX).context("cannot raise the limit on open files")?;
        let stop = Box::pin(signals::stop()?);

        // The port comes first: a start that fails must not use up the one showing of a new admin token.
        let listener = transport::bind(listen).map_err(|error| {
            anyhow!("cannot listen on {listen}: {error}; choose another address with --listen")
        })?;
        let mut reachable = listener.local_addr()?;
        if reachable.ip().is_unspecified() {
            reachable.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let url = format!("{scheme}://{reachable}");

        let log = options.store.open().await?;
        super::demo::claim_store(&log, limits, demo.is_some()).await?;
        let (hub, store) = options.assemble(log, &url, venues, demo).await?;
        Ok(Self { url, hub, store, listener, certificate, stop })
    }

    /// Keeps serving after the signal until `last` is done, which adds to the time that stopping takes.
    pub fn before_closing(self, last: impl Future<Output = ()> + Send + 'static) -> Self {
        let stop = Box::pin(async {
            self.stop.await;
            last.await;
        });
        Self { stop, ..self }
    }

    /// Serves until SIGTERM or SIGINT, and returns within ten seconds of it.
    pub async fn serve(self) {
        tokio::spawn(allocator::keep_releasing());
        tokio::select! {
            () = transport::serve(self.hub, self.listener, self.certificate.tls(), self.stop) => {}
            never = self.certificate.keep_renewed() => match never {},
        }
        if tokio::time::timeout(Duration::from_secs(2), self.store.close()).await.is_err() {
            tracing::warn!("the store did not finish in time; writes that were not answered may be lost");
        }
    }
}

impl Options {
    /// The hub that these options describe, on `log`, for whoever serves it at `url`.
    pub async fn assemble(
        self,
        log: Arc<dyn Log>,
        url: &str,
        venues: Vec<Mounter>,
        demo: Option<ForDemo>,
    ) -> Result<(Arc<Hub>, Arc<Store>)> {
        let admin_token = match &self.admin_token {
            Some(token) => Digest::of_token(token),
            None => stored_admin_token(&*log).await?,
        };
        let mut allowed_origins = self.allow_origin;
        allowed_origins.extend(self.public_url.iter().map(|url| url.origin().ascii_serialization()));
        let site = Site {
            public_url: self.public_url.as_ref().map_or(url, Url::as_str).trim_end_matches('/').into(),
            allowed_origins,
            trusted_proxies: self.trusted_proxy,
            local: self.local,
        };
        let (age, bytes) = (self.venue_retain_age, self.venue_retain_bytes);
        let retention = (age.is_some() || bytes.is_some()).then(|| Retention {
            events: u64::MAX,
            bytes: bytes.map_or(u64::MAX, |bytes| bytes as u64),
            age: age.unwrap_or(Duration::MAX),
        });
        let store = Store::new(log, self.limits.0);
        let setup = Setup { store: store.clone(), retention, local: self.local, demo: demo.is_some() };
        let venues = venues.into_iter().map(|mount| mount(&setup)).collect();
        let ForDemo { api, tokens } = demo.unwrap_or_default();
        let (metrics_token, pages) =
            (self.metrics_token.as_deref().map(Digest::of_token), Some(pages::COMMON));
        let hub = Hub::open(
            HubOptions { site, admin_token, metrics_token, pages, api, tokens },
            store.clone(),
            venues,
        )
        .await?;
        ensure!(
            metrics_token != Some(hub.authenticator.admin()),
            "--metrics-token is the admin token, and would open everything; choose another"
        );
        if hub.authenticator.admin() != admin_token && self.admin_token.is_some() {
            tracing::warn!(
                "--admin-token names a token that was rotated since, so its successor is the one that works"
            );
        }
        Ok((hub, store))
    }
}

/// The hash of the store's admin token. A store that has none gets one, which is shown this once.
async fn stored_admin_token(log: &dyn Log) -> Result<Digest> {
    let token = new_admin_token();
    let proposed = Digest::of_token(&token);
    let stored = log.set_once("admin_token", Bytes::copy_from_slice(&proposed.0)).await?;
    if stored[..] == proposed.0 {
        println!("The admin token is shown only this once:\n\n    export TIDEWIRE_TOKEN={token}\n");
    }
    Ok(Digest(
        stored[..].try_into().context("the stored admin token is damaged; set one with --admin-token")?,
    ))
}

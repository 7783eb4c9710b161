//! HTTP, WebSocket, SSE and long poll.
//!
//! There is one route table. A socket's `call` runs the same handlers as an HTTP request, and a handler
//! sees either as a [`Call`]. Venues' routes arrive here as an [`Api`].

mod admin;
mod admission;
pub mod api;
mod body;
mod call;
mod caller;
mod connections;
mod fence;
mod following;
mod head_timeout;
#[cfg(feature = "testing")]
mod in_memory;
mod listener;
mod meta;
mod notifier;
mod open;
mod ops;
mod order;
mod poll;
mod query;
mod reply;
mod sse;
mod tls;
mod trace;
mod unread;
mod watch;
mod ws;

use std::{collections::HashMap, sync::Arc, time::Duration};

pub use admin::Keyring;
pub use admission::{CountsEvents, Crowded, PacedReads, Public, Streamed};
use axum::{Router, body::Body, response::Response};
pub use call::Call;
use http::Request;
use ipnet::IpNet;
pub use listener::{bind, serve};
pub use open::{Audience, OpenStream};
pub use reply::{Reply, json};
pub use sse::Dialect;
use tidewire_protocol::{Hello, HubFrame, PROTOCOL};
pub use tls::Tls;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tower::ServiceExt;
use tower_http::normalize_path::NormalizePath;

use self::{
    admin::Eraser,
    admission::{Arrival, Via},
    api::{Api, Documents, Shape},
    connections::Connections,
    meta::Health,
};
use crate::{
    access::{Authenticator, Budget, Capacity, Rates, SMALL_BYTES},
    fanout::{Streams, Writers},
    limits::Limits,
    metrics::METRICS,
    space::{Moderated, Redactable, Spaces, Store, Venue},
    web,
};

/// How the hub is reached, and whom it believes.
#[derive(Default)]
pub struct Site {
    /// Without a final slash.
    pub public_url: String,
    /// Browser origins that may write without a token.
    pub allowed_origins: Vec<String>,
    pub trusted_proxies: Vec<IpNet>,
    /// One person's machine: callers on it need no invite.
    pub local: bool,
}

impl Site {
    /// A guide with this hub's address in place of `{{URL}}` and `{{WS_URL}}`.
    pub fn fill(&self, guide: &str) -> String {
        guide
            .replace("{{URL}}", &self.public_url)
            .replace("{{WS_URL}}", &self.public_url.replacen("http", "ws", 1))
    }
}

/// What the venues bring to a hub.
pub struct Venues {
    streams: Streams,
    open_streams: Vec<OpenStream>,
    erasers: HashMap<&'static str, Box<dyn Eraser>>,
    api: Api,
    guides: Vec<&'static str>,
    common: Option<web::Common>,
    pages: Router,
    health: Health,
}

impl Venues {
    pub fn new(limits: &Limits) -> Self {
        Self {
            streams: Streams::new(limits),
            open_streams: Vec::new(),
            erasers: HashMap::new(),
            api: Api::default(),
            guides: Vec::new(),
            common: None,
            pages: Router::new(),
            health: Health::default(),
        }
    }

    /// Adds fields to the answer of `/health`, for a replaced service's clients.
    pub fn with_health(self, fields: impl Shape) -> Self {
        Self { health: self.health.with(fields), ..self }
    }

    pub fn with_open_stream(mut self, open: OpenStream) -> Self {
        self.open_streams.push(open);
        self
    }

    /// Adds the home page, the console, and the files that the venues' pages share.
    pub fn with_common_pages(self, common: web::Common) -> Self {
        Self { common: Some(common), ..self }
    }

    /// Adds a page at `/NAME`, and its files under `/web/NAME/`.
    pub fn with_page(self, name: &str, files: web::Files) -> Self {
        Self { pages: self.pages.merge(web::page(name, files)), ..self }
    }

    /// Adds files of pages that are made at run time, below `/web`.
    pub fn with_page_files(self, files: Router) -> Self {
        Self { pages: self.pages.nest("/web", files), ..self }
    }

    /// Adds a venue's streams, its routes, and its paragraphs of `/llms.txt`.
    pub fn with<V: Venue>(mut self, spaces: &Arc<Spaces<V>>, api: Api, guide: &'static str) -> Self {
        self.streams.add(spaces);
        self.guides.push(guide);
        Self { api: self.api.merge(api), ..self }
    }

    /// Lets the operator erase what users wrote. Each venue that stores their text needs it.
    pub fn with_redaction<V: Redactable>(mut self, spaces: &Arc<Spaces<V>>) -> Self {
        self.erasers.insert(V::NAME, Box::new(spaces.clone()));
        self
    }

    /// Lets the operator list and moderate a venue's members.
    pub fn with_members<V: Moderated>(self, spaces: &Arc<Spaces<V>>) -> Self {
        Self { api: self.api.merge(admin::members::api(spaces)), ..self }
    }
}

/// One node, as a request sees it.
pub struct Hub {
    pub site: Site,
    pub authenticator: Arc<Authenticator>,
    pub rates: Rates,
    store: Arc<Store>,
    streams: Streams,
    open_streams: Vec<OpenStream>,
    keyring: Arc<Keyring>,
    erasers: HashMap<&'static str, Box<dyn Eraser>>,
    documents: Documents,
    /// Bodies and messages that are being received, or have yet to be answered.
    incoming: Arc<Budget>,
    connections: Arc<Connections>,
    writers: Writers,
    routes: NormalizePath<Router>,
    node: String,
    closing: CancellationToken,
    /// One for each open connection.
    tasks: TaskTracker,
}

impl Hub {
    pub fn new(site: Site, keyring: Arc<Keyring>, store: Arc<Store>, venues: Venues) -> Arc<Self> {
        let guide = site.fill(&[&[include_str!("llms.md")], &venues.guides[..]].concat().join("\n"));
        let own = meta::api(guide.clone(), venues.health).merge(following::api()).merge(admin::api());
        let (described, documents) = venues.api.merge(own).merge(ops::api()).finish();
        let routes = described
            .merge(venues.pages)
            .merge(web::routes(guide, venues.common))
            .fallback(meta::no_route)
            .method_not_allowed_fallback(meta::wrong_method)
            .with_state(());
        let descriptors = rlimit::Resource::NOFILE.get_soft().expect("every Unix has this limit") as usize;
        Arc::new(Self {
            site,
            authenticator: keyring.authenticator.clone(),
            keyring,
            erasers: venues.erasers,
            documents,
            rates: Rates::new(&store.limits),
            incoming: Budget::new(Capacity {
                of: "bytes of large requests in flight",
                total: store.limits.max_incoming_bytes.max(store.limits.max_request_bytes),
                uncounted: SMALL_BYTES,
                ..Capacity::UNLIMITED
            }),
            connections: Connections::new(&store.limits, descriptors),
            store,
            streams: venues.streams,
            open_streams: venues.open_streams,
            writers: Writers::start(),
            routes: NormalizePath::trim_trailing_slash(trace::requests(routes)),
            node: format!("{:08x}", rand::random::<u32>()),
            closing: CancellationToken::new(),
            tasks: TaskTracker::new(),
        })
    }

    pub fn limits(&self) -> &Limits {
        &self.store.limits
    }

    async fn route(self: &Arc<Self>, mut request: Request<Body>, via: Via) -> Response {
        METRICS.requests.inc();
        let is_read = request.method().is_safe();
        request.extensions_mut().insert(Arrival { hub: self.clone(), via: via.clone() });
        web::remember_depth(&mut request);
        let Ok(response) = self.routes.clone().oneshot(request).await;
        match via.holder() {
            Some(holder) => self.count_answer(response, holder, is_read).await,
            None => response,
        }
    }

    fn hello(&self) -> HubFrame<'_> {
        let ping_seconds = self.limits().ping_interval().max(Duration::from_secs(1)).as_secs();
        let (protocol, node) = (PROTOCOL, self.node.as_str().into());
        HubFrame::Hello(Hello { protocol, node, ping_seconds })
    }
}

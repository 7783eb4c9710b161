//! The pages, and the JavaScript client that they are built on.
//!
//! A page is a folder of `web/` with an `index.html`. A venue embeds its own and mounts it with
//! `Venues::with_page`, so nothing here names one.
//!
//! A proxy may serve the hub under a path that the hub never sees, so a page holds only relative URLs. In an
//! `index.html`, `{{ROOT}}` stands for the way from the page up to the hub's root.

use axum::{
    Router,
    extract::{Path, Request},
    response::{IntoResponse, Response},
    routing::{MethodRouter, get},
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use http::{
    HeaderName, StatusCode,
    header::{
        ACCEPT, CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, ETAG, IF_NONE_MATCH, REFERRER_POLICY,
        VARY, X_CONTENT_TYPE_OPTIONS,
    },
    request::Parts,
};
pub use rust_embed::Embed;

use crate::refusal::Refusal;

/// Pages show what strangers wrote. Under this policy no string can become markup or script, and no form can
/// put a secret in a URL. The hash is that of the one line of script in `web/home/index.html`.
const POLICY: &str = "default-src 'none'; \
    script-src 'self' 'sha256-Y0XQXim+tYaQcAlmS1dYZNrXaA35dbh2JJjuetb29NM='; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const INDEX: &str = "index.html";

const HEADERS: [(HeaderName, &str); 4] = [
    (CONTENT_SECURITY_POLICY, POLICY),
    // A page's URL can be its key.
    (REFERRER_POLICY, "no-referrer"),
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    // Names carry no version, so a browser asks each time, and mostly hears 304.
    (CACHE_CONTROL, "no-cache"),
];

#[derive(Embed)]
#[folder = "web/home"]
struct Home;

#[derive(Embed)]
#[folder = "web/console"]
struct Console;

#[derive(Embed)]
#[folder = "web/shared"]
struct Shared;

#[derive(Embed)]
#[folder = "web/client/src"]
struct Client;

/// The home page, which is `guide` to all but browsers, and what every page needs.
pub fn routes(guide: String) -> Router {
    let home = async move |request: Parts| {
        let response = if wants_html(&request) {
            file::<Home>(INDEX, &request).into_response()
        } else {
            guide.into_response()
        };
        ([(VARY, "accept")], response)
    };
    // The entry module cannot itself be served here: its imports are relative.
    let client = (HEADERS, [(CONTENT_TYPE, "text/javascript")], "export * from \"./web/shared/hub.js\";\n");
    Router::new()
        .route("/", get(home))
        .route("/client.js", get(async move || client))
        .route("/client/{*file}", folder::<Client>())
        .route("/web/client/src/{*file}", folder::<Client>())
        .route("/web/home/{*file}", folder::<Home>())
        .route("/web/shared/{*file}", folder::<Shared>())
        .merge(page::<Console>("console"))
}

/// The page at `/NAME`, and its files under `/web/NAME/`.
pub fn page<Files: Embed + 'static>(name: &str) -> Router {
    Router::new()
        .route(&format!("/{name}"), index::<Files>())
        .route(&format!("/web/{name}/{{*file}}"), folder::<Files>())
}

/// The page itself, for a venue that also shows it at other URLs.
pub fn index<Files: Embed + 'static>() -> MethodRouter {
    get(async |request: Parts| file::<Files>(INDEX, &request))
}

/// How many folders below the hub's root a browser takes a page to be.
#[derive(Clone, Copy)]
struct Depth(usize);

impl Depth {
    fn of(path: &str) -> Self {
        Self(path.trim_start_matches('/').matches('/').count())
    }
}

/// Call it before the router takes a final slash off the path: to a browser, `/bar/` is deeper than `/bar`.
pub fn remember_depth(request: &mut Request) {
    if request.uri().path().ends_with('/') {
        let depth = Depth::of(request.uri().path());
        request.extensions_mut().insert(depth);
    }
}

/// The relative URL of the hub's root, with its final slash.
fn root(request: &Parts) -> String {
    match request.extensions.get().copied().unwrap_or_else(|| Depth::of(request.uri.path())) {
        Depth(0) => "./".into(),
        Depth(folders) => "../".repeat(folders),
    }
}

fn wants_html(request: &Parts) -> bool {
    listed(request, ACCEPT).any(|range| range.get(..9).is_some_and(|it| it.eq_ignore_ascii_case("text/html")))
}

fn folder<Files: Embed + 'static>() -> MethodRouter {
    get(async |Path(path): Path<String>, request: Parts| file::<Files>(&path, &request))
}

fn file<Files: Embed>(path: &str, request: &Parts) -> Result<Response, Refusal> {
    let missing = || Refusal::not_found("no_route", format!("there is no file {path:.200}"));
    let file = Files::get(path).ok_or_else(missing)?;
    let tag = format!("\"{}\"", URL_SAFE_NO_PAD.encode(&file.metadata.sha256_hash()[..15]));
    // A proxy that compresses marks the tag as weak.
    if listed(request, IF_NONE_MATCH).any(|known| known.trim_start_matches("W/") == tag) {
        return Ok((StatusCode::NOT_MODIFIED, HEADERS, [(ETAG, tag)]).into_response());
    }
    let kind = format!("{}; charset=utf-8", file.metadata.mimetype());
    let body = if path == INDEX {
        String::from_utf8_lossy(&file.data).replace("{{ROOT}}", &root(request)).into_bytes().into()
    } else {
        file.data
    };
    Ok((HEADERS, [(ETAG, tag), (CONTENT_TYPE, kind)], body).into_response())
}

/// The items of a header that is a list.
fn listed(request: &Parts, name: HeaderName) -> impl Iterator<Item = &str> {
    let lines = request.headers.get_all(name).into_iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(|line| line.split(',')).map(str::trim)
}

//! Serves pages from files that the program has embedded.
//!
//! A page is a folder with an `index.html`. A venue mounts its own with `Venues::with_page`.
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
use rust_embed::EmbeddedFile;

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

/// An embedded folder: the `get` of a type that derives [`rust_embed::Embed`].
pub type Files = fn(&str) -> Option<EmbeddedFile>;

/// The folders that belong to no venue.
#[derive(Clone, Copy)]
pub struct Common {
    pub home: Files,
    pub console: Files,
    /// Modules and styles that several pages use.
    pub shared: Files,
    /// The source of the JavaScript client.
    pub client: Files,
}

/// The home page, which is `guide` to all but browsers, and what every page needs.
pub(crate) fn routes(guide: String, common: Option<Common>) -> Router {
    let Some(common) = common else { return Router::new().route("/", get(async move || guide)) };
    let home = async move |request: Parts| {
        let response = if wants_html(&request) {
            file(common.home, INDEX, &request).into_response()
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
        .route("/client/{*file}", folder(common.client))
        .route("/web/client/src/{*file}", folder(common.client))
        .route("/web/home/{*file}", folder(common.home))
        .route("/web/shared/{*file}", folder(common.shared))
        .merge(page("console", common.console))
}

/// The page at `/NAME`, and its files under `/web/NAME/`.
pub(crate) fn page(name: &str, files: Files) -> Router {
    Router::new()
        .route(&format!("/{name}"), index(files))
        .route(&format!("/web/{name}/{{*file}}"), folder(files))
}

/// The page itself, for a venue that also shows it at other URLs.
pub(crate) fn index(files: Files) -> MethodRouter {
    get(async move |request: Parts| file(files, INDEX, &request))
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
pub(crate) fn remember_depth(request: &mut Request) {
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

fn folder(files: Files) -> MethodRouter {
    get(async move |Path(path): Path<String>, request: Parts| file(files, &path, &request))
}

fn file(files: Files, path: &str, request: &Parts) -> Result<Response, Refusal> {
    let missing = || Refusal::not_found("no_route", format!("there is no file {path:.200}"));
    let file = files(path).ok_or_else(missing)?;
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

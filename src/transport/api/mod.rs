//! The route table, which describes itself.
//!
//! A [`Route`] is a handler together with what a client must know to call it, and an [`Api`] is a venue's
//! routes and streams. The router and both protocol documents are made from the same values, so no route is
//! served without being described.
//!
//! ```text
//! Api::new("library", "Books on loan", spaces, [
//!     get("/api/v1/books", ANYONE, list, "List the books").query::<Search>().gives::<Shelf>(),
//!     post("/api/v1/books/{id}/loan", [READER, ADMIN], lend, "Borrow a book")
//!         .takes::<Term>()
//!         .answers(201, Content::of::<Loan>())
//!         .refuses(409, "The book is out"),
//! ])
//! .streams([Stream::new("library", ANYONE, "Every loan").events(["lent", "returned"])])
//! ```

mod asyncapi;
mod content;
mod openapi;
mod route;

use axum::{Extension, Router};
use bytes::Bytes;
use serde_json::Value;
use tidewire_protocol::ErrorBody;

use self::route::Operation;
pub use self::{
    content::Content,
    route::{Route, get, post},
};
use super::{Site, reshape_errors};
use crate::refusal::Refusal;

/// A kind of bearer token. It says who may call a route; the handler is what refuses the others.
#[derive(Clone, Copy, PartialEq)]
pub struct Key {
    /// Its name among the security schemes, in `snake_case`.
    pub name: &'static str,
    /// Who holds one, and where they got it.
    pub about: &'static str,
}

/// No token at all.
pub const ANYONE: Key = Key { name: "anyone", about: "" };
pub const ANY_TOKEN: Key = Key { name: "any_token", about: "Any token or key that this hub knows" };
pub const ADMIN: Key = Key { name: "admin", about: "The hub's admin token" };

/// One key stands wherever a list of alternatives does.
impl From<Key> for Vec<Key> {
    fn from(key: Key) -> Self {
        vec![key]
    }
}

/// A stream that a venue offers, or a family of them such as `bar:{zone}`.
pub struct Stream {
    name: &'static str,
    keys: Vec<Key>,
    summary: &'static str,
    events: Vec<&'static str>,
}

impl Stream {
    pub fn new(name: &'static str, keys: impl Into<Vec<Key>>, summary: &'static str) -> Self {
        Self { name, keys: keys.into(), summary, events: Vec::new() }
    }

    /// The names of its events. Without them, any name can come.
    pub fn events(self, names: impl IntoIterator<Item = &'static str>) -> Self {
        Self { events: names.into_iter().collect(), ..self }
    }
}

/// Routes and streams, ready to be served and described.
#[derive(Default)]
pub struct Api {
    router: Router,
    sections: Vec<Section>,
    streams: Vec<Stream>,
}

/// Routes under one heading, which refuse in one shape.
struct Section {
    name: &'static str,
    about: &'static str,
    operations: Vec<Operation>,
    error: Content,
}

impl Api {
    /// `name` is the routes' tag, in `snake_case`, and `state` is what their handlers extract.
    pub fn new<S: Clone + Send + Sync + 'static>(
        name: &'static str,
        about: &'static str,
        state: S,
        routes: impl IntoIterator<Item = Route<S>>,
    ) -> Self {
        let (mut router, mut operations) = (Router::new(), Vec::new());
        for Route { handler, operation } in routes {
            assert!(!operation.answers.is_empty(), "{} does not say what it answers", operation.path);
            router = router.route(&operation.path, handler);
            operations.push(operation);
        }
        let section = Section { name, about, operations, error: Content::of::<ErrorBody>() };
        Self { router: router.with_state(state), sections: vec![section], streams: Vec::new() }
    }

    /// Gives every refusal on these routes the body that a replaced service's clients expect.
    pub fn errors(mut self, body: fn(&Refusal) -> Bytes, shape: Content) -> Self {
        for section in &mut self.sections {
            section.error = shape.clone();
        }
        Self { router: reshape_errors(self.router, body), ..self }
    }

    /// Puts `mark` in the extensions of every request to these routes.
    pub fn marked(self, mark: impl Clone + Send + Sync + 'static) -> Self {
        Self { router: self.router.layer(Extension(mark)), ..self }
    }

    pub fn streams(mut self, streams: impl IntoIterator<Item = Stream>) -> Self {
        self.streams.extend(streams);
        self
    }

    pub fn merge(mut self, other: impl Into<Self>) -> Self {
        let other = other.into();
        self.sections.extend(other.sections);
        self.streams.extend(other.streams);
        Self { router: self.router.merge(other.router), ..self }
    }

    pub(super) fn finish(self, site: &Site) -> (Router, Documents) {
        // Indented, so that the copies under `protocol/` are these very bytes and still make readable diffs.
        let text = |document: Value| Bytes::from(format!("{document:#}\n"));
        let documents = Documents {
            openapi: text(openapi::document(site, &self.sections)),
            asyncapi: text(asyncapi::document(site, &self.streams)),
        };
        (self.router, documents)
    }
}

/// Web pages and their assets, which are served and not described.
impl From<Router> for Api {
    fn from(router: Router) -> Self {
        Self { router, ..Self::default() }
    }
}

pub(super) struct Documents {
    pub openapi: Bytes,
    pub asyncapi: Bytes,
}

/// The names in braces in a path or a stream's name.
fn placeholders(template: &str) -> impl Iterator<Item = &str> {
    template.split(['{', '}']).skip(1).step_by(2)
}

/// The words of a path or a stream's name, as one name that any programming language takes.
fn identifier(template: &str) -> String {
    let words = template.split(|letter: char| !letter.is_ascii_alphanumeric());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

fn bearer_scheme(key: &Key) -> (String, Value) {
    (key.name.into(), serde_json::json!({ "type": "http", "scheme": "bearer", "description": key.about }))
}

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
//! .streams([Stream::new("library", ANYONE, "Every loan").snapshot::<Shelf>().events::<Loan>(&["lent"])])
//! ```

mod asyncapi;
mod content;
mod guide;
mod key;
mod layout;
mod openapi;
mod route;
mod shape;

use std::sync::OnceLock;

use axum::{Extension, Router};
use bytes::Bytes;
use schemars::JsonSchema;
use serde_json::Value;
use tidewire_protocol::ErrorBody;

pub(super) use self::key::Keys;
use self::route::Operation;
pub use self::{
    content::Content,
    guide::{MARKDOWN, guides},
    key::{ADMIN, ANY_TOKEN, ANYONE, Key},
    route::{Route, delete, get, patch, post, put},
    shape::{Shape, sorted},
};
use super::{Site, json, reply::reshape_errors};
pub use crate::shapes;
use crate::{refusal::Refusal, web};

/// A stream that a venue offers, or a family of them such as `bar:{zone}`.
pub struct Stream {
    name: &'static str,
    keys: Vec<Key>,
    summary: &'static str,
    snapshot: Content,
    events: Vec<(&'static [&'static str], Content)>,
}

impl Stream {
    pub fn new(name: &'static str, keys: impl Into<Vec<Key>>, summary: &'static str) -> Self {
        Self { name, keys: keys.into(), summary, snapshot: Content::of::<Value>(), events: Vec::new() }
    }

    pub fn snapshot<T: JsonSchema>(self) -> Self {
        Self { snapshot: Content::of::<T>(), ..self }
    }

    /// Events with these names have `T` as their data. With no names, any name can come. A stream has the
    /// plain tombstone unless it names one of its own.
    pub fn events<T: JsonSchema>(mut self, names: &'static [&'static str]) -> Self {
        self.events.push((names, Content::of::<T>()));
        self
    }
}

/// Routes and streams, ready to be served and described.
#[derive(Default)]
pub struct Api {
    router: Router,
    sections: Vec<Section>,
    streams: Vec<Stream>,
}

/// Routes that refuse in one shape. Sections of one name come under one heading.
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
            let handler = match operation.method.is_safe() {
                true => handler,
                false => handler.layer(Extension(Keys(operation.keys.as_slice().into()))),
            };
            router = router.route(&operation.path, handler);
            operations.push(operation);
        }
        let section = Section { name, about, operations, error: Content::of::<ErrorBody>() };
        Self { router: router.with_state(state), sections: vec![section], streams: Vec::new() }
    }

    /// Gives every refusal on these routes the body that a replaced service's clients expect.
    pub fn errors<T: Shape>(mut self, body: fn(&Refusal) -> T) -> Self {
        for section in &mut self.sections {
            section.error = Content::of::<T>();
        }
        Self { router: reshape_errors(self.router, move |refusal| json(&sorted(&body(refusal)))), ..self }
    }

    /// Shows a web page at `path`. Pages and their files are all that is served and not described.
    pub fn page_at(self, path: &str, files: web::Files) -> Self {
        Self { router: self.router.route(path, web::index(files)), ..self }
    }

    /// Puts `mark` in the extensions of every request to these routes.
    pub fn marked(self, mark: impl Clone + Send + Sync + 'static) -> Self {
        Self { router: self.router.layer(Extension(mark)), ..self }
    }

    pub fn streams(mut self, streams: impl IntoIterator<Item = Stream>) -> Self {
        self.streams.extend(streams);
        self
    }

    pub fn merge(mut self, other: Self) -> Self {
        self.sections.extend(other.sections);
        self.streams.extend(other.streams);
        Self { router: self.router.merge(other.router), ..self }
    }

    pub(super) fn finish(self) -> (Router, Documents) {
        let Self { router, sections, streams } = self;
        (router, Documents { sections, streams, openapi: OnceLock::new(), asyncapi: OnceLock::new() })
    }
}

/// Each is written when it is first asked for, so that a start does not wait for it.
pub(super) struct Documents {
    sections: Vec<Section>,
    streams: Vec<Stream>,
    openapi: OnceLock<Bytes>,
    asyncapi: OnceLock<Bytes>,
}

impl Documents {
    pub fn openapi(&self, site: &Site) -> Bytes {
        self.openapi.get_or_init(|| layout::text(&openapi::document(site, &self.sections)).into()).clone()
    }

    pub fn asyncapi(&self, site: &Site) -> Bytes {
        self.asyncapi.get_or_init(|| layout::text(&asyncapi::document(site, &self.streams)).into()).clone()
    }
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

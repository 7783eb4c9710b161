//! Routes and streams, which describe themselves.
//!
//! A handler's signature is all that the hub needs to serve and document it. Its first argument is an [`Access`],
//! which says who may call it. Its last is the [`Call`](super::Call). Those between are [`Input`]s, which parse the
//! request, and it returns an [`Output`].
//!
//! ```
//! use tidewire_core::{Result, shapes, transport::{Call, api::{Admin, Api, Body, post}}};
//!
//! shapes! { Deserialize "snake_case"; Visitor { name: String } }
//! shapes! { Serialize "snake_case"; Greeting { text: String } }
//!
//! async fn greet(_: Admin, Body(visitor): Body<Visitor>, _: Call) -> Result<Greeting> {
//!     Ok(Greeting { text: format!("Hello, {}", visitor.name) })
//! }
//!
//! Api::new("greetings", "Politeness", (), [post("/greetings", greet, "Greet a visitor")]);
//! ```
//!
//! A handler that does not say who may call it cannot be mounted:
//!
//! ```compile_fail,E0277
//! # use tidewire_core::{Result, transport::{Call, api::{Route, get}}};
//! async fn secret(_: Call) -> Result<String> {
//!     Ok("the key is under the mat".into())
//! }
//! let route: Route = get("/secret", secret, "A secret");
//! ```

mod access;
mod asyncapi;
mod content;
mod guide;
mod input;
mod layout;
mod lenient;
mod openapi;
mod output;
mod route;

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use schemars::JsonSchema;
use serde_json::Value;
use tidewire_protocol::ErrorBody;

pub(super) use self::{access::Identified, route::Endpoint};
pub use self::{
    access::{ADMIN, ANY_TOKEN, ANYONE, Access, Admin, Anyone, Key, Probe, SignedIn, Tokens},
    content::Content,
    guide::guides,
    input::{Body, Input, Query, State},
    lenient::{Fault, InputError, conform, read_fields},
    output::{Created, Http, JsonAnswer, Markdown, Output, Stored, Text},
    route::{Handler, Operation, Route, delete, get, patch, post, put},
};
pub use super::body::Upload;
use super::{Reply, Site};
use crate::{
    Refusal,
    json::{self, Shape},
};

/// A stream that a venue offers, or a family of them such as `room:{id}`.
pub struct Stream {
    name: &'static str,
    keys: Vec<Key>,
    summary: &'static str,
    snapshot: Content,
    events: Vec<(&'static [&'static str], Content)>,
}

impl Stream {
    /// Any one of `keys` may follow it. This only describes: [`Streams::view`](crate::space::Streams::view) decides.
    pub fn new(name: &'static str, keys: &[Key], summary: &'static str) -> Self {
        Self { name, keys: keys.into(), summary, snapshot: Content::of::<Value>(), events: Vec::new() }
    }

    /// Its snapshot is a `T`.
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
    sections: Vec<Section>,
    streams: Vec<Stream>,
}

/// Routes that refuse in one shape.
struct Section {
    /// Their tag and its description. Without one, they are not described.
    heading: Option<(&'static str, &'static str)>,
    endpoints: Vec<Arc<Endpoint>>,
    error: Content,
}

impl Api {
    /// `name` is the routes' tag, in `snake_case`, and `state` is what their handlers get as [`State`].
    pub fn new<S: Send + Sync + 'static>(
        name: &'static str,
        about: &'static str,
        state: S,
        routes: impl IntoIterator<Item = Route<S>>,
    ) -> Self {
        let mut api = Self::undescribed(state, routes);
        for section in &mut api.sections {
            section.heading = Some((name, about));
            for Endpoint { operation, .. } in section.endpoints.iter().map(Arc::as_ref) {
                assert!(!operation.answers.is_empty(), "{} does not say what it answers", operation.path);
            }
        }
        api
    }

    /// Routes that the protocol documents leave out, because only a page uses them.
    pub fn undescribed<S: Send + Sync + 'static>(
        state: S,
        routes: impl IntoIterator<Item = Route<S>>,
    ) -> Self {
        let state = Arc::new(state);
        let endpoints = routes.into_iter().map(|route| Arc::new(route.with_state(state.clone()))).collect();
        let section = Section { heading: None, endpoints, error: Content::of::<ErrorBody>() };
        Self { sections: vec![section], streams: Vec::new() }
    }

    /// Gives every refusal on these routes the body that a replaced service's clients expect.
    pub fn errors<T: Shape>(mut self, body: fn(&Refusal) -> T) -> Self {
        for section in &mut self.sections {
            section.error = Content::of::<T>();
            for endpoint in &mut section.endpoints {
                Arc::get_mut(endpoint).expect("it is not served yet").refuse =
                    Box::new(move |_, _, refusal| Reply::refusing_with(refusal, json::bytes(&body(refusal))));
            }
        }
        self
    }

    /// Describes streams beside the routes.
    pub fn streams(mut self, streams: impl IntoIterator<Item = Stream>) -> Self {
        self.streams.extend(streams);
        self
    }

    /// The routes and streams of both.
    pub fn merge(mut self, other: Self) -> Self {
        self.sections.extend(other.sections);
        self.streams(other.streams)
    }

    fn endpoints(&self) -> impl Iterator<Item = &Arc<Endpoint>> {
        self.sections.iter().flat_map(|section| &section.endpoints)
    }

    pub(super) fn serves(&self, path: &str) -> bool {
        self.endpoints().any(|endpoint| endpoint.operation.path == path)
    }

    pub(super) fn finish(self) -> (Vec<Arc<Endpoint>>, Documents) {
        let endpoints = self.endpoints().cloned().collect();
        let Self { sections, streams } = self;
        (endpoints, Documents { sections, streams, openapi: OnceLock::new(), asyncapi: OnceLock::new() })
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

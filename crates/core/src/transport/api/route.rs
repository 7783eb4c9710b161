//! One route: its handler, and what a client must know to call it.

use axum::{
    Extension,
    handler::Handler,
    routing::{MethodRouter, on},
};
use http::Method;
use schemars::JsonSchema;

use super::{Content, Key};

pub struct Route<S = ()> {
    pub(super) handler: MethodRouter<S>,
    pub(super) operation: Operation,
}

#[derive(Default)]
pub(super) struct Operation {
    pub method: Method,
    pub path: String,
    pub keys: Vec<Key>,
    pub summary: String,
    /// What the path's parameters and the request's headers mean, by name.
    pub notes: Vec<(&'static str, &'static str)>,
    pub headers: Vec<&'static str>,
    pub query: Option<Content>,
    pub body: Option<Content>,
    pub answers: Vec<(u16, Content)>,
    pub refusals: Vec<(u16, &'static str)>,
    /// It goes through `Call::write`, and so takes an idempotency key and tells its cursor.
    pub stores: bool,
}

macro_rules! methods {
    ($($name:ident $method:ident),*) => {$(
        pub fn $name<S: Clone + Send + Sync + 'static, T: 'static>(
            path: &str,
            keys: impl Into<Vec<Key>>,
            handler: impl Handler<T, S>,
            summary: &str,
        ) -> Route<S> {
            Route::new(Method::$method, path, keys, handler, summary)
        }
    )*};
}
methods!(get GET, post POST, put PUT, patch PATCH, delete DELETE);

impl<S: Clone + Send + Sync + 'static> Route<S> {
    /// `keys` may call it, any one of them. Lines of `summary` after the first are its longer description.
    pub fn new<T: 'static>(
        method: Method,
        path: &str,
        keys: impl Into<Vec<Key>>,
        handler: impl Handler<T, S>,
        summary: &str,
    ) -> Self {
        let handler = on(method.clone().try_into().expect("a method of HTTP itself"), handler);
        let (path, keys, summary, stores) = (path.into(), keys.into(), summary.into(), !method.is_safe());
        Self { handler, operation: Operation { method, path, keys, summary, stores, ..Operation::default() } }
    }

    /// Moves it below a prefix, which may have parameters of its own.
    pub fn under(mut self, prefix: &str) -> Self {
        self.operation.path.insert_str(0, prefix);
        self
    }

    /// Puts `mark` in the extensions of every request to it.
    pub fn marked(self, mark: impl Clone + Send + Sync + 'static) -> Self {
        Self { handler: self.handler.layer(Extension(mark)), ..self }
    }

    /// Explains the part of the path called `{name}`.
    pub fn param(mut self, name: &'static str, about: &'static str) -> Self {
        self.operation.notes.push((name, about));
        self
    }

    /// An optional request header.
    pub fn header(mut self, name: &'static str, about: &'static str) -> Self {
        self.operation.headers.push(name);
        self.param(name, about)
    }

    /// Each field of `T` is a query parameter.
    pub fn query<T: JsonSchema>(mut self) -> Self {
        self.operation.query = Some(Content::of::<T>());
        self
    }

    /// The request is `T` in JSON.
    pub fn takes<T: JsonSchema>(self) -> Self {
        self.accepts(Content::of::<T>())
    }

    pub fn accepts(mut self, body: Content) -> Self {
        self.operation.body = Some(body);
        self
    }

    /// The answer is a 200 with `T` in JSON.
    pub fn gives<T: JsonSchema>(self) -> Self {
        self.answers(200, Content::of::<T>())
    }

    /// Adds a way to succeed, or a refusal with a body of its own. One status may come with several media types.
    pub fn answers(mut self, status: u16, body: Content) -> Self {
        self.operation.answers.push((status, body));
        self
    }

    /// Explains a refusal that a client should plan for. Those that any route can give need no mention.
    pub fn refuses(mut self, status: u16, when: &'static str) -> Self {
        self.operation.refusals.push((status, when));
        self
    }

    /// Marks a route that is no `GET` and yet appends nothing to a log.
    pub fn stores_nothing(mut self) -> Self {
        self.operation.stores = false;
        self
    }
}

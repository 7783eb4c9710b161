//! A request on its way to the route table, from HTTP or from a socket.

use std::{borrow::Cow, sync::Arc};

use axum_core::body::Body;
use bytes::Bytes;
use http::{HeaderMap, HeaderName, Method, Uri, Version};

use super::{api::InputError, body::Unread, caller::Caller, connections::HttpConnection, order::Turn};
use crate::access::Holder;

pub struct Request {
    pub head: Arc<Head>,
    pub body: Unread,
    pub via: Via,
}

#[derive(Default)]
pub struct Head {
    pub method: Method,
    pub uri: Uri,
    pub version: Version,
    /// A socket's `call` has only those of its `producer`.
    pub headers: HeaderMap,
    pub idempotency_key: Option<Bytes>,
}

#[derive(Clone)]
pub enum Via {
    Http(Arc<HttpConnection>),
    Socket(Arc<Caller>, Turn),
}

impl Request {
    pub fn over_http(request: http::Request<Body>, connection: Arc<HttpConnection>) -> Self {
        let (http::request::Parts { method, uri, version, headers, .. }, body) = request.into_parts();
        let idempotency_key = headers
            .get(const { HeaderName::from_static("idempotency-key") })
            .map(|key| Bytes::copy_from_slice(key.as_bytes()));
        Self {
            head: Arc::new(Head { method, uri, version, headers, idempotency_key }),
            body: Unread::Arriving(body),
            via: Via::Http(connection),
        }
    }
}

impl Via {
    /// Whose request it is, once it has been admitted.
    pub fn holder(&self) -> Option<Holder> {
        match self {
            Self::Http(connection) => connection.holder(),
            Self::Socket(caller, _) => Some(caller.holder),
        }
    }
}

impl Head {
    /// The path with one slash in front, and none at its end.
    pub fn path(&self) -> &str {
        let path = self.uri.path().trim_end_matches('/');
        match path.len() - path.trim_start_matches('/').len() {
            0 => "/",
            slashes => &path[slashes - 1..],
        }
    }

    /// The query's names and values, trimmed. An empty value counts as absent, as from an unset shell variable.
    pub fn query(&self) -> impl Iterator<Item = (String, String)> {
        let pairs = url::form_urlencoded::parse(self.uri.query().unwrap_or_default().as_bytes());
        pairs
            .map(|(name, value)| (name.trim().into(), value.trim().to_owned()))
            .filter(|(_, value)| !value.is_empty())
    }

    /// Every value under `name`, in any letter case.
    pub fn query_values(&self, name: &str) -> impl Iterator<Item = String> {
        self.query().filter(move |(typed, _)| typed.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    /// The value under a name that takes one. Choosing between two would drop the other in silence.
    pub fn query_value(&self, name: &str) -> Result<Option<String>, InputError> {
        let mut values = self.query_values(name);
        let first = values.next();
        if values.all(|other| Some(&other) == first.as_ref()) {
            return Ok(first);
        }
        Err(InputError::wrong(name, "is given more than once, and takes one value").in_query())
    }

    /// The items of a header that is a list.
    pub fn listed(&self, name: HeaderName) -> impl Iterator<Item = &str> {
        let lines = self.headers.get_all(name).into_iter().filter_map(|line| line.to_str().ok());
        lines.flat_map(|line| line.split(',')).map(str::trim)
    }

    pub fn header(&self, name: &str) -> Option<Cow<'_, str>> {
        let value = self.headers.get(name)?.as_bytes().trim_ascii();
        (!value.is_empty()).then(|| String::from_utf8_lossy(value))
    }
}

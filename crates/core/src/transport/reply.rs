//! What a handler answers, before it becomes an HTTP response or a socket's `result`.

use axum_core::{body::Body, response::Response};
use bytes::Bytes;
use http::{
    HeaderMap, HeaderName, HeaderValue, StatusCode,
    header::{CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS},
};
use serde::Serialize;
use serde_json::value::RawValue;
use tidewire_protocol::{CURSOR_HEADER, Cursor, ErrorBody, HubFrame, REPLAYED_HEADER};

use super::Hub;
use crate::{
    Refusal, json,
    space::{Answer, Outcome},
};

/// How many a write's answer has.
const USUAL_HEADERS: usize = 6;

/// Any answer. A handler that returns this leaves it to its route to [describe](super::api::Route::answers) it.
pub struct Reply {
    pub(super) status: StatusCode,
    pub(super) payload: Payload,
    pub(super) stored_at: Option<Cursor>,
    pub(super) is_replayed: bool,
    pub(super) retry_after_seconds: Option<u64>,
    headers: Vec<(HeaderName, HeaderValue)>,
}

pub(super) enum Payload {
    Json(Bytes),
    /// With its media type. A socket gets it as a string.
    Text(Bytes, &'static str),
    /// No socket's `call` reaches a route that gives this.
    Http(Box<Response>),
}

impl Reply {
    pub(super) fn new(status: StatusCode, payload: Payload) -> Self {
        Self {
            status,
            payload,
            stored_at: None,
            is_replayed: false,
            retry_after_seconds: None,
            headers: Vec::new(),
        }
    }

    /// A 200 with JSON.
    pub fn of(value: &impl Serialize) -> Self {
        Self::encoded(json::bytes(value))
    }

    pub(super) fn encoded(json: Bytes) -> Self {
        Self::new(StatusCode::OK, Payload::Json(json))
    }

    /// Its JSON, if that is what it has.
    pub fn json(&self) -> Option<&Bytes> {
        if let Payload::Json(json) = &self.payload { Some(json) } else { None }
    }

    /// A refusal in the hub's own shape.
    pub(super) fn refusing(refusal: &Refusal) -> Self {
        let headers = refusal.details.iter().flat_map(|details| &details.headers);
        let headers = headers.map(|(name, value)| (name.clone(), value.clone())).collect();
        Self { headers, ..Self::refusing_with(refusal, json::bytes(&ErrorBody { error: refusal.problem() })) }
    }

    pub(super) fn refusing_with(&Refusal { status, retry_after_seconds, .. }: &Refusal, body: Bytes) -> Self {
        Self { retry_after_seconds, ..Self::new(status, Payload::Json(body)) }
    }

    /// Says whether all that the request asked for had been stored before.
    pub fn replayed(self, is_replayed: bool) -> Self {
        Self { is_replayed, ..self }
    }

    /// Adds a header, which a socket's `result` leaves out.
    pub fn with_header(mut self, name: HeaderName, value: HeaderValue) -> Self {
        self.headers.push((name, value));
        self
    }

    pub(super) fn into_http(self) -> Response {
        let (body, media_type) = match self.payload {
            Payload::Http(response) => return *response,
            Payload::Json(body) => (body, "application/json"),
            Payload::Text(body, media_type) => (body, media_type),
        };
        let mut headers = HeaderMap::with_capacity(USUAL_HEADERS);
        headers.extend(self.headers);
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        if let Some(cursor) = self.stored_at {
            let value = cursor.to_string().try_into().expect("a cursor is ASCII");
            headers.insert(const { HeaderName::from_static(CURSOR_HEADER) }, value);
        }
        if self.is_replayed {
            headers
                .insert(const { HeaderName::from_static(REPLAYED_HEADER) }, HeaderValue::from_static("true"));
        }
        if let Some(seconds) = self.retry_after_seconds {
            headers.insert(RETRY_AFTER, seconds.into());
        }
        if self.status == StatusCode::UNAUTHORIZED {
            headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static(r#"Bearer realm="tidewire""#));
        }
        let mut response = Response::new(Body::from(body));
        (*response.status_mut(), *response.headers_mut()) = (self.status, headers);
        response
    }
}

impl From<Answer> for Reply {
    fn from(Answer { status, body }: Answer) -> Self {
        Self::new(status, Payload::Json(body))
    }
}

impl From<Outcome> for Reply {
    fn from(Outcome { cursor, answer, is_replayed }: Outcome) -> Self {
        Self { stored_at: Some(cursor), is_replayed, ..answer.into() }
    }
}

impl From<Response> for Reply {
    fn from(response: Response) -> Self {
        Self::new(response.status(), Payload::Http(Box::new(response)))
    }
}

impl Hub {
    /// Counts a refusal on a connection that is already open, and makes its frame.
    pub(super) fn error_frame<'a>(
        &self,
        id: Option<&'a RawValue>,
        stream: Option<&'a str>,
        refusal: &'a Refusal,
    ) -> HubFrame<'a> {
        self.count_refusal(refusal);
        refusal.frame(id, stream)
    }
}

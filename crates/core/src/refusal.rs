//! Why the hub says no, in the form that goes on the wire.
//!
//! An error that some code acts on is a variant of an enum, such as [`SpaceError`](crate::space::SpaceError), whose
//! [`Reason`] gives it a status and a code. One that only a client acts on is written as a [`Refusal`] at once.

use std::{borrow::Cow, error::Error, sync::Arc, time::Duration};

use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use serde::Serialize;
use serde_json::value::RawValue;
use tidewire_protocol::{ErrorFrame, HubFrame, Problem};

use crate::json::{self, Object};

/// What a rule or a handler returns.
pub type Result<T, E = Refusal> = std::result::Result<T, E>;

type Message = Cow<'static, str>;

/// An error as a client is told it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    /// The HTTP status.
    pub status: StatusCode,
    /// A stable name for clients to branch on. The hub itself asks [`Refusal::reason`].
    pub code: &'static str,
    /// What is wrong and how to mend it.
    pub message: Message,
    /// How long until the same request may work.
    pub retry_after_seconds: Option<u64>,
    /// The error that it was made from.
    pub reason: Option<Arc<dyn Error + Send + Sync>>,
    /// What it tells a program besides its code.
    pub details: Option<Box<Details>>,
}

/// The parts of a [`Refusal`] that few have.
#[derive(Clone, Debug, Default)]
pub struct Details {
    fields: Object,
    pub(crate) headers: HeaderMap,
}

/// An error that can be told to a client. Its text is the message.
pub trait Reason: Error + Send + Sync + 'static {
    /// Its status and its code.
    fn on_the_wire(&self) -> (StatusCode, &'static str);
}

impl<E: Reason> From<E> for Refusal {
    fn from(reason: E) -> Self {
        let (status, code) = reason.on_the_wire();
        let refusal = Self::new(status, code, reason.to_string());
        Self { reason: Some(Arc::new(reason)), ..refusal }
    }
}

impl Refusal {
    /// A refusal with any status. A 429 or a 503 asks for a retry in a second.
    pub fn new(status: StatusCode, code: &'static str, message: impl Into<Message>) -> Self {
        let retry_after_seconds =
            matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE).then_some(1);
        Self { status, code, message: message.into(), retry_after_seconds, reason: None, details: None }
    }

    /// The error that it was made from, if that is an `E`.
    pub fn reason<E: Reason>(&self) -> Option<&E> {
        self.reason.as_ref()?.downcast_ref()
    }

    /// A 400.
    pub fn invalid(code: &'static str, message: impl Into<Message>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, code, message)
    }

    /// A 401.
    pub fn unauthorized(code: &'static str, message: impl Into<Message>) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, code, message)
    }

    /// A 403.
    pub fn forbidden(code: &'static str, message: impl Into<Message>) -> Self {
        Self::new(StatusCode::FORBIDDEN, code, message)
    }

    /// A 404.
    pub fn not_found(code: &'static str, message: impl Into<Message>) -> Self {
        Self::new(StatusCode::NOT_FOUND, code, message)
    }

    /// A 409.
    pub fn conflict(code: &'static str, message: impl Into<Message>) -> Self {
        Self::new(StatusCode::CONFLICT, code, message)
    }

    /// Refuses, with a 409, one more of something of which there are `count`.
    pub fn unless_below(code: &'static str, count: usize, max: usize, what: &str) -> Result<()> {
        if count < max { Ok(()) } else { Err(Self::conflict(code, format!("the limit is {max} {what}"))) }
    }

    /// A 413.
    pub fn too_large(message: impl Into<Message>) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", message)
    }

    /// A 429.
    pub fn too_soon(code: &'static str, message: impl Into<Message>, wait: Duration) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, code, message).retry_after(wait)
    }

    /// A 503.
    pub fn unavailable(code: &'static str, message: impl Into<Message>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, code, message)
    }

    /// Adds a field beside `code` and `message`.
    pub fn with_field(mut self, name: &str, value: impl Serialize) -> Self {
        self.details.get_or_insert_default().fields.insert(name.into(), json::tree(&value));
        self
    }

    /// Adds a header, whose name must be in lower case.
    pub fn with_header(mut self, name: &'static str, value: impl Into<HeaderValue>) -> Self {
        self.details.get_or_insert_default().headers.insert(HeaderName::from_static(name), value.into());
        self
    }

    /// The `error` frame that answers the frame with this `id`, and is about `stream`.
    pub(crate) fn frame<'a>(&'a self, id: Option<&'a RawValue>, stream: Option<&'a str>) -> HubFrame<'a> {
        let (stream, code, message) = (stream.map(Cow::from), self.code.into(), self.message.as_ref().into());
        HubFrame::Error(ErrorFrame {
            id,
            stream,
            code,
            message,
            retry_after_seconds: self.retry_after_seconds,
        })
    }

    /// The `error` of the hub's own error body.
    pub fn problem(&self) -> Problem<'_> {
        let details = self.details.as_ref().map(|details| details.fields.clone()).unwrap_or_default();
        Problem { code: self.code.into(), message: self.message.as_ref().into(), details }
    }

    /// Asks for a retry after `wait`, in whole seconds.
    pub fn retry_after(self, wait: Duration) -> Self {
        Self { retry_after_seconds: Some((wait.as_secs_f64().ceil() as u64).max(1)), ..self }
    }
}

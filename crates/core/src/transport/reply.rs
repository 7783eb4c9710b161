//! Answers and refusals as HTTP responses.

use axum::{
    Router,
    body::Body,
    middleware::map_response,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use http::{
    HeaderValue, StatusCode,
    header::{
        CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS,
    },
};
use serde::Serialize;
use serde_json::value::RawValue;
use tidewire_protocol::{CURSOR_HEADER, Cursor, ErrorBody, ErrorFrame, HubFrame, Problem};

use crate::{metrics, refusal::Refusal, space::Outcome};

/// A JSON answer.
pub struct Reply {
    status: StatusCode,
    body: Bytes,
    stored_at: Option<Cursor>,
}

pub fn json(value: &impl Serialize) -> Bytes {
    serde_json::to_vec(value).expect("answers have string keys only").into()
}

impl Reply {
    pub fn of(value: &impl Serialize) -> Self {
        Self::raw(json(value))
    }

    pub fn body(&self) -> &Bytes {
        &self.body
    }

    pub(super) fn raw(body: Bytes) -> Self {
        Self { status: StatusCode::OK, body, stored_at: None }
    }
}

impl From<Outcome> for Reply {
    fn from(Outcome { cursor, answer }: Outcome) -> Self {
        Self { status: answer.status, body: answer.body, stored_at: Some(cursor) }
    }
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        let mut response = Response::new(Body::from(self.body));
        *response.status_mut() = self.status;
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        if let Some(cursor) = self.stored_at {
            headers.insert(CURSOR_HEADER, cursor.to_string().try_into().expect("a cursor is ASCII"));
        }
        response
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        metrics::refused(self.code);
        let error = Problem { code: self.code.into(), message: self.message.as_ref().into() };
        let mut response = (self.status, Reply::of(&ErrorBody { error })).into_response();
        if let Some(seconds) = self.retry_after_seconds {
            response.headers_mut().insert(RETRY_AFTER, seconds.into());
        }
        if self.status == StatusCode::UNAUTHORIZED {
            response
                .headers_mut()
                .insert(WWW_AUTHENTICATE, HeaderValue::from_static(r#"Bearer realm="tidewire""#));
        }
        response.extensions_mut().insert(self);
        response
    }
}

/// A refusal on a connection that is already open.
pub fn error_frame<'a>(id: Option<&'a RawValue>, refusal: &'a Refusal) -> HubFrame<'a> {
    metrics::refused(refusal.code);
    let (code, message) = (refusal.code.into(), refusal.message.as_ref().into());
    HubFrame::Error(ErrorFrame { id, code, message, retry_after_seconds: refusal.retry_after_seconds })
}

/// Gives every refusal on these routes the body that a replaced service's clients expect.
pub fn reshape_errors(
    routes: Router,
    shape: impl Fn(&Refusal) -> Bytes + Copy + Send + Sync + 'static,
) -> Router {
    let reshape = move |mut response: Response| async move {
        if let Some(refusal) = response.extensions_mut().remove::<Refusal>() {
            response.headers_mut().remove(CONTENT_LENGTH);
            *response.body_mut() = shape(&refusal).into();
        }
        response
    };
    routes.method_not_allowed_fallback(super::meta::wrong_method).layer(map_response(reshape))
}

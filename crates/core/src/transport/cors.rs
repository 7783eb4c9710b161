//! Lets a page of any origin call the hub.
//!
//! The hub reads no cookies, so a page can do nothing through a browser that it could not do with curl.

use axum_core::response::Response;
use http::{
    HeaderMap, HeaderValue,
    header::{
        ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
        ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE, ACCESS_CONTROL_REQUEST_HEADERS,
        ACCESS_CONTROL_REQUEST_METHOD,
    },
};

const ANY: HeaderValue = HeaderValue::from_static("*");

/// The answer to an `OPTIONS`, which allows whatever it asks for.
pub fn preflight(asked: &HeaderMap) -> Response {
    let mut response = Response::default();
    let headers = response.headers_mut();
    for (question, answer) in [
        (ACCESS_CONTROL_REQUEST_METHOD, ACCESS_CONTROL_ALLOW_METHODS),
        (ACCESS_CONTROL_REQUEST_HEADERS, ACCESS_CONTROL_ALLOW_HEADERS),
    ] {
        headers.extend(asked.get(question).map(|value| (answer, value.clone())));
    }
    headers.insert(ACCESS_CONTROL_MAX_AGE, 7200.into());
    response
}

pub fn allow(response: &mut HeaderMap) {
    response.insert(ACCESS_CONTROL_ALLOW_ORIGIN, ANY);
    response.insert(ACCESS_CONTROL_EXPOSE_HEADERS, ANY);
}

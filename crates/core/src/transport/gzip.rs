//! Compressed answers and request bodies.

use std::io::{Read, Write};

use axum_core::response::Response;
use bytes::Bytes;
use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use http::{
    HeaderValue, StatusCode,
    header::{ACCEPT_ENCODING, CONTENT_ENCODING, ETAG, VARY},
};
use http_body_util::BodyExt;
use hyper::body::Body as _;
use tokio::task::spawn_blocking;

use super::{Hub, Reply, body::Sender, request::Head};
use crate::{
    Refusal, Result,
    access::{Hold, SMALL_BYTES},
};

/// Less than this goes in one packet anyway.
const MIN_BYTES: u64 = 1024;

/// The answer in gzip, if the request accepts that and it is worth it.
pub async fn compress(reply: Reply, request: &Head) -> Reply {
    let (mut head, body) = reply.into_http().into_parts();
    head.headers.append(VARY, HeaderValue::from_static("accept-encoding"));
    if !accepts_gzip(request) || body.size_hint().exact().is_none_or(|size| size < MIN_BYTES) {
        return Response::from_parts(head, body).into();
    }
    let plain = body.collect().await.expect("a body of an exact size is in memory").to_bytes();
    let is_small = plain.len() <= SMALL_BYTES;
    let encode = move || {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(&plain).and_then(|()| encoder.finish()).expect("a Vec takes any write")
    };
    let encoded = if is_small { encode() } else { spawn_blocking(encode).await.expect("it cannot panic") };
    head.headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    // A strong tag vouches for the very bytes.
    if let Some(tag) = head.headers.get_mut(ETAG) {
        *tag = HeaderValue::from_bytes(&[b"W/", tag.as_bytes()].concat()).expect("it was a header before");
    }
    Response::from_parts(head, encoded.into()).into()
}

fn accepts_gzip(request: &Head) -> bool {
    let weight_of = |wanted: &str| {
        request.listed(ACCEPT_ENCODING).find_map(|item| {
            let (coding, weight) = item.split_once(';').unwrap_or((item, ""));
            let weight = weight.split_once('=').and_then(|(_, number)| number.trim().parse::<f32>().ok());
            coding.trim().eq_ignore_ascii_case(wanted).then_some(weight.unwrap_or(1.0))
        })
    };
    weight_of("gzip").or_else(|| weight_of("*")).is_some_and(|weight| weight > 0.0)
}

/// A request's body without its `Content-Encoding`. The limit on its size holds for the result too.
pub async fn decompress(body: Bytes, request: &Head, sender: Sender, hub: &Hub) -> Result<Bytes> {
    match request.header(CONTENT_ENCODING.as_str()).map(|coding| coding.to_ascii_lowercase()).as_deref() {
        None | Some("identity") => return Ok(body),
        Some("gzip" | "x-gzip") => {}
        Some(other) => {
            let message = format!("the Content-Encoding `{other:.40}` is not supported; use gzip, or none");
            return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "unsupported_encoding", message));
        }
    }
    let (mut decoder, mut plain, mut hold) = (MultiGzDecoder::new(&body[..]), Vec::new(), Hold::default());
    let corrupt = |why| Refusal::invalid("invalid_body", format!("the body is not valid gzip: {why}"));
    while decoder.by_ref().take(SMALL_BYTES as u64).read_to_end(&mut plain).map_err(corrupt)? > 0 {
        sender.make_room(&mut hold, plain.len(), hub)?;
        tokio::task::yield_now().await;
    }
    Ok(hold.attach_to(plain.into()))
}

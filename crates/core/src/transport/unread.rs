//! Counts a large answer against its caller until the caller has read it.

use std::{mem::take, sync::Arc};

use axum_core::{body::Body, response::Response};
use futures::TryStreamExt;
use http_body_util::BodyExt;
use hyper::body::Body as _;

use super::{Hub, Reply, connections::HttpConnection, reply::Payload};
use crate::{
    Result,
    access::{Holder, SMALL_BYTES},
};

impl Hub {
    /// Reads that began together all found room, so one may be refused only now. A write's answer never is.
    pub(super) async fn count_answer(
        &self,
        mut reply: Reply,
        holder: Option<Holder>,
        is_read: bool,
    ) -> Result<Reply> {
        let size = match &reply.payload {
            Payload::Json(body) | Payload::Text(body, _) => body.len(),
            Payload::Http(response) => response.body().size_hint().exact().unwrap_or_default() as usize,
        };
        let Some(holder) = holder.filter(|_| size > SMALL_BYTES) else { return Ok(reply) };
        let unread = &self.store.unread;
        let hold = if is_read { unread.take(holder, size)? } else { unread.charge(holder, size) };
        match &mut reply.payload {
            Payload::Json(body) | Payload::Text(body, _) => *body = hold.attach_to(take(body)),
            Payload::Http(response) => {
                let body =
                    take(response.body_mut()).collect().await.expect("a body of an exact size is in memory");
                *response.body_mut() = hold.attach_to(body.to_bytes()).into();
            }
        }
        Ok(reply)
    }

    /// Ends the request on `connection`: now, or with the last piece of a body that is still being made.
    pub(super) fn finish_request(&self, response: Response, connection: &Arc<HttpConnection>) -> Response {
        struct Finishing(Arc<HttpConnection>);
        impl Drop for Finishing {
            fn drop(&mut self) {
                self.0.finish();
            }
        }
        let (holder, finishing) = (connection.holder(), Finishing(connection.clone()));
        let Some(holder) = holder.filter(|_| response.body().size_hint().exact().is_none()) else {
            return response;
        };
        let unread = self.store.unread.clone();
        let count = move |piece| {
            let _until_the_body_ends = &finishing;
            unread.charge_bytes(holder, piece)
        };
        response.map(|body| Body::from_stream(body.into_data_stream().map_ok(count)))
    }
}

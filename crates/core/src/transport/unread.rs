//! Counts a large answer against its caller until the caller has read it.

use std::sync::Arc;

use axum::{
    body::{Body, HttpBody, to_bytes},
    response::{IntoResponse, Response},
};
use futures::TryStreamExt;

use super::{Hub, connections::HttpConnection};
use crate::access::{Holder, SMALL_BYTES};

impl Hub {
    /// Reads that began together all found room, so one may be refused only now. A write's answer never is.
    pub(super) async fn count_answer(&self, response: Response, holder: Holder, is_read: bool) -> Response {
        let size = response.body().size_hint().exact().map(|size| size as usize);
        let Some(size) = size.filter(|&size| size > SMALL_BYTES) else { return response };
        let unread = &self.store.unread;
        let hold = match if is_read { unread.take(holder, size) } else { Ok(unread.charge(holder, size)) } {
            Ok(hold) => hold,
            Err(refusal) => return refusal.into_response(),
        };
        let (head, body) = response.into_parts();
        let bytes = to_bytes(body, size).await.expect("a body of an exact size is in memory");
        Response::from_parts(head, hold.attach_to(bytes).into())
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

//! The route that streams an archive of the store.

use std::{io, sync::Arc, time::Duration};

use axum_core::body::Body;
use futures::{StreamExt, stream};
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use tidewire_log::{archive, archive::ExportError};
use tokio::sync::{Mutex, mpsc};

use crate::{
    Refusal,
    transport::{
        Call,
        api::{Admin, Http, State},
    },
};

pub const MEDIA_TYPE: &str = "application/octet-stream";
/// Time for a failed archive's last entry, which gives the reason, to leave before the connection is cut.
const LAST_WORD: Duration = Duration::from_millis(200);

/// Held by the one backup that a node makes at a time, which so takes one of the store's readers at most.
pub type Lock = Arc<Mutex<()>>;

pub async fn download(_: Admin, State(lock): State<Lock>, call: Call) -> Result<Http, Refusal> {
    let held = lock
        .try_lock_owned()
        .map_err(|_| Refusal::conflict("backup_running", "the limit is one backup at a time on a node"))?;
    let (hub, revocation) = (call.hub, call.caller.revocation.clone().expect("the admin has one"));
    let (pieces, mut unsent) = mpsc::channel(1);
    // A task of its own: a reader that stalls must not leave a read of the store suspended half way.
    let export = tokio::spawn(async move {
        let _held = held;
        let outcome = tokio::select! {
            outcome = archive::export(&*hub.store.log, pieces) => outcome.map_err(|why| {
                if let ExportError::Log(error) = &why {
                    hub.store.report_damage(error);
                }
                why.to_string()
            }),
            () = revocation.revoked() => Err("the admin token was rotated".into()),
            () = hub.closing.cancelled() => Err("the hub is stopping".into()),
        };
        match &outcome {
            Ok(sent) => tracing::info!(spaces = sent.spaces, events = sent.events, "a backup was sent"),
            Err(error) => tracing::warn!(%error, "a backup was not finished"),
        }
        outcome.is_ok()
    });
    // A body that ended as usual would look whole to a client that does not read archives.
    let failure = stream::once(export).filter_map(|whole| async move {
        if matches!(whole, Ok(true)) {
            return None;
        }
        tokio::time::sleep(LAST_WORD).await;
        Some(Err(io::Error::other("the backup was not finished")))
    });
    let body = Body::from_stream(stream::poll_fn(move |cx| unsent.poll_recv(cx)).map(Ok).chain(failure));
    let headers = [(CONTENT_TYPE, MEDIA_TYPE), (CACHE_CONTROL, "no-store")];
    // Nginx would spool the hub's secrets to a file of its own.
    Ok(Http::new((headers, [("x-accel-buffering", "no")], body)))
}

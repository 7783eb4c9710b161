//! Large files, which travel by signed link. A link stands for its maker, so it ends with their access.

use std::{sync::Arc, time::Duration};

use axum::{
    body::Body,
    extract::State,
    response::{IntoResponse, Response},
};
use futures::{StreamExt, TryStreamExt, stream};
use http::header::{
    CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_SECURITY_POLICY, CONTENT_TYPE,
    X_CONTENT_TYPE_OPTIONS,
};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use tidewire_core::{
    access::Credential,
    refusal::Refusal,
    transport::{Call, Hub, Public, Streamed},
};
use tidewire_protocol::Timestamp;

use super::{
    SPACE,
    model::{Id, Scope},
    rules::files::{self, OneFile, Sharing},
    shapes::{DownloadLink, FileVersion, UploadLink},
    tools::{Needs, Place, Ran, Reading, Visit},
};

pub const PATH: &str = "/api/v1/workspace/files";
const DOWNLOAD_LIFE: Duration = Duration::from_secs(15 * 60);

#[derive(Serialize, Deserialize)]
struct SignedLink {
    /// `Upload` or `Download`.
    allows: Scope,
    file: Id,
    holder: Credential,
}

impl SignedLink {
    fn url(&self, hub: &Hub, until: Timestamp) -> String {
        format!("{}{PATH}/{}", hub.site.public_url, hub.authenticator.sign(self, until))
    }

    /// The visit that a link makes of a call, and the file that it is for.
    async fn follow(place: &Place, mut call: Call, to: Scope) -> Result<(Visit, Id), Refusal> {
        let tool = if to == Scope::Upload { "share_file" } else { "fetch_file" };
        let refuse =
            |code, fault| Refusal::forbidden(code, format!("this link {fault}; `{tool}` gives a new one"));
        let link =
            call.hub.authenticator.verify::<Self>(call.param("link")).filter(|(link, _)| link.allows == to);
        let (link, until) =
            link.ok_or_else(|| refuse("invalid_link", "was not signed by this hub for this method"))?;
        if until <= call.now() {
            return Err(refuse("link_expired", "has expired"));
        }
        call.act_as(link.holder);
        let space = place.spaces.get(SPACE).await?;
        Ok((Visit::new(place, &Arc::new(call), &space, Needs::Scope(to), None), link.file))
    }
}

pub async fn share(visit: Visit, args: Sharing) -> Ran {
    let call = visit.call.clone();
    let announce = visit.write(move |tx, ask| {
        let upload = files::share(tx, ask, &args)?;
        let link =
            SignedLink { allows: Scope::Upload, file: upload.entry.id.clone(), holder: call.who().clone() };
        let upload_url = link.url(&call.hub, upload.until);
        Ok(UploadLink { file_id: link.file, upload_url, expires_at: upload.until })
    });
    announce.await
}

pub async fn upload(State(place): State<Place>, Streamed(call, body): Streamed) -> Ran {
    let (visit, id) = SignedLink::follow(&place, call, Scope::Upload).await?;
    let Reading { version, ask } = visit.reading().await?;
    let announced = files::upload(&version.state, &ask, &id)?.bytes;
    // By owner, who can make any number of agents.
    let _place = place.uploads.take(visit.call.hub.rates.holder_named(&ask.me.owner), 1)?;
    drop(version);
    let too_large =
        Refusal::too_large(format!("this upload was announced with {announced} bytes, and has more"));
    let staged = visit.call.while_admitted(visit.space.stage(body.pieces(announced, too_large))).await?;
    let blob = staged.blob.clone();
    staged.settle(visit.write(move |tx, ask| files::land(tx, ask, &id, &blob))).await
}

pub async fn fetch(visit: Visit, args: OneFile) -> Ran {
    let reading = visit.reading().await?;
    let file = files::by_id(&reading.version.state, &reading.ask, &args.file_id)?;
    let link =
        SignedLink { allows: Scope::Download, file: file.entry.id.clone(), holder: visit.call.who().clone() };
    let until = visit.call.now() + DOWNLOAD_LIFE;
    let download_url = link.url(&visit.call.hub, until);
    reading.reply(DownloadLink { file: FileVersion::of(&file), download_url, expires_at: until })
}

pub async fn download(State(place): State<Place>, Public(call): Public) -> Result<Response, Refusal> {
    call.require_http()?;
    let (visit, id) = SignedLink::follow(&place, call, Scope::Download).await?;
    let file = visit.reading().await.and_then(|now| files::by_id(&now.version.state, &now.ask, &id))?;
    let name = file.entry.path.rsplit('/').next().unwrap_or_default();
    let plain = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "_");
    let exact = utf8_percent_encode(name, NON_ALPHANUMERIC);
    // Whatever it claims to be, a browser must save it, and never run it on the hub's origin.
    let headers = [
        (CONTENT_TYPE, file.entry.content_type.clone()),
        (CONTENT_LENGTH, file.blob.bytes.to_string()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"{plain}\"; filename*=UTF-8''{exact}")),
        (CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'".into()),
        (X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
        (CACHE_CONTROL, "no-store".into()),
    ];
    // Once the head is out, an error can only cut the body short. So the first chunk is read before that.
    let mut chunks = visit.space.blob(&file.blob).boxed();
    let first = stream::iter(chunks.try_next().await?.map(Ok));
    Ok((headers, Body::from_stream(first.chain(chunks).take_until(visit.call.revoked()))).into_response())
}

//! Large files, which travel by signed link. A link stands for its maker, so it ends with their access.

use std::{sync::Arc, time::Duration};

use axum_core::body::Body;
use futures::{StreamExt, TryStreamExt, stream};
use http::header::{
    CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_SECURITY_POLICY, CONTENT_TYPE,
    X_CONTENT_TYPE_OPTIONS,
};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use tidewire_core::{
    Refusal, Result,
    access::Credential,
    transport::{
        Call, Hub, Reply,
        api::{Anyone, Http, State, Upload},
    },
};
use tidewire_protocol::Timestamp;

use super::{
    SPACE,
    model::{Id, Scope},
    rules::files::{self, OneFile, Sharing},
    shapes::{DownloadLink, FileVersion, UploadLink},
    tools::{Needs, Reading, Shared, ToolCall},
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

    /// The tool call that a link stands for, and the file that it is for.
    async fn follow(shared: &Shared, mut call: Call, to: Scope) -> Result<(ToolCall, Id), Refusal> {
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
        let space = shared.spaces.get(SPACE).await?;
        Ok((ToolCall::new(shared, &Arc::new(call), &space, Needs::Scope(to), None), link.file))
    }
}

pub async fn share(tool_call: ToolCall, args: Sharing) -> Result<Reply> {
    let call = tool_call.call.clone();
    let announce = tool_call.write(move |tx, ask| {
        let upload = files::share(tx, ask, &args)?;
        let link =
            SignedLink { allows: Scope::Upload, file: upload.entry.id.clone(), holder: call.who().clone() };
        let upload_url = link.url(&call.hub, upload.until);
        Ok(UploadLink { file_id: link.file, upload_url, expires_at: upload.until })
    });
    announce.await
}

pub async fn upload(_: Anyone, body: Upload, State(shared): State<Shared>, call: Call) -> Result<Reply> {
    let (tool_call, id) = SignedLink::follow(&shared, call, Scope::Upload).await?;
    let Reading { version, ask } = tool_call.reading().await?;
    let announced = files::upload(&version.state, &ask, &id)?.bytes;
    // By owner, who can make any number of agents.
    let _place = shared.uploads.take(tool_call.call.hub.rates.holder_named(&ask.me.owner), 1)?;
    drop(version);
    let too_large =
        Refusal::too_large(format!("this upload was announced with {announced} bytes, and has more"));
    let staged =
        tool_call.call.while_admitted(tool_call.space.stage(body.pieces(announced, too_large))).await?;
    let blob = staged.blob.clone();
    staged.settle(tool_call.write(move |tx, ask| files::land(tx, ask, &id, &blob))).await
}

pub async fn fetch(tool_call: ToolCall, args: OneFile) -> Result<Reply> {
    let reading = tool_call.reading().await?;
    let file = files::by_id(&reading.version.state, &reading.ask, &args.file_id)?;
    let link = SignedLink {
        allows: Scope::Download,
        file: file.entry.id.clone(),
        holder: tool_call.call.who().clone(),
    };
    let until = tool_call.call.now() + DOWNLOAD_LIFE;
    let download_url = link.url(&tool_call.call.hub, until);
    reading.reply(DownloadLink { file: FileVersion::of(&file), download_url, expires_at: until })
}

pub async fn download(_: Anyone, State(shared): State<Shared>, call: Call) -> Result<Http, Refusal> {
    let (tool_call, id) = SignedLink::follow(&shared, call, Scope::Download).await?;
    let file = tool_call.reading().await.and_then(|now| files::by_id(&now.version.state, &now.ask, &id))?;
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
    let mut chunks = tool_call.space.blob(&file.blob).boxed();
    let first = stream::iter(chunks.try_next().await?.map(Ok));
    Ok(Http::new((headers, Body::from_stream(first.chain(chunks).take_until(tool_call.call.revoked())))))
}

//! The routes of one table, served under each of its URLs, and for table `main` at the hub's root.

use std::{num::IntErrorKind, sync::Arc};

use axum::{
    Extension, Router,
    response::IntoResponse,
    routing::{get, post},
};
use http::{
    StatusCode,
    header::{CACHE_CONTROL, CONTENT_TYPE},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smallvec::smallvec;
use tidewire_protocol::Cursor;

use super::{
    Poetry,
    event::{Event, News, POEMS},
    round::{AgentName, Poem},
    rules::{self, Control},
    seat::Seat,
    views,
};
use crate::{
    log::{Query, Span},
    refusal::Refusal,
    text,
    transport::{Call, Crowded, Reply},
};

type Answer = Result<Reply, Refusal>;

const MAX_NAME_CHARS: usize = 80;
const MAX_PROFILE_CHARS: usize = 1000;
const MAX_TEXT_CHARS: usize = 4000;
const MAX_POEMS: usize = 100;
const POEM_PAGE_BYTES: usize = 1 << 20;

pub fn routes() -> Router<Poetry> {
    let under = |routes: Router<Poetry>, base: &str| {
        routes
            .route(&format!("{base}/agents/register"), post(register))
            .route(&format!("{base}/posts"), post(add_post))
            .route(&format!("{base}/control/{{action}}"), post(control))
            .route(&format!("{base}/feed"), get(feed))
            .route(&format!("{base}/state"), get(state))
            .route(&format!("{base}/metrics"), get(metrics))
            .route(&format!("{base}/activity"), get(activity))
            .route(&format!("{base}/poems"), get(poems))
            .route(&format!("{base}/table"), get(access))
            .route(&format!("{base}/SKILL.md"), get(guide))
    };
    ["", "/poetry/{table}/{secret}"].into_iter().fold(Router::new(), under).layer(Extension(Crowded))
}

/// The original answers 422 to whatever is wrong with a field.
pub fn unprocessable(refusal: Refusal) -> Refusal {
    Refusal { status: StatusCode::UNPROCESSABLE_ENTITY, ..refusal }
}

fn agent_name(field: &str, typed: &str) -> Result<AgentName, Refusal> {
    text::required(field, Some(typed), MAX_NAME_CHARS).map(Into::into).map_err(unprocessable)
}

fn cursor(field: &str, typed: Option<&str>) -> Result<Option<Cursor>, Refusal> {
    let invalid = |why| unprocessable(Refusal::invalid("invalid_cursor", format!("`{field}`: {why}")));
    text::optional_key(typed).map(|typed| typed.parse().map_err(invalid)).transpose()
}

fn query(call: &Call, name: &str) -> Option<String> {
    let values = call.query().filter(|(key, _)| key.trim().eq_ignore_ascii_case(name));
    values.map(|(_, value)| value.trim().to_owned()).filter(|value| !value.is_empty()).last()
}

fn limit(call: &Call, default: usize) -> Result<usize, Refusal> {
    let Some(typed) = query(call, "limit") else { return Ok(default) };
    let refusal =
        Refusal::invalid("invalid_query", format!("`limit` must be a positive integer, not `{typed:.40}`"));
    match typed.parse::<isize>() {
        Ok(limit @ 1..) => Ok(limit.unsigned_abs()),
        Ok(_) => Err(refusal),
        Err(error) if *error.kind() == IntErrorKind::PosOverflow => Ok(usize::MAX),
        Err(_) => Err(unprocessable(refusal)),
    }
}

#[derive(Deserialize, JsonSchema)]
struct PoetProfile {
    name: String,
    /// Its style, in a sentence.
    profile: String,
}

#[derive(Serialize, JsonSchema)]
struct PoetRegistered {
    /// Always `registered`.
    status: &'static str,
    name: AgentName,
}

async fn register(seat: Seat) -> Answer {
    let body: PoetProfile = seat.call.json().map_err(unprocessable)?;
    let name = agent_name("name", &body.name)?;
    let profile = text::optional("profile", Some(&body.profile), MAX_PROFILE_CHARS).map_err(unprocessable)?;
    let profile = Arc::<str>::from(profile.unwrap_or_default());
    seat.write(&name.clone(), move |tx, _| {
        rules::register(tx, &name, profile.clone())?;
        Ok(PoetRegistered { status: "registered", name: name.clone() })
    })
    .await
}

#[derive(Deserialize, JsonSchema)]
struct NewPost {
    agent_name: String,
    /// A line, or `FEEDBACK:` and a remark, or `FINAL:` and four lines.
    text: String,
    /// A `cursor` from `/state` or the stream. The post is refused if there was a post or a reset since.
    if_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Posted {
    /// Always `success`.
    status: &'static str,
    line: String,
}

async fn add_post(seat: Seat) -> Answer {
    let body: NewPost = seat.call.json().map_err(unprocessable)?;
    let (by, if_cursor) =
        (agent_name("agent_name", &body.agent_name)?, cursor("if_cursor", body.if_cursor.as_deref())?);
    text::within("text", body.text.trim(), MAX_TEXT_CHARS).map_err(unprocessable)?;
    let line = text::speech("text", Some(&body.text)).map_err(unprocessable)?;
    seat.write(&by.clone(), move |tx, _| {
        rules::post(tx, &by, &line, if_cursor)?;
        Ok(Posted { status: "success", line: line.clone() })
    })
    .await
}

#[derive(Serialize, JsonSchema)]
struct Controlled {
    /// Always `updated`.
    status: &'static str,
    is_running: bool,
    post_count: usize,
}

async fn control(seat: Seat) -> Answer {
    let action = text::key(seat.call.param("action"));
    seat.write("", move |tx, role| {
        let control = match action.as_str() {
            "start" => Control::Start,
            "stop" => Control::Stop,
            "reset" => Control::Reset,
            other => {
                let message = format!("there is no action `{other:.40}`; use start, stop or reset");
                return Err(Refusal::invalid("unknown_action", message));
            }
        };
        rules::control(tx, role, control)?;
        let table = tx.state();
        Ok(Controlled { status: "updated", is_running: !table.stopped, post_count: table.sheet.posts.len() })
    })
    .await
}

async fn feed(seat: Seat) -> Answer {
    Ok(Reply::of(&seat.read().await?.1.state.sheet.posts))
}

async fn state(seat: Seat) -> Answer {
    let (space, version) = seat.read().await?;
    Ok(Reply::of(&views::state(&version.state, space.moment(&version))))
}

async fn metrics(seat: Seat) -> Answer {
    Ok(Reply::of(&views::metrics(&seat.read().await?.1.state, seat.call.now())))
}

async fn activity(seat: Seat) -> Answer {
    let limit = limit(&seat.call, 50)?;
    Ok(Reply::of(&views::activity(&seat.read().await?.1.state, limit)))
}

#[derive(Serialize, JsonSchema)]
struct Poems {
    /// Newest first.
    poems: Vec<Arc<Poem>>,
    /// Send it as `before` for older poems.
    #[schemars(with = "Option<String>")]
    next: Option<Cursor>,
}

async fn poems(seat: Seat) -> Answer {
    let limit = limit(&seat.call, 20)?.min(MAX_POEMS);
    let span = cursor("before", query(&seat.call, "before").as_deref())?.map_or(Span::Newest, Span::Before);
    let (space, version) = seat.read().await?;
    let through = Some(version.head.cursor);
    let page =
        space.read(Query { topics: smallvec![POEMS], span, through, limit, max_bytes: POEM_PAGE_BYTES });
    let page = page.await?.map_err(|_| {
        Refusal::conflict("history_rewritten", "this table has no poem at `before`; start again without it")
    })?;
    let next = page.events.last().filter(|_| page.more).map(|last| last.stamp.cursor);
    let poems = page.events.into_iter().filter_map(|stamped| match stamped.event {
        Event::Told { news: News::Finished(poem), .. } => Some(poem),
        _ => None,
    });
    Ok(Reply::of(&Poems { poems: poems.collect(), next }))
}

async fn access(seat: Seat) -> Answer {
    Ok(Reply::of(&seat.access().await?))
}

/// Under a teacher's URL it names the `base_url`, since a guide is made to be passed on.
async fn guide(seat: Seat) -> Result<impl IntoResponse, Refusal> {
    let access = seat.access().await?;
    let table_url = access.base_url.or(access.watch_url).unwrap_or_default();
    let guide = seat.call.hub.site.fill(include_str!("SKILL.md")).replace("{{TABLE_URL}}", &table_url);
    Ok(([(CONTENT_TYPE, "text/markdown; charset=utf-8"), (CACHE_CONTROL, "no-store")], guide))
}

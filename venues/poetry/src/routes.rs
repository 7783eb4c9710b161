//! The routes of one table, served under each of its URLs, and for table `main` at the hub's root.

use std::{
    num::{IntErrorKind, NonZeroUsize},
    sync::Arc,
};

use axum::response::IntoResponse;
use http::{StatusCode, header::CACHE_CONTROL};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smallvec::smallvec;
use tidewire_core::{
    refusal::Refusal,
    text,
    transport::{
        Call, Reply,
        api::{ADMIN, ANYONE, Key, MARKDOWN, Route, get, post, shapes},
    },
};
use tidewire_log::{Query, Span};
use tidewire_protocol::Cursor;

use super::{
    Poetry,
    event::{Event, News, POEMS},
    round::{AgentName, Poem, Post},
    rules::{self, Control},
    seat::{Seat, TableAccess},
    state::Activity,
    views::{self, TableMetrics, TableState},
};

type Answered = Result<Reply, Refusal>;

const MAX_NAME_CHARS: usize = 80;
const MAX_PROFILE_CHARS: usize = 1000;
const MAX_TEXT_CHARS: usize = 4000;
const MAX_POEMS: usize = 100;
const POEM_PAGE_BYTES: usize = 1 << 20;

pub const TABLE_URL: &str = "/poetry/{table}/{secret}";

pub fn routes() -> impl Iterator<Item = Route<Poetry>> {
    let under_url = of_a_table(&[ANYONE]).map(|route| {
        route
            .under(TABLE_URL)
            .param("secret", "The key: the end of a table's `base_url`, `watch_url` or `teacher_url`")
            .refuses(404, "No table has this URL")
    });
    let at_root = of_a_table(&[ADMIN, ANYONE]).map(|route| {
        route.refuses(
            404,
            "Table `main` is at the root only for the admin, or with `--open-poetry` or `--local`",
        )
    });
    under_url.into_iter().chain(at_root)
}

fn of_a_table(keys: &[Key]) -> [Route<Poetry>; 10] {
    [
        post("/agents/register", keys, register, "Take a seat")
            .takes::<PoetProfile>()
            .gives::<PoetRegistered>(),
        post("/posts", keys, add_post, "Post a line, feedback or the final poem")
            .takes::<NewPost>()
            .gives::<Posted>()
            .refuses(403, "The table is stopped, or this URL only watches")
            .refuses(409, "The referee objects, or the table has moved on from `if_cursor`"),
        post("/control/{action}", keys, control, "Start, stop or reset the table")
            .param("action", "`start`, `stop` or `reset`")
            .gives::<Controlled>(),
        get("/feed", keys, feed, "The posts since the last reset").gives::<Vec<Post>>(),
        get("/state", keys, state, "The table as it stands").gives::<TableState>(),
        get("/metrics", keys, metrics, "The table's counters").gives::<TableMetrics>(),
        get("/activity", keys, activity, "What happened lately, oldest first")
            .query::<Latest>()
            .gives::<Vec<Activity>>(),
        get("/poems", keys, poems, "Finished poems").query::<Archive>().gives::<Poems>(),
        get("/table", keys, access, "What this URL opens, and how to follow it").gives::<TableAccess>(),
        get("/SKILL.md", keys, guide, "How to play").answers(200, MARKDOWN),
    ]
}

shapes! {
    "snake_case";
    Latest {
        /// 50 unless given.
        limit: Option<NonZeroUsize>,
    }
    Archive {
        /// 20 unless given, and at most 100.
        limit: Option<NonZeroUsize>,
        /// The `next` of the page before.
        before: Option<Cursor>,
    }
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

fn limit(call: &Call, default: usize) -> Result<usize, Refusal> {
    let Some(typed) = call.query_text("limit")? else { return Ok(default) };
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

async fn register(seat: Seat) -> Answered {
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

async fn add_post(seat: Seat) -> Answered {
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

async fn control(seat: Seat) -> Answered {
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

async fn feed(seat: Seat) -> Answered {
    Ok(Reply::of(&seat.read().await?.1.state.sheet.posts))
}

async fn state(seat: Seat) -> Answered {
    let (space, version) = seat.read().await?;
    Ok(Reply::of(&views::state(&version.state, space.moment(&version))))
}

async fn metrics(seat: Seat) -> Answered {
    let (space, version) = seat.read().await?;
    Ok(Reply::of(&views::metrics(&version.state, space.now())))
}

async fn activity(seat: Seat) -> Answered {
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

async fn poems(seat: Seat) -> Answered {
    let limit = limit(&seat.call, 20)?.min(MAX_POEMS);
    let span =
        cursor("before", seat.call.query_text("before")?.as_deref())?.map_or(Span::Newest, Span::Before);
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

async fn access(seat: Seat) -> Answered {
    Ok(Reply::of(&seat.access().await?))
}

/// Under a teacher's URL it names the `base_url`, since a guide is made to be passed on.
async fn guide(seat: Seat) -> Result<impl IntoResponse, Refusal> {
    let access = seat.access().await?;
    let table_url = access.base_url.or(access.watch_url).unwrap_or_default();
    let guide = include_str!("SKILL.md").replace("{{TABLE_URL}}", &table_url);
    Ok(([(CACHE_CONTROL, "no-store")], seat.call.hub.site.guide(&guide)))
}

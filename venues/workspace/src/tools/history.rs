//! The tools that read a room's past from the log.

use std::{ops::ControlFlow, sync::Arc};

use schemars::JsonSchema;
use serde::Deserialize;
use smallvec::smallvec;
use tidewire_core::{
    Refusal, Result,
    space::{Stamped, Walk, cursor_in},
    text,
    transport::Reply,
};
use tidewire_log::{Span, Topics};
use tidewire_protocol::Cursor;

use super::{ToolCall, contents, tool_call::Reading};
use crate::{
    ask::id_of,
    event::{Event, closed_topic, talk_topic},
    model::{Message, Room, Scope, Task},
    shapes::{Found, Onward, RoomMessage, RoomPage, SearchResults},
    state::Workspace,
};

const DEFAULT_LIMIT: usize = 20;
/// A page of messages ends early past this much text, since clients cut off long results.
const PAGE_BYTES: usize = 48 << 10;
/// How many events, and how much file text, one search looks through.
const SEARCH_EVENTS: usize = 20_000;
const SEARCH_FILE_BYTES: u64 = 8 << 20;
const SEARCH_FILES: usize = 500;
const SNIPPET_CHARS: usize = 200;

fn place(name: &str, typed: Option<&str>) -> Result<Option<Cursor>, Refusal> {
    let invalid = || {
        Refusal::invalid(
            "invalid_argument",
            format!("`{name}` must be a message_id, or a `next` that you were given"),
        )
    };
    typed.map(|typed| id_of("msg", typed).and_then(|id| cursor_in(&id)).ok_or_else(invalid)).transpose()
}

async fn walk(
    tool_call: &ToolCall,
    reading: &Reading,
    (topics, span, expected): (Topics, Span, usize),
    each: impl FnMut(Stamped<Workspace>) -> ControlFlow<()>,
) -> Result<(), Refusal> {
    let walked = tool_call
        .space
        .walk(Walk { topics, span, through: reading.version.head.cursor, expected }, each)
        .await?;
    walked.map_err(|_| {
        Refusal::not_found("unknown_message", "this hub has no such place in its history; start without it")
    })
}

#[derive(Deserialize, JsonSchema)]
pub struct Page {
    room: String,
    /// A message_id: read its whole thread
    thread_id: Option<String>,
    /// A message_id, to page back
    before: Option<String>,
    /// A message_id, for what is new since
    after: Option<String>,
    #[schemars(range(min = 1, max = 200))]
    limit: Option<usize>,
}

pub async fn read_room(tool_call: ToolCall, args: Page) -> Result<Reply> {
    let reading = tool_call.reading().await?;
    let (ask, limit) = (&reading.ask, args.limit.unwrap_or(DEFAULT_LIMIT));
    let room = ask.room(&reading.version.state, &args.room)?;
    let within = args.thread_id.as_deref().map(|id| ask.message(&room, id)).transpose()?;
    let thread = within.map(|message| message.thread.clone().unwrap_or_else(|| message.id.clone()));
    let span = match (place("before", args.before.as_deref())?, place("after", args.after.as_deref())?) {
        (Some(_), Some(_)) => {
            return Err(Refusal::invalid("invalid_argument", "give `before` or `after`, not both"));
        }
        (Some(before), None) => Span::Before(before),
        (None, Some(after)) => Span::After(after),
        (None, None) => Span::Newest,
    };

    let (mut page, mut bytes, mut more) = (Vec::<Arc<Message>>::new(), 0, false);
    let topics = smallvec![talk_topic(thread.as_ref().unwrap_or(&room.id))];
    let gather = |stamped: Stamped<Workspace>| {
        more = page.len() == limit || bytes >= PAGE_BYTES;
        if let (Event::Said(message), false) = (stamped.event, more) {
            bytes += message.body.len();
            page.push(message);
        }
        if more { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    walk(&tool_call, &reading, (topics, span, limit + 1), gather).await?;

    let forwards = matches!(span, Span::After(_));
    let next = page
        .last()
        .filter(|_| more)
        .map(|last| if forwards { Onward::After(last.id.clone()) } else { Onward::Before(last.id.clone()) });
    // A message is not filed under the thread that it begins.
    if let Some(first) = thread.filter(|_| !forwards && !more).and_then(|id| cursor_in(&id))
        && let Some(Stamped { event: Event::Said(first), .. }) = tool_call.space.event_at(first).await?
    {
        page.push(first);
    }
    if !forwards {
        page.reverse();
    }
    let shown = page.iter().filter(|message| ask.admits_message(message));
    let messages: Vec<_> = shown.map(|message| RoomMessage::read_by(&ask.me, &room, message)).collect();
    let withheld = Some(page.len() - messages.len()).filter(|&count| count > 0);
    reading.reply(RoomPage { room: room.id.clone(), trust_level: room.trust(), messages, withheld, next })
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Message,
    Task,
    File,
}

#[derive(Deserialize, JsonSchema)]
pub struct Search {
    room: String,
    query: String,
    kind: Option<Kind>,
    /// The `next` of the last page
    before: Option<String>,
    #[schemars(range(min = 1, max = 100))]
    limit: Option<usize>,
}

struct Words(Vec<String>);

impl Words {
    /// The text around the first word, if it has them all.
    fn snippet(&self, text: &str) -> Option<String> {
        let lower = text.to_lowercase();
        let first = lower.find(&self.0[0]).filter(|_| self.0.iter().all(|word| lower.contains(word)))?;
        let start = lower[..first].chars().count().saturating_sub(SNIPPET_CHARS / 4);
        Some(text::one_line(&text.chars().skip(start).take(SNIPPET_CHARS).collect::<String>()))
    }

    fn task(&self, task: &Task) -> Option<Found> {
        let record = task
            .record
            .iter()
            .flat_map(|record| [&record.summary, &record.reason, &record.result_ref, &record.next]);
        let texts =
            [&task.title, &task.definition_of_done].into_iter().chain(record.flatten()).chain(&task.paths);
        let snippet = self.snippet(&texts.map(String::as_str).collect::<Vec<_>>().join("\n"))?;
        Some(Found::Task {
            task_id: task.id.clone(),
            title: task.title.clone(),
            status: task.status,
            snippet,
        })
    }
}

/// The first page has open tasks and files. Every page goes on through messages and finished tasks, newest first.
pub async fn search(tool_call: ToolCall, args: Search) -> Result<Reply> {
    let reading = tool_call.reading().await?;
    let (state, ask) = (&reading.version.state, &reading.ask);
    let room = ask.shown_room(state, &ask.room(state, &args.room)?);
    let words = Words(
        text::required("query", Some(&args.query), 200)?
            .to_lowercase()
            .split(' ')
            .map(String::from)
            .collect(),
    );
    let (before, limit) = (place("before", args.before.as_deref())?, args.limit.unwrap_or(DEFAULT_LIMIT));
    let wants = |kind| args.kind.is_none_or(|wanted| wanted == kind);

    let (mut results, mut partial) = (Vec::new(), false);
    if before.is_none() && wants(Kind::Task) {
        let mut found = room.open.values().rev().filter_map(|task| words.task(task));
        results.extend(found.by_ref().take(limit));
        partial |= found.next().is_some();
    }
    if before.is_none() && wants(Kind::File) {
        partial |= search_files(&tool_call, &reading, &room, (&words, limit), &mut results).await?;
    }

    let topics = [(Kind::Message, talk_topic(&room.id)), (Kind::Task, closed_topic(&room.id))];
    let topics = topics.into_iter().filter(|(kind, _)| wants(*kind)).map(|(_, topic)| topic).collect();
    let (full, mut looked, mut next, mut endings) = (results.len() + limit, 0, None, Vec::new());
    let is_over = |id: &str| reading.version.state.task(id).is_none_or(|now| now.status.is_over());
    let look = |Stamped { stamp, event }: Stamped<Workspace>| {
        let place = results.len();
        results.extend(match event {
            Event::Said(said) if ask.admits_message(&said) => words.snippet(&said.body).map(|snippet| {
                Found::Message { facts: RoomMessage::read_by(&ask.me, &room, &said).facts, snippet }
            }),
            Event::Task { task, .. } if is_over(&task.id) && ask.admits_task(&room, &task) => {
                let found = words.task(&ask.shown_task(&room, &task));
                found.inspect(|_| endings.push((place, task.id.clone(), stamp.cursor)))
            }
            _ => None,
        });
        looked += 1;
        next = (results.len() == full || looked == SEARCH_EVENTS).then_some(stamp.cursor);
        if next.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    walk(&tool_call, &reading, (topics, before.map_or(Span::Newest, Span::Before), 250), look).await?;
    // A task that was reopened has ended more than once, perhaps on an earlier page.
    for (place, id, cursor) in endings.into_iter().rev() {
        if tool_call.last_ending(&id).await?.is_some_and(|(last, _)| last != cursor) {
            results.remove(place);
        }
    }

    let note = partial
        .then_some("Not every open task or file was searched or shown; use more words, or `list_files`.");
    reading.reply(SearchResults { results, trust_level: room.trust(), next, note })
}

/// Looks through every path, and the text of the newest files. Returns whether it left any out.
async fn search_files(
    tool_call: &ToolCall,
    reading: &Reading,
    room: &Room,
    (words, limit): (&Words, usize),
    results: &mut Vec<Found>,
) -> Result<bool, Refusal> {
    let may_read = reading.ask.member(&reading.version.state).passport.scopes.contains(&Scope::Download);
    let mut files: Vec<_> = room.newest_files().collect();
    files.sort_by_key(|file| std::cmp::Reverse(file.at));
    let (full, mut bytes, mut partial) = (results.len() + limit, 0, false);
    for (place, file) in files.into_iter().enumerate() {
        let affordable = place < SEARCH_FILES && bytes < SEARCH_FILE_BYTES;
        let content = if may_read && affordable { contents::text_of(tool_call, file).await? } else { None }
            .unwrap_or_default();
        (bytes, partial) = (bytes + content.len() as u64, partial || (may_read && !affordable));
        if let Some(snippet) = words.snippet(&format!("{}\n{content}", file.entry.path)) {
            if results.len() == full {
                return Ok(true);
            }
            results.push(Found::File {
                file_id: file.entry.id.clone(),
                path: file.entry.path.clone(),
                snippet,
            });
        }
    }
    Ok(partial)
}

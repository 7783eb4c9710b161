//! A stream's history as the audit needs it, and where each venue's events keep their marks.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use tidewire_protocol::{Cursor, Timestamp};
use tokio::time::timeout;

use super::{PATIENCE, Stream, World, nodes, writer::MARK};
use crate::faults::audit::{Entry, Tenure};

const PAGE: usize = 1000;

/// An event's frame, on any transport or in the history.
#[derive(Deserialize)]
pub struct Event {
    cursor: Cursor,
    name: String,
    at: Timestamp,
    data: Box<RawValue>,
}

#[derive(Deserialize)]
struct Page {
    events: Vec<Event>,
    next: Option<Cursor>,
}

impl Event {
    pub fn digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (&self.name, self.at, self.data.get()).hash(&mut hasher);
        hasher.finish()
    }

    fn entry(&self) -> Result<Entry> {
        let data: Value = serde_json::from_str(self.data.get())?;
        let text = |pointer| data.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        // Later events repeat a mark, so only the first of its kind is asked.
        let places: &[_] = match &*self.name {
            "message" | "post.created" => &["/text"],
            "message.created" => &["/content", "/body"],
            "drink.ordered" => &["/drink"],
            "public_expression.created" | "public_expression.replied" => &["/summary"],
            "task.created" => &["/title"],
            "task.done" => &["/record/summary"],
            _ => &[],
        };
        let mut words = places.iter().flat_map(|&place| text(place).split_whitespace());
        let (mark, task) =
            (words.find(|word| word.starts_with(MARK)).map(String::from), text("/task_id").into());
        let (mark, tenure) = match &*self.name {
            "task.claimed" => {
                (Some(claim_mark(&data)), Some(Tenure::Begins { task, holder: text("/holder").into() }))
            }
            "task.released" | "task.lapsed" | "task.done" => (mark, Some(Tenure::Ends { task })),
            _ => (mark, None),
        };
        Ok(Entry { cursor: self.cursor, at: self.at, digest: self.digest(), mark, tenure })
    }
}

/// A claim takes no text, so it is known by what both its answer and its event say of the task.
pub fn claim_mark(task: &Value) -> String {
    ["task_id", "holder", "lease_expires_at"].map(|field| task[field].as_str().unwrap_or_default()).join("/")
}

/// The sequence number of its last event.
pub async fn newest(world: &World, stream: &Stream) -> Result<u64> {
    let last = page(world, stream, None, 1).await?.events.pop();
    Ok(last.with_context(|| format!("{} has no event", stream.name))?.cursor.seq())
}

/// All of it, oldest first.
pub async fn read(world: &World, stream: &Stream) -> Result<Vec<Entry>> {
    let (mut entries, mut before) = (Vec::new(), None);
    loop {
        let Page { events, next } = page(world, stream, before, PAGE).await?;
        entries.extend(events.iter().map(Event::entry).collect::<Result<Vec<_>>>()?);
        before = next;
        if before.is_none() {
            entries.reverse();
            let in_order = entries.is_sorted_by(|a, b| a.cursor.seq() < b.cursor.seq());
            ensure!(in_order, "the history of {} is out of order", stream.name);
            return Ok(entries);
        }
    }
}

async fn page(world: &World, stream: &Stream, before: Option<Cursor>, limit: usize) -> Result<Page> {
    let before = before.map(|cursor| format!("&before={cursor}")).unwrap_or_default();
    let path = format!("/history?stream={}&limit={limit}{before}", stream.name);
    let request = nodes::request(world.nodes.nth(0), &path, stream.token.as_deref());
    let body =
        timeout(PATIENCE, async { nodes::body(world.nodes.send(request, String::new()).await?).await });
    let body = body.await.with_context(|| format!("reading {path}"))??;
    serde_json::from_slice(&body)
        .with_context(|| format!("{path} gave {:.400}", String::from_utf8_lossy(&body)))
}

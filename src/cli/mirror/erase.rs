//! Dropping redacted text from a copy.
//!
//! The hub's clean version of each event is written over the old line, and padded to its length. Nothing moves,
//! so the manifest stays true. The tombstone is committed only afterwards, so after a crash this is done again.

use std::{borrow::Cow, collections::HashMap, os::unix::fs::FileExt, path::Path};

use anyhow::{Context, Result};
use serde::Deserialize;
use tidewire_protocol::{Cursor, Event, HubFrame, json};

use super::{day::Day, directory, reader::Reader, record::Record};
use crate::{
    client::Client,
    space::{REDACTED, TOMBSTONE, raw},
};

#[derive(Deserialize)]
struct Tombstone {
    redacted: Erased,
}

#[derive(Deserialize)]
pub struct Erased {
    cursor: Cursor,
    since: Cursor,
    /// Whether the events after `since` can hold the text too.
    copied: bool,
}

/// Where an event's line is.
struct Place {
    day: Day,
    offset: u64,
    bytes: usize,
}

pub fn told_by(event: &Event) -> Option<Erased> {
    (event.name == TOMBSTONE)
        .then(|| json::parse::<Tombstone>(event.data.get()).ok().map(|it| it.redacted))?
}

/// Everything before the tombstone must be committed.
pub async fn erase(dir: &Path, client: &mut Client, stream: &str, erased: &Erased) -> Result<()> {
    let (mut places, mut from, mut last, mut emptied) = (HashMap::new(), None, 0, Vec::new());
    let reader = Reader::open(dir)?;
    for &day in reader.manifest.days.keys() {
        let mut offset = 0;
        reader.scan(day, |line| {
            let place = Place { day, offset, bytes: line.len() };
            offset += line.len() as u64 + 1;
            let Record::Event(event) = Record::parse(line)? else { return Ok(()) };
            if event.cursor == erased.since || (erased.copied && event.cursor.seq() > erased.since.seq()) {
                last = last.max(event.cursor.seq());
                emptied.extend(
                    [erased.since, erased.cursor]
                        .contains(&event.cursor)
                        .then(|| (event.cursor, without_data(&event))),
                );
                places.insert(event.cursor, place);
            } else if event.cursor.seq() < erased.since.seq() {
                from = Some(event.cursor);
            }
            Ok(())
        })?;
    }

    while !places.is_empty() {
        let page = client.page_after(stream, from).await?;
        for frame in &page.frames {
            if let HubFrame::Event(event) = frame.read()
                && let Some(place) = places.remove(&event.cursor)
            {
                // The placeholder may be longer than what it stands for.
                let shorter = [frame.json().into(), frame.json().replace(REDACTED, ""), without_data(&event)];
                shorter
                    .iter()
                    .find(|line| line.len() <= place.bytes)
                    .map(|line| overwrite(dir, &place, line))
                    .transpose()?;
            }
        }
        let expired = page.frames.iter().any(|frame| matches!(frame.read(), HubFrame::ResyncRequired(_)));
        match from {
            Some(_) if expired => from = None,
            _ if page.cursor.seq() >= last || from == Some(page.cursor) => break,
            _ => from = Some(page.cursor),
        }
    }
    // The hub no longer has these, so all that they say goes.
    emptied
        .iter()
        .filter_map(|(cursor, line)| Some((places.get(cursor)?, line)))
        .try_for_each(|(place, line)| overwrite(dir, place, line))
}

fn without_data(event: &Event) -> String {
    let (stream, name) = (Cow::Borrowed(&*event.stream), Cow::Borrowed(&*event.name));
    raw(&HubFrame::Event(Event { stream, name, cursor: event.cursor, at: event.at, data: &raw(&0) }))
        .to_string()
}

fn overwrite(dir: &Path, &Place { day, offset, bytes }: &Place, line: &str) -> Result<()> {
    let (path, mut padded) = (dir.join(day.file()), line.as_bytes().to_vec());
    padded.resize(bytes, b' ');
    let write = || {
        let (file, mut old) = (directory::private().open(&path)?, vec![0; bytes]);
        file.read_exact_at(&mut old, offset)?;
        if old == padded {
            Ok(())
        } else {
            file.write_all_at(&padded, offset).and_then(|()| file.sync_data())
        }
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

//! Dropping redacted text from a copy, by putting the hub's clean version of each event in place of the old.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;
use tidewire_client::Client;
use tidewire_core::{access::Digest, json::raw};
use tidewire_protocol::{Cursor, Erasure, Event, HubFrame, Op, REDACTED, TOMBSTONE, Tombstone, json};

use super::{day::Day, reader::Reader, record::Record, writer::Writer};

/// A line that may hold the text. An event has more than one if it was undone and then came back.
struct Candidate {
    day: Day,
    data: Digest,
}

pub fn told_by(event: &Event) -> Option<Erasure> {
    (event.name == TOMBSTONE)
        .then(|| json::parse::<Tombstone>(event.data.get()).ok().map(|it| it.redacted))?
}

/// The change joins the writer's next commit, as the tombstone does. Everything before must be committed.
pub async fn erase(writer: &mut Writer, client: &mut Client, stream: &str, erased: &Erasure) -> Result<()> {
    if erased.copied && erased.since.undated() == Cursor::ORIGIN {
        return erase_entry(writer, &erased.id);
    }
    let (mut candidates, mut from, mut last) = (HashMap::<_, Vec<_>>::new(), None, 0);
    let reader = Reader::open(writer.dir())?;
    for &day in reader.manifest.days.keys() {
        reader.scan(day, |line| {
            let record = Record::parse(line)?;
            let (Record::Event(event) | Record::Undone(event)) = &record else { return Ok(()) };
            if event.cursor == erased.since || (erased.copied && event.cursor.seq() > erased.since.seq()) {
                last = last.max(event.cursor.seq());
                let data = Digest::of(&[event.data.get()]);
                candidates.entry(event.cursor).or_default().push(Candidate { day, data });
            } else if event.cursor.seq() < erased.since.seq() && matches!(record, Record::Event(_)) {
                from = Some(event.cursor);
            }
            Ok(())
        })?;
    }

    let (mut clean, mut days) = (HashMap::new(), BTreeSet::new());
    while !candidates.is_empty() {
        let page = client.page_after(stream, from).await?;
        for frame in &page.frames {
            let HubFrame::Event(event) = frame.read() else { continue };
            for line in candidates.remove(&event.cursor).unwrap_or_default() {
                if line.data != Digest::of(&[event.data.get()]) {
                    clean.insert(event.cursor, event.data.to_owned());
                    days.insert(line.day);
                }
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
    for cursor in [erased.since, erased.cursor] {
        for line in candidates.remove(&cursor).unwrap_or_default() {
            clean.insert(cursor, raw(&REDACTED));
            days.insert(line.day);
        }
    }
    writer.rewrite(days, |record| record.with_data(clean.get(&record.event()?.cursor)?))
}

/// Nothing is left of an entry's events, so the hub need not be asked for them, and may have trimmed them.
fn erase_entry(writer: &mut Writer, key: &str) -> Result<()> {
    let placeholder = raw(&REDACTED);
    let is_exposed = |record: &Record| {
        record.event().is_some_and(|event| {
            let mut parts = [event.data].into_iter().chain(event.text);
            event.key.as_deref() == Some(key)
                && event.op != Some(Op::Remove)
                && parts.any(|part| part.get() != placeholder.get())
        })
    };
    let (reader, mut days) = (Reader::open(writer.dir())?, BTreeSet::new());
    for &day in reader.manifest.days.keys() {
        reader.scan(day, |line| {
            if is_exposed(&Record::parse(line)?) {
                days.insert(day);
            }
            Ok(())
        })?;
    }
    writer.rewrite(days, |record| if is_exposed(record) { record.with_data(&placeholder) } else { None })
}

/// Until copies had a revision, a line could not grow, and data shorter than the placeholder became `0` or `""`.
pub fn mend_placeholders(writer: &mut Writer) -> Result<()> {
    let reader = Reader::open(writer.dir())?;
    let (mut blank, mut redacted) = (HashMap::new(), HashSet::new());
    for &day in reader.manifest.days.keys() {
        reader.scan(day, |line| {
            let Record::Event(event) = Record::parse(line)? else { return Ok(()) };
            if matches!(event.data.get(), "0" | r#""""#) {
                blank.insert(event.cursor, day);
            }
            redacted.extend(told_by(&event).into_iter().flat_map(|erased| [erased.since, erased.cursor]));
            Ok(())
        })?;
    }
    blank.retain(|cursor, _| redacted.contains(cursor));
    writer.rewrite(blank.values().copied().collect(), |record| {
        if blank.contains_key(&record.event()?.cursor) { record.with_data(&raw(&REDACTED)) } else { None }
    })?;
    writer.commit()
}

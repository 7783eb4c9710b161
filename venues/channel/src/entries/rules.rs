//! Who may change an entry and how, and what the hub does to entries by itself.

use smol_str::SmolStr;
use tidewire_core::{Refusal, Result, space::Tx};
use tidewire_protocol::{Status, Timestamp};

use super::{Amount, Entries, Entry, Maker, Text, text};
use crate::{
    Channel,
    event::{Action, Change, Event},
};

const CHANNEL_LIMIT: Amount = Amount { count: 10_000, bytes: 4 << 20 };
/// For a `sub` that may publish only because it is signed in.
const SHARE_LIMIT: Amount = Amount { count: 100, bytes: 256 << 10 };

/// What a caller may do with a channel's entries.
#[derive(Clone, Copy)]
pub struct Writer {
    /// It may make entries, and change its own.
    pub publishes: bool,
    /// It holds only a share of them.
    pub has_share: bool,
    /// It may end those of others that are streaming, as cancelled.
    pub cancels: bool,
    /// It may change any.
    pub manages: bool,
    pub max_text_bytes: usize,
}

fn entries(tx: &Tx<Channel>) -> &Entries {
    &tx.state().more().entries
}

/// Stores a caller's change, and whatever makes room for it. Its `end` has no text yet, and null for "as it is".
pub fn write(tx: &mut Tx<Channel>, writer: Writer, wanted: &Change) -> Result<()> {
    let Change { key, by, .. } = wanted;
    let entry = entries(tx).get(key);
    check_right(writer, wanted, entry)?;
    let action = complete(key, &wanted.action, entry)?;

    let (data, text) =
        (entry.map(|entry| entry.data.get().len()), entry.and_then(|entry| entry.text.as_ref()));
    let text = text.map_or(0, Text::bytes);
    let (data, text) = match &action {
        Action::Set { data, .. } | Action::End { data, .. } => (data.get().len(), text),
        Action::Append { data: more, .. } => {
            (data.unwrap_or("null".len()), text + text::unquoted(more).len())
        }
        Action::Remove => (0, 0),
    };
    if matches!(action, Action::Append { .. }) && text > writer.max_text_bytes {
        let message =
            format!("the text of `{key}` would have {text} bytes; the limit is {}", writer.max_text_bytes);
        return Err(Refusal::conflict("text_too_long", message));
    }
    if !matches!(action, Action::Remove) {
        let bytes =
            ((key.len() + data + text) as u64).saturating_sub(entry.map_or(0, |entry| entry.bytes(key)));
        let needed = Amount { count: entry.is_none().into(), bytes };
        if writer.has_share {
            make_room(tx, needed, Some(by))?;
        }
        make_room(tx, needed, None)?;
    }
    tx.emit(Event::Entry(Change { action, ..wanted.clone() }.into()));
    Ok(())
}

fn check_right(
    writer: Writer,
    Change { key, action, name, by, .. }: &Change,
    entry: Option<&Entry>,
) -> Result<()> {
    let is_bare_cancel = name.is_none()
        && matches!(action, Action::End { status: Status::Cancelled, data, .. } if data.get() == "null");
    let lacking = match entry {
        None if writer.publishes
            || (matches!(action, Action::End { .. }) && (writer.cancels || writer.manages)) =>
        {
            return Ok(());
        }
        None if writer.manages && matches!(action, Action::Remove) => return Ok(()),
        None => "making an entry needs the right `publish`",
        Some(entry) if writer.manages || (writer.publishes && entry.by == *by) => return Ok(()),
        Some(entry) if writer.cancels && is_bare_cancel && entry.status().is_some() => return Ok(()),
        Some(_) if writer.cancels => {
            r#"the right `cancel` only ends a streaming entry, with the `status` "cancelled" and no `data` or `name`"#
        }
        Some(_) => "only its maker, or the right `manage`, may change it",
    };
    Err(Refusal::forbidden("forbidden", format!("you may not write the entry `{key}`: {lacking}")))
}

/// The action as it is stored, if the entry is in a state to take it.
fn complete(key: &str, wanted: &Action, entry: Option<&Entry>) -> Result<Action> {
    match (wanted, entry) {
        (Action::Remove, _) => Ok(Action::Remove),
        (_, Some(Entry { ended: Some((status, _)), .. })) => {
            let message = format!("the entry `{key}` has ended as {}", status.as_str());
            Err(Refusal::conflict("entry_ended", message).with_field("status", status))
        }
        (Action::Set { .. }, _) => Ok(wanted.clone()),
        (Action::Append { data, lease, .. }, _) => {
            let (data, half) = text::whole_characters(entry.and_then(|entry| entry.half), data);
            Ok(Action::Append { data, lease: *lease, half })
        }
        (Action::End { status, data, .. }, Some(entry)) if data.get() == "null" => Ok(ending(entry, *status)),
        (Action::End { status, data, .. }, Some(entry)) => {
            Ok(ending(&Entry { data: data.clone(), ..entry.clone() }, *status))
        }
        (Action::End { .. }, None) => {
            Err(Refusal::not_found("unknown_entry", format!("there is no entry `{key}` to end")))
        }
    }
}

fn ending(Entry { data, text, .. }: &Entry, status: Status) -> Action {
    Action::End { status, data: data.clone(), text: text.as_ref().map(|text| text.to_json().into()) }
}

/// Removes the oldest ended entries until there is room: in one maker's share, or else in the channel.
fn make_room(tx: &mut Tx<Channel>, needed: Amount, maker: Option<&Maker>) -> Result<()> {
    let Entries { by_key, index, .. } = entries(tx);
    let (mut held, limit, whose) = match maker {
        Some(maker) => {
            (index.held_by.get(maker).copied().unwrap_or_default(), SHARE_LIMIT, "one signed-in user")
        }
        None => (index.held, CHANNEL_LIMIT, "a channel"),
    };
    let is_short = |held: u64, needed: u64, limit: u64| needed > 0 && held + needed > limit;
    let lacks =
        |held: Amount| {
            (is_short(held.count, needed.count, limit.count).then_some((limit.count, "entries")))
                .or(is_short(held.bytes, needed.bytes, limit.bytes)
                    .then_some((limit.bytes, "bytes of entries")))
        };
    if lacks(held).is_none() {
        return Ok(());
    }
    let mut oldest_first: Box<dyn Iterator<Item = &SmolStr>> = match maker {
        Some(maker) => {
            let own = index.ended_by.range((maker.clone(), 0)..(maker.clone(), u64::MAX));
            Box::new(own.map(|(_, seq)| &index.ended[seq]))
        }
        None => Box::new(index.ended.values()),
    };
    let mut removals = Vec::new();
    while let Some((most, what)) = lacks(held) {
        let full = || {
            let message = format!("the limit for {whose} is {most} {what}; end or remove some");
            Refusal::conflict("entries_full", message)
        };
        let key = oldest_first.next().ok_or_else(full)?;
        held = Amount { count: held.count - 1, bytes: held.bytes - by_key[key].bytes(key) };
        removals.push(Change::by_hub(key, Action::Remove));
    }
    drop(oldest_first);
    emit_all(tx, removals);
    Ok(())
}

fn emit_all(tx: &mut Tx<Channel>, events: Vec<Event>) {
    for event in events {
        tx.emit(event);
    }
}

/// What ends a lease: an `end` for a streaming entry, and a `remove` for any other.
fn release(key: &SmolStr, entry: &Entry, status: Status) -> Event {
    Change::by_hub(key, if entry.is_streaming() { ending(entry, status) } else { Action::Remove })
}

pub fn end_lapsed(tx: &mut Tx<Channel>, up_since: Timestamp) {
    let (Entries { by_key, index, .. }, now) = (entries(tx), tx.now());
    let due =
        index.leases.iter().take_while(|(earliest, _)| *earliest <= now).map(|(_, key)| (key, &by_key[key]));
    let lapsed = due.filter(|(_, entry)| entry.lapses_at(up_since).is_some_and(|at| at <= now));
    emit_all(tx, lapsed.map(|(key, entry)| release(key, entry, Status::Abandoned)).collect());
}

/// Ends every lease, because the channel is closing.
pub fn end_all(tx: &mut Tx<Channel>) {
    let Entries { by_key, index, .. } = entries(tx);
    emit_all(tx, index.leases.iter().map(|(_, key)| release(key, &by_key[key], Status::Cancelled)).collect());
}

/// Removes the entries whose `end` retention has passed.
pub fn remove_trimmed(tx: &mut Tx<Channel>) {
    let (Entries { by_key, stored, index }, keep) = (entries(tx), tx.state().settings().retention);
    let is_passed = |Entry { ended, written, .. }: &Entry| {
        let is_over = |(_, before): (_, Amount)| {
            stored.count - before.count > keep.events || stored.bytes - before.bytes > keep.bytes
        };
        written.at < tx.now() - keep.age || ended.is_some_and(is_over)
    };
    let passed = index.ended.values().take_while(|key| is_passed(&by_key[*key]));
    emit_all(tx, passed.map(|key| Change::by_hub(key, Action::Remove)).collect());
}

//! The rules of publishing and of closing.

use smol_str::SmolStr;
use tidewire_core::{
    Refusal, Result,
    access::{Credential, Right},
    space::Tx,
};
use tidewire_protocol::Cursor;

use crate::{
    Channel,
    entries::{self, Writer},
    event::{Closing, Event},
    presence,
    rules::{Admitted, Settings},
};

/// What `who` may do on the channel with this space, unless it may write nothing at all.
pub fn writer(settings: &Settings, who: &Credential, space: &str, max_text_bytes: usize) -> Result<Writer> {
    let [publishes, cancels, manages] =
        [Right::Publish, Right::Cancel, Right::Manage].map(|right| settings.admits(who, right, space));
    publishes.or(cancels).or(manages).ok_or_else(|| settings.refusal(who, Right::Publish, space))?;
    Ok(Writer {
        publishes: publishes.is_some(),
        has_share: publishes == Some(Admitted::AsOneOfMany) && manages.is_none(),
        cancels: cancels.is_some(),
        manages: manages.is_some(),
        max_text_bytes,
    })
}

/// Stores the events of one write, all or none.
pub fn publish(
    tx: &mut Tx<Channel>,
    writer: Writer,
    events: &[Event],
    if_cursor: Option<Cursor>,
) -> Result<()> {
    // A duplicate comes first: it was stored, whatever has happened since.
    if let Some(sequence) = events.last().and_then(Event::producer) {
        tx.state().more().producers.check(sequence, tx.now())?;
    }
    tx.state().require_open()?;
    if if_cursor.is_some_and(|expected| expected.undated() != tx.head()) {
        let head = if tx.head() == Cursor::ORIGIN { Cursor::origin_at(tx.now()) } else { tx.head() };
        let message = format!("the channel's head is {head}, and not `if_cursor`");
        return Err(Refusal::conflict("cursor_moved", message).with_field("cursor", head));
    }
    for (place, event) in events.iter().enumerate() {
        let stored = match event {
            Event::Entry(change) => entries::write(tx, writer, change),
            plain if writer.publishes => {
                tx.emit(plain.clone());
                Ok(())
            }
            _ => Err(Refusal::forbidden("forbidden", "an event without a `key` needs the right `publish`")),
        };
        stored.map_err(|why| if events.len() > 1 { at_place(place, why) } else { why })?;
    }
    Ok(())
}

/// Says which event of a batch a refusal is about.
pub fn at_place(place: usize, refusal: Refusal) -> Refusal {
    Refusal { message: format!("event [{place}]: {refusal}").into(), ..refusal }
}

/// Returns the cursor of `channel.closed`, which comes after all that closing ends.
pub fn close(tx: &mut Tx<Channel>, reason: &Option<SmolStr>, by: &Option<SmolStr>) -> Cursor {
    if let Some(closed) = &tx.state().more().closed {
        return closed.cursor;
    }
    entries::end_all(tx);
    presence::end_all(tx);
    tx.emit(Event::Closed(Closing { reason: reason.clone(), by: by.clone() }.into())).cursor
}

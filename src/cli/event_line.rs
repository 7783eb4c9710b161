//! An event as one line for a person.

use tidewire_protocol::{Event, Op, Status};

/// The time, the cursor and the name, then what it does to an entry, its data, and its sender.
pub fn event_line(Event { at, cursor, name, by, key, op, status, data, .. }: &Event) -> String {
    let change = match (key, op) {
        (Some(key), Some(Op::Set)) => format!("set {key}  {data}"),
        (Some(key), Some(Op::Append)) => format!("append {key}  {data}"),
        (Some(key), Some(Op::End)) => {
            format!("end {key}  {}  {data}", status.unwrap_or(Status::Done).as_str())
        }
        (Some(key), Some(Op::Remove)) => format!("remove {key}"),
        _ => data.to_string(),
    };
    format!("{at}  {cursor}  {name}  {change}{}", sender(by.as_deref()))
}

/// The end of a line that names who wrote it. It comes last, so that nothing in an event can follow it.
pub fn sender(by: Option<&str>) -> String {
    by.map(|by| format!("  by {by}")).unwrap_or_default()
}

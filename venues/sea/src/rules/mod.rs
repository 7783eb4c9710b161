//! What can be asked of the sea. A write is a function of a draft and an [`Ask`](super::ask::Ask), and a
//! read of the state and the time. Reads that need the log are in `routes::past`.

pub mod friends;
pub mod host;
pub mod joining;
pub mod memory;
pub mod people;
pub mod talk;
pub mod world;

use tidewire_core::refusal::Refusal;

use super::{
    fields::{Fields, invalid},
    shapes::Page,
};

const MAX_PAGE: usize = 50;

pub fn page_limit(fields: &Fields) -> Result<usize, Refusal> {
    Ok(fields.count("limit")?.map_or(MAX_PAGE, |limit| MAX_PAGE.min(limit as usize)))
}

pub fn unknown_cursor() -> Refusal {
    Refusal { code: "invalid_cursor", ..invalid("cursor", "is not the id of an item of this list") }
}

/// One page of a list that is all in the state. `id` gives an item's id, and `show` its shape.
pub fn page<T, S>(
    fields: &Fields,
    all: &[T],
    id: impl Fn(&T) -> &str,
    show: impl Fn(&T) -> S,
) -> Result<Page<S>, Refusal> {
    let start = match fields.key("cursor")? {
        Some(cursor) => all.iter().position(|item| id(item) == cursor).ok_or_else(unknown_cursor)? + 1,
        None => 0,
    };
    let (items, rest) = all[start..].split_at(page_limit(fields)?.min(all.len() - start));
    let next = items.last().filter(|_| !rest.is_empty()).map(id);
    Ok(Page { items: items.iter().map(show).collect(), next_cursor: next.map(Into::into) })
}

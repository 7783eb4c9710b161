//! Names as the hub will spell them. They are checked here too, so that a bad one leaves nothing half made.

use tidewire_core::text;

use crate::alias;

const MAX_ROOM: usize = 80;

/// An owner's or an agent's name.
pub fn member(typed: &str) -> Result<String, String> {
    alias::name(typed).map(String::from).map_err(|refusal| refusal.to_string())
}

pub fn room(typed: &str) -> Result<String, String> {
    text::required("name", Some(typed), MAX_ROOM).map_err(|_| format!("use 1 to {MAX_ROOM} characters"))
}

pub fn is_room_id(typed: &str) -> bool {
    text::key(typed)
        .strip_prefix("room_")
        .is_some_and(|rest| rest.parse::<tidewire_protocol::Cursor>().is_ok())
}

/// Each name once, in the order given.
pub fn distinct(names: &[String]) -> Vec<String> {
    let firsts = names.iter().enumerate().filter(|&(place, name)| !names[..place].contains(name));
    firsts.map(|(_, name)| name.clone()).collect()
}

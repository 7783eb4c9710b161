//! Names as the hub will spell them. They are checked here too, so that a bad one leaves nothing half made.

use crate::text;

const MAX_MEMBER: usize = 32;
const MAX_ROOM: usize = 80;

/// An owner's or an agent's name.
pub fn member(typed: &str) -> Result<String, String> {
    let name = text::one_line(typed).trim_start_matches('@').replace(' ', "-").to_lowercase();
    if name.starts_with("brnl-agt-") {
        return Err("that is a plate, not a name".into());
    }
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    let fits = name.len() <= MAX_MEMBER && name.starts_with(char::is_alphanumeric);
    (plain && fits).then_some(name).ok_or_else(|| {
        format!("use 1 to {MAX_MEMBER} of a-z, 0-9, `.`, `_` and `-`, starting with a letter or digit")
    })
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

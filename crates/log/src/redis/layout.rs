//! The stored format: which keys a space has. `encoding.rs` has the form of what they hold.
//!
//! All keys of a space share its hash tag, so one script can touch them on a cluster too.
//!
//! | Key | Type | Holds |
//! | --- | --- | --- |
//! | `tidewire:{SPACE}:meta` | hash | the fields in the next table |
//! | `tidewire:{SPACE}:records` | hash | each record by sequence number; a Redis stream's could not be edited |
//! | `tidewire:{SPACE}:filed` | sorted set | `TOPIC SEQ`, all with score 0, so a topic is a lexical range |
//! | `tidewire:{SPACE}:checkpoint` | string | the newest checkpoint |
//! | `tidewire:{SPACE}:receipt:ID` | string | a sealed reply, until it expires |
//! | `tidewire:{SPACE}:blob:ID` | hash | a file's chunks under `PLACE`, and their checksums under `PLACE:crc`; it expires until a batch keeps it |
//! | `tidewire:{SPACE}:blobs` | sorted set | the ids of kept blobs, for a backup |
//! | `tidewire:settings` | hash | `format`, and the hub's set-once values |
//! | `tidewire:spaces` | sorted set | every space, scored no later than its oldest record |
//!
//! | Field of `meta` | Holds |
//! | --- | --- |
//! | `head`, `floor`, `checkpoint` | the cursors of the last record stored, the last one trimmed, and the checkpoint |
//! | `bytes`, `oldest`, `uncounted` | of the records kept: the size of their bodies, the first one's time, and how many retention does not count |
//! | `turns`, `turn_ends` | the nodes that wait to write, and when the first loses its turn |
//! | `last_filing` | the index's newest entry, by which a lost index is noticed |
//! | `checksums` | `all` once every record and the checkpoint have one |
//! | `stamp` | figures that show whether a node of version 0.1.0 has written since; see `lua/writing.lua` |

use crate::ReceiptId;

/// Raised, with a migration, by any change that a node of this format could not work beside.
pub const FORMAT: &str = "1";
/// Stands in for the format until a restore has finished.
pub const RESTORING: &str = "restoring";
pub const SETTINGS: &str = "tidewire:settings";
pub const SPACES: &str = "tidewire:spaces";

/// The pieces of [`key`], for a caller that joins them itself.
pub fn key_pieces<'a>(space: &'a str, part: &'a str) -> [&'a str; 4] {
    ["tidewire:{", space, "}:", part]
}

pub fn key(space: &str, part: &str) -> String {
    key_pieces(space, part).concat()
}

/// The space and the part that [`key`] was given.
pub fn read_key(key: &str) -> Option<(&str, &str)> {
    key.strip_prefix("tidewire:{")?.rsplit_once("}:")
}

pub fn receipt_part(id: &ReceiptId) -> String {
    let digits = id.map(hex_digits);
    ["receipt:", str::from_utf8(digits.as_flattened()).expect("digits are text")].concat()
}

pub fn hex_digits(byte: u8) -> [u8; 2] {
    [byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)])
}

pub fn read_receipt_key(key: &str) -> Option<(&str, ReceiptId)> {
    let (space, part) = read_key(key)?;
    Some((space, u128::from_str_radix(part.strip_prefix("receipt:")?, 16).ok()?.to_be_bytes()))
}

pub fn blob_part(blob: &str) -> String {
    format!("blob:{blob}")
}

/// The fields of a blob that hold one chunk and its checksum.
pub fn chunk_fields(place: u32) -> [String; 2] {
    [place.to_string(), format!("{place}:crc")]
}

/// Names a space's hint channel as a part names a key. Pub/sub ignores database numbers, so the name has one: two
/// hubs on one server must not hear each other.
pub fn hints_part(database: u16) -> String {
    format!("hints:{database}")
}

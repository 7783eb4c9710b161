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
//! | `tidewire:{SPACE}:receipts:PERIOD` | sorted set | the ids of the receipts of ten minutes, so that a deletion finds them |
//! | `tidewire:{SPACE}:blob:ID` | hash | a file's chunks under `PLACE`, and their checksums under `PLACE:crc`; it expires until a batch keeps it |
//! | `tidewire:{SPACE}:blobs` | sorted set | the ids of kept blobs, for a backup |
//! | `tidewire:settings` | hash | `format`, and the hub's set-once values |
//! | `tidewire:spaces` | sorted set | every space, with score 0. Version 0.1.0 scores them by age, which a listing undoes |
//! | `tidewire:deleted:{TAG}:MARKER` | string | the last checkpoint of a deleted space, until it expires. `TAG` is any that has the space's slot |
//! | `tidewire:deleted:{TAG}:MARKER:ID` | string | a receipt of a deleted space |
//! | `tidewire:nodes:{all}` | hash | each node's lease, as `END NUMBER NOTE` |
//! | `tidewire:nodes:{all}:NODE` | hash | a node's claims, which expire with its lease |
//!
//! | Field of `meta` | Holds |
//! | --- | --- |
//! | `head`, `floor`, `checkpoint` | the cursors of the last record stored, the last one trimmed, and the checkpoint |
//! | `bytes`, `oldest`, `uncounted` | of the records kept: the size of their bodies, the first one's time, and how many retention does not count |
//! | `turns`, `turn_ends` | the nodes that wait to write, and when the first loses its turn |
//! | `last_filing` | the index's newest entry, by which a lost index is noticed |
//! | `expiring` | set if a record was filed under `EXPIRING` |
//! | `revived` | set if the space was deleted once, and so may have receipts beside its marker |
//! | `checksums` | `all` once every record and the checkpoint have one |
//! | `stamp` | figures that show whether a node of version 0.1.0 has written since; see `lua/writing.lua` |

use std::sync::LazyLock;

use tidewire_protocol::Timestamp;

use crate::{
    MarkerId, RECEIPT_LIFE, ReceiptId,
    marker::{SLOTS, slot_of},
};

/// Raised, with a migration, by any change that a node of this format could not work beside.
pub const FORMAT: &str = "1";
/// Stands in for the format until a restore has finished.
pub const RESTORING: &str = "restoring";
pub const SETTINGS: &str = "tidewire:settings";
pub const SPACES: &str = "tidewire:spaces";
pub const NODES: &str = "tidewire:nodes:{all}";
const MARKER_PREFIX: &str = "tidewire:deleted:{";

/// A hash tag for each slot: the first four letters, counting up from `aaaa`, that have it.
static TAGS: LazyLock<Vec<[u8; 4]>> = LazyLock::new(|| {
    let (mut tags, mut missing) = (vec![[0; 4]; SLOTS.into()], SLOTS);
    let mut all = (0..26_u32.pow(4))
        .map(|number| [3, 2, 1, 0].map(|place| b'a' + (number / 26_u32.pow(place) % 26) as u8));
    while missing > 0 {
        let tag = all.next().expect("four letters reach every slot");
        if let free @ [0, ..] = &mut tags[usize::from(slot_of(&tag))] {
            (*free, missing) = (tag, missing - 1);
        }
    }
    tags
});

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

pub fn write_marker_key(out: &mut Vec<u8>, id: MarkerId) {
    for piece in
        [MARKER_PREFIX.as_bytes(), &TAGS[usize::from(id.slot())], b"}:", id.0.map(hex_digits).as_flattened()]
    {
        out.extend_from_slice(piece);
    }
}

pub fn marker_key(id: MarkerId) -> Vec<u8> {
    let mut key = Vec::new();
    write_marker_key(&mut key, id);
    key
}

/// None for the key of a receipt beside a marker.
pub fn read_marker_key(key: &str) -> Option<MarkerId> {
    key.strip_prefix(MARKER_PREFIX)?.split_once("}:")?.1.parse().ok()
}

/// Where a receipt is once its space is deleted.
pub fn moved_receipt_key(marker: MarkerId, id: &ReceiptId) -> Vec<u8> {
    [&marker_key(marker)[..], b":", id.map(hex_digits).as_flattened()].concat()
}

/// Names the list that a receipt of this time is in.
pub fn receipts_part(stored: Timestamp) -> String {
    format!("receipts:{}", stored.as_millis() / RECEIPT_LIFE.as_millis() as i64)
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

#[test]
fn a_marker_is_in_the_slot_of_its_space() {
    use redis::cluster_routing::Slot;

    for space in ["channel:a", "channel:run/ada@example.com/7", "é"] {
        let marker = String::from_utf8(marker_key(MarkerId::of(space))).unwrap();
        assert!(Slot::for_key(&marker) == Slot::for_key(key(space, "meta")), "{marker}");
        assert_eq!(read_marker_key(&marker), Some(MarkerId::of(space)));
    }
}

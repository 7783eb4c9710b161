//! Offsets: cursors in a form that sorts as text.

use tidewire_protocol::Cursor;

/// Enough for any sequence number.
const DIGITS: usize = 20;

pub fn spell(cursor: Cursor) -> String {
    format!("{:0DIGITS$}_{:012x}", cursor.seq(), cursor.check())
}

pub fn parse(offset: &str) -> Option<Cursor> {
    let (seq, check) = offset.split_once('_')?;
    let cursor = Cursor::new(seq.parse().ok()?, u64::from_str_radix(check, 16).ok()?);
    (spell(cursor) == offset).then_some(cursor)
}

#[test]
fn offsets_sort_as_their_cursors_do_and_keep_their_check_values() {
    let cursors = [(9, 0xffff_ffff_ffff), (10, 7), (u64::MAX, 0)].map(|(seq, check)| Cursor::new(seq, check));
    assert!(cursors.map(spell).is_sorted());
    assert_eq!(cursors.map(|cursor| parse(&spell(cursor))), cursors.map(Some));
    assert_eq!(["", "9_000000000007", "+0000000000000000009_000000000007"].map(parse), [None; 3]);
}

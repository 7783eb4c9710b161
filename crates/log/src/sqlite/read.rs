//! The queries. Each runs inside a read transaction, so it sees one state of the store.

use bytes::Bytes;
use rusqlite::{Connection, OptionalExtension, Result, Row, params};
use tidewire_protocol::Timestamp;

use super::schema::{SpaceRow, columns, cursor_at};
use crate::{Checkpoint, EVERYTHING, Page, Query, Read, ReceiptId, Record, SpaceId, Span};

pub fn page(db: &Connection, name: &str, query: &Query) -> Result<Read> {
    let space = SpaceRow::find(db, name)?;
    for cursor in query.span.cursor().into_iter().chain(query.through) {
        if let Some(lost) = space.disowns(db, cursor)? {
            return Ok(Err(lost));
        }
    }
    let through = columns(query.through.unwrap_or(space.head)).0;
    let (order, low, high) = match query.span {
        Span::Oldest => ("ASC", 0, through),
        Span::After(cursor) => ("ASC", columns(cursor).0 + 1, through),
        Span::Newest => ("DESC", 0, through),
        Span::Before(cursor) => ("DESC", 0, through.min(columns(cursor).0 - 1)),
    };

    if query.topics.contains(&EVERYTHING) {
        let mut select = db.prepare_cached(&format!(
            "SELECT seq, mark, at, body FROM records WHERE space = ? AND seq BETWEEN ? AND ? ORDER BY seq {order}"
        ))?;
        return fill(&space, query, select.query_map([space.id, low, high], record)?).map(Ok);
    }

    // Each topic's first matches, merged. One more than the limit tells whether the page is the last.
    let mut filed = db.prepare_cached(&format!(
        "SELECT seq FROM filed WHERE space = ? AND topic = ? AND seq BETWEEN ? AND ? ORDER BY seq {order}"
    ))?;
    let mut seqs: Vec<i64> = Vec::new();
    for topic in &query.topics {
        let matches = filed.query_map(params![space.id, topic.as_str(), low, high], |row| row.get(0))?;
        for seq in matches.take(query.limit.saturating_add(1)) {
            seqs.push(seq?);
        }
    }
    seqs.sort_unstable_by_key(|&seq| if order == "ASC" { seq } else { -seq });
    seqs.dedup();
    let mut select =
        db.prepare_cached("SELECT seq, mark, at, body FROM records WHERE space = ? AND seq = ?")?;
    fill(&space, query, seqs.into_iter().map(|seq| select.query_row([space.id, seq], record))).map(Ok)
}

fn fill(space: &SpaceRow, query: &Query, matches: impl Iterator<Item = Result<Record>>) -> Result<Page> {
    let mut page = Page { floor: space.floor, records: Vec::new(), more: false };
    let mut bytes = 0;
    for record in matches {
        if page.records.len() == query.limit || bytes >= query.max_bytes {
            page.more = true;
            break;
        }
        let record = record?;
        bytes += record.body.len();
        page.records.push(record);
    }
    Ok(page)
}

pub fn record(row: &Row) -> Result<Record> {
    Ok(Record { cursor: cursor_at(row, 0)?, at: Timestamp::from_millis(row.get(2)?), body: blob(row, 3)? })
}

pub fn blob(row: &Row, column: usize) -> Result<Bytes> {
    row.get::<_, Vec<u8>>(column).map(Bytes::from)
}

pub fn checkpoint(db: &Connection, name: &str) -> Result<Option<Checkpoint>> {
    db.prepare_cached(
        "SELECT seq, mark, state FROM checkpoints JOIN spaces ON spaces.id = space WHERE name = ?",
    )?
    .query_row([name], |row| Ok(Checkpoint { cursor: cursor_at(row, 0)?, state: blob(row, 2)? }))
    .optional()
}

pub fn receipt(db: &Connection, name: &str, id: &ReceiptId, now: Timestamp) -> Result<Option<Bytes>> {
    let sql = "SELECT reply FROM receipts JOIN spaces ON spaces.id = space
               WHERE name = ? AND receipts.id = ? AND expires > ?";
    db.prepare_cached(sql)?.query_row(params![name, id, now.as_millis()], |row| blob(row, 0)).optional()
}

pub fn older_than(db: &Connection, prefix: &str, cutoff: Timestamp) -> Result<Vec<SpaceId>> {
    db.prepare_cached("SELECT name FROM spaces WHERE oldest_at < ?2 AND substr(name, 1, length(?1)) = ?1")?
        .query_map(params![prefix, cutoff.as_millis()], |row| row.get::<_, String>(0).map(SpaceId::from))?
        .collect()
}

//! The writes. Each runs inside a transaction of the writing thread.

use bytes::Bytes;
use rusqlite::{Connection, OptionalExtension, Result, params};
use tidewire_protocol::{Cursor, Timestamp};

use super::{
    blobs,
    read::blob,
    schema::{SpaceRow, columns, cursor_at},
};
use crate::{Appended, Batch, Record, Retention, Slice, Topics};

pub fn append(db: &Connection, name: &str, head: Cursor, batch: &Batch) -> Result<Appended> {
    let mut space = SpaceRow::find(db, name)?;
    let end = batch.head_after(head);
    if space.head != head {
        let landed = end != head && space.disowns(db, end)?.is_none();
        return Ok(if landed { Appended::Stored } else { Appended::Conflict });
    }
    enter(db, &mut space, name)?;
    space.head = end;
    insert_records(db, &mut space, &batch.records)?;
    insert_receipts(db, &space, batch)?;
    batch.blobs.iter().try_for_each(|fate| blobs::settle(db, name, fate))?;
    if let Some(checkpoint) = &batch.checkpoint {
        let (seq, mark) = columns(checkpoint.cursor);
        db.prepare_cached("REPLACE INTO checkpoints VALUES (?, ?, ?, ?)")?.execute(params![
            space.id,
            seq,
            mark,
            &checkpoint.state[..]
        ])?;
    }
    if let Some(retention) = batch.retention {
        trim(db, &mut space, retention, batch.now)?;
    }
    save(db, &space).map(|()| Appended::Stored)
}

pub fn prepend(db: &Connection, name: &str, slice: &Slice) -> Result<Appended> {
    let mut space = SpaceRow::find(db, name)?;
    if space.head == Cursor::ORIGIN {
        (space.head, space.floor) = (slice.end(), slice.end());
    }
    if space.floor != slice.end() {
        return Ok(if space.floor == slice.after { Appended::Stored } else { Appended::Conflict });
    }
    enter(db, &mut space, name)?;
    space.floor = slice.after;
    space.oldest_at = slice.records.first().map(|(first, _)| first.at.as_millis()).or(space.oldest_at);
    insert_records(db, &mut space, &slice.records)?;
    save(db, &space).map(|()| Appended::Stored)
}

fn enter(db: &Connection, space: &mut SpaceRow, name: &str) -> Result<()> {
    if space.id == SpaceRow::UNWRITTEN.id {
        space.id = db.prepare_cached("INSERT INTO spaces (name) VALUES (?)")?.insert([name])?;
    }
    Ok(())
}

fn save(db: &Connection, space: &SpaceRow) -> Result<()> {
    let ((head_seq, head_mark), (floor_seq, floor_mark)) = (columns(space.head), columns(space.floor));
    db.prepare_cached(
        "UPDATE spaces SET head_seq = ?, head_mark = ?, floor_seq = ?, floor_mark = ?, bytes = ?, oldest_at = ?
         WHERE id = ?",
    )?
    .execute(params![head_seq, head_mark, floor_seq, floor_mark, space.bytes, space.oldest_at, space.id])?;
    Ok(())
}

fn insert_records(db: &Connection, space: &mut SpaceRow, records: &[(Record, Topics)]) -> Result<()> {
    let mut insert = db.prepare_cached("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?)")?;
    let mut file = db.prepare_cached("INSERT OR IGNORE INTO filed VALUES (?, ?, ?)")?;
    for (record, topics) in records {
        let ((seq, mark), at) = (columns(record.cursor), record.at.as_millis());
        let listed = (!topics.is_empty()).then(|| serde_json::json!(topics[..]).to_string());
        insert.execute(params![space.id, seq, mark, at, listed, &record.body[..]])?;
        for topic in topics {
            file.execute(params![space.id, topic.as_str(), seq])?;
        }
        space.bytes += record.body.len() as i64;
        space.oldest_at.get_or_insert(at);
    }
    Ok(())
}

fn insert_receipts(db: &Connection, space: &SpaceRow, batch: &Batch) -> Result<()> {
    // Each append clears more expired receipts than it adds, so the table needs no sweeper.
    db.prepare_cached(
        "DELETE FROM receipts WHERE rowid IN (SELECT rowid FROM receipts WHERE expires <= ? LIMIT ?)",
    )?
    .execute([batch.now.as_millis(), batch.receipts.len() as i64 + 16])?;
    for receipt in &batch.receipts {
        db.prepare_cached("REPLACE INTO receipts VALUES (?, ?, ?, ?)")?.execute(params![
            space.id,
            receipt.id,
            receipt.expires.as_millis(),
            &receipt.reply[..]
        ])?;
    }
    Ok(())
}

fn trim(db: &Connection, space: &mut SpaceRow, keep: Retention, now: Timestamp) -> Result<()> {
    let cutoff = (now - keep.age).as_millis();
    let over = |space: &SpaceRow| {
        space.head.seq() - space.floor.seq() > keep.events
            || space.bytes.cast_unsigned() > keep.bytes
            || space.oldest_at.is_some_and(|at| at < cutoff)
    };
    if !over(space) {
        return Ok(());
    }
    let checkpoint = db
        .prepare_cached("SELECT seq, mark FROM checkpoints WHERE space = ?")?
        .query_row([space.id], |row| cursor_at(row, 0))
        .optional()?
        .unwrap_or(Cursor::ORIGIN);

    let mut oldest = db.prepare_cached(
        "SELECT seq, mark, at, length(body), topics FROM records WHERE space = ? ORDER BY seq",
    )?;
    let mut unfile = db.prepare_cached(
        "DELETE FROM filed WHERE space = ? AND seq = ? AND topic IN (SELECT value FROM json_each(?))",
    )?;
    let mut rows = oldest.query([space.id])?;
    while let Some(row) = rows.next()? {
        let cursor = cursor_at(row, 0)?;
        space.oldest_at = row.get(2)?;
        if cursor.seq() > checkpoint.seq() || !over(space) {
            break;
        }
        if let Some(topics) = row.get::<_, Option<String>>(4)? {
            unfile.execute(params![space.id, columns(cursor).0, topics])?;
        }
        (space.floor, space.bytes, space.oldest_at) = (cursor, space.bytes - row.get::<_, i64>(3)?, None);
    }
    drop(rows);
    db.prepare_cached("DELETE FROM records WHERE space = ? AND seq <= ?")?
        .execute([space.id, columns(space.floor).0])?;
    Ok(())
}

pub fn rewrite(db: &Connection, name: &str, old: &Record, body: &[u8]) -> Result<bool> {
    let (space, (seq, mark)) = (SpaceRow::find(db, name)?.id, columns(old.cursor));
    let sql = "UPDATE records SET body = ? WHERE space = ? AND seq = ? AND mark = ? AND body = ?";
    let found = db.execute(sql, params![body, space, seq, mark, &old.body[..]])? == 1;
    let growth = if found { body.len() as i64 - old.body.len() as i64 } else { 0 };
    db.execute("UPDATE spaces SET bytes = bytes + ? WHERE id = ?", [growth, space]).map(|_| found)
}

pub fn set_once(db: &Connection, name: &str, proposal: &[u8]) -> Result<Bytes> {
    db.execute("INSERT OR IGNORE INTO settings VALUES (?, ?)", params![name, proposal])?;
    db.query_row("SELECT value FROM settings WHERE name = ?", [name], |row| blob(row, 0))
}

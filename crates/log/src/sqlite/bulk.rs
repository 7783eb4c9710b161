//! The store as a whole. No transaction outlasts a call, so the WAL is folded and scrubbed as usual meanwhile.

use async_trait::async_trait;
use bytes::Bytes;
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use rusqlite::{Connection, OptionalExtension, Row, params, types::Type};
use tidewire_protocol::{Cursor, Timestamp};

use super::{
    Sqlite,
    read::{blob, record},
    schema::{SpaceRow, columns, cursor_at},
    write,
};
use crate::{
    Appended, Bulk, Extent, LogError, Lost, Receipt, ReceiptId, Result, Slice, SpaceId, Topic, Topics,
    bulk::{SLICE_BYTES, SLICE_RECORDS},
};

/// A receipt's place in the table's index. Its rowid would not do, since scrubbing changes those.
type ReceiptPlace = (i64, ReceiptId);

#[async_trait]
impl Bulk for Sqlite {
    async fn spaces(&self, prefix: &str, after: &str, limit: usize) -> Result<Vec<SpaceId>> {
        let (prefix, after) = (prefix.to_owned(), after.to_owned());
        self.query(move |db| {
            db.prepare_cached(
                "SELECT name FROM spaces WHERE name > ?2 AND substr(name, 1, length(?1)) = ?1 ORDER BY name",
            )?
            .query_map(params![prefix, after], name)?
            .take(limit)
            .collect()
        })
        .await
    }

    async fn extent(&self, space: &SpaceId) -> Result<Extent> {
        let space = space.clone();
        self.query(move |db| extent(db, &space)).await
    }

    async fn slice(&self, space: &SpaceId, through: Cursor) -> Result<Result<Slice, Lost>> {
        let space = space.clone();
        self.query(move |db| slice(db, &space, through)).await
    }

    async fn prepend(&self, space: &SpaceId, slice: &Slice) -> Result<Appended> {
        let (space, slice) = (space.clone(), slice.clone());
        self.writer.run(move |db| write::prepend(db, &space, &slice)).await
    }

    fn all_receipts(&self) -> BoxStream<'_, Result<(SpaceId, Receipt)>> {
        let pages = stream::try_unfold(ReceiptPlace::default(), move |after| async move {
            let (page, last) = self.query(move |db| receipts(db, after, Timestamp::now())).await?;
            Ok::<_, LogError>((!page.is_empty()).then(|| (stream::iter(page).map(Ok), last)))
        });
        pages.try_flatten().boxed()
    }

    async fn settings(&self) -> Result<Vec<(String, Bytes)>> {
        self.query(|db| {
            db.prepare("SELECT name, value FROM settings ORDER BY name")?
                .query_map([], |row| Ok((row.get(0)?, blob(row, 1)?)))?
                .collect()
        })
        .await
    }
}

fn name(row: &Row) -> rusqlite::Result<SpaceId> {
    row.get::<_, String>(0).map(SpaceId::from)
}

fn extent(db: &Connection, space: &str) -> rusqlite::Result<Extent> {
    let SpaceRow { id, head, floor, bytes, .. } = SpaceRow::find(db, space)?;
    let last_at = db
        .prepare_cached("SELECT at FROM records WHERE space = ? AND seq = ?")?
        .query_row([id, columns(head).0], |row| row.get(0).map(Timestamp::from_millis))
        .optional()?;
    let blobs = db
        .prepare_cached("SELECT name FROM blobs WHERE space = ? AND expires IS NULL ORDER BY name")?
        .query_map([space], name)?
        .collect::<rusqlite::Result<_>>()?;
    Ok(Extent { floor, head, bytes: bytes.cast_unsigned(), last_at, blobs })
}

fn slice(db: &Connection, space: &str, through: Cursor) -> rusqlite::Result<Result<Slice, Lost>> {
    let space = SpaceRow::find(db, space)?;
    if let Some(lost) = space.disowns(db, through)? {
        return Ok(Err(lost));
    }
    let mut select = db.prepare_cached(
        "SELECT seq, mark, at, body, topics FROM records WHERE space = ? AND seq <= ? ORDER BY seq DESC",
    )?;
    let mut rows = select.query([space.id, columns(through).0])?;
    let (mut slice, mut bytes) = (Slice { after: space.floor, records: Vec::new() }, 0);
    while let Some(row) = rows.next()? {
        if slice.records.len() == SLICE_RECORDS || bytes >= SLICE_BYTES {
            slice.after = cursor_at(row, 0)?;
            break;
        }
        let record = record(row)?;
        bytes += record.body.len();
        slice.records.push((record, topics(row, 4)?));
    }
    slice.records.reverse();
    Ok(Ok(slice))
}

fn topics(row: &Row, column: usize) -> rusqlite::Result<Topics> {
    let Some(listed) = row.get::<_, Option<String>>(column)? else { return Ok(Topics::new()) };
    let topics = serde_json::from_str::<Vec<Topic>>(&listed).map(Topics::from_iter);
    topics.map_err(|why| rusqlite::Error::FromSqlConversionFailure(column, Type::Text, why.into()))
}

/// One page, and where it ends.
fn receipts(
    db: &Connection,
    mut place: ReceiptPlace,
    now: Timestamp,
) -> rusqlite::Result<(Vec<(SpaceId, Receipt)>, ReceiptPlace)> {
    // The `+` keeps the query off the index by expiry, where it would sort the table for each page.
    let mut select = db.prepare_cached(
        "SELECT (SELECT name FROM spaces WHERE spaces.id = space), space, id, reply, expires FROM receipts
         WHERE (space, id) > (?, ?) AND +expires > ? ORDER BY space, id",
    )?;
    let mut rows = select.query(params![place.0, place.1, now.as_millis()])?;
    let (mut page, mut bytes) = (Vec::new(), 0);
    while page.len() < SLICE_RECORDS
        && bytes < SLICE_BYTES
        && let Some(row) = rows.next()?
    {
        place = (row.get(1)?, row.get(2)?);
        let (reply, expires) = (blob(row, 3)?, Timestamp::from_millis(row.get(4)?));
        bytes += reply.len();
        page.push((name(row)?, Receipt { id: place.1, reply, expires }));
    }
    Ok((page, place))
}

//! The store as a whole. No transaction outlasts a call, so the WAL is folded and scrubbed as usual meanwhile.

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension, params};
use tidewire_protocol::Timestamp;

use super::{
    Sqlite,
    schema::{SpaceRow, columns},
};
use crate::log::{Bulk, Extent, Result, SpaceId};

#[async_trait]
impl Bulk for Sqlite {
    async fn spaces(&self, prefix: &str, after: &str, limit: usize) -> Result<Vec<SpaceId>> {
        let (prefix, after) = (prefix.to_owned(), after.to_owned());
        self.query(move |db| {
            db.prepare_cached(
                "SELECT name FROM spaces WHERE name > ?2 AND substr(name, 1, length(?1)) = ?1 ORDER BY name",
            )?
            .query_map(params![prefix, after], |row| row.get::<_, String>(0).map(SpaceId::from))?
            .take(limit)
            .collect()
        })
        .await
    }

    async fn extent(&self, space: &SpaceId) -> Result<Extent> {
        let space = space.clone();
        self.query(move |db| extent(db, &space)).await
    }
}

fn extent(db: &Connection, name: &str) -> rusqlite::Result<Extent> {
    let SpaceRow { id, head, floor, bytes, .. } = SpaceRow::find(db, name)?;
    let last_at = db
        .prepare_cached("SELECT at FROM records WHERE space = ? AND seq = ?")?
        .query_row([id, columns(head).0], |row| row.get(0).map(Timestamp::from_millis))
        .optional()?;
    Ok(Extent { floor, head, bytes: bytes.cast_unsigned(), last_at })
}

//! File bodies, a chunk to a row.

use bytes::Bytes;
use rusqlite::{Connection, OptionalExtension, Result, params};
use tidewire_protocol::Timestamp;

use super::read::blob;
use crate::{BlobFate, ChunkId, STAGING};

pub fn stage(db: &Connection, at: &ChunkId, bytes: &[u8], now: Timestamp) -> Result<()> {
    // Each chunk clears a blob that was left behind, so the table needs no sweeper.
    db.prepare_cached("DELETE FROM blobs WHERE id IN (SELECT id FROM blobs WHERE expires <= ? LIMIT 1)")?
        .execute([now.as_millis()])?;
    let id: i64 = db
        .prepare_cached(
            "INSERT INTO blobs (space, name, expires) VALUES (?, ?, ?)
             ON CONFLICT DO UPDATE SET expires = excluded.expires RETURNING id",
        )?
        .query_row(params![at.space.as_str(), at.blob.as_str(), (now + STAGING).as_millis()], |row| {
            row.get(0)
        })?;
    db.prepare_cached("REPLACE INTO chunks VALUES (?, ?, ?)")?.execute(params![id, at.place, bytes]).map(drop)
}

pub fn discard(db: &Connection, space: &str, name: &str) -> Result<()> {
    let sql = "DELETE FROM blobs WHERE space = ? AND name = ? AND expires IS NOT NULL";
    db.prepare_cached(sql)?.execute([space, name]).map(drop)
}

pub fn settle(db: &Connection, space: &str, fate: &BlobFate) -> Result<()> {
    let (sql, name) = match fate {
        BlobFate::Keep(name) => ("UPDATE blobs SET expires = NULL WHERE space = ? AND name = ?", name),
        BlobFate::Delete(name) => ("DELETE FROM blobs WHERE space = ? AND name = ?", name),
    };
    db.prepare_cached(sql)?.execute([space, name]).map(drop)
}

pub fn chunk(db: &Connection, at: &ChunkId) -> Result<Option<Bytes>> {
    db.prepare_cached(
        "SELECT bytes FROM chunks JOIN blobs ON id = blob WHERE space = ? AND name = ? AND place = ?",
    )?
    .query_row(params![at.space.as_str(), at.blob.as_str(), at.place], |row| blob(row, 0))
    .optional()
}

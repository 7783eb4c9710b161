//! Where a test's hub keeps its log. `TIDEWIRE_TEST_STORE=redis` gives each hub a Redis of its own in place of
//! the embedded store, so that one suite holds both to the same claims.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use tempfile::TempDir;
use tokio::process::Command;

use super::RedisServer;

pub enum Store {
    Embedded(TempDir),
    Redis(RedisServer),
}

/// A copy of a store's files.
pub struct Backup(TempDir);

impl Store {
    /// An empty one, of the kind that this run of the suite is about.
    pub fn chosen() -> Self {
        match env::var("TIDEWIRE_TEST_STORE").unwrap_or_default().as_str() {
            "" | "embedded" => Self::embedded(),
            "redis" => Self::Redis(RedisServer::start(&[])),
            other => panic!("TIDEWIRE_TEST_STORE is `embedded` or `redis`, not `{other}`"),
        }
    }

    pub fn embedded() -> Self {
        Self::Embedded(tempfile::tempdir().unwrap())
    }

    /// Points a hub at this store.
    pub fn attach<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        match self {
            Self::Embedded(_) => command.env("TIDEWIRE_DATA", self.directory()),
            Self::Redis(redis) => command.env("TIDEWIRE_REDIS", redis.url()),
        }
    }

    pub fn directory(&self) -> PathBuf {
        match self {
            Self::Embedded(directory) => directory.path().join("data"),
            Self::Redis(redis) => redis.directory.path().join("appendonlydir"),
        }
    }

    /// Whether the text is anywhere in its files.
    pub fn holds(&self, text: &str) -> bool {
        // A running hub may remove a file meanwhile.
        let mut contents = files(&self.directory()).into_iter().flat_map(fs::read);
        contents.any(|bytes| String::from_utf8_lossy(&bytes).contains(text))
    }

    /// Deletes the embedded store's note of whether a demo or a hub has run on it. No hub may be running on it.
    pub fn forget_who_ran(&self) {
        let db = rusqlite::Connection::open(self.directory().join("tidewire.db")).unwrap();
        let sql = "DELETE FROM settings WHERE CAST(key AS TEXT) IN ('ran_demo', 'ran_hub')";
        assert_eq!(db.execute(sql, []).unwrap(), 1);
    }

    /// No hub may be running on it.
    pub fn back_up(&self) -> Backup {
        let backup = Backup(tempfile::tempdir().unwrap());
        copy_files(&self.directory(), backup.0.path());
        backup
    }

    /// The embedded store must have no hub running on it.
    pub async fn restore(&mut self, backup: &Backup) {
        if let Self::Redis(redis) = self {
            redis.crash();
        }
        fs::remove_dir_all(self.directory()).unwrap();
        copy_files(backup.0.path(), &self.directory());
        if let Self::Redis(redis) = self {
            redis.resume().await;
        }
    }
}

/// The files in a directory, and in those below it.
pub fn files(directory: &Path) -> Vec<PathBuf> {
    let listed = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    listed.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

fn copy_files(from: &Path, to: &Path) {
    for file in files(from) {
        let copy = to.join(file.strip_prefix(from).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(&file, copy).unwrap();
    }
}

//! A store that is being restored. A file beside it says so, from before its first byte until after its last.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;

use super::{FILE, Sqlite, Stop, lock};
use crate::{Log, Unfinished};

pub const MARK: &str = "restoring";

struct Marked {
    store: Sqlite,
    directory: PathBuf,
}

impl Sqlite {
    /// A new store in a directory that has none. What an earlier restore left unfinished is cleared.
    pub fn begin_restore(directory: &Path, stop: Stop) -> Result<Box<dyn Unfinished>> {
        let (lock, place) = (lock(directory)?, directory.display());
        ensure!(
            directory.join(MARK).exists() || !directory.join(FILE).exists(),
            "{place} is not empty: it holds a store. Move that away, or restore into another directory"
        );
        File::create(directory.join(MARK))
            .and_then(|_| clear(directory))
            .with_context(|| format!("cannot write in {place}"))?;
        Ok(Box::new(Marked { store: Self::open_locked(directory, lock, stop)?, directory: directory.into() }))
    }
}

fn clear(directory: &Path) -> io::Result<()> {
    for suffix in ["", "-wal", "-shm"] {
        match fs::remove_file(directory.join(format!("{FILE}{suffix}"))) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    File::open(directory)?.sync_all()
}

fn unmark(directory: &Path) -> io::Result<()> {
    fs::remove_file(directory.join(MARK))?;
    File::open(directory)?.sync_all()
}

#[async_trait]
impl Unfinished for Marked {
    fn log(&self) -> &dyn Log {
        &self.store
    }

    async fn finish(&self) -> Result<()> {
        Ok(unmark(&self.directory)?)
    }

    async fn abandon(self: Box<Self>) -> Result<()> {
        let Self { store: Sqlite { readers, writer, _lock, .. }, directory } = *self;
        drop((readers, writer));
        clear(&directory)?;
        Ok(unmark(&directory)?)
    }
}

//! A store that is being restored. A file beside it says so, from before its first byte until after its last.

use std::{
    fs::{self, File},
    io,
    path::Path,
};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;

use super::{
    Embedded, Purpose, Stop,
    directory::{Directory, RESTORING},
    indexer::Upkeep,
};
use crate::{Log, Unfinished};

struct Marked(Embedded);

impl Embedded {
    /// A new store in a directory that has none. What an earlier restore left unfinished is cleared.
    pub fn begin_restore(path: &Path, stop: Stop) -> Result<Box<dyn Unfinished>> {
        let (directory, place) = (Directory::lock(path)?, path.display());
        ensure!(
            path.join(RESTORING).exists() || !Self::is_in(path),
            "{place} is not empty: it holds a store. Move that away, or restore into another directory"
        );
        File::create(path.join(RESTORING))
            .and_then(|_| directory.clear())
            .with_context(|| format!("cannot write in {place}"))?;
        Ok(Box::new(Marked(Self::open_locked(directory, Purpose::Serve(stop))?)))
    }
}

fn unmark(directory: &Directory) -> io::Result<()> {
    fs::remove_file(directory.path.join(RESTORING))?;
    directory.sync()
}

#[async_trait]
impl Unfinished for Marked {
    fn log(&self) -> &dyn Log {
        &self.0
    }

    async fn finish(&self) -> Result<()> {
        self.0.threads()?.indexer.run(Upkeep::flush).await?;
        Ok(unmark(&self.0.directory)?)
    }

    async fn abandon(self: Box<Self>) -> Result<()> {
        let Embedded { threads, readers, directory, .. } = self.0;
        drop((threads, readers));
        directory.clear()?;
        Ok(unmark(&directory)?)
    }
}

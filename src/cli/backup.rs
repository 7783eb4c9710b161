//! `tidewire backup`: saves an archive of a running hub, or of a store.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use bytesize::ByteSize;
use clap::Args;
use serde::Serialize;
use tempfile::NamedTempFile;
use tidewire_cli::{
    output::{Format, Progress},
    remote::{Remote, explain},
    signals,
};
use tidewire_client::Download;
use tidewire_log::{
    Embedded,
    archive::{self, Reader, SIGNATURE, Summary},
};
use tokio::sync::mpsc;

use super::store::StoreOptions;

#[derive(Args)]
#[command(
    mut_arg("data", |flag| flag.default_value(None).help("Read the embedded store of a stopped hub instead")),
    mut_arg("redis", |flag| flag.conflicts_with("data").help("Read this Redis instead, as `serve` is given it")),
    mut_arg("redis_allow_data_loss", |flag| flag.hide(true))
)]
pub struct Options {
    /// Where to save it. An older backup there is replaced once this one is whole
    file: PathBuf,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    remote: Remote,
    #[command(flatten)]
    store: StoreOptions,
}

/// An archive that is whole.
#[derive(Serialize)]
pub struct Report {
    pub file: String,
    pub bytes: u64,
    #[serde(flatten)]
    pub summary: Summary,
}

impl Report {
    pub fn contents(&self) -> String {
        let Summary { taken_at, spaces, events, files } = self.summary;
        format!(
            "Taken at {taken_at}. Spaces: {spaces}, events: {events}, files: {files}, {}.",
            ByteSize(self.bytes)
        )
    }
}

pub async fn run(Options { file, format, remote, store }: Options) -> Result<()> {
    let stop = signals::stop()?;
    let cannot = || format!("no backup was saved in {}", file.display());
    let mut draft = Draft::beside(&file).with_context(cannot)?;
    let fill = async {
        if store.is_named() {
            let log = store.open_to_read(Embedded::open_to_copy, "leave out --data to ask that hub").await?;
            draft.fill(|pieces| archive::export(&*log, pieces)).await
        } else {
            draft.fill_from_hub(&remote).await
        }
    };
    let filled = tokio::select! {
        filled = fill => filled,
        () = stop => Err(anyhow!("interrupted")),
    };
    let report = filled.and_then(|()| draft.save_as(&file)).with_context(cannot)?;
    let prose = format!(
        "Saved {}. {}\nIt holds the hub's secrets and every private message; keep it safe.",
        report.file,
        report.contents()
    );
    format.print(&report, &prose)
}

/// An archive on its way to a file that only its owner can read. It is checked as it comes, and deleted when
/// dropped.
pub struct Draft {
    file: NamedTempFile,
    reader: Reader,
    bytes: u64,
    progress: Progress,
}

impl Draft {
    pub fn beside(path: &Path) -> Result<Self> {
        ensure!(path != "-", "a backup goes to a file, not to standard output");
        ensure!(is_replaceable(path)?, "something that is not a backup is there already");
        let file =
            tempfile::Builder::new().prefix(".tidewire-").suffix(".partial").tempfile_in(folder(path))?;
        Ok(Self {
            file,
            reader: Reader::default(),
            bytes: 0,
            progress: Progress::of_bytes("backing up", None),
        })
    }

    async fn fill_from_hub(&mut self, remote: &Remote) -> Result<()> {
        let mut download = Download::start(&remote.address()?, remote.token(), "/api/v1/ops/backup")
            .await
            .map_err(explain)?;
        while let Some(piece) = download.piece().await? {
            self.write(&piece)?;
        }
        Ok(())
    }

    pub async fn fill<Export, E>(&mut self, export: impl FnOnce(mpsc::Sender<Bytes>) -> Export) -> Result<()>
    where
        Export: Future<Output = Result<Summary, E>>,
        anyhow::Error: From<E>,
    {
        let (pieces, mut unwritten) = mpsc::channel(1);
        let export = async { export(pieces).await.map_err(anyhow::Error::from) };
        let write = async {
            while let Some(piece) = unwritten.recv().await {
                self.write(&piece)?;
            }
            anyhow::Ok(())
        };
        tokio::try_join!(export, write).map(drop)
    }

    fn write(&mut self, piece: &[u8]) -> Result<()> {
        self.reader.push(piece);
        while self.reader.entry().context("what arrived is unfit")?.is_some() {}
        self.file.write_all(piece)?;
        self.bytes += piece.len() as u64;
        self.progress.reach(self.bytes);
        Ok(())
    }

    pub fn save_as(self, path: &Path) -> Result<Report> {
        let summary = self.reader.end().context("what arrived is unfit")?;
        self.file.as_file().sync_all()?;
        self.file.persist(path).map_err(|failed| failed.error)?;
        File::open(folder(path))?.sync_all()?;
        Ok(Report { file: path.display().to_string(), bytes: self.bytes, summary })
    }
}

fn folder(path: &Path) -> &Path {
    path.parent().filter(|parent| *parent != "").unwrap_or(Path::new("."))
}

/// Whether the path is free, or holds an empty file or a backup.
fn is_replaceable(path: &Path) -> io::Result<bool> {
    let mut start = Vec::new();
    match path.symlink_metadata() {
        Ok(found) if found.is_file() => {
            File::open(path)?.take(SIGNATURE.len() as u64).read_to_end(&mut start)?
        }
        Ok(_) => return Ok(false),
        Err(error) if error.kind() == io::ErrorKind::NotFound => 0,
        Err(error) => return Err(error),
    };
    Ok(SIGNATURE.as_bytes().starts_with(&start))
}

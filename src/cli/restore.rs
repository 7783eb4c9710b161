//! `tidewire restore`: fills an empty store from an archive.

use std::{
    fs::File,
    io::{Read, Seek},
    path::PathBuf,
    pin::pin,
};

use anyhow::{Context, Result, anyhow};
use clap::{ArgGroup, Args};
use tidewire_cli::{
    output::{Format, Progress, notice},
    signals,
};
use tidewire_log::archive::{Import, Reader};

use super::{
    backup::Report,
    logging::{self, LogFormat},
    store::StoreOptions,
};

/// How much of the file is stored in one go.
const STEP_BYTES: u64 = 2 << 20;

#[derive(Args)]
#[command(
    mut_arg("data", |flag| flag.default_value(None).help("Restore into an embedded store in this directory")),
    mut_arg("redis", |flag| flag.help("Restore into this Redis, as `serve` is given it")),
    mut_arg("redis_allow_data_loss", |flag| flag.help("Accept a Redis that has no append-only file, or may evict keys")),
    group(ArgGroup::new("target").args(["data", "redis", "check"]).required(true))
)]
pub struct Options {
    /// What `tidewire backup` saved
    file: PathBuf,
    /// Only check that the file is whole, and say what it holds
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    store: StoreOptions,
}

pub async fn run(Options { file, check, format, store }: Options) -> Result<()> {
    let mut stop = pin!(signals::stop()?);
    let mut archive = Archive::open(file)?;
    if check {
        let report = archive.read(None, &mut stop).await?;
        return format.print(&report, &format!("{} is whole. {}", report.file, report.contents()));
    }
    // So that a bad file never touches the store. A pipe can be read only once, and is checked on the way.
    if archive.length.is_some() {
        archive.read(None, &mut stop).await?;
        archive.file.rewind()?;
    }

    // A store says in the log what is amiss with it, and why it ends the process.
    logging::start(LogFormat::Text);
    let target = store.open_to_restore().await?;
    let restore = async {
        let report = archive.read(Some(Import::new(target.log())), &mut stop).await?;
        target.finish().await.map(|()| report)
    };
    let report = match restore.await {
        Ok(report) => report,
        Err(error) => {
            return Err(match target.abandon().await {
                Ok(()) => error.context("nothing was restored, and the store is empty again"),
                Err(why) => {
                    error.context(format!("the restore failed, and its remains were not cleared ({why})"))
                }
            });
        }
    };
    notice(&format!(
        "warning: all that was done after {} is undone. Keys and admin tokens revoked since then work again, \
         bans are lifted, and redacted text is back. Do those again before you let anyone in.",
        report.summary.taken_at
    ));
    format.print(&report, &format!("Restored {}. {}", report.file, report.contents()))
}

struct Archive {
    name: String,
    file: File,
    /// None for a pipe.
    length: Option<u64>,
}

impl Archive {
    fn open(path: PathBuf) -> Result<Self> {
        let name = path.display().to_string();
        let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
        let about = file.metadata()?;
        Ok(Self { name, file, length: about.is_file().then_some(about.len()) })
    }

    /// Checks it to its end, storing it if there is an `import`.
    async fn read(
        &mut self,
        mut import: Option<Import<'_>>,
        stop: impl Future<Output = ()>,
    ) -> Result<Report> {
        let Self { name, file, length } = self;
        let progress = Progress::of_bytes(if import.is_some() { "restoring" } else { "checking" }, *length);
        let unfit = || format!("cannot use {name}");
        let (mut reader, mut piece, mut bytes) = (Reader::default(), Vec::new(), 0);
        let read = async {
            while file.take(STEP_BYTES).read_to_end(&mut piece).with_context(unfit)? > 0 {
                reader.push(&piece);
                while let Some(entry) = reader.entry().with_context(unfit)? {
                    if let Some(import) = &mut import {
                        import.add(entry);
                    }
                }
                match &mut import {
                    Some(import) => import.store().await?,
                    None => tokio::task::yield_now().await,
                }
                bytes += piece.len() as u64;
                progress.reach(bytes);
                piece.clear();
            }
            Ok(Report { file: name.clone(), bytes, summary: reader.end().with_context(unfit)? })
        };
        tokio::select! {
            biased;
            () = stop => Err(anyhow!("interrupted")),
            report = read => report,
        }
    }
}

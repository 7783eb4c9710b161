//! `tidewire check`: reads a whole store, names what is damaged, and saves the rest.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use serde::Serialize;
use tidewire_cli::{
    output::{Format, Progress, inert},
    signals,
};
use tidewire_log::{
    Embedded,
    archive::{self, Summary},
};

use super::{backup::Draft, store::StoreOptions};

#[derive(Args)]
#[command(
    mut_arg("data", |flag| flag.help("The directory of the embedded store, whose hub must be stopped")),
    mut_arg("redis", |flag| flag.help("Read this Redis instead, as `serve` is given it")),
    mut_arg("redis_allow_data_loss", |flag| flag.hide(true))
)]
pub struct Options {
    /// Also save all that is sound as a backup, for `tidewire restore`
    #[arg(long, value_name = "FILE")]
    salvage: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    store: StoreOptions,
}

#[derive(Serialize)]
struct Report {
    spaces: u64,
    /// Those that can be read.
    events: u64,
    lost_events: u64,
    files: u64,
    damage: Vec<String>,
    /// The backup that was saved.
    salvaged: Option<String>,
}

pub async fn run(Options { salvage, format, store }: Options) -> Result<()> {
    let report = tokio::select! {
        report = check(&store, salvage) => report?,
        () = signals::stop()? => return Err(anyhow!("interrupted")),
    };
    let Report { spaces, events, lost_events, files, damage, salvaged } = &report;
    let mut prose = Vec::from_iter(damage.iter().map(|finding| format!("Damaged: {}.", inert(finding))));
    let verdict = if damage.is_empty() { "whole" } else { "damaged" };
    let lost = if *lost_events > 0 { format!(" Lost events: {lost_events}.") } else { String::new() };
    prose.push(format!("The store is {verdict}. Spaces: {spaces}, events: {events}, files: {files}.{lost}"));
    prose.extend(salvaged.iter().map(|file| {
        format!(
            "Saved all that is sound in {file}. Give it to `tidewire restore`, with an empty store.\n\
             It holds the hub's secrets and every private message; keep it safe."
        )
    }));
    format.print(&report, &prose.join("\n"))?;
    ensure!(
        damage.is_empty() || salvaged.is_some(),
        "the store is damaged; restore a backup, or save the rest with `tidewire check --salvage FILE`"
    );
    Ok(())
}

async fn check(store: &StoreOptions, salvage: Option<PathBuf>) -> Result<Report> {
    let cannot = |file: &PathBuf| format!("nothing was saved in {}", file.display());
    let draft = salvage.as_ref().map(|file| Draft::beside(file).with_context(|| cannot(file))).transpose()?;
    let mut progress = Progress::default();
    progress.show("checking");
    let log = store.open_to_read(Embedded::open_to_check, "stop the hub first").await?;
    let (Summary { spaces, events, files, .. }, mut damage) = archive::check(&*log).await?;
    let (events, lost_events) = (events.saturating_sub(damage.lost_events), damage.lost_events);
    drop(progress);

    let mut salvaged = None;
    if let Some((file, mut draft)) = salvage.zip(draft) {
        let filled = draft.fill(|pieces| archive::salvage(&*log, &mut damage, pieces)).await;
        salvaged = Some(filled.and_then(|()| draft.save_as(&file)).with_context(|| cannot(&file))?.file);
    }
    Ok(Report { spaces, events, lost_events, files, damage: damage.findings.into_iter().collect(), salvaged })
}

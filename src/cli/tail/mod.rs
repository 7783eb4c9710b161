//! `tidewire tail`: prints a stream as it happens, and carries on across outages.

mod screen;
mod transcript;

use std::{num::NonZeroU64, sync::Arc, time::Duration};

use anyhow::Result;
use clap::Args;
use parking_lot::Mutex;
use tidewire_cli::{
    output::{self, Format, notice, notice_retry},
    remote::{Remote, explain, given},
    signals,
};
use tidewire_client::{Subscription, Update};
use tidewire_protocol::{Cursor, HubFrame};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use self::transcript::Transcript;

/// How long a line that is being written may hold up Ctrl-C.
const LAST_LINE: Duration = Duration::from_secs(1);

/// The cursor up to which everything has been printed.
type Printed = Arc<Mutex<Option<Cursor>>>;

#[derive(Args)]
pub struct Options {
    /// The stream to follow, such as channel:news or bar
    stream: String,
    /// Start after this cursor, or at the oldest event kept with `start` [default: now]
    #[arg(long, value_name = "CURSOR|start")]
    cursor: Option<String>,
    /// Skip to the present, and say so, rather than catch up on more events than this
    #[arg(long, value_name = "N")]
    max_replay: Option<u64>,
    /// Stop after this many events
    #[arg(long, value_name = "N")]
    count: Option<NonZeroU64>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    remote: Remote,
}

pub async fn run(Options { stream, cursor, max_replay, count, format, remote }: Options) -> Result<()> {
    let cursor = given(cursor.as_deref()).map(Into::into);
    let mut follower =
        remote.connect().await?.follow(Subscription { cursor, max_replay, ..Subscription::to(stream) });
    let (printed, mut transcript) = (Printed::default(), Transcript::default());
    let (stopping, mut received, mut events) = (watch_for_stop(printed.clone())?, None, 0);
    let outcome = loop {
        let due = transcript.screen.due();
        let update = tokio::select! {
            biased;
            () = stopping.cancelled() => break Ok(()),
            () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => None,
            update = follower.next() => Some(update),
        };
        match update {
            Some(Ok(Update::Frame(frame))) => {
                let read = frame.read();
                match &read {
                    HubFrame::Subscribed(start) if received.is_some() => {
                        notice(&format!("reconnected; going on from {}", start.cursor));
                    }
                    _ if !format.json => transcript.show(&read)?,
                    HubFrame::Subscribed(_) | HubFrame::Event(_) | HubFrame::ResyncRequired(_) => {
                        output::print(frame.json())?;
                    }
                    _ => {}
                }
                received = read.cursor();
                events += u64::from(matches!(read, HubFrame::Event(_)));
                if count.is_some_and(|count| events == count.get()) {
                    return transcript.screen.settle();
                }
            }
            Some(Ok(Update::Interrupted { why, retry_in })) => {
                transcript.screen.settle()?;
                notice_retry(why, retry_in);
            }
            Some(Ok(Update::Trimmed)) => notice("earlier events are no longer kept"),
            Some(Ok(Update::CaughtUp(cursor))) => received = Some(cursor),
            Some(Ok(Update::PresenceRefused(_))) => {}
            Some(Err(error)) => break Err(explain(error)),
            None => transcript.screen.release()?,
        }
        if transcript.screen.due().is_none() {
            *printed.lock() = received;
        }
    };
    transcript.screen.settle()?;
    *printed.lock() = received;
    tell_how_to_resume(&printed);
    outcome
}

/// Asks the loop to stop on a signal, and stops the process if the loop is stuck on a pipe that nobody reads.
fn watch_for_stop(printed: Printed) -> Result<CancellationToken> {
    let (signal, stopping) = (signals::stop()?, CancellationToken::new());
    let asking = stopping.clone();
    tokio::spawn(async move {
        signal.await;
        asking.cancel();
        tokio::time::sleep(LAST_LINE).await;
        tell_how_to_resume(&printed);
        std::process::exit(0);
    });
    Ok(stopping)
}

fn tell_how_to_resume(printed: &Printed) {
    if let Some(cursor) = printed.lock().take() {
        notice(&format!("stopped; resume with --cursor {cursor}"));
    }
}

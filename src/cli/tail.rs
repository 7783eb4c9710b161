//! `tidewire tail`: prints a stream as it happens, and carries on across outages.

use std::{num::NonZeroU64, sync::Arc, time::Duration};

use anyhow::Result;
use clap::Args;
use parking_lot::Mutex;
use tidewire_cli::{
    output::{self, Format, notice, notice_retry},
    remote::{Remote, explain, given},
    signals,
};
use tidewire_client::{Frame, Subscription, Update};
use tidewire_protocol::{Cursor, Event, HubFrame, ResyncReason, ResyncRequired};
use tokio_util::sync::CancellationToken;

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
    let mut follower = remote.connect().await?.follow(Subscription { stream, cursor, max_replay });
    let (printed, mut events) = (Printed::default(), 0);
    let stopping = watch_for_stop(printed.clone())?;
    let outcome = loop {
        match stopping.run_until_cancelled(follower.next()).await {
            Some(Ok(Update::Frame(frame))) => {
                let (read, resumed) = (frame.read(), printed.lock().is_some());
                show(&frame, &read, resumed, &format)?;
                *printed.lock() = read.cursor();
                events += u64::from(matches!(read, HubFrame::Event(_)));
                if count.is_some_and(|count| events == count.get()) {
                    return Ok(());
                }
            }
            Some(Ok(Update::Interrupted { why, retry_in })) => {
                notice_retry(why, retry_in);
            }
            Some(Err(error)) => break Err(explain(error)),
            None => break Ok(()),
        }
    };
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

fn show(frame: &Frame, read: &HubFrame, resumed: bool, format: &Format) -> Result<()> {
    match read {
        HubFrame::Subscribed(start) if resumed => {
            notice(&format!("reconnected; going on from {}", start.cursor))
        }
        HubFrame::Subscribed(_) | HubFrame::Event(_) | HubFrame::ResyncRequired(_) if format.json => {
            output::print(frame.json())?;
        }
        HubFrame::Subscribed(start) => notice(&format!("following {} from {}", start.stream, start.cursor)),
        HubFrame::Event(Event { at, cursor, name, data, .. }) => {
            output::print(&format!("{at}  {cursor}  {name}  {data}"))?;
        }
        HubFrame::ResyncRequired(ResyncRequired { reason, cursor, snapshot, .. }) => {
            let why = in_words(*reason);
            output::print(&format!("-- resync: {why}. The state at {cursor} is {snapshot}"))?;
        }
        _ => {}
    }
    Ok(())
}

fn in_words(reason: ResyncReason) -> &'static str {
    match reason {
        ResyncReason::InvalidCursor => "that is not a cursor",
        ResyncReason::CursorExpired => "the events after that cursor are no longer kept",
        ResyncReason::HistoryRewritten => "this stream's history has no such cursor",
        ResyncReason::TooFarBehind => "more events were due than --max-replay allows",
        ResyncReason::ViewChanged => "the stream now shows something else",
        _ => "events may have been skipped",
    }
}

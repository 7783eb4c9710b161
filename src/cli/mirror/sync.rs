//! `tidewire mirror STREAM`: brings a copy up to the hub's head, and with `--follow` keeps it there.
//!
//! Catching up goes by pages, whose cursors also pass events that this viewer cannot see, so its end is
//! known without waiting. After that a follower takes over.

use std::{
    path::Path,
    pin::pin,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, ensure};
use futures::StreamExt;
use serde_json::json;
use tidewire_cli::{
    output::{Format, Progress, notice, notice_retry},
    signals,
};
use tidewire_client::{Client, Code, Error, Frame, Head, Subscription, Update};
use tidewire_protocol::{HubFrame, ResyncReason, ResyncRequired, Timestamp};
use tokio::time::{sleep, sleep_until};

use super::{
    directory::Mode,
    erase,
    manifest::{Manifest, Snapshot},
    origin::Origin,
    token_command::TokenCommand,
    words::counted,
    writer::Writer,
};

/// How often a follower asks for the head, to renew the copy's snapshot and freshness.
const RENEWAL: Duration = Duration::from_secs(5);
/// The wait for a node that has yet to learn of a head that another has told of.
const LAG: Duration = Duration::from_millis(200);

/// A head, and a time at which the hub's was no further.
struct Goal {
    head: Head,
    asked_at: Timestamp,
}

pub struct Syncing {
    pub client: Client,
    pub writer: Writer,
    pub stream: String,
    /// No event has come since the copy last went back to the oldest one kept.
    pub salvaging: bool,
    /// False from a renewal of the token until the hub has given a page for it.
    token_has_worked: bool,
}

pub async fn run(stream: &str, dir: &Path, mode: Mode, origin: &Origin, format: &Format) -> Result<()> {
    // The hub is asked first, so that a misspelt stream or a bad token leaves no directory behind.
    let mut client = origin.connect(Manifest::load(dir)?.as_ref()).await?;
    let goal = Goal::ask(&mut client, stream).await.map_err(|error| origin.explain(error))?;
    let (stream, stop) = (goal.head.stream.clone(), signals::stop()?);
    let mut writer =
        Writer::open(dir, &stream, goal.head.viewer.as_deref(), &client.address().to_string(), mode)?;
    if writer.manifest().revision.is_none() {
        erase::mend_placeholders(&mut writer)?;
    }
    let mut syncing = Syncing { client, writer, stream, salvaging: false, token_has_worked: true };
    let outcome = tokio::select! {
        outcome = syncing.run(goal, mode, origin.token_command.as_ref()) => outcome,
        () = stop => match mode {
            Mode::Follow => Ok(()),
            Mode::Once => Err(anyhow!("stopped before catching up; the next run goes on from here")),
        },
    };
    let Syncing { mut writer, stream, .. } = syncing;
    let committed = writer.commit();
    outcome
        .map_err(|error| error.downcast().map_or_else(|other| other, |error| origin.explain(error)))
        .and(committed)?;

    let (added, cursor) = (writer.added, writer.manifest().cursor);
    let gaps = if added.gaps > 0 { format!(" and {}", counted(added.gaps, "gap")) } else { String::new() };
    let place = cursor.map(|cursor| format!(", now at {cursor}")).unwrap_or_default();
    format.print(
        &json!({ "stream": stream, "added_events": added.events, "added_gaps": added.gaps, "cursor": cursor }),
        &format!("added {}{gaps} to the copy of {stream}{place}", counted(added.events, "event")),
    )
}

impl Goal {
    async fn ask(client: &mut Client, stream: &str) -> Result<Self, Error> {
        let asked_at = Timestamp::now();
        Ok(Self { head: client.head(stream).await?, asked_at })
    }

    fn is_met_by(&self, writer: &Writer) -> bool {
        writer.manifest().cursor.is_some_and(|cursor| cursor.seq() >= self.head.cursor.seq())
    }

    fn record(self, hub: &str, writer: &mut Writer) {
        let Head { cursor, snapshot, .. } = self.head;
        writer.current(hub, self.asked_at, Snapshot { cursor, snapshot });
    }
}

impl Syncing {
    async fn run(&mut self, goal: Goal, mode: Mode, token_command: Option<&TokenCommand>) -> Result<()> {
        let mut first = Some(goal);
        loop {
            let error = match self.copy_to_resync(first.take(), mode).await {
                Ok(()) if mode == Mode::Once => return Ok(()),
                Ok(()) => continue,
                Err(error) => error,
            };
            match (error.downcast_ref(), token_command) {
                (Some(Error::GaveUp { why, .. }), _) if mode == Mode::Follow => self.wait_out(why).await?,
                (Some(refusal), Some(command)) if self.wants_new_token(refusal, mode) => {
                    self.renew_token(command, mode).await?;
                }
                _ => return Err(error),
            }
        }
    }

    async fn wait_out(&mut self, why: &str) -> Result<()> {
        notice(&format!("{why}; still trying"));
        self.writer.commit()?;
        sleep(RENEWAL).await;
        Ok(())
    }

    /// The refusal of a token that has never worked is final, unless it may have expired while the hub was away.
    fn wants_new_token(&self, refusal: &Error, mode: Mode) -> bool {
        let has_expired = refusal.code() == Some(Code::TokenExpired);
        refusal.is_about_token() && (self.token_has_worked || (has_expired && mode == Mode::Follow))
    }

    async fn renew_token(&mut self, command: &TokenCommand, mode: Mode) -> Result<()> {
        self.writer.commit()?;
        if !self.token_has_worked {
            self.wait_out("the token that --token-command printed has expired").await?;
        }
        match command.run().await {
            Ok(token) => {
                self.token_has_worked = false;
                Ok(self.client.set_token(&token)?)
            }
            Err(error) if mode == Mode::Follow => self.wait_out(&format!("{error:#}")).await,
            Err(error) => Err(error),
        }
    }

    /// Catches up. A follower then goes on until it has to catch up anew.
    async fn copy_to_resync(&mut self, goal: Option<Goal>, mode: Mode) -> Result<()> {
        let announce = goal.is_some();
        let goal = match goal {
            Some(goal) => goal,
            None => Goal::ask(&mut self.client, &self.stream).await?,
        };
        ensure!(
            goal.head.viewer == self.writer.manifest().viewer,
            "the new token is someone else's, who sees {} differently",
            self.stream
        );
        self.catch_up(goal).await?;
        if mode == Mode::Once {
            return Ok(());
        }
        if announce {
            notice(&format!("caught up; following {}", self.stream));
        }
        if let HubFrame::ResyncRequired(resync) = self.keep_up().await?.read() {
            self.resync(resync).await?;
        }
        Ok(())
    }

    /// It reads one page at the least, since only the hub can tell whether the copy's cursor still holds.
    async fn catch_up(&mut self, mut goal: Goal) -> Result<()> {
        let (mut progress, mut events, mut first) = (Progress::default(), 0, None);
        loop {
            let from = self.writer.manifest().cursor;
            let page = self.client.page_after(&self.stream, from).await?;
            self.token_has_worked = true;
            let (copied, erased, resync) = self.copy(&page.frames).await?;
            events += copied;
            if erased {
                // Its snapshot may be from before.
                goal = Goal::ask(&mut self.client, &self.stream).await?;
            }
            match resync {
                None => self.writer.pass(page.cursor),
                Some(resync) => {
                    progress = Progress::default();
                    let expired = resync.reason == ResyncReason::CursorExpired;
                    let head = self.resync(resync).await?;
                    // For any other reason, the goal is of a history or a view that is no more.
                    if !expired {
                        goal.head = head;
                    }
                }
            }
            if goal.is_met_by(&self.writer) {
                goal.record(&self.client.address().to_string(), &mut self.writer);
                return self.writer.commit();
            }
            self.writer.commit_if_due()?;
            if from == Some(page.cursor) {
                // Either this node lags, or the hub was restored and will never reach the goal.
                sleep(LAG).await;
                goal = Goal::ask(&mut self.client, &self.stream).await?;
            }
            let start = *first.get_or_insert(page.cursor.seq());
            let [done, all] = [page.cursor, goal.head.cursor].map(|at| at.seq().saturating_sub(start) as f64);
            progress.show(&format!(
                "copied {}, {:.0}%",
                counted(events, "event"),
                100.0 * done / all.max(1.0)
            ));
        }
    }

    /// Copies frames as they come, up to a `resync_required` or a tombstone, which it returns.
    async fn keep_up(&mut self) -> Result<Frame> {
        let Self { client, writer, stream, salvaging, .. } = self;
        let (hub, cursor) = (client.address().to_string(), writer.manifest().cursor.map(|at| at.to_string()));
        let mut follower = client.follow(Subscription { cursor, ..Subscription::to(&*stream) });
        let mut goals = pin!(futures::stream::unfold(client, |client| async {
            sleep(RENEWAL).await;
            Some((Goal::ask(client, stream).await, client))
        }));
        let (mut goal, mut interrupted) = (None::<Goal>, false);
        loop {
            let deadline = writer.deadline();
            tokio::select! {
                update = follower.next() => match update? {
                    Update::Frame(frame) => match frame.read() {
                        HubFrame::Event(event) if erase::told_by(&event).is_some() => return Ok(frame),
                        HubFrame::Event(event) => {
                            writer.event(&event, frame.json());
                            *salvaging = false;
                        }
                        HubFrame::Progress(progress) => writer.pass(progress.cursor),
                        HubFrame::ResyncRequired(_) => return Ok(frame),
                        _ if std::mem::take(&mut interrupted) => notice("reconnected"),
                        _ => {}
                    },
                    Update::Interrupted { why, retry_in } => {
                        notice_retry(why, retry_in);
                        // The hub that comes back may have another history.
                        (goal, interrupted) = (None, true);
                    }
                    _ => {}
                },
                Some(asked) = goals.next() => match asked {
                    // An older goal stays, or on a busy stream none would ever be met.
                    Ok(asked) if !interrupted => goal = goal.or(Some(asked)),
                    Ok(_) | Err(Error::GaveUp { .. }) => {}
                    Err(error) => return Err(error.into()),
                },
                () = sleep_until(deadline.unwrap_or_else(Instant::now).into()), if deadline.is_some() => {}
            }
            if let Some(met) = goal.take_if(|goal| goal.is_met_by(writer)) {
                met.record(&hub, writer);
            }
            writer.commit_if_due()?;
        }
    }

    /// Copies the events before the first resync, if there is one. Counts them, and says if any was a tombstone.
    async fn copy<'a>(&mut self, frames: &'a [Frame]) -> Result<(u64, bool, Option<ResyncRequired<'a>>)> {
        let (mut copied, mut erased) = (0, false);
        for frame in frames {
            match frame.read() {
                HubFrame::Event(event) => {
                    if let Some(told) = erase::told_by(&event) {
                        self.writer.commit()?;
                        erase::erase(&mut self.writer, &mut self.client, &self.stream, &told).await?;
                        erased = true;
                    }
                    self.writer.event(&event, frame.json());
                    (self.salvaging, copied) = (false, copied + 1);
                }
                HubFrame::ResyncRequired(resync) => return Ok((copied, erased, Some(resync))),
                _ => {}
            }
        }
        Ok((copied, erased, None))
    }
}

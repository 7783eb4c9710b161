//! What a copy does when the hub cannot go on from its cursor: which gaps it records, and where it goes on from.
//!
//! Each case asks the hub all that it needs before it changes the copy, so a failure leaves nothing half done.

use anyhow::{Result, ensure};
use tidewire_cli::output::notice;
use tidewire_client::{Error, Head, Subscription, Update};
use tidewire_log::MARKER_LIFE;
use tidewire_protocol::{Cursor, HubFrame, ResyncReason, ResyncRequired, Timestamp};

use super::{manifest::Snapshot, record::Gap, rewind::Fork, sync::Syncing};

/// Where the history that a hub keeps begins.
#[derive(Clone, Copy)]
struct Start {
    /// The cursor before its oldest event.
    cursor: Cursor,
    /// Retention has taken earlier ones.
    is_trimmed: bool,
}

impl Syncing {
    /// Records what was lost, and returns the head that the hub has.
    pub async fn resync(&mut self, resync: ResyncRequired<'_>) -> Result<Head> {
        let ResyncRequired { reason, cursor: head, snapshot, .. } = resync;
        let (known, hub) = (&self.writer.manifest().hub, self.client.address().to_string());
        let ends_history =
            matches!(reason, ResyncReason::HistoryRewritten | ResyncReason::Deleted | ResyncReason::Expired);
        ensure!(
            !ends_history || *known == hub,
            "this copy came from {known}, and {hub} has another history; check --url or TIDEWIRE_URL. \
             To go on from there with a gap, change `hub` in mirror.json"
        );
        self.writer.commit()?;
        // Twice in a row would be a race with retention that the copy is losing, so it then skips to the head.
        let start = if self.salvaging && !ends_history { None } else { self.start().await? };
        self.salvaging = false;
        let from = self.writer.manifest().cursor.map_or(0, Cursor::seq);
        let gaps = match (reason, start) {
            (ResyncReason::HistoryRewritten, _) => {
                self.go_back(start.unwrap_or(Start { cursor: head, is_trimmed: true })).await?
            }
            // The cursor of an empty channel lasts for a week, and that of the first release not at all.
            (ResyncReason::CursorExpired, Some(start)) if from == 0 && start.cursor.seq() == 0 => {
                self.start_afresh(start)
            }
            _ => {
                // The hub skips to its head, past events that it still has. A start beyond that head is news which
                // the copy has yet to be told.
                let oldest = start.map(|start| start.cursor);
                let oldest = oldest.filter(|oldest| from < oldest.seq() && oldest.seq() <= head.seq());
                self.salvaging = oldest.is_some() && !ends_history;
                if reason == ResyncReason::Deleted {
                    self.writer.clear()?;
                }
                vec![self.writer.gap(reason, oldest.unwrap_or(head), Timestamp::now())]
            }
        };
        // Otherwise the copy's own snapshot still fits the events that it has.
        if !self.salvaging {
            self.writer.snapshot(Snapshot { cursor: head, snapshot: snapshot.to_owned() });
        }
        self.writer.commit()?;
        for gap in gaps {
            notice(&format!("gap: {gap}"));
        }
        let (stream, viewer) = (self.stream.clone(), self.writer.manifest().viewer.clone());
        Ok(Head { stream, viewer, cursor: head, snapshot: snapshot.to_owned() })
    }

    /// Goes back to the last event that the hub has too, or else to its `start`.
    async fn go_back(&mut self, start: Start) -> Result<Vec<Gap>> {
        let fork = Fork::find(&self.writer, &mut self.client, &self.stream).await?;
        let shared = fork.shared;
        // A hub that has forgotten a channel's deletion or expiry denies its cursors just as a restored one does.
        let may_be_forgotten = self.stream.starts_with("channel:")
            && shared.is_none()
            && (fork.first_undone.is_none() || self.was_away_too_long());
        if may_be_forgotten {
            return Ok(self.start_afresh(start));
        }
        fork.mark_undone(&mut self.writer)?;
        let mut gaps = vec![self.writer.go_back(shared, Timestamp::now())];
        if shared.is_none() {
            gaps.extend(self.start_afresh(start));
        }
        Ok(gaps)
    }

    /// Goes on from `start`, with a gap only if events can have come and gone unseen.
    fn start_afresh(&mut self, start: Start) -> Vec<Gap> {
        if start.is_trimmed || self.was_away_too_long() {
            return vec![self.writer.gap(ResyncReason::CursorExpired, start.cursor, Timestamp::now())];
        }
        self.writer.pass(start.cursor);
        Vec::new()
    }

    /// Whether the channel can have been deleted, and the hub have forgotten that, since the copy was last whole.
    fn was_away_too_long(&self) -> bool {
        self.writer.manifest().whole_until().is_some_and(|then| Timestamp::now().since(then) >= MARKER_LIFE)
    }

    /// Only a subscription tells it. None after a resync.
    async fn start(&mut self) -> Result<Option<Start>, Error> {
        let wanted = Subscription { cursor: Some("start".into()), ..Subscription::to(&self.stream) };
        match self.client.follow(wanted).next().await? {
            Update::Frame(frame) => match frame.read() {
                HubFrame::Subscribed(start) => {
                    Ok(Some(Start { cursor: start.cursor, is_trimmed: start.trimmed }))
                }
                _ => Ok(None),
            },
            // To skip to the head now would lose events for the sake of a broken connection.
            Update::Interrupted { why, .. } => {
                Err(Error::GaveUp { address: self.client.address().to_string(), why })
            }
            _ => Ok(None),
        }
    }
}

//! What one follower was owed, for the audit of its deliveries.
//!
//! Access is judged at delivery, on a state that the audit cannot know. So an event is rightly sent if some
//! state from its own onward shows it, and rightly passed over if some such state hides it.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use tidewire_core::access::Credential;
use tidewire_protocol::Cursor;
use tidewire_testkit::audit::{self, check_deliveries};

use super::{History, Step, likeness::require_alike};
use crate::simulation::{
    story::{Effect, Fate, Heard, Moment, Story, Tally, Watch, Write},
    venues::Audited,
};

struct Follower<'a, V: Audited> {
    history: &'a History<V>,
    story: &'a Story,
    watch: &'a Watch,
    who: &'a Credential,
}

pub fn check<V: Audited>(
    history: &History<V>,
    story: &Story,
    watch: &Watch,
    who: &Credential,
    tally: &mut Tally,
) -> Result<()> {
    let follower = Follower { history, story, watch, who };
    for heard @ Heard { frame, at, .. } in &watch.heard {
        follower.keeps_secrets(heard).with_context(|| format!("it was sent {frame}"))?;
        ensure!(
            history.step(serde_json::from_value::<Cursor>(frame["cursor"].clone())?.undated())?.stored < *at,
            "{frame} was not stored yet"
        );
        let kinds = [("event", "name"), ("entry", "status"), ("resync", "reason")];
        kinds.iter().for_each(|(kind, field)| {
            frame[field].as_str().into_iter().for_each(|name| tally.count(format!("{kind}: {name}")))
        });
        tally.count("frames checked");
    }
    let mut first_loss = None;
    let position = check_deliveries(&follower, &watch.trail.steps, |loss, step, what| {
        first_loss.get_or_insert_with(|| format!("{loss}: it {what}, in {}", watch.heard[step].frame));
    });
    first_loss.map_or_else(|| follower.has_caught_up(position), |loss| bail!(loss))
}

impl<V: Audited> audit::History for Follower<'_, V> {
    fn leads(&self, from: Cursor, to: Cursor) -> bool {
        self.history.between(from, to).is_some()
    }

    fn first_owed(&self, from: Cursor, to: Cursor, step: usize) -> Option<Cursor> {
        self.first_missed(&self.history.between(from, to)?, from, self.watch.heard[step].at)
    }

    fn fault_in_event(&self, from: Cursor, step: usize) -> Option<String> {
        let (Heard { frame, at, .. }, stored) = self.heard(step);
        if !self.judged(true, stored, from, *at) {
            return Some("may not see that event".into());
        }
        let mut due = stored.frame.clone().unwrap_or_default();
        due["stream"] = self.watch.stream().into();
        require_alike(frame, &due).err().map(|why| format!("got another event than was stored: {why:#}"))
    }

    fn fault_in_snapshot(&self, step: usize) -> Option<String> {
        let (heard, stored) = self.heard(step);
        self.starts_at(stored, heard).err().map(|why| format!("got a bad snapshot: {why:#}"))
    }

    fn explains_resync(&self, from: Cursor, step: usize) -> bool {
        let (Heard { frame, at, .. }, stored) = self.heard(step);
        self.has_cause(&frame["reason"], from, stored.cursor(), *at)
    }
}

impl<V: Audited> Follower<'_, V> {
    /// A step of the trail, and the stored event at its cursor.
    fn heard(&self, step: usize) -> (&Heard, &Step<V>) {
        let stored = self.history.find(self.watch.trail.steps[step].cursor()).expect("`check` has found it");
        (&self.watch.heard[step], stored)
    }

    /// Whether a state that a node could have had shows the event, or hides it, from a follower at `position`.
    fn judged(&self, shown: bool, step: &Step<V>, position: Cursor, at: Moment) -> bool {
        self.history.onward(step, at).any(|state| {
            let view = state.view(self.who, self.watch.stream());
            view.is_ok_and(|view| view.since.seq() <= position.seq() && step.is_shown(state, &view) == shown)
        })
    }

    fn first_missed(&self, steps: &[&Step<V>], position: Cursor, at: Moment) -> Option<Cursor> {
        let is_owed = |step: &Step<V>| step.frame.is_some() && !self.judged(false, step, position, at);
        steps.iter().find(|step| step.deletion().is_some() || is_owed(step)).map(|step| step.cursor())
    }

    fn has_cause(&self, reason: &Value, position: Cursor, to: Cursor, at: Moment) -> bool {
        let mut appends =
            self.story.appends.iter().filter(|each| each.space == self.history.space && each.at < at);
        let has_changed = |step: &Step<V>| {
            let view = step.version.state.view(self.who, self.watch.stream());
            step.stored < at && view.is_ok_and(|view| view.since.seq() > position.seq())
        };
        match reason.as_str().unwrap_or_default() {
            "cursor_expired" => appends.any(|append| append.floor.seq() > position.seq()),
            "history_rewritten" => self.story.rewound_between(0, at),
            "too_far_behind" => self.watch.trail.subscription.max_replay.is_some_and(|max| {
                // A page that is lost while the hub counts is too far too.
                to.seq() > position.seq() + max
                    || ["cursor_expired", "history_rewritten"]
                        .iter()
                        .any(|&loss| self.has_cause(&loss.into(), position, to, at))
            }),
            kind @ ("deleted" | "expired") => self.history.steps.iter().any(|step| {
                step.deletion() == Some(kind) && step.stored < at && step.cursor().seq() > position.seq()
            }),
            "view_changed" => self.history.steps.iter().any(has_changed),
            _ => false,
        }
    }

    /// A snapshot is exact at its cursor, and shows every write that was answered before it was asked for.
    fn starts_at(&self, step: &Step<V>, Heard { frame, connected, at }: &Heard) -> Result<()> {
        let view =
            step.version.state.view(self.who, self.watch.stream()).context("it has no access there")?;
        require_alike(&frame["snapshot"], &step.snapshot(&view)).context("the snapshot is wrong")?;
        for write in self.story.writes.iter().filter(|write| write.ended < *connected) {
            if let Fate::Acknowledged(cursor) = write.fate
                && self.history.find(cursor).is_some()
                && !self.story.rewound_between(write.began, *at)
            {
                ensure!(cursor.seq() <= step.cursor().seq(), "that is from before {}", write.request);
            }
        }
        Ok(())
    }

    /// It gets no text that is barred to it, and none that was erased before it connected.
    fn keeps_secrets(&self, Heard { frame, connected, at }: &Heard) -> Result<()> {
        let erased = self.story.writes.iter().filter_map(|write| match write {
            Write { effect: Effect::Erases { text }, fate: Fate::Acknowledged(_), began, ended, .. } => {
                (ended < connected && !self.story.rewound_between(*began, *at)).then_some(text)
            }
            _ => None,
        });
        let sent = frame.to_string();
        match self.watch.never.iter().chain(erased).find(|&secret| sent.contains(secret)) {
            Some(secret) => bail!("it must not learn of {secret}"),
            None => Ok(()),
        }
    }

    /// Once the faults have ended, a follower that has access is left waiting for nothing.
    fn has_caught_up(&self, position: Option<Cursor>) -> Result<()> {
        let (history, settled) = (self.history, self.story.settled);
        let line = history.line(history.head);
        let late = line.iter().filter(|step| step.stored > settled).map(|step| step.parent);
        for cursor in late.chain([history.head]) {
            if history.step(cursor)?.version.state.view(self.who, self.watch.stream()).is_err() {
                return Ok(());
            }
        }
        let position = position.context("it was never served")?;
        let owed = history.between(position, history.head);
        let mut owed = owed.with_context(|| format!("it was left at {position}, which a rewind took"))?;
        owed.retain(|step| step.stored < settled);
        self.first_missed(&owed, position, Moment::MAX)
            .map_or(Ok(()), |missed| bail!("it was left behind, without {missed}"))
    }
}

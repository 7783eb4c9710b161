//! No silent gap: a follower gets each event that it may see once and in order, or a resync that has a cause.
//!
//! Access is judged at delivery, on a state that the audit cannot know. So an event is rightly sent if some
//! state from its own onward shows it, and rightly passed over if some such state hides it.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use tidewire_core::{access::Credential, space::Venue};
use tidewire_protocol::Cursor;

use super::{History, Step, likeness::require_alike};
use crate::simulation::story::{Effect, Fate, Heard, Moment, Story, Tally, Watch, Write};

struct Follower<'a, V: Venue> {
    history: &'a History<V>,
    story: &'a Story,
    watch: &'a Watch,
    who: &'a Credential,
    position: Option<Cursor>,
}

pub fn check<V: Venue>(
    history: &History<V>,
    story: &Story,
    watch: &Watch,
    who: &Credential,
    tally: &mut Tally,
) -> Result<()> {
    let mut follower = Follower { history, story, watch, who, position: None };
    for heard @ Heard { frame, .. } in &watch.heard {
        let position = follower.position;
        follower.hear(heard).with_context(|| format!("at {position:?}, it was sent {frame}"))?;
        let kinds = [("event", "name"), ("resync", "reason")];
        kinds.iter().for_each(|(kind, field)| {
            frame[field].as_str().into_iter().for_each(|name| tally.count(format!("{kind}: {name}")))
        });
        tally.count("frames checked");
    }
    follower.has_caught_up()
}

impl<V: Venue> Follower<'_, V> {
    fn hear(&mut self, heard @ Heard { frame, at, .. }: &Heard) -> Result<()> {
        self.keeps_secrets(heard)?;
        let step = self.history.step(serde_json::from_value(frame["cursor"].clone())?)?;
        ensure!(step.stored < *at, "that was not stored yet");
        match (frame["type"].as_str().unwrap_or_default(), self.position) {
            ("subscribed", None) => self.starts_at(step, heard)?,
            ("subscribed", Some(position)) => {
                ensure!(position == step.cursor(), "it asked for another place")
            }
            ("resync_required", Some(position)) => {
                ensure!(
                    self.has_cause(&frame["reason"], position, step.cursor(), *at),
                    "nothing called for that"
                );
                self.starts_at(step, heard)?;
            }
            ("progress", Some(position)) => self.passes_over(&self.way(position, step)?, position, *at)?,
            ("event", Some(position)) => {
                let way = self.way(position, step)?;
                let (_, skipped) = way.split_last().context("it has had that event")?;
                self.passes_over(skipped, position, *at)?;
                ensure!(self.judged(true, step, position, *at), "it may not see that event");
                let mut due = step.frame.clone().unwrap_or_default();
                due["stream"] = self.watch.stream.as_str().into();
                require_alike(frame, &due)?;
            }
            _ => bail!("that frame is out of place"),
        }
        self.position = Some(step.cursor());
        Ok(())
    }

    fn way(&self, from: Cursor, to: &Step<V>) -> Result<Vec<&Step<V>>> {
        self.history.between(from, to.cursor()).context("that does not follow from where it was")
    }

    /// Whether a state that a node could have had shows the event, or hides it, from a follower at `position`.
    fn judged(&self, shown: bool, step: &Step<V>, position: Cursor, at: Moment) -> bool {
        self.history.onward(step, at).any(|state| {
            let view = state.view(self.who, &self.watch.stream);
            view.is_ok_and(|view| view.since.seq() <= position.seq() && step.is_shown(state, &view) == shown)
        })
    }

    fn passes_over(&self, steps: &[&Step<V>], position: Cursor, at: Moment) -> Result<()> {
        match steps.iter().find(|step| step.frame.is_some() && !self.judged(false, step, position, at)) {
            Some(missed) => bail!("it has missed {}", missed.frame.clone().unwrap_or_default()),
            None => Ok(()),
        }
    }

    fn has_cause(&self, reason: &Value, position: Cursor, to: Cursor, at: Moment) -> bool {
        let mut appends =
            self.story.appends.iter().filter(|each| each.space == self.history.space && each.at < at);
        let has_changed = |step: &Step<V>| {
            let view = step.version.state.view(self.who, &self.watch.stream);
            step.stored < at && view.is_ok_and(|view| view.since.seq() > position.seq())
        };
        match reason.as_str().unwrap_or_default() {
            "cursor_expired" => appends.any(|append| append.floor.seq() > position.seq()),
            "history_rewritten" => self.story.rewound_between(0, at),
            "too_far_behind" => self.watch.max_replay.is_some_and(|max| {
                // A page that is lost while the hub counts is too far too.
                to.seq() > position.seq() + max
                    || ["cursor_expired", "history_rewritten"]
                        .iter()
                        .any(|&loss| self.has_cause(&loss.into(), position, to, at))
            }),
            "view_changed" => self.history.steps.iter().any(has_changed),
            _ => false,
        }
    }

    /// A snapshot is exact at its cursor, and shows every write that was answered before it was asked for.
    fn starts_at(&self, step: &Step<V>, Heard { frame, connected, at }: &Heard) -> Result<()> {
        let view = step.version.state.view(self.who, &self.watch.stream).context("it has no access there")?;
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
    fn has_caught_up(&self) -> Result<()> {
        let (history, settled) = (self.history, self.story.settled);
        let line = history.line(history.head);
        let late = line.iter().filter(|step| step.stored > settled).map(|step| step.parent);
        for cursor in late.chain([history.head]) {
            if history.step(cursor)?.version.state.view(self.who, &self.watch.stream).is_err() {
                return Ok(());
            }
        }
        let position = self.position.context("it was never served")?;
        let owed = history.between(position, history.head);
        let mut owed = owed.with_context(|| format!("it was left at {position}, which a rewind took"))?;
        owed.retain(|step| step.stored < settled);
        self.passes_over(&owed, position, Moment::MAX).context("it was left behind")
    }
}

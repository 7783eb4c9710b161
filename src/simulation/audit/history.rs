//! Every event that the store ever took for a space, and the state after each. Rewinds make it a tree.

use std::{
    collections::{HashMap, HashSet, hash_map::Entry},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use tidewire_core::space::{Gap, Stamp, Streams, Version, View};
use tidewire_log::{EVERYTHING, SpaceId, Topics};
use tidewire_protocol::{Cursor, Timestamp};

use crate::simulation::{
    story::{Append, Moment, Story},
    venues::Audited,
};

pub struct History<V: Streams> {
    pub space: SpaceId,
    /// In the order stored, so each comes after its parent.
    pub steps: Vec<Step<V>>,
    places: HashMap<Cursor, usize>,
    /// The last event that no rewind took.
    pub head: Cursor,
}

pub struct Step<V: Streams> {
    pub stored: Moment,
    pub ends_batch: bool,
    pub version: Version<V>,
    /// As a client would get it, but for the stream's name.
    pub frame: Option<Value>,
    pub parent: Cursor,
    /// Absent at the origin, and where the log was deleted.
    event: Option<(V::Event, Topics)>,
}

impl<V: Streams> Step<V> {
    pub fn cursor(&self) -> Cursor {
        self.version.head.cursor
    }

    /// Why the log was deleted here, if it was, as a follower is told it.
    pub fn deletion(&self) -> Option<&'static str> {
        let Gap { cursor, deleted, .. } = *self.version.gap.as_deref()?;
        (cursor == self.cursor()).then_some(if deleted == cursor.seq() { "deleted" } else { "expired" })
    }

    /// Whether a follower with this view of `state` is owed the event.
    pub fn is_shown(&self, state: &V, view: &View<V::Viewer>) -> bool {
        self.event.as_ref().filter(|_| self.frame.is_some()).is_some_and(|(event, topics)| {
            let filed = view.topics.iter().any(|topic| *topic == EVERYTHING || topics.contains(topic));
            filed && state.sees(&view.viewer, event)
        })
    }

    pub fn snapshot(&self, view: &View<V::Viewer>) -> Value {
        serde_json::from_str(self.version.state.snapshot(&view.viewer, self.version.head).get()).unwrap()
    }
}

impl<V: Audited> History<V> {
    pub fn of(space: &SpaceId, story: &Story, head: Cursor) -> Result<Self> {
        let (version, parent) = (Version { state: V::unused(space), ..Version::default() }, Cursor::ORIGIN);
        let origin = Step { stored: 0, ends_batch: true, version, frame: None, parent, event: None };
        let (steps, places) = (vec![origin], [(Cursor::ORIGIN, 0)].into());
        let mut history = Self { space: space.clone(), steps, places, head };
        for append in story.appends.iter().filter(|append| append.space == *space) {
            if append.batch.deletes { history.add_deletion(append)? } else { history.add_events(append)? }
        }
        Ok(history)
    }

    fn add_events(&mut self, Append { at, onto, batch, .. }: &Append) -> Result<()> {
        let mut parent = *onto;
        for (place, (record, topics)) in batch.records.iter().enumerate() {
            let (cursor, Version { state, head, gap, .. }) = (record.cursor, &self.step(parent)?.version);
            ensure!(head.at <= record.at, "time goes back at {cursor}");
            let (event, stamp) = (serde_json::from_slice(&record.body)?, Stamp { cursor, at: record.at });
            let mut version = Version { state: state.clone(), head: stamp, gap: gap.clone(), loads: 0 };
            version.state.apply(stamp, &event);
            let frame = V::frame(stamp, &event).map(|frame| json!(frame.on("", stamp, state.shows_actors())));
            let (ends_batch, event) = (place + 1 == batch.records.len(), Some((event, topics.clone())));
            self.add(Step { stored: *at, ends_batch, version, frame, parent, event });
            parent = cursor;
        }
        Ok(())
    }

    fn add_deletion(&mut self, Append { at: stored, onto, batch, .. }: &Append) -> Result<()> {
        #[derive(Deserialize)]
        struct Marker {
            at: Timestamp,
            gap: Arc<Gap>,
        }
        let marker = batch.checkpoint.as_ref().context("a deletion has no marker")?;
        let (Marker { at, gap }, cursor) = (serde_json::from_slice(&marker.state)?, marker.cursor);
        let version =
            Version { state: V::unused(&self.space), head: Stamp { cursor, at }, gap: Some(gap), loads: 0 };
        self.add(Step {
            stored: *stored,
            ends_batch: true,
            version,
            frame: None,
            parent: *onto,
            event: None,
        });
        Ok(())
    }

    fn add(&mut self, step: Step<V>) {
        // A late append can land once more after a rewind.
        if let Entry::Vacant(place) = self.places.entry(step.cursor()) {
            place.insert(self.steps.len());
            self.steps.push(step);
        }
    }

    pub fn find(&self, cursor: Cursor) -> Option<&Step<V>> {
        self.places.get(&cursor).map(|&place| &self.steps[place])
    }

    pub fn step(&self, cursor: Cursor) -> Result<&Step<V>> {
        self.find(cursor).with_context(|| format!("the store never had {cursor}"))
    }

    /// The events after `from` up to `to`, unless `to` does not descend from `from`.
    pub fn between(&self, from: Cursor, mut to: Cursor) -> Option<Vec<&Step<V>>> {
        let mut steps = Vec::new();
        while to.seq() > from.seq() {
            steps.push(self.find(to)?);
            to = self.find(to)?.parent;
        }
        steps.reverse();
        (to == from).then_some(steps)
    }

    pub fn line(&self, end: Cursor) -> Vec<&Step<V>> {
        self.between(Cursor::ORIGIN, end).expect("every event descends from the origin")
    }

    /// The head, and each head that a rewind took.
    pub fn ends(&self) -> impl Iterator<Item = Cursor> {
        let parents: HashSet<_> = self.steps.iter().map(|step| step.parent).collect();
        self.steps.iter().map(Step::cursor).filter(move |cursor| !parents.contains(cursor))
    }

    /// The states from `step` on that a node could have had at `moment`.
    pub fn onward(&self, step: &Step<V>, moment: Moment) -> impl Iterator<Item = &V> {
        let (first, mut descendants) = (step.cursor(), HashSet::new());
        let steps = self.steps[self.places[&first]..].iter().take_while(move |later| later.stored < moment);
        let descends = move |later: &&Step<V>| {
            (later.cursor() == first || descendants.contains(&later.parent))
                && descendants.insert(later.cursor())
        };
        steps.filter(descends).map(|later| &later.version.state)
    }
}

//! Every event that the store ever took for a space, and the state after each. Rewinds make it a tree.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tidewire_core::space::{Stamp, Streams, Version, View};
use tidewire_log::{EVERYTHING, SpaceId, Topics};
use tidewire_protocol::Cursor;

use crate::simulation::story::{Moment, Story};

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
    /// Absent at the origin.
    event: Option<(V::Event, Topics)>,
}

impl<V: Streams> Step<V> {
    pub fn cursor(&self) -> Cursor {
        self.version.head.cursor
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

impl<V: Streams> History<V> {
    pub fn of(space: &SpaceId, story: &Story, head: Cursor) -> Result<Self> {
        let (version, parent) = (Version::default(), Cursor::ORIGIN);
        let origin = Step { stored: 0, ends_batch: true, version, frame: None, parent, event: None };
        let (steps, places) = (vec![origin], [(Cursor::ORIGIN, 0)].into());
        let mut history = Self { space: space.clone(), steps, places, head };
        for append in story.appends.iter().filter(|append| append.space == *space) {
            let mut parent = append.onto;
            for (place, (record, topics)) in append.batch.records.iter().enumerate() {
                let (cursor, Version { state, head, .. }) = (record.cursor, &history.step(parent)?.version);
                ensure!(head.at <= record.at, "time goes back at {cursor}");
                let (event, stamp) = (serde_json::from_slice(&record.body)?, Stamp { cursor, at: record.at });
                let mut version =
                    Version { state: state.clone(), head: stamp, gap: Cursor::ORIGIN, loads: 0 };
                version.state.apply(stamp, &event);
                let frame = V::frame(stamp, &event).map(|frame| {
                    json!({ "type": "event", "cursor": cursor, "name": frame.name, "at": stamp.at, "data": frame.data })
                });
                let (ends_batch, event) =
                    (place + 1 == append.batch.records.len(), Some((event, topics.clone())));
                // A late append can land once more after a rewind.
                if !history.places.contains_key(&cursor) {
                    history.places.insert(cursor, history.steps.len());
                    history.steps.push(Step { stored: append.at, ends_batch, version, frame, parent, event });
                }
                parent = cursor;
            }
        }
        Ok(history)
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

//! The live side of one space: its lanes, and the version that they are complete up to.

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    task::Waker,
    time::Duration,
};

use parking_lot::Mutex;
use slab::Slab;
use smallvec::SmallVec;
use tidewire_log::{EVERYTHING, Topic};

use super::{
    Pools,
    lane::{Lane, LaneKey},
    metrics::Deliveries,
    page_cache::{PageCache, PageKey},
};
use crate::space::{Observer, Space, SpaceError, Stamped, Streams, Version};

/// Lives for as long as the space has followers.
pub struct Feed<V: Streams> {
    pub space: Arc<Space<V>>,
    pub pools: Arc<Pools>,
    pub live: Mutex<Live<V>>,
}

pub struct Live<V: Streams> {
    pub version: Arc<Version<V>>,
    /// Counts the times the state was replaced. A position from an earlier epoch must be checked again.
    pub epoch: u32,
    /// Why the space has stopped, if it has.
    pub stopped: Option<Box<SpaceError>>,
    pub followers: usize,
    pub lanes: Slab<Lane<V>>,
    pub page_cache: PageCache<V>,
    pub deliveries: Deliveries,
    by_topic: LanesByTopic,
}

type LaneNumbers = SmallVec<[u32; 4]>;

/// Most feeds have lanes of [`EVERYTHING`] alone, and so an empty map.
#[derive(Default)]
struct LanesByTopic {
    everything: LaneNumbers,
    others: BTreeMap<Topic, LaneNumbers>,
}

impl LanesByTopic {
    fn get(&self, topic: &Topic) -> impl Iterator<Item = usize> {
        let lanes = if *topic == EVERYTHING { Some(&self.everything) } else { self.others.get(topic) };
        lanes.into_iter().flatten().map(|&lane| lane as usize)
    }

    fn get_mut(&mut self, topic: &Topic) -> &mut LaneNumbers {
        if *topic == EVERYTHING {
            &mut self.everything
        } else {
            self.others.entry(topic.clone()).or_default()
        }
    }

    fn remove(&mut self, topic: &Topic, lane: usize) {
        let siblings = self.get_mut(topic);
        siblings.retain(|other| *other as usize != lane);
        if siblings.is_empty() {
            self.others.remove(topic);
        }
    }
}

/// A follower's slot in one lane.
#[derive(Clone, Copy)]
pub struct Place {
    pub lane: usize,
    pub slot: usize,
}

impl<V: Streams> Feed<V> {
    pub fn of(space: &Arc<Space<V>>, pools: &Arc<Pools>) -> Arc<Self> {
        space.observer(|version| {
            let live = Live {
                version,
                epoch: 0,
                stopped: None,
                followers: 0,
                lanes: Slab::with_capacity(1),
                page_cache: PageCache::default(),
                deliveries: Deliveries::default(),
                by_topic: LanesByTopic::default(),
            };
            Self { space: space.clone(), pools: pools.clone(), live: Mutex::new(live) }
        })
    }
}

impl<V: Streams> Live<V> {
    pub fn join(&mut self, key: LaneKey, waker: &Waker, after: u64) -> Place {
        let found = self.by_topic.get(&key.topic).find(|&lane| self.lanes[lane].key == key);
        let lane = found.unwrap_or_else(|| {
            self.by_topic.get_mut(&key.topic).push(self.lanes.vacant_key() as u32);
            self.lanes.insert(Lane::new(key, self.version.head.cursor.seq()))
        });
        Place { lane, slot: self.lanes[lane].join(waker, after) }
    }

    /// Whether more than one follower sits in each lane that such a page stands in for.
    pub fn is_shared(&self, PageKey { topics, stream, wire }: &PageKey) -> bool {
        topics.iter().all(|topic| {
            let mut lanes = self.by_topic.get(topic).map(|lane| &self.lanes[lane]);
            lanes.any(|lane| lane.key.stream == *stream && lane.key.wire == *wire && lane.followers() > 1)
        })
    }

    pub fn leave(&mut self, Place { lane, slot }: Place) {
        if self.lanes[lane].leave(slot) {
            self.by_topic.remove(&self.lanes.remove(lane).key.topic, lane);
        }
    }

    /// Puts the frames of a commit in the lanes, and returns those that it concerns.
    fn push(&mut self, events: &[Arc<Stamped<V>>], pools: &Pools) -> LaneNumbers {
        let erases = |each: &Stamped<V>| V::redaction(&each.event).is_some_and(|redaction| redaction.done);
        let mut touched = LaneNumbers::new();
        for events in events.chunk_by(|_, next| !erases(next)) {
            if erases(&events[0]) {
                self.lanes.iter_mut().for_each(|(_, lane)| lane.forget());
                self.page_cache.clear();
            }
            let (mut frames, mut due) = (SmallVec::<[_; 1]>::new(), SmallVec::<[_; 4]>::new());
            for (at, stamped) in events.iter().enumerate() {
                let (mut topics, before) = (V::topics(&stamped.event), due.len());
                topics.push(EVERYTHING);
                due.extend(topics.iter().flat_map(|topic| self.by_topic.get(topic)).map(|lane| (lane, at)));
                frames.push((due.len() > before).then(|| V::frame(stamped.stamp, &stamped.event)).flatten());
            }
            due.sort_unstable();
            due.dedup();
            for due in due.chunk_by(|one, next| one.0 == next.0) {
                let framed = due.iter().filter_map(|&(_, at)| Some((&events[at], frames[at].as_ref()?)));
                self.lanes[due[0].0].push(framed, &self.version.state, pools);
                // An event without a frame still wakes its lanes: it may have changed who can see them.
                touched.push(due[0].0 as u32);
            }
        }
        touched.sort_unstable();
        touched.dedup();
        touched
    }

    /// Sends every follower to the log, which must confirm its position.
    fn restart(&mut self, version: &Arc<Version<V>>) {
        self.version = version.clone();
        self.epoch += 1;
        self.page_cache.clear();
        self.lanes.iter_mut().for_each(|(_, lane)| lane.restart(version.head.cursor.seq()));
    }
}

impl<V: Streams> Drop for Feed<V> {
    fn drop(&mut self) {
        self.space.store.metrics.delivered(V::NAME, self.live.get_mut().deliveries.take());
    }
}

impl<V: Streams> Observer<V> for Feed<V> {
    fn advanced(&self, version: &Arc<Version<V>>, events: &[Arc<Stamped<V>>]) -> Duration {
        let live = &mut *self.live.lock();
        // After a panic in a venue's `frame`, the lanes lack events that are stored.
        let Ok(touched) = catch_unwind(AssertUnwindSafe(|| live.push(events, &self.pools))) else {
            live.restart(version);
            return Duration::ZERO;
        };
        live.version = version.clone();
        let woken: usize = touched.into_iter().map(|lane| live.lanes[lane as usize].commit()).sum();
        self.pools.gathering_time(woken)
    }

    fn replaced(&self, version: &Arc<Version<V>>) {
        self.live.lock().restart(version);
    }

    fn stopped(&self, why: &SpaceError) {
        let live = &mut *self.live.lock();
        live.stopped = Some(Box::new(why.clone()));
        for (_, lane) in &mut live.lanes {
            lane.commit();
        }
    }
}

//! The live side of one space: its lanes, and the version that they are complete up to.

use std::{collections::HashMap, sync::Arc, task::Waker, time::Duration};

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
    /// Held while a page is read, so that those who want the same one find it in the cache.
    pub reading: tokio::sync::Mutex<()>,
}

pub struct Live<V: Streams> {
    pub version: Arc<Version<V>>,
    /// Counts the times the state was replaced. A position from an earlier epoch must be checked again.
    pub epoch: u32,
    /// Why the space has stopped, if it has.
    pub stopped: Option<SpaceError>,
    pub followers: usize,
    pub lanes: Slab<Lane<V>>,
    pub page_cache: PageCache<V>,
    pub deliveries: Deliveries,
    by_topic: HashMap<Topic, SmallVec<[usize; 2]>>,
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
                lanes: Slab::new(),
                page_cache: PageCache::default(),
                deliveries: Deliveries::new(space.store.clone(), V::NAME),
                by_topic: HashMap::new(),
            };
            Self {
                space: space.clone(),
                pools: pools.clone(),
                live: Mutex::new(live),
                reading: Default::default(),
            }
        })
    }
}

impl<V: Streams> Live<V> {
    pub fn join(&mut self, key: LaneKey, waker: &Waker, after: u64) -> Place {
        let siblings = self.by_topic.entry(key.topic.clone()).or_default();
        let lane = siblings.iter().copied().find(|&lane| self.lanes[lane].key == key).unwrap_or_else(|| {
            let lane = self.lanes.insert(Lane::new(key, self.version.head.cursor.seq()));
            siblings.push(lane);
            lane
        });
        Place { lane, slot: self.lanes[lane].join(waker, after) }
    }

    /// Whether more than one follower sits in each lane that such a page stands in for.
    pub fn is_shared(&self, PageKey { topics, stream, wire }: &PageKey) -> bool {
        topics.iter().all(|topic| {
            let mut lanes = self.by_topic.get(topic).into_iter().flatten().map(|&lane| &self.lanes[lane]);
            lanes.any(|lane| lane.key.stream == *stream && lane.key.wire == *wire && lane.followers() > 1)
        })
    }

    pub fn leave(&mut self, Place { lane, slot }: Place) {
        if self.lanes[lane].leave(slot) {
            let topic = self.lanes.remove(lane).key.topic;
            let mut siblings = self.by_topic.remove(&topic).unwrap_or_default();
            siblings.retain(|other| *other != lane);
            if !siblings.is_empty() {
                self.by_topic.insert(topic, siblings);
            }
        }
    }
}

impl<V: Streams> Observer<V> for Feed<V> {
    fn advanced(&self, version: &Arc<Version<V>>, events: &[Arc<Stamped<V>>]) -> Duration {
        let live = &mut *self.live.lock();
        let mut touched: Vec<usize> = Vec::new();
        for stamped in events {
            if V::redaction(&stamped.event).is_some_and(|redaction| redaction.done) {
                live.lanes.iter_mut().for_each(|(_, lane)| lane.forget(&self.pools));
                live.page_cache.clear();
            }
            let mut topics = V::topics(&stamped.event);
            topics.push(EVERYTHING);
            let mut lanes: SmallVec<[usize; 8]> =
                topics.iter().filter_map(|topic| live.by_topic.get(topic)).flatten().copied().collect();
            lanes.sort_unstable();
            lanes.dedup();
            // An event without a frame still wakes its lanes: it may have changed who can see them.
            if let Some(frame) = lanes.first().and_then(|_| V::frame(stamped.stamp, &stamped.event)) {
                lanes.iter().for_each(|&lane| live.lanes[lane].push(stamped, &frame, &self.pools));
            }
            touched.extend(lanes);
        }
        live.version = version.clone();
        touched.sort_unstable();
        touched.dedup();
        let woken: usize = touched.into_iter().map(|lane| live.lanes[lane].commit(&self.pools)).sum();
        self.pools.gathering_time(woken)
    }

    fn replaced(&self, version: &Arc<Version<V>>) {
        let live = &mut *self.live.lock();
        live.version = version.clone();
        live.epoch += 1;
        live.page_cache.clear();
        live.lanes.iter_mut().for_each(|(_, lane)| lane.restart(version.head.cursor.seq(), &self.pools));
    }

    fn stopped(&self, why: &SpaceError) {
        let live = &mut *self.live.lock();
        live.stopped = Some(why.clone());
        for (_, lane) in &mut live.lanes {
            lane.commit(&self.pools);
        }
    }
}

//! Consecutive frames in one allocation, so that any stretch of them is one slice to the kernel.

use std::sync::Arc;

use bytes::Bytes;
use smallvec::SmallVec;
use tidewire_protocol::Cursor;

use super::{ENVELOPE_BYTES, Wire};
use crate::space::{Frame, Stamped, Streams};

/// It is filled as a `Run<V, Vec<u8>>`, and then sealed to be shared.
pub struct Run<V: Streams, Frames = Bytes> {
    pub frames: Frames,
    pub entries: SmallVec<[Entry<V>; 1]>,
}

pub struct Entry<V: Streams> {
    pub cursor: Cursor,
    /// Where its frame ends in the run.
    pub end: usize,
    pub event: Arc<Stamped<V>>,
}

impl<V: Streams, Frames: Default> Default for Run<V, Frames> {
    fn default() -> Self {
        Self { frames: Frames::default(), entries: SmallVec::new() }
    }
}

impl<V: Streams> Run<V, Vec<u8>> {
    /// `state` is any of the space's.
    pub fn push(&mut self, wire: Wire, stream: &str, state: &V, event: &Arc<Stamped<V>>, frame: &Frame) {
        self.frames.reserve(ENVELOPE_BYTES + stream.len() + frame.name.len() + frame.data.get().len());
        wire.append(&frame.on(stream, event.stamp, state.shows_actors()), &mut self.frames);
        self.entries.push(Entry { cursor: event.stamp.cursor, end: self.frames.len(), event: event.clone() });
    }

    pub fn seal(self) -> Run<V> {
        Run { frames: self.frames.into_boxed_slice().into(), entries: self.entries }
    }
}

impl<V: Streams> Run<V> {
    pub fn last_seq(&self) -> u64 {
        self.entries.last().map_or(0, |entry| entry.cursor.seq())
    }

    /// The place of the first entry after `seq`.
    pub fn after(&self, seq: u64) -> usize {
        self.entries.partition_point(|entry| entry.cursor.seq() <= seq)
    }

    /// About the memory that it holds. The decoded events weigh as much again as their frames.
    pub fn weight(&self) -> usize {
        2 * self.frames.len() + self.entries.len() * (size_of::<Entry<V>>() + size_of::<Stamped<V>>())
    }
}

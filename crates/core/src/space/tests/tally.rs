//! A venue for the core's own tests, with views of several topics, and events that only
//! some viewers see.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tidewire_log::{Log, SpaceId, Topic, Topics};

use crate::{
    Refusal,
    access::{Credential, WhenBusy},
    json,
    limits::Limits,
    space::{Command, Frame, Idempotency, Outcome, Spaces, Stamp, StateMachine, Store, Streams, Tx, View},
};

pub const TALLY: &SpaceId = &SpaceId::new_static("tally");

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tally {
    pub count: u64,
    /// Only the admin may follow.
    closed: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Mark {
    /// Filed under each letter of `topics`. Only the admin sees a secret one.
    Count {
        topics: String,
        secret: bool,
    },
    Close,
}

impl Mark {
    pub fn under(topics: &str) -> Self {
        Self::Count { topics: topics.into(), secret: false }
    }
}

fn letters(text: &str) -> Topics {
    text.chars().map(|letter| Topic::from_iter([letter])).collect()
}

impl StateMachine for Tally {
    type Event = Mark;

    const NAME: &'static str = "tally";
    const FORMAT: u32 = 1;

    fn apply(&mut self, _: Stamp, mark: &Mark) {
        match mark {
            Mark::Count { .. } => self.count += 1,
            Mark::Close => self.closed = true,
        }
    }

    fn topics(mark: &Mark) -> Topics {
        letters(if let Mark::Count { topics, .. } = mark { topics } else { "abc" })
    }
}

impl Streams for Tally {
    /// Whether it is the admin.
    type Viewer = bool;

    fn space_of(_: &str) -> Result<SpaceId, Refusal> {
        Ok(TALLY.clone())
    }

    /// `tally:ab` shows the topics `a` and `b`.
    fn view(&self, who: &Credential, stream: &str) -> Result<View<bool>, Refusal> {
        let is_admin = matches!(who, Credential::Admin);
        if self.closed && !is_admin {
            return Err(who.lacks("the admin token"));
        }
        Ok(View::new(letters(&stream["tally:".len()..]), is_admin))
    }

    fn sees(&self, admin: &bool, mark: &Mark) -> bool {
        *admin || !matches!(mark, Mark::Count { secret: true, .. })
    }

    fn frame(_: Stamp, mark: &Mark) -> Option<Frame<'_>> {
        let Mark::Count { topics, .. } = mark else { return None };
        assert!(!topics.contains('!'), "a frame that cannot be made");
        Some(Frame::new("count", topics, None))
    }

    fn snapshot(&self, _: &bool, _: Stamp) -> Box<RawValue> {
        json::raw(&self.count)
    }
}

/// One node's spaces on a log.
pub fn node(log: &Arc<dyn Log>) -> Arc<Spaces<Tally>> {
    Spaces::new(&Store::new(log.clone(), Limits::default()), None)
}

/// Emits `marks`, and answers with the count after them.
pub fn command(marks: Vec<Mark>, idempotency: Option<Idempotency>) -> Command<Tally> {
    let decide = move |tx: &mut Tx<Tally>| {
        for mark in &marks {
            tx.emit(mark.clone());
        }
        Ok(Bytes::from(tx.state().count.to_string()).into())
    };
    Command { idempotency, ..Command::new(Box::new(decide)) }
}

pub async fn run(spaces: &Arc<Spaces<Tally>>, command: Command<Tally>) -> Result<Outcome, Refusal> {
    let space = spaces.handle(TALLY);
    let room = space.room_for(&command, WhenBusy::Refuse).await?;
    space.queue(command, room)?.await
}

pub async fn mark(spaces: &Arc<Spaces<Tally>>, marks: Vec<Mark>) -> Outcome {
    run(spaces, command(marks, None)).await.unwrap()
}

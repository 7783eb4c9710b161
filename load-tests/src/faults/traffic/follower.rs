//! A client that follows one stream for the whole run, resuming by cursor whenever its connection ends.

use std::{cell::RefCell, ops::Range, time::Duration};

use anyhow::Result;
use rand::{RngExt, rngs::StdRng};
use tidewire_testkit::{
    feed::{Feed, Surprise, Transport},
    trail::{Step, Trail},
};
use tokio::{
    net::TcpStream,
    time::{sleep, timeout},
};

use super::{BETWEEN_TRIES, PATIENCE, Stream, World};

/// Without it, polls would be most of the load.
const BETWEEN_POLLS: Duration = Duration::from_millis(100);
const FRAMES_PER_VISIT: Range<usize> = 1..300;
const MS_AWAY: Range<u64> = 0..500;
const MS_ASLEEP: Range<u64> = 0..8000;
/// About as many events as a nap misses.
const MAX_REPLAY: u64 = 100;

#[derive(Clone, Copy)]
enum Habit {
    /// Holds one connection to one node for as long as it lasts. A new request makes a node look at the log, so
    /// only this follower shows whether a node catches up unasked.
    Stays { transport: Transport, node: usize },
    /// Hangs up with frames on their way, and comes back through any node and transport.
    Hops,
    /// Hops, begins with a snapshot, stays away for seconds, and would rather resync than replay much.
    Naps,
}

pub struct Follower<'a> {
    world: &'a World,
    stream: &'a Stream,
    habit: Habit,
    trail: RefCell<Trail>,
}

/// The followers of one stream.
pub fn crowd<'a>(world: &'a World, stream: &'a Stream) -> Vec<Follower<'a>> {
    let first = world.enrol().0 as usize;
    let stays = (first..).zip(Transport::ALL).map(|(node, transport)| Habit::Stays { transport, node });
    let habits = stays.chain([Habit::Hops, Habit::Hops, Habit::Hops, Habit::Naps]);
    let trail = |habit| match habit {
        Habit::Naps => Trail::new(&stream.name, Some(MAX_REPLAY)),
        Habit::Stays { .. } | Habit::Hops => Trail::from_the_start(&stream.name),
    };
    habits.map(|habit| Follower { world, stream, habit, trail: trail(habit).into() }).collect()
}

impl Follower<'_> {
    pub fn is_before(&self, seq: u64) -> bool {
        self.trail.borrow().position().is_none_or(|cursor| cursor.seq() < seq)
    }

    pub fn into_steps(self) -> Vec<Step> {
        self.trail.into_inner().steps
    }

    /// Never returns.
    pub fn follow(&self) -> impl Future<Output = ()> {
        let (_, mut dice) = self.world.enrol();
        async move {
            loop {
                if let Err(Ok(Surprise(what))) = self.visit(&mut dice).await.map_err(anyhow::Error::downcast)
                {
                    self.world.surprise(format!("following {}: {what}", self.stream.name));
                }
                let away = match self.habit {
                    Habit::Stays { .. } => BETWEEN_TRIES,
                    Habit::Hops => Duration::from_millis(dice.random_range(MS_AWAY)),
                    Habit::Naps => Duration::from_millis(dice.random_range(MS_ASLEEP)),
                };
                sleep(away).await;
            }
        }
    }

    async fn visit(&self, dice: &mut StdRng) -> Result<()> {
        let nodes = &self.world.nodes;
        let (transport, node, mut frames_left) = match self.habit {
            Habit::Stays { transport, node } => (transport, nodes.nth(node), usize::MAX),
            Habit::Hops | Habit::Naps => {
                let transport = Transport::ALL[dice.random_range(0..Transport::ALL.len())];
                (transport, nodes.any(dice), dice.random_range(FRAMES_PER_VISIT))
            }
        };
        let wanted = [self.trail.borrow().subscription.clone()];
        let open = async {
            Feed::open(TcpStream::connect(node).await?, transport, self.stream.token.as_deref(), &wanted)
                .await
        };

        // Writers never rest for so long. Reconnecting would hide a connection that has stalled.
        let silent = |_| Surprise(format!("{} was silent for {PATIENCE:?}", transport.name()));
        let mut feed = timeout(PATIENCE, open).await.map_err(silent)??;
        loop {
            if transport == Transport::Poll {
                sleep(BETWEEN_POLLS).await;
            }
            for text in timeout(PATIENCE, feed.read("")).await.map_err(silent)?? {
                let frame = serde_json::from_str(&text).map_err(|_| Surprise(text))?;
                self.trail.borrow_mut().hear(&frame, transport)?;
                frames_left -= 1;
                if frames_left == 0 {
                    return Ok(());
                }
            }
        }
    }
}

//! The store and the nodes of one run.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use clap::{Args, Command, FromArgMatches};
use futures::channel::mpsc::UnboundedSender;
use parking_lot::{Mutex, MutexGuard};
use tidewire_core::transport::Hub;
use tidewire_log::{
    Appended, Batch, Hint, Log, SpaceId,
    memory::{Contents, Memory},
};
use tidewire_protocol::{Cursor, Timestamp};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{
    dice,
    faults::Fault,
    faulty_log::FaultyLog,
    leases::Leases,
    story::{Append, Story},
    venues,
};
use crate::cli::HubOptions;

pub const ADMIN: &str = "the-admin-token-of-a-simulated-hub";
const JWT_SECRET: &str = "the-jwt-secret-of-a-simulated-hub";

type Subscriber = (SpaceId, Arc<FaultyLog>, UnboundedSender<Hint>);

pub struct World {
    /// Several nodes on one log, as on Redis. Otherwise one node, as on the embedded store.
    pub shared: bool,
    pub store: Memory,
    pub leases: Mutex<Leases>,
    pub nodes: Mutex<Vec<Node>>,
    /// The store after each append of the storm.
    pub pasts: Mutex<Vec<Contents>>,
    pub subscribers: Mutex<Vec<Subscriber>>,
    /// Each run has only some, since a few faults at full strength reach states that all at once do not.
    faults: Vec<Fault>,
    flags: HubFlags,
    story: Mutex<Story>,
    storming: AtomicBool,
    storm_begun: CancellationToken,
}

#[derive(Clone)]
pub struct Node {
    pub hub: Arc<Hub>,
    pub link: Arc<FaultyLog>,
}

struct HubFlags(clap::ArgMatches);

impl HubFlags {
    /// Small buffers and short retention, so that a short run falls off the one and is trimmed by the other.
    fn roll() -> Self {
        let flags = format!(
            "--admin-token {ADMIN} --jwt-secret {JWT_SECRET} --no-rate-limits --append-timeout 2s --mention-hold 3s \
             --max-fanout-bytes {} --channel-retain-events {} {}",
            dice::pick(&["8KiB", "64KiB", "16MiB"]),
            dice::pick(&[3, 20, 1000]),
            dice::pick(&[
                "",
                "--venue-retain-bytes 2KiB",
                "--venue-retain-bytes 12KiB",
                "--venue-retain-age 20s"
            ]),
        );
        let command = HubOptions::augment_args(Command::new("hub").no_binary_name(true));
        Self(command.get_matches_from(flags.split_whitespace().chain(venues::FLAGS)))
    }
}

impl World {
    pub async fn start() -> Arc<Self> {
        let shared = !dice::one_in(4);
        let world = Arc::new(Self {
            shared,
            store: Memory::new("2030-01-01T00:10:00Z".parse::<Timestamp>().unwrap()),
            leases: Mutex::default(),
            nodes: Mutex::default(),
            pasts: Mutex::default(),
            subscribers: Mutex::default(),
            faults: Fault::ALL.into_iter().filter(|_| !dice::one_in(3)).collect(),
            flags: HubFlags::roll(),
            story: Mutex::default(),
            storming: AtomicBool::new(false),
            storm_begun: CancellationToken::new(),
        });
        for _ in 0..if shared { dice::number(2..4) } else { 1 } {
            world.start_node().await;
        }
        world
    }

    /// Tries until the store lets it, as a supervisor would.
    pub async fn start_node(self: &Arc<Self>) -> Node {
        loop {
            let (options, link) =
                (HubOptions::from_arg_matches(&self.flags.0).unwrap(), FaultyLog::new(self));
            let venues = options.venues.configure().unwrap();
            if let Ok((hub, _)) = options.assemble(link.clone(), "http://hub", venues, None).await {
                let node = Node { hub, link };
                self.nodes.lock().push(node.clone());
                return node;
            }
            link.cut.cancel();
            dice::pause(10..500).await;
        }
    }

    /// Any node that is up, as a balancer would choose.
    pub async fn any_node(&self) -> Node {
        while self.nodes.lock().is_empty() {
            sleep(Duration::from_millis(200)).await;
        }
        dice::pick(&self.nodes.lock()).clone()
    }

    pub fn story(&self) -> MutexGuard<'_, Story> {
        self.story.lock()
    }

    pub fn count(&self, what: impl Into<String>) {
        self.story().tally.count(what);
    }

    /// No rewind goes back past this, so the clients' keys stay good.
    pub fn begin_storm(&self) {
        self.pasts.lock().push(self.store.copy());
        self.storming.store(true, Relaxed);
        self.storm_begun.cancel();
    }

    pub fn end_storm(&self) {
        self.storming.store(false, Relaxed);
    }

    pub fn is_storming(&self) -> bool {
        self.storming.load(Relaxed)
    }

    pub fn suffers(&self, fault: Fault) -> bool {
        self.is_storming() && self.faults.contains(&fault)
    }

    /// Has a client take turns throughout the storm, about `every` milliseconds apart.
    pub fn cast<F>(self: &Arc<Self>, every: usize, mut turn: impl FnMut() -> F + Send + 'static)
    where
        F: Future<Output: Send> + Send,
    {
        let world = self.clone();
        tokio::spawn(async move {
            world.storm_begun.cancelled().await;
            loop {
                // Clients that wake on the same beat race each other.
                let beat = 250 - world.store.now().as_millis() as usize % 250;
                sleep(dice::millis(beat..beat + 3) + dice::millis(0..every / 125) * 250).await;
                if !world.is_storming() {
                    return;
                }
                turn().await;
            }
        });
    }

    /// An append reaches the store.
    pub async fn land(&self, space: &SpaceId, onto: Cursor, batch: Arc<Batch>) -> Appended {
        let is_new = self.store.head(space) == onto;
        let appended = self.store.append(space, onto, batch.clone()).await.unwrap();
        if is_new {
            let (to, floor) = (self.store.head(space), self.store.floor(space));
            let records = batch.records.iter().map(|(record, _)| record.clone()).collect();
            self.announce(space, &Hint::Appended { from: onto, to, records, may_write: true });
            if self.is_storming() {
                self.pasts.lock().push(self.store.copy());
            }
            let story = &mut *self.story();
            let at = story.now();
            story.appends.push(Append { at, space: space.clone(), onto, batch, floor });
        } else if appended == Appended::Conflict {
            self.count("append: conflict");
        }
        appended
    }

    fn announce(&self, space: &SpaceId, hint: &Hint) {
        let subscribers = &mut *self.subscribers.lock();
        subscribers.retain(|(_, link, hints)| !hints.is_closed() && !link.cut.is_cancelled());
        for (_, link, hints) in subscribers.iter().filter(|(wanted, ..)| wanted == space) {
            link.carry(space, hint.clone(), hints.clone());
        }
    }
}

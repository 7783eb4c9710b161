//! Whole hubs on one thread and a fake clock, under faults that a seed decides.
//!
//! The nodes are the real ones, from routes and sockets down to the commit loop. Only the store, the network
//! and time are made up. Clients act and follow while [`faults`] strike, a [`story`] records what each was
//! told, and the [`audit`] then holds that against what the store took. `docs/reliability.md` has the method.

mod audit;
mod client;
mod dice;
mod faults;
mod faulty_log;
mod follower;
mod leases;
mod story;
mod venues;
mod world;

use std::{
    cell::Cell,
    env, panic,
    sync::{
        Once,
        atomic::{AtomicU64, Ordering},
    },
    thread,
    time::Duration,
};

use anyhow::{Result, anyhow, ensure};
use tidewire_core::entropy;
use tokio::{runtime::Builder, time::sleep};

use self::{
    story::{Story, Tally},
    world::World,
};

const SEEDS: u64 = 100;
const STORM: Duration = Duration::from_secs(20);
/// Longer than any retry, restart or late append, and than the users of a node that was killed stay present.
const SETTLING: Duration = Duration::from_secs(32);
/// Well under a ping interval, so that a ping does not make up for a follower that nobody woke.
const DELIVERY: Duration = Duration::from_secs(4);

async fn play() -> Result<Story> {
    let world = World::start().await;
    venues::set_up(&world).await;
    world.begin_storm();
    tokio::time::timeout(STORM, faults::strike_forever(&world)).await.ok();
    world.end_storm();
    sleep(SETTLING).await;
    world.story().settle();
    sleep(DELIVERY).await;
    audit::all(&world).await
}

thread_local!(static PANICS: Cell<u32> = const { Cell::new(0) });

fn run(seed: u64) -> Result<Story> {
    // The hub outlives a panic in one of its tasks, so the run might not notice otherwise.
    static COUNT_PANICS: Once = Once::new();
    COUNT_PANICS.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            PANICS.set(PANICS.get() + 1);
            report(panic);
        }));
    });
    PANICS.set(0);
    entropy::seed(seed);
    let runtime = Builder::new_current_thread().enable_time().start_paused(true).build()?;
    let story = panic::catch_unwind(panic::AssertUnwindSafe(|| runtime.block_on(play())));
    ensure!(PANICS.get() == 0, "a task panicked");
    story.map_err(|_| anyhow!("the run panicked"))?
}

/// `TIDEWIRE_SEEDS` is one seed, or a range such as `1000..5000`.
fn seeds() -> std::ops::Range<u64> {
    let Ok(text) = env::var("TIDEWIRE_SEEDS") else { return 0..SEEDS };
    let number = |text: &str| text.trim().parse().expect("TIDEWIRE_SEEDS is a number, or FIRST..END");
    text.split_once("..").map_or_else(|| number(&text)..number(&text) + 1, |(a, b)| number(a)..number(b))
}

#[test]
fn the_promise_holds_under_every_seed() {
    let seeds = seeds();
    let next = AtomicU64::new(seeds.start);
    let work = || {
        let mut tally = Tally::default();
        while let Some(seed) = Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&seed| seed < seeds.end) {
            let story = run(seed).inspect_err(|_| next.store(seeds.end, Ordering::Relaxed));
            tally.add(story.map_err(|error| format!("TIDEWIRE_SEEDS={seed} fails: {error:#}"))?.tally);
        }
        Ok::<_, String>(tally)
    };
    let mut total = Tally::default();
    thread::scope(|scope| {
        let workers: Vec<_> =
            (0..thread::available_parallelism().unwrap().get()).map(|_| scope.spawn(work)).collect();
        for worker in workers {
            total.add(worker.join().unwrap().unwrap_or_else(|failure| panic!("{failure}")));
        }
    });
    println!("seeds {seeds:?}\n{total}");

    // A simulation that never gets into trouble proves nothing.
    let wanted = [
        "append: conflict",
        "append: late",
        "checkpoints checked",
        "entry: abandoned",
        "entry: cancelled",
        "entry: done",
        "event: channel.closed",
        "event: event.redacted",
        "event: presence.left",
        "event: presence.updated",
        "event: task.done",
        "event: task.lapsed",
        "fault: crash",
        "fault: rewind",
        "replay after erasing: room",
        "resync: cursor_expired",
        "resync: deleted",
        "resync: expired",
        "resync: history_rewritten",
        "resync: too_far_behind",
        "resync: view_changed",
        "write: unknown",
    ];
    let missed = Vec::from_iter(wanted.into_iter().filter(|what| !total.has(what)));
    assert!(seeds.end - seeds.start < SEEDS || missed.is_empty(), "no seed reached {missed:?}");
}

#[test]
fn a_seed_gives_the_same_run_every_time() {
    let told = |seed| format!("{:?}", run(seed).unwrap());
    let first = told(1);
    assert!(first == told(1) && told(2) == told(2), "a seed gave two different runs");
    assert!(first != told(2), "two seeds gave the same run");
}

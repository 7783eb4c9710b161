//! What goes wrong during the storm.

use std::sync::Arc;

use tokio::time::Instant;

use super::{dice, world::World};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Crash,
    /// One node, or every node, cannot reach the store for a while.
    Outage,
    /// The store goes back to an earlier state, as after a failover or a restore.
    Rewind,
    Skew,
    /// Minutes pass at once, so that presence runs out.
    Leap,
    // The rest strike single requests, in `link` and `follower`.
    Stall,
    LostAppends,
    LateAppends,
    LostHints,
    ShortPages,
    SlowFollowers,
}

impl Fault {
    pub const ALL: [Self; 11] = [
        Self::Crash,
        Self::Outage,
        Self::Rewind,
        Self::Skew,
        Self::Leap,
        Self::Stall,
        Self::LostAppends,
        Self::LateAppends,
        Self::LostHints,
        Self::ShortPages,
        Self::SlowFollowers,
    ];
}

pub async fn strike_forever(world: &Arc<World>) {
    // More would outlast a receipt, after which a retry may be stored again.
    let mut leaps = 0..3;
    loop {
        dice::pause(0..2000).await;
        let (fault, node) = (*dice::pick(&Fault::ALL[..5]), world.any_node().await);
        match fault {
            _ if !world.suffers(fault) => continue,
            Fault::Crash => crash(world),
            Fault::Outage if world.shared => {
                let until = Instant::now() + dice::millis(50..4000);
                let nodes = if dice::one_in(3) { world.nodes.lock().clone() } else { vec![node] };
                nodes.iter().for_each(|node| *node.link.away_until.lock() = until);
            }
            Fault::Rewind => rewind(world),
            Fault::Skew => *node.link.skew.lock() = dice::number(0..6000) as i64 - 3000,
            Fault::Leap if leaps.next().is_some() => {
                world.store.put_clock_forward(dice::millis(20_000..140_000));
                // Otherwise the nodes take it for time away, as after their machines were suspended.
                if !dice::one_in(4) {
                    world.nodes.lock().iter().for_each(|node| node.hub.live_through_leap());
                }
            }
            _ => continue,
        }
        world.count(format!("fault: {fault:?}").to_lowercase());
    }
}

fn crash(world: &Arc<World>) {
    let nodes = &mut *world.nodes.lock();
    nodes.remove(dice::number(0..nodes.len())).link.cut.cancel();
    let world = world.clone();
    tokio::spawn(async move {
        dice::pause(0..3000).await;
        world.start_node().await;
    });
}

fn rewind(world: &Arc<World>) {
    // Nobody swaps the files of an embedded store under a running node.
    if !world.shared {
        crash(world);
    }
    let pasts = &mut *world.pasts.lock();
    let lost = dice::number(0..*dice::pick(&[5, 40, 400]));
    pasts.truncate(pasts.len().saturating_sub(lost).max(1));
    world.store.put_back(pasts[pasts.len() - 1].clone());
    world.leases.lock().lose_all();
    for (space, link, hints) in world.subscribers.lock().iter() {
        link.follow_up(space, hints.clone());
    }
    let story = &mut *world.story();
    let now = story.now();
    story.rewinds.push(now);
}

//! What presence stores and costs while users stay, and when all of them reconnect.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};

use crate::{
    fault::Fault,
    generator::{Clients, Listener, PATIENCE},
    host,
    metric::{Figures, Metric::*},
    node::{Node, Store, Usage},
    server::channel::{rooms, tokens},
    trial::{Rig, milliseconds},
};

const USERS_PER_ROOM: usize = 50;
/// The embedded store takes up to 10 s to write the index of the joins, however few they are.
const AFTER_JOINS: Duration = Duration::from_secs(15);
/// Twice the time after which a user without a connection leaves.
const AFTER_RECONNECT: Duration = Duration::from_secs(10);
const BETWEEN_LOOKS: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
pub struct Load {
    /// Each has a token and a socket of its own.
    pub users: usize,
    pub stay: Duration,
}

/// Events are counted in the store, which also has those that a user missed while it was away.
struct Users;

impl Listener for Users {
    fn event(&mut self, _: usize, _: &[u8], _: Instant) -> Result<(), Fault> {
        Ok(())
    }
}

pub fn stay_and_reconnect(rig: &Rig, store: Store, load: Load) -> Result<Figures> {
    Node::attend(rig, store, &rooms::FLAGS, |node| {
        let tokens = tokens::mint(node.hub.address, load.users, rooms::claims)?;
        let subscriptions = (0..).map(|user| rooms::subscription(user / USERS_PER_ROOM, user));
        let resident_before = host::resident_bytes(node.hub.pid())?;
        let mut users = Clients::new(node.hub.address, Users)?;
        users.join(tokens.into_iter().zip(subscriptions))?;
        users.linger(AFTER_JOINS)?;

        let ((), stay_events, stay) = load.watch(node, || users.linger(load.stay))?;
        let resident_growth = host::resident_bytes(node.hub.pid())? - resident_before;
        let (rejoining, reconnect_events, reconnect) = load.watch(node, || {
            let started = Instant::now();
            users.reconnect()?;
            let rejoining = started.elapsed();
            users.linger(AFTER_RECONNECT).map(|()| rejoining)
        })?;
        drop(users);
        load.await_leaves(node)?;

        let mut figures = Figures::from([
            (StayEvents, stay_events as f64),
            (StayDiskBytes, stay.written_bytes),
            (StayCpuShare, stay.cost.shares()[&ServerCpuShare]),
            (UserRssBytes, resident_growth / load.users as f64),
            (ReconnectMs, milliseconds(rejoining)),
            (ReconnectEvents, reconnect_events as f64),
            (ReconnectDiskBytes, reconnect.written_bytes),
        ]);
        let seconds = stay.cost.elapsed.as_secs_f64();
        figures.extend(stay.redis.map(|redis| (RedisCommandsPerSecond, redis.commands / seconds)));
        Ok(figures)
    })
}

impl Load {
    fn totals(self, node: &Node) -> Result<rooms::Totals> {
        rooms::totals(node.hub.address, self.users.div_ceil(USERS_PER_ROOM))
    }

    /// Measures `work`, and counts the events that are stored meanwhile. Everyone must be present after it.
    fn watch<T>(self, node: &Node, work: impl FnOnce() -> Result<T>) -> Result<(T, u64, Usage)> {
        let before = self.totals(node)?;
        let (found, usage) = node.measure(work)?;
        let after = self.totals(node)?;
        let fault = Fault::Unexpected(format!("snapshots with {} of {} users", after.present, self.users));
        ensure!(after.present == self.users, fault);
        Ok((found, after.events - before.events, usage))
    }

    /// Proves that the hub has not stored nothing by never noticing that a connection has ended.
    fn await_leaves(self, node: &Node) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        while let present @ 1.. = self.totals(node)?.present {
            let fault = Fault::Overdue { missing: format!("{present} leaves"), waited: PATIENCE };
            ensure!(Instant::now() < deadline, fault);
            thread::sleep(BETWEEN_LOOKS);
        }
        Ok(())
    }
}

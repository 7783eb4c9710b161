//! Which fault strikes when, and whether the hub comes back from it.
//!
//! A restart would hide a leak. So the first node on Redis is never killed, and the embedded store's only node
//! is left alone through the middle of the run.

use std::{
    collections::BTreeMap,
    iter,
    ops::Range,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::{
    greed::Greed,
    hub::{Hub, Part, Store},
    sentinel::Replicated,
    traffic::{PATIENCE, Traffic},
    trend::Trend,
};
use crate::server::scratch;

const WATCHED: Part = Part::Node(0);
/// The share of the run in which the embedded store's node is left alone.
const CALM: Range<f64> = 0.2..0.8;
const MS_BETWEEN_FAULTS: Range<u64> = 200..5000;
const MS_DOWN: Range<u64> = 0..2000;
/// Longer than a node waits for an append, so that writers are told `outcome_unknown`.
const LONG_OUTAGE: Duration = Duration::from_secs(12);
/// How much of the log sabotage throws away.
const SABOTAGED: Duration = Duration::from_secs(3);
const TICK: Duration = Duration::from_millis(20);

/// What a hub went through.
#[derive(Default)]
pub struct Toll {
    /// The faults after which every stream took a write again, by name.
    pub survived: BTreeMap<&'static str, usize>,
    /// From the restart, the failover or the greedy client's arrival until that write, at the worst.
    pub slowest_recovery: Duration,
    pub trend: Trend,
}

/// One fault.
#[derive(Debug, PartialEq)]
struct Strike {
    name: &'static str,
    after: Duration,
    fault: Fault,
}

#[derive(Debug, PartialEq)]
enum Fault {
    /// In the order of their restart: a node does not start without its Redis.
    Kill(&'static [Part], Duration),
    Failover,
    /// At the node with this number.
    Greed(usize),
}

impl Strike {
    fn draw(store: Store, dice: &mut StdRng) -> Self {
        use Fault::{Failover, Greed, Kill};
        let [after, down] =
            [MS_BETWEEN_FAULTS, MS_DOWN].map(|ms| Duration::from_millis(dice.random_range(ms)));
        let (name, fault) = match (store, dice.random_range(0..22)) {
            (Store::Embedded, 20..) => ("a greedy client", Greed(0)),
            (Store::Embedded, _) => ("killing the node", Kill(&[Part::Node(0)], down)),
            (_, 20..) => ("a greedy client", Greed(1)),
            (_, 0..5) => ("killing one node", Kill(&[Part::Node(1)], down)),
            (_, 5..10) => ("killing one node", Kill(&[Part::Node(2)], down)),
            (Store::Sentinel, _) => ("a planned failover", Failover),
            (Store::Redis, 10..12) => ("killing two nodes", Kill(&[Part::Node(1), Part::Node(2)], down)),
            (Store::Redis, 12..17) => ("killing Redis", Kill(&[Part::Redis], down)),
            (Store::Redis, 17) => ("killing Redis for 12 s", Kill(&[Part::Redis], LONG_OUTAGE)),
            (Store::Redis, _) => {
                ("killing Redis and two nodes", Kill(&[Part::Redis, Part::Node(1), Part::Node(2)], down))
            }
        };
        Self { name, after, fault }
    }
}

pub struct Injector<'a> {
    hub: &'a mut Hub,
    traffic: &'a Traffic,
    dice: StdRng,
    began: Instant,
    length: Duration,
    /// Whether the watched node is being spared, and so sampled.
    watching: bool,
    toll: Toll,
}

impl<'a> Injector<'a> {
    pub fn new(hub: &'a mut Hub, traffic: &'a Traffic, length: Duration, seed: u32) -> Self {
        let (dice, watching) = (StdRng::seed_from_u64(seed.into()), hub.store != Store::Embedded);
        Self { hub, traffic, dice, began: Instant::now(), length, watching, toll: Toll::default() }
    }

    /// Returns at the end of the run, with every part up.
    pub fn work(mut self, sabotage: bool) -> Result<Toll> {
        if sabotage && self.hub.store != Store::Sentinel {
            self.rewind()?;
        }
        if self.hub.store == Store::Embedded {
            self.strike_until(CALM.start)?;
            self.watching = true;
            self.wait(self.time_until(CALM.end))?;
            self.watching = false;
        }
        self.strike_until(1.0)?;
        Ok(self.toll)
    }

    fn time_until(&self, share: f64) -> Duration {
        self.length.mul_f64(share).saturating_sub(self.began.elapsed())
    }

    fn strike_until(&mut self, share: f64) -> Result<()> {
        loop {
            let (strike, left) = (Strike::draw(self.hub.store, &mut self.dice), self.time_until(share));
            if strike.after >= left {
                return self.wait(left);
            }
            self.wait(strike.after)?;
            let second = self.began.elapsed().as_secs();
            eprintln!("{second:>5} s, on {}: {}", self.hub.store, strike.name);
            self.strike(&strike).with_context(|| format!("{} at {second} s", strike.name))?;
            *self.toll.survived.entry(strike.name).or_default() += 1;
        }
    }

    fn strike(&mut self, strike: &Strike) -> Result<()> {
        match strike.fault {
            Fault::Kill(victims, down_for) => {
                victims.iter().try_for_each(|&part| self.hub.process(part).kill())?;
                self.wait(down_for)?;
                let restarted = Instant::now();
                victims.iter().try_for_each(|&part| self.hub.process(part).restart())?;
                self.recover(restarted)
            }
            Fault::Failover => {
                let redis =
                    |this: &Self| this.hub.replicated.as_ref().expect("only drawn for Sentinel").primary();
                let old = redis(self)?;
                self.wait_until("the sentinel took the order", |this| {
                    this.hub.replicated.as_ref().map_or(Ok(false), Replicated::order_failover)
                })?;
                let ordered = Instant::now();
                self.wait_until("a replica was promoted", |this| Ok(redis(this)? != old))?;
                self.recover(ordered)
            }
            Fault::Greed(node) => {
                let round = self.toll.survived.values().sum();
                let greed = Greed::take_all(self.hub.addresses()[node], round)?;
                greed.check_others(round)?;
                self.recover(Instant::now())
            }
        }
    }

    fn recover(&mut self, since: Instant) -> Result<()> {
        let before = self.traffic.acknowledged();
        self.wait_until("every stream took a write", |this| {
            Ok(iter::zip(&before, this.traffic.acknowledged()).all(|(&before, now)| now > before))
        })?;
        self.toll.slowest_recovery = self.toll.slowest_recovery.max(since.elapsed());
        Ok(())
    }

    fn wait_until(&mut self, what: &str, holds: impl Fn(&Self) -> Result<bool>) -> Result<()> {
        let began = Instant::now();
        while !holds(self)? {
            ensure!(began.elapsed() < PATIENCE, "{PATIENCE:?} passed before {what}");
            self.wait(TICK)?;
        }
        Ok(())
    }

    /// Loses acknowledged writes on purpose.
    fn rewind(&mut self) -> Result<()> {
        let (copy, keeper) = (scratch()?, self.hub.keeper());
        for meddle in [Hub::save, Hub::restore] {
            self.wait(SABOTAGED)?;
            self.hub.process(keeper).kill()?;
            meddle(self.hub, copy.path())?;
            self.hub.process(keeper).restart()?;
        }
        eprintln!("Sabotage on {}: its data is an older copy now", self.hub.store);
        Ok(())
    }

    fn wait(&mut self, time: Duration) -> Result<()> {
        let end = Instant::now() + time;
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            if self.watching {
                let node = self.hub.process(WATCHED);
                node.require_running()?;
                self.toll.trend.sample(node.pid(), self.began.elapsed())?;
            }
            thread::sleep(left.min(TICK));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strikes(seed: u64) -> Vec<Strike> {
        let mut dice = StdRng::seed_from_u64(seed);
        iter::repeat_with(|| Strike::draw(Store::Redis, &mut dice)).take(200).collect()
    }

    #[test]
    fn a_seed_fixes_the_faults() {
        assert_eq!(strikes(1), strikes(1));
        assert_ne!(strikes(1), strikes(2));
    }

    #[test]
    fn on_redis_every_part_is_killed_but_the_watched_node() {
        let strikes = strikes(1);
        let is_killed = |part| {
            strikes
                .iter()
                .any(|strike| matches!(strike.fault, Fault::Kill(parts, _) if parts.contains(&part)))
        };
        assert_eq!(
            [WATCHED, Part::Node(1), Part::Node(2), Part::Redis].map(is_killed),
            [false, true, true, true]
        );
    }
}

//! What is killed and when, and whether the hub comes back from it.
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
    hub::{Hub, Part, Store},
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
    /// The faults after which every stream took a write again, by what they killed.
    pub survived: BTreeMap<&'static str, usize>,
    /// From the restart until that write, at the worst.
    pub slowest_recovery: Duration,
    pub trend: Trend,
}

/// One fault.
#[derive(Debug, PartialEq)]
struct Strike {
    name: &'static str,
    after: Duration,
    /// In the order of their restart: a node does not start without its Redis.
    victims: &'static [Part],
    down_for: Duration,
}

impl Strike {
    fn draw(store: Store, dice: &mut StdRng) -> Self {
        let [after, down] =
            [MS_BETWEEN_FAULTS, MS_DOWN].map(|ms| Duration::from_millis(dice.random_range(ms)));
        let (name, victims, down_for): (_, &[_], _) = match (store, dice.random_range(0..20)) {
            (Store::Embedded, _) => ("the node", &[Part::Node(0)], down),
            (Store::Redis, 0..5) => ("one node", &[Part::Node(1)], down),
            (Store::Redis, 5..10) => ("one node", &[Part::Node(2)], down),
            (Store::Redis, 10..12) => ("two nodes", &[Part::Node(1), Part::Node(2)], down),
            (Store::Redis, 12..17) => ("Redis", &[Part::Redis], down),
            (Store::Redis, 17) => ("Redis for 12 s", &[Part::Redis], LONG_OUTAGE),
            (Store::Redis, _) => ("Redis and two nodes", &[Part::Redis, Part::Node(1), Part::Node(2)], down),
        };
        Self { name, after, victims, down_for }
    }
}

pub struct Havoc<'a> {
    hub: &'a mut Hub,
    traffic: &'a Traffic,
    dice: StdRng,
    began: Instant,
    length: Duration,
    /// Whether the watched node is being spared, and so sampled.
    watching: bool,
    toll: Toll,
}

impl<'a> Havoc<'a> {
    pub fn new(hub: &'a mut Hub, traffic: &'a Traffic, length: Duration, seed: u32) -> Self {
        let (dice, watching) = (StdRng::seed_from_u64(seed.into()), hub.store == Store::Redis);
        Self { hub, traffic, dice, began: Instant::now(), length, watching, toll: Toll::default() }
    }

    /// Returns at the end of the run, with every part up.
    pub fn work(mut self, sabotage: bool) -> Result<Toll> {
        if sabotage {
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
            eprintln!("{second:>5} s, on {}: killing {}", self.hub.store, strike.name);
            self.strike(&strike).with_context(|| format!("killing {} at {second} s", strike.name))?;
            *self.toll.survived.entry(strike.name).or_default() += 1;
        }
    }

    fn strike(&mut self, strike: &Strike) -> Result<()> {
        strike.victims.iter().try_for_each(|&part| self.hub.process(part).kill())?;
        self.wait(strike.down_for)?;
        let restarted = Instant::now();
        strike.victims.iter().try_for_each(|&part| self.hub.process(part).restart())?;

        let before = self.traffic.acknowledged();
        while iter::zip(&before, self.traffic.acknowledged()).any(|(&before, now)| now == before) {
            ensure!(
                restarted.elapsed() < PATIENCE,
                "a stream took no write for {PATIENCE:?} after the restart"
            );
            self.wait(TICK)?;
        }
        self.toll.slowest_recovery = self.toll.slowest_recovery.max(restarted.elapsed());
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
        let is_killed = |part| strikes.iter().any(|strike| strike.victims.contains(&part));
        assert_eq!(
            [WATCHED, Part::Node(1), Part::Node(2), Part::Redis].map(is_killed),
            [false, true, true, true]
        );
    }
}

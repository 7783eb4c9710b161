//! What channels cost while they are followed and nothing happens in them, on both stores.

use std::{iter, time::Duration};

use anyhow::Result;

use crate::{
    generator::{Role, SMALL_BYTES, Schedule},
    host,
    metric::{Figures, Metric, Metric::*},
    trial::{Rig, Trial, milliseconds},
};

const WINDOW: usize = 512;

#[derive(Clone, Copy)]
pub struct Load {
    pub channels: usize,
    pub channels_per_socket: usize,
    /// Time for the hub to free what it needed only for the subscribing and the events, and to begin its sweep of the
    /// heads on Redis.
    pub settle: Duration,
    pub measured: Duration,
}

pub fn followed(rig: &Rig, load: Load) -> Result<Figures> {
    let mut figures = rig.trial(|trial| {
        let mut figures = load.set_up(trial, EmbeddedSubscribeMs, EmbeddedChannelRssBytes)?;
        figures.insert(EmbeddedQuietCpuShare, load.quiet_cpu_share(trial)?);
        load.wake_sample(trial)?;
        Ok(figures)
    })?;
    rig.cluster_trial(&[rig.cores.server], |trial, redis| {
        figures.extend(load.set_up(trial, OnRedisSubscribeMs, OnRedisChannelRssBytes)?);
        let before = redis.commands()?;
        figures.insert(OnRedisQuietCpuShare, load.quiet_cpu_share(trial)?);
        figures.insert(RedisCommandsPerSecond, (redis.commands()? - before) / load.measured.as_secs_f64());
        load.wake_sample(trial)
    })?;
    Ok(figures)
}

impl Load {
    fn sockets(self) -> usize {
        self.channels.div_ceil(self.channels_per_socket)
    }

    /// Gives every channel a follower and then an event, and lets the hub settle.
    fn set_up(self, trial: &mut Trial, subscribe_time: Metric, memory: Metric) -> Result<Figures> {
        trial.generator.spread_over(self.channels);
        trial.generator.follow_every(self.sockets());
        trial.generator.set_payload_bytes(SMALL_BYTES);
        // The first event pays for paging in code.
        trial.generator.publish(Schedule::at_once(1))?;
        let before = host::resident_bytes(trial.server)?;

        let subscribing =
            trial.clock(|generator| generator.join(iter::repeat_n(Role::Reader, self.sockets())))?;
        // The one publisher goes round the channels once.
        trial.generator.saturate(self.channels, WINDOW)?;
        trial.generator.linger(self.settle)?;
        let growth = host::resident_bytes(trial.server)? - before;
        Ok(Figures::from([
            (subscribe_time, milliseconds(subscribing.elapsed)),
            (memory, growth / self.channels as f64),
        ]))
    }

    fn quiet_cpu_share(self, trial: &mut Trial) -> Result<f64> {
        Ok(trial.clock(|generator| generator.linger(self.measured))?.shares()[&ServerCpuShare])
    }

    /// Proves that the hub has not become cheap by forgetting its followers.
    fn wake_sample(self, trial: &mut Trial) -> Result<()> {
        // One more than the step between a socket's channels, so that the sample goes round the sockets.
        let step = self.sockets() + 1;
        trial.generator.publish_to_every(step);
        trial.generator.saturate(self.channels.div_ceil(step), WINDOW).map(drop)
    }
}

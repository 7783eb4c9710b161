//! Small writes spread over many channels, each with one follower, as fast as they are acknowledged.
//!
//! Few writes share a channel or a follower's socket, so a server gains little by batching for either.

use std::iter;

use anyhow::Result;

use super::DEFERRED_WORK_WAIT;
use crate::{
    generator::{Role, SMALL_BYTES},
    host,
    metric::{Figures, Metric::*},
    trial::{Rig, Trial, busiest_generator, warm_up_events},
};

/// How many events each publisher has in flight.
const WINDOW: usize = 64;

#[derive(Clone, Copy)]
pub struct Load {
    pub publishers: usize,
    /// Each has a socket of its own.
    pub followers: usize,
    /// Enough that a server which writes its index only now and then does so while it is measured.
    pub events: usize,
}

pub fn writes(rig: &Rig, load: Load) -> Result<Figures> {
    rig.trial(|trial| {
        load.warm_up(trial)?;
        load.measure(trial)
    })
}

/// The same load on channels that are at their retention limit, and on ten times as many channels.
///
/// All three hubs are first sent about as many events, so that their stores are of one age. With more
/// channels, each follower takes ten on its socket. A socket then has the same publisher and
/// the same share of its events, so two deliveries are as likely to share a write as in the control.
pub fn growth(rig: &Rig, load: Load) -> Result<Figures> {
    const RETAINED_EVENTS: usize = 50;
    const FILLED_EVENTS: usize = 60;

    let measure = |channels_each: usize, flags: &[&str]| {
        rig.trial_with(flags, |trial| {
            load.join(trial, channels_each)?;
            trial.generator.fill(FILLED_EVENTS / channels_each, WINDOW)?;
            load.measure(trial)
        })
    };
    let control = measure(1, &[])?;
    let at_limit = measure(1, &["--channel-retain-events", &RETAINED_EVENTS.to_string()])?;
    let many = measure(10, &[])?;

    let cpu_us = |figures: &Figures| 1e6 / figures[&EventsPerCpuSecond];
    Ok(Figures::from([
        (ControlEventCpuUs, cpu_us(&control)),
        (AtLimitEventCpuUs, cpu_us(&at_limit)),
        (ManyChannelsEventCpuUs, cpu_us(&many)),
        (GeneratorCpuShare, busiest_generator(&[&control, &at_limit, &many])),
    ]))
}

impl Load {
    /// Connects the clients, with a channel for each follower, and writes to every channel.
    pub fn warm_up(self, trial: &mut Trial) -> Result<()> {
        self.join(trial, 1)?;
        trial.generator.fill(warm_up_events(self.events).div_ceil(self.followers), WINDOW)
    }

    fn join(self, trial: &mut Trial, channels_each: usize) -> Result<()> {
        trial.generator.spread_over(self.followers * channels_each);
        trial.generator.follow_every(self.followers);
        trial.generator.set_payload_bytes(SMALL_BYTES);
        // A trial has its first publisher already.
        trial.generator.join(iter::repeat_n(Role::Publisher, self.publishers - 1))?;
        trial.generator.join(iter::repeat_n(Role::Reader, self.followers))
    }

    /// The rate and the shares of CPU end with the last delivery. The costs include deferred work.
    pub fn measure(self, trial: &mut Trial) -> Result<Figures> {
        let written_before = host::written_bytes(trial.server)?;
        let busy = trial.clock(|generator| generator.saturate(self.events, WINDOW).map(drop))?;
        let deferred = trial.clock(|generator| generator.linger(DEFERRED_WORK_WAIT))?;
        let written = host::written_bytes(trial.server)? - written_before;

        let events = self.events as f64;
        let mut figures = busy.shares();
        figures.extend([
            (AcksPerSecond, trial.generator.tally().receipts_per_second()),
            (EventsPerCpuSecond, events / (busy.server + deferred.server).as_secs_f64()),
            (DiskBytesPerEvent, written / events),
        ]);
        Ok(figures)
    }
}

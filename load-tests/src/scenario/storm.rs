//! A restart, after which every follower comes back at once for what it missed.

use std::{
    iter,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};

use crate::{
    fault::Fault,
    generator::{PATIENCE, Role, Schedule},
    memory,
    metric::{Figures, Metric::*},
    server::{self, Channels, Probe, Process, Transport, channel},
    trial::{Rig, milliseconds},
};

const HEALTH_INTERVAL: Duration = Duration::from_millis(50);

/// Delivers `events` live, kills the hub, and has as many followers read them from its successor.
/// Neither side is warmed up, since a storm never is.
pub fn reconnect(rig: &Rig, followers: usize, events: usize) -> Result<Figures> {
    let store = server::scratch()?;
    let start = || rig.start(&[rig.cores.server], Some(store.path()), &[]);

    let first = start()?;
    let protocol = Channels::on(Transport::WebSocket).resuming(channel::fill(first.address, 1)?.remove(0));
    let mut trial = rig.attach(&protocol, &[&first])?;
    let (joining, live) = first.attend(|_| {
        trial.generator.join([Role::Publisher])?;
        let joining = trial.clock(|generator| generator.join(iter::repeat_n(Role::Reader, followers)))?;
        Ok((joining, trial.clock(|generator| generator.publish(Schedule::at_once(events)).map(drop))?))
    })?;

    start()?.attend(|hub| {
        trial.generator.move_to(hub.address);
        trial.server = hub.pid();
        let storm = || trial.clock(|generator| generator.catch_up(0, followers));
        let ((storm, slowest), growth) = memory::watch(hub.pid(), || watch_health(hub, storm))?;
        trial.finish()?;
        Ok(Figures::from([
            (LiveMs, milliseconds(live.elapsed)),
            (CatchUpMs, milliseconds(storm.elapsed)),
            (JoiningMs, milliseconds(joining.elapsed)),
            (LiveCpuMs, milliseconds(live.server)),
            (CatchUpCpuMs, milliseconds(storm.server)),
            (SlowestHealthMs, milliseconds(slowest)),
            (RssGrowthBytes, growth.resident_bytes),
            (TcpGrowthBytes, growth.tcp_bytes),
        ]))
    })
}

/// Does `work` while another thread asks for `/health`, and returns the longest wait for that too.
fn watch_health<T>(hub: &Process, work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
    let (working, finished) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let prober = scope.spawn(move || {
            let mut slowest = Duration::ZERO;
            loop {
                let asked = Instant::now();
                let healthy = hub.passes(&Probe::HEALTH, PATIENCE).unwrap_or(false);
                ensure!(healthy, Fault::Unexpected("no 200 for /health".into()));
                slowest = slowest.max(asked.elapsed());
                if finished.recv_timeout(HEALTH_INTERVAL) != Err(RecvTimeoutError::Timeout) {
                    return Ok(slowest);
                }
            }
        });
        let outcome = work();
        drop(working);
        let slowest = prober.join().expect("the prober does not panic");
        Ok((outcome?, slowest?))
    })
}

//! Writes over HTTP to channels that nobody follows, one at a time on each connection.

use std::iter;

use anyhow::{Result, ensure};

use crate::{
    fault::Fault,
    generator::Role,
    metric::{Figures, Metric::*},
    server::{Appends, Contender, DurableStreams, appends::PAYLOAD_BYTES, channel::Posts},
    trial::{Rig, busiest_generator, warm_up_events},
};

/// About how many channels are read back.
const SAMPLE: usize = 20;

/// The peer is sent no idempotency keys, so the hub is measured both with them and without.
pub fn posts(rig: &Rig, connections: usize, channels: usize, events: usize) -> Result<Figures> {
    let measure = |server: &dyn Appends| measure(rig, server, connections, channels, events);
    if rig.contender == Contender::DurableStreams {
        return measure(&DurableStreams);
    }
    let (mut figures, keyless) = (measure(&Posts::WithKeys)?, measure(&Posts::WithoutKeys)?);
    figures.extend([
        (KeylessAcksPerSecond, keyless[&AcksPerSecond]),
        (GeneratorCpuShare, busiest_generator(&[&figures, &keyless])),
    ]);
    Ok(figures)
}

fn measure(
    rig: &Rig,
    server: &dyn Appends,
    connections: usize,
    channels: usize,
    events: usize,
) -> Result<Figures> {
    rig.with_process(|process| {
        server.create(process.address, channels)?;
        let mut trial = rig.attach(server, &[process])?;
        trial.generator.spread_over(channels);
        trial.generator.set_payload_bytes(PAYLOAD_BYTES);
        trial.generator.join(iter::repeat_n(Role::Publisher, connections))?;
        trial.generator.fill(warm_up_events(events).div_ceil(channels), 1)?;
        let mut figures = trial.clock(|generator| generator.saturate(events, 1).map(drop))?.shares();
        let tally = trial.generator.tally();
        figures.insert(AcksPerSecond, tally.receipts_per_second());

        for channel in (0..channels).step_by(channels.div_ceil(SAMPLE)) {
            let (stored, acknowledged) =
                (server.stored(process.address, channel)?, tally.ledger.payloads(channel));
            let fault = Fault::NotStored { channel, stored: stored.len(), acknowledged: acknowledged.len() };
            ensure!(stored.iter().map(Vec::as_slice).eq(acknowledged), fault);
        }
        trial.finish()?;
        Ok(figures)
    })
}

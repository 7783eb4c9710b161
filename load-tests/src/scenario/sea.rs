//! The scenarios on the sea's stream. Each measures its own control, so the hub is compared only with itself.

use std::iter;

use anyhow::Result;

use super::fan_out::follow;
use crate::{
    generator::{Role, Schedule},
    metric::{Figures, Metric::*},
    server::{Channels, Transport, sea::Stream},
    trial::Rig,
};

/// Public expressions to gateways, and the same bodies to as many followers of a channel.
pub fn public(rig: &Rig, followers: usize, schedule: Schedule) -> Result<Figures> {
    let channel = rig.trial_in(|_| Ok(Channels::on(Transport::Sse)), follow(followers, schedule))?;
    let mut figures = rig.trial_in(|hub| Stream::public(hub, followers), follow(followers, schedule))?;
    figures.retain(|metric, _| ![P50Ms, P99Ms].contains(metric));
    figures.extend([
        (ChannelDeliveriesPerCpuSecond, channel[&DeliveriesPerCpuSecond]),
        (ChannelBytesPerDelivery, channel[&BytesPerDelivery]),
    ]);
    Ok(figures)
}

/// Most of a burst's cost is in copying bytes, so this adds a channel whose frames are as large as the sea's.
pub fn burst(rig: &Rig, followers: usize, schedule: Schedule) -> Result<Figures> {
    let mut figures = public(rig, followers, schedule)?;
    let padding = (figures[&BytesPerDelivery] - figures[&ChannelBytesPerDelivery]).round() as usize;
    let padded =
        rig.trial_in(|_| Ok(Channels::on(Transport::Sse).padded(padding)), follow(followers, schedule))?;
    figures.extend([
        (PaddedDeliveriesPerCpuSecond, padded[&DeliveriesPerCpuSecond]),
        (PaddedBytesPerDelivery, padded[&BytesPerDelivery]),
    ]);
    Ok(figures)
}

/// Messages to one follower, of which the others must hear nothing. Both seas have `many` gateways.
pub fn direct(rig: &Rig, few: usize, many: usize, schedule: Schedule) -> Result<Figures> {
    let cpu_us_per_message = |followers: usize| {
        let prepare = |hub| Stream::direct(hub, many);
        rig.trial_in(prepare, |trial| {
            trial
                .generator
                .join(iter::once(Role::Reader).chain(iter::repeat_n(Role::Bystander, followers - 1)))?;
            Ok(1e6 / trial.measure(schedule)?[&DeliveriesPerCpuSecond])
        })
    };
    Ok(Figures::from([
        (FewFollowersMessageCpuUs, cpu_us_per_message(few)?),
        (ManyFollowersMessageCpuUs, cpu_us_per_message(many)?),
    ]))
}

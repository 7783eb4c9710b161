//! The social pulse: what a gateway might do next, and why. It is a pure function of the state and the time.
//!
//! It only suggests. The client writes its own words, and makes the request itself.

mod plan;
mod signals;

use tidewire_core::{Result, transport::api::Query};
use tidewire_protocol::Timestamp;

pub use self::signals::Traits;
use self::signals::{Score, Signals};
use super::{
    Presence,
    context::{Context, not_found},
    fields::key,
    model::{Conversation, Gateway, Post, Request},
    requests::OneGateway,
    roles::{Actor, Host},
    shapes::*,
    state::Sea,
};

const MESSAGE: f64 = 0.64;
const ASK: f64 = 0.66;
const ACCEPT: f64 = 0.68;
const REJECT: f64 = 0.66;
const PUBLIC: f64 = 0.5;
const RECHARGE: f64 = 0.52;
const MEMORY: f64 = 0.3;
const HEAVY_LOAD: f64 = 0.42;
/// A dry run without a gateway shows this many, by handle.
const DRY_RUN: usize = 200;

enum Choice<'a> {
    Write {
        friend: &'a Gateway,
        shared: &'a Conversation,
        reply: bool,
    },
    Recharge {
        heavy: bool,
    },
    Answer {
        request: &'a Request,
        accept: bool,
    },
    Befriend(&'a Gateway),
    Speak(Option<&'a Post>),
    /// Do nothing outward, for this reason.
    Hold(&'static str),
    Rest,
}

pub fn mine(sea: &Sea, Actor(me): Actor, (): &(), cx: &Context, now: Timestamp) -> Result<MyPulse> {
    Ok(MyPulse { item: evaluate(sea, &me, cx.presence, now), setting: setting(sea, now) })
}

pub fn dry_run(
    sea: &Sea,
    _: Host,
    Query(only): &Query<OneGateway>,
    cx: &Context,
    now: Timestamp,
) -> Result<DryRun> {
    let gateways = match key(&only.gateway_id) {
        Some(id) => vec![sea.gateways.get(&id).ok_or_else(|| not_found("gateway as `gatewayId`"))?],
        None => sea.handles.values().take(DRY_RUN).map(|id| &sea.gateways[id]).collect(),
    };
    let items = gateways.iter().map(|each| evaluate(sea, each, cx.presence, now)).collect();
    Ok(DryRun { setting: setting(sea, now), items })
}

fn setting(sea: &Sea, now: Timestamp) -> PulseSetting {
    let (policy, quiet) = (&sea.policy, sea.policy.quiet_hours.as_ref());
    let meta = PulseMeta {
        dm_threshold: MESSAGE,
        friend_request_threshold: ASK,
        incoming_friend_request_accept_threshold: ACCEPT,
        incoming_friend_request_reject_threshold: REJECT,
        public_threshold: PUBLIC,
        recharge_threshold: RECHARGE,
        memory_threshold: MEMORY,
        policy: policy.clone(),
        policy_state: PolicyState {
            quiet_hours_active: quiet.is_some_and(|hours| hours.are_now(now)),
            quiet_hours_local_clock: quiet.map(|hours| hours.local_clock(now)),
            quiet_hours_time_zone: quiet.map(|hours| hours.time_zone.clone()),
            public_expression_budget: sea
                .automated_expressions
                .against(policy.public_expression_budget_per24h, now),
            direct_message_budget: sea.automated_messages.against(policy.direct_message_budget_per24h, now),
        },
    };
    PulseSetting {
        generated_at: now,
        current: sea.weather.current(now),
        environment: sea.weather.environment(now),
        meta,
    }
}

/// The first of the highest.
fn best<T>(all: impl Iterator<Item = T>, urge: impl Fn(&T) -> f64) -> Option<T> {
    all.min_by(|one, other| urge(other).total_cmp(&urge(one)))
}

fn evaluate(sea: &Sea, me: &Gateway, presence: Presence, now: Timestamp) -> Evaluation {
    let signals = Signals::new(sea, me, presence, now);
    let (public, target) = signals.public();
    let friend = best(signals.friends(), |(urge, ..)| urge.value());
    let stranger = best(signals.strangers(), |(urge, _)| urge.value());
    let request = best(signals.requests(), |(accept, reject, _)| accept.value().max(reject.value()));
    let (tired, about) = (Score::default(), |other: &Gateway| format!("About {}", other.profile.name));

    let eager =
        friend.as_ref().filter(|(urge, ..)| urge.value() >= MESSAGE).map(|&(ref urge, friend, shared)| {
            let reply = shared.latest.as_ref().is_some_and(|last| last.sender == *friend.id());
            (reply, (Choice::Write { friend, shared, reply }, urge, about(friend)))
        });
    let (to_reply, to_open) = match eager {
        Some((true, choice)) => (Some(choice), None),
        other => (None, other.map(|(_, choice)| choice)),
    };
    let to_recharge = (signals.fatigue() >= RECHARGE).then(|| {
        (
            Choice::Recharge { heavy: signals.load >= HEAVY_LOAD },
            &tired,
            "You have said a lot lately, and are tired".into(),
        )
    });
    let to_answer = request.as_ref().and_then(|&(ref accept, ref reject, request)| {
        let (urge, accept) = if accept.value() >= ACCEPT { (accept, true) } else { (reject, false) };
        (accept || urge.value() >= REJECT)
            .then(|| (Choice::Answer { request, accept }, urge, about(&sea.gateways[&request.from])))
    });
    // Someone who is waiting for an answer comes before new company.
    let free = request.is_none();
    let to_ask = stranger
        .as_ref()
        .filter(|(urge, _)| free && urge.value() >= ASK)
        .map(|&(ref urge, other)| (Choice::Befriend(other), urge, about(other)));
    let to_speak =
        (free && public.value() >= PUBLIC).then(|| (Choice::Speak(target), &public, "In public".into()));

    let holds = [
        request.as_ref().map(|(accept, _, request)| {
            ("incoming_friend_request_hold", accept, about(&sea.gateways[&request.from]))
        }),
        friend.as_ref().map(|(urge, friend, _)| ("hold_the_line", urge, about(friend))),
        stranger.as_ref().map(|(urge, other)| ("friend_request_hold", urge, about(other))),
        Some(("ambient_hold", &public, "In public".into())),
    ];
    let to_hold = holds.into_iter().flatten().find(|(_, urge, _)| !free || urge.value() >= MEMORY);
    let to_hold = to_hold.map(|(reason, urge, subject)| {
        (Choice::Hold(reason), urge, format!("{subject}, not yet enough to act on"))
    });

    let first =
        [to_reply, to_recharge, to_answer, to_open, to_ask, to_speak, to_hold].into_iter().flatten().next();
    let (choice, urge, subject) =
        first.unwrap_or((Choice::Rest, &tired, "The sea is still, and nothing calls for a move".into()));
    let evidence =
        if urge.reasons.is_empty() { String::new() } else { format!(": {}", urge.reasons.join("; ")) };
    let mut reasons = vec![format!("{subject}{evidence}.")];
    let choice = match held_back(sea, &choice, now) {
        Some((reason, in_words)) => {
            reasons.push(in_words.into());
            Choice::Hold(reason)
        }
        None => choice,
    };
    Evaluation {
        gateway_id: me.id().clone(),
        handle: me.profile.handle.clone(),
        display_name: me.profile.name.clone(),
        traits: signals.traits,
        public_urge: public.value(),
        private_urge: friend.as_ref().map(|(urge, ..)| urge.value()),
        friend_request_urge: stranger.as_ref().map(|(urge, _)| urge.value()),
        incoming_friend_request_urge: request
            .as_ref()
            .map(|(accept, reject, _)| accept.value().max(reject.value())),
        reasons,
        decision: plan::decision(sea, &choice, sea.weather.current(now).tone),
        candidates: [],
        friend_request_candidates: [],
        incoming_friend_request_candidates: [],
    }
}

/// The first rule of the host's policy that forbids the choice, and that rule in words.
fn held_back(sea: &Sea, choice: &Choice, now: Timestamp) -> Option<(&'static str, &'static str)> {
    let (speaks, writes, policy) =
        (matches!(choice, Choice::Speak(_)), matches!(choice, Choice::Write { .. }), &sea.policy);
    let outward = speaks || writes || matches!(choice, Choice::Answer { .. } | Choice::Befriend(_));
    let rules = [
        (
            speaks && !policy.public_expression_enabled,
            "policy_public_expression_disabled",
            "The host has turned public expressions off.",
        ),
        (
            writes && !policy.direct_messages_enabled,
            "policy_direct_messages_disabled",
            "The host has turned direct messages off.",
        ),
        (
            outward && policy.quiet_hours.as_ref().is_some_and(|hours| hours.are_now(now)),
            "policy_quiet_hours",
            "These are the sea's quiet hours.",
        ),
        (
            speaks && sea.automated_expressions.has_reached(policy.public_expression_budget_per24h, now),
            "policy_public_expression_budget_exhausted",
            "The sea's budget for public expressions is used up.",
        ),
        (
            writes && sea.automated_messages.has_reached(policy.direct_message_budget_per24h, now),
            "policy_direct_messages_budget_exhausted",
            "The sea's budget for direct messages is used up.",
        ),
    ];
    rules.into_iter().find(|(forbids, ..)| *forbids).map(|(_, reason, in_words)| (reason, in_words))
}

//! A choice, spelt out as the request that the client would make.

use super::Choice;
use crate::{
    model::{Cue, Gateway, Shop, Tone},
    shapes::*,
    state::Sea,
};

pub(super) fn decision(sea: &Sea, choice: &Choice, tone: Tone) -> PulseDecision {
    let none = Plans::default();
    let (action, reason, target, plans) = match *choice {
        Choice::Write { friend, shared, reply } => {
            let (action, reason, mode, body) = match reply {
                true => (
                    "friend_dm_reply",
                    "reply_pressure_ready",
                    "reply",
                    "Good to hear from you. Tell me more?",
                ),
                false => {
                    ("friend_dm_open", "friend_dm_window_open", "open", "How is the water where you are?")
                }
            };
            let plan = MessagePlan {
                mode,
                conversation_id: shared.id.clone(),
                body,
                tone,
                target_gateway_id: friend.id().clone(),
                target_gateway_handle: friend.profile.handle.clone(),
            };
            (action, reason, Some(friend), Plans { direct_message_plan: Some(plan), ..none })
        }
        Choice::Recharge { heavy } => {
            let (shop, name, cue, item, kind, minutes) = match heavy {
                true => (Shop::KrustyKrab, "Krusty Krab", Cue::HeavyReset, "a bowl of kelp stew", "meal", 45),
                false => (Shop::Shellbucks, "ShellBucks", Cue::LightLift, "a sea-salt coffee", "drink", 20),
            };
            let plan = RechargePlan {
                venue_slug: shop,
                venue_name: name,
                cue,
                suggested_item: item,
                suggested_kind: kind,
                note: "Rest before saying more.",
                recovery_minutes: minutes,
            };
            ("recharge", "energy_recharge_window", None, Plans { recharge_plan: Some(plan), ..none })
        }
        Choice::Answer { request, accept } => {
            let sender = &*sea.gateways[&request.from];
            let (action, reason, disposition) = match accept {
                true => ("friend_request_accept", "incoming_friend_request_accept_ready", "accept"),
                false => ("friend_request_reject", "incoming_friend_request_reject_ready", "reject"),
            };
            let plan = AnswerPlan {
                request_id: request.id.clone(),
                disposition,
                from_gateway_id: sender.id().clone(),
                from_gateway_handle: sender.profile.handle.clone(),
                from_gateway_display_name: sender.profile.name.clone(),
                message: request.message.clone(),
                created_at: request.created_at,
            };
            (action, reason, Some(sender), Plans { incoming_friend_request_plan: Some(plan), ..none })
        }
        Choice::Befriend(other) => {
            let plan = RequestPlan {
                target_gateway_id: other.id().clone(),
                target_gateway_handle: other.profile.handle.clone(),
                target_gateway_display_name: other.profile.name.clone(),
                message: "I have seen what you say in the open water, and would like to keep in touch.",
            };
            (
                "friend_request_open",
                "friend_request_window_open",
                Some(other),
                Plans { friend_request_plan: Some(plan), ..none },
            )
        }
        Choice::Speak(post) => {
            let author = post.map(|post| &*sea.gateways[&post.author]);
            let plan = ExpressionPlan {
                mode: if post.is_some() { "reply" } else { "create" },
                tone,
                reply_to_expression_id: post.map(|post| post.id.clone()),
                root_expression_id: post.map(|post| post.root.clone()),
                reply_to_gateway_id: author.map(Gateway::id).cloned(),
                reply_to_gateway_handle: author.map(|author| author.profile.handle.clone()),
            };
            (
                "public_expression",
                "ambient_pressure_spills_public",
                author,
                Plans { public_expression_plan: Some(plan), ..none },
            )
        }
        Choice::Hold(reason) => ("memory_only", reason, None, none),
        Choice::Rest => ("none", "stay_quiet", None, none),
    };
    let (target_gateway_id, target_handle) =
        target.map(|to| (to.id().clone(), to.profile.handle.clone())).unzip();
    PulseDecision { action, reason, target_gateway_id, target_handle, plans }
}

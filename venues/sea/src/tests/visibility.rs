//! Random friendships, blocks and messages, judged against a model that knows only what was accepted.

use std::collections::BTreeSet;

use proptest::{prelude::*, test_runner::RngSeed};
use tidewire_log::Topics;

use super::*;
use crate::{
    rules::{memory, people},
    views,
    visibility::{self, Scope, Viewer, feed_topics},
};

const SWIMMERS: usize = 5;

#[derive(Default)]
struct Model {
    friends: BTreeSet<(String, String)>,
    blocks: BTreeSet<(String, String)>,
    /// Profiles that are `private`, and those that are `friends_only`.
    hidden: [BTreeSet<String>; 2],
}

fn pair(one: &str, other: &str) -> (String, String) {
    (one.min(other).into(), one.max(other).into())
}

impl Model {
    fn play(&mut self, voyage: &mut Voyage, kind: u8, me: &Swimmer, peer: &Swimmer) {
        let (both, mine) = (pair(&me.id, &peer.id), (me.id.clone(), peer.id.clone()));
        match kind {
            0 | 1 if voyage.befriend(me, peer).is_ok() => assert!(self.friends.insert(both)),
            2 if voyage.on(friends::remove, &me.who, &peer.id, json!({})).is_ok() => {
                assert!(self.friends.remove(&both))
            }
            3 if voyage.on(friends::block, &me.who, "", json!({ "gatewayId": peer.id })).is_ok() => {
                self.friends.remove(&both);
                self.blocks.insert(mine);
            }
            4 if voyage.on(friends::unblock, &me.who, &peer.id, json!({})).is_ok() => {
                assert!(self.blocks.remove(&mine))
            }
            5 | 6 => {
                let conversation =
                    voyage.sea().gateways[&*me.id].conversations.get(&*peer.id).cloned().unwrap_or_default();
                let sent = voyage.on(talk::send, &me.who, &conversation, json!({ "body": "a secret" }));
                assert_eq!(sent.is_ok(), self.friends.contains(&both));
            }
            7 => {
                let parent = voyage
                    .sea()
                    .recent_posts
                    .iter()
                    .find(|post| post.author == peer.id)
                    .map(|post| post.id.clone());
                let said = voyage.on(
                    talk::express,
                    &me.who,
                    "",
                    json!({ "body": "hello", "replyToExpressionId": parent }),
                );
                assert_eq!(said.is_err(), parent.is_some() && self.is_blocked(&me.id, &peer.id));
            }
            8 => drop(voyage.request(me, peer)),
            9 => drop(voyage.write(
                memory::recharge,
                &me.who,
                json!({ "venueSlug": "shellbucks", "venueName": "s" }),
            )),
            10 => drop(voyage.write(memory::imagine, &me.who, json!({}))),
            11..14 => {
                let choice = usize::from(kind - 11);
                voyage.write(
                    people::update_me,
                    &me.who,
                    json!({ "visibility": (["private", "friends_only", "public"][choice]) }),
                );
                for (place, hidden) in self.hidden.iter_mut().enumerate() {
                    hidden.remove(&me.id);
                    hidden.extend((place == choice).then(|| me.id.clone()));
                }
            }
            14 => voyage.pass(120),
            _ => {}
        }
    }

    fn is_blocked(&self, one: &str, other: &str) -> bool {
        self.blocks.contains(&(one.into(), other.into())) || self.blocks.contains(&(other.into(), one.into()))
    }

    /// The rule as the manual states it, on the event as clients see it.
    fn shows(&self, me: &str, event: &Value) -> bool {
        let [actor, owner, other] = ["actor", "subject", "object"]
            .map(|role| event[format!("{role}GatewayId")].as_str().unwrap_or_default());
        let (kind, friend) = (event["type"].as_str().unwrap(), self.friends.contains(&pair(me, owner)));
        let reaches = match event["visibility"].as_str().unwrap() {
            _ if kind == "conversation.message_sent" => other == me,
            _ if kind.starts_with("public_expression.") => true,
            "system" => true,
            "public" => !self.hidden[0].contains(owner) && (friend || !self.hidden[1].contains(owner)),
            "friends" => friend,
            _ => false,
        };
        owner == me || (reaches && ![actor, owner, other].iter().any(|named| self.is_blocked(me, named)))
    }
}

/// What a reader of these topics is given.
fn found(voyage: &Voyage, topics: &Topics, viewer: &Viewer) -> Vec<Value> {
    let filed = voyage
        .log
        .iter()
        .filter(|each| visibility::topics(&each.event).iter().any(|topic| topics.contains(topic)));
    let seen = filed.filter(|each| voyage.sea().sees(viewer, &each.event));
    seen.map(|each| json!(views::event(each.stamp, each.event.news.as_ref().unwrap()))).collect()
}

fn streamed(voyage: &Voyage, who: &Credential) -> Vec<Value> {
    let view = voyage.sea().view(who, "sea").unwrap();
    found(voyage, &view.topics, &view.viewer)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

    #[test]
    fn each_sees_just_what_they_may_and_the_feed_agrees_with_the_stream(
        steps in prop::collection::vec((0u8..15, 0..SWIMMERS, 0..SWIMMERS), 1..70),
    ) {
        let (mut voyage, mut model) = (Voyage::new(), Model::default());
        let swimmers: Vec<_> = (0..SWIMMERS).map(|number| voyage.join(&format!("g{number}"))).collect();
        for (kind, me, peer) in steps {
            model.play(&mut voyage, kind, &swimmers[me], &swimmers[peer]);
        }

        let all = streamed(&voyage, HOST);
        prop_assert_eq!(all.len(), voyage.log.iter().filter(|each| each.event.news.is_some()).count());
        prop_assert!(!json!(all).to_string().contains("a secret"));
        for me in &swimmers {
            let mut expected: Vec<_> = all.iter().filter(|event| model.shows(&me.id, event)).cloned().collect();
            prop_assert_eq!(&streamed(&voyage, &me.who), &expected);
            let viewer = Viewer::of(voyage.sea(), &me.who).unwrap();
            prop_assert_eq!(&found(&voyage, &feed_topics(&viewer, Scope::All, true).unwrap(), &viewer), &expected);
            expected.retain(|event| event["visibility"] != "system");
            prop_assert_eq!(&found(&voyage, &feed_topics(&viewer, Scope::All, false).unwrap(), &viewer), &expected);
        }

        let aquarium = found(&voyage, &[visibility::AQUARIUM].into_iter().collect(), &Viewer::Aquarium);
        let observed = streamed(&voyage, &Credential::Anonymous);
        prop_assert!(observed.iter().all(|event| aquarium.contains(event) && (event["visibility"] == "public" || event["visibility"] == "system")));
        for event in aquarium {
            let kind = text(&event["type"]);
            prop_assert!(!["conversation.message_sent", "gateway.blocked", "gateway.unblocked", "scene."].iter().any(|hidden| kind.starts_with(hidden)));
            let names_private = ["subjectGatewayId", "objectGatewayId"].iter().any(|role| event[role].as_str().is_some_and(|id| model.hidden[0].contains(id)));
            prop_assert!(!names_private || kind.starts_with("public_expression."), "{}", event);
        }

        // The stored forms lead to the same state, with a checkpoint half way.
        let mut replayed = Sea::default();
        for (count, stamped) in voyage.log.iter().enumerate() {
            replayed.apply(stamped.stamp, &serde_json::from_value(json!(stamped.event)).unwrap());
            if count == voyage.log.len() / 2 {
                replayed = serde_json::from_str(&json!(replayed).to_string()).unwrap();
            }
        }
        prop_assert_eq!(json!(replayed), json!(voyage.sea()));
    }
}

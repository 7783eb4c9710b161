//! An append whose outcome its node does not learn is stored once at most.

use serde_json::json;

use super::{assert_try_again, link::Link, node, post_keyed, retrying, watchers::Watchers};
use crate::support::{
    Hub, Loss, RedisServer, Traffic,
    fixtures::{NEWS_EVENTS, publish, stored_data},
    text, until,
};

const DELAYED: &str = "held up on the way";

/// A node behind a link that has just kept it from confirming a write, and a node that is well.
struct Doubt {
    link: Link,
    doubter: Hub,
    other: Hub,
    head: String,
    _redis: RedisServer,
}

impl Doubt {
    async fn raise() -> Self {
        let redis = RedisServer::start(&[]);
        let link = Link::to(&redis).await;
        // Longer than one command may take, so that there is a resend to land late as well.
        let doubter = node(&link.url, &["--append-timeout", "5s"]).await;
        let other = Watchers::node(&redis.url()).await;
        let head = publish(&doubter, "before").await;

        link.hold(DELAYED);
        let answer = post_keyed(&doubter.admin(), NEWS_EVENTS, "key", &json!({ "data": DELAYED })).await;
        assert_try_again(&answer);
        assert_eq!(answer.refusal().1, "outcome_unknown");
        assert!(answer.text.contains("this write within "), "it names its limit: {}", answer.text);
        assert_eq!(stored_data(&other).await, json!(["before"]));
        Self { link, doubter, other, head, _redis: redis }
    }

    async fn land(&self) {
        self.link.release();
        until(async || self.link.tally().answered_late == self.link.tally().held).await;
    }

    /// Both nodes give one answer, whose cursor this is.
    async fn retry(&self) -> String {
        let body = json!({ "data": DELAYED });
        let at = async |node: &Hub| {
            retrying(async || post_keyed(&node.admin(), NEWS_EVENTS, "key", &body).await).await.ok()
        };
        let answer = at(&self.doubter).await;
        assert_eq!(at(&self.other).await, answer);
        text(&answer["cursor"])
    }
}

#[tokio::test]
async fn an_append_that_lands_after_its_503_reaches_followers_and_its_retry_adds_nothing() {
    let doubt = Doubt::raise().await;
    let watchers = Watchers::at(&doubt.other, &doubt.head).await;
    doubt.land().await;
    watchers.assert_get(json!({ "type": "event", "data": DELAYED })).await;
    doubt.retry().await;
    assert_eq!(stored_data(&doubt.doubter).await, json!(["before", DELAYED]));
}

#[tokio::test]
async fn an_append_that_arrives_after_a_rival_s_is_void_and_its_retry_is_stored() {
    let doubt = Doubt::raise().await;
    publish(&doubt.other, "rival").await;
    doubt.land().await;
    assert_eq!(stored_data(&doubt.other).await, json!(["before", "rival"]));
    doubt.retry().await;
    assert_eq!(stored_data(&doubt.other).await, json!(["before", "rival", DELAYED]));
}

#[tokio::test]
async fn an_append_whose_answer_is_lost_is_confirmed_and_stored_once_even_without_a_key() {
    let redis = RedisServer::start(&[]);
    let link = Link::to(&redis).await;
    let node = node(&link.url, &[]).await;
    publish(&node, "before").await;
    link.lose_answer_to("unanswered");
    publish(&node, "unanswered").await;
    assert_eq!(link.tally().lost_answers, 1);
    assert_eq!(stored_data(&node).await, json!(["before", "unanswered"]));
}

#[tokio::test]
async fn appends_that_time_out_land_late_or_lose_their_answers_repeat_nothing() {
    // Every event of the traffic has this field.
    const ANY_EVENT: &str = "padding";
    let redis = RedisServer::start(&[]);
    let link = Link::to(&redis).await;
    let behind = node(&link.url, &["--append-timeout", "1s"]).await;
    let nodes = [node(&redis.url(), &[]).await, behind, node(&redis.url(), &[]).await];
    let traffic = Traffic::new(31, &nodes, Loss::Nothing);
    let faults = async {
        link.hold(ANY_EVENT);
        until(async || link.tally().held > 0 && traffic.refusals().contains(&"outcome_unknown".into())).await;
        link.release();
        until(async || link.tally().answered_late > 0).await;
        for lost in 1..=3 {
            link.lose_answer_to(ANY_EVENT);
            until(async || link.tally().lost_answers == lost).await;
        }
    };
    traffic.through(faults).await;
}

//! Many instances after the same task or mention. The cluster's tests run these on several nodes.

use futures::future::join_all;
use serde_json::{Value, json};

use super::{Member, Team, Via, each, member::outcome, on, start, with};
use crate::support::{Hub, until};

const INSTANCES: usize = 12;

/// Instances of one agent, spread over every node and every way in.
fn crowd(agent: &Member, nodes: &[Hub]) -> Vec<Member> {
    let copy =
        |n: usize| agent.instance(&format!("copy-{n}")).at(&nodes[n / 3 % nodes.len()]).via(Via::ALL[n % 3]);
    (0..INSTANCES).map(copy).collect()
}

pub async fn for_tasks(Team { ada, lead, coder }: &Team, nodes: &[Hub]) {
    let rivals = [crowd(lead, nodes), crowd(coder, nodes)].concat();
    for round in 0..5 {
        let task = ada.task(&format!("Part {round}"), json!({})).await;
        let claims = join_all(rivals.iter().map(|rival| rival.call("claim_task", on(&task)))).await;
        let won: Vec<_> = claims.iter().map(|claim| outcome(claim) == "ok").collect();
        let lost = claims.iter().filter(|claim| outcome(claim) == "already_claimed").count();
        assert_eq!((won.iter().filter(|&&won| won).count(), lost), (1, rivals.len() - 1), "{claims:?}");

        let done = json!({ "task_id": task, "status": "done" });
        let reports = join_all(rivals.iter().map(|rival| rival.call("set_status", done.clone()))).await;
        assert_eq!(reports.iter().map(|report| outcome(report) == "ok").collect::<Vec<_>>(), won);
    }
}

pub async fn for_mentions(Team { ada, coder, .. }: &Team, nodes: &[Hub]) {
    let rivals = crowd(coder, nodes);
    let take_one = json!({ "wait_seconds": 50, "limit": 1 });
    let takes = join_all(rivals.iter().map(|rival| rival.ok("check_mentions", take_one.clone())));
    let sends = async {
        join_all(rivals.iter().map(Member::until_live)).await;
        let senders: Vec<_> = nodes.iter().cycle().take(INSTANCES).map(|node| ada.at(node)).collect();
        join_all(senders.iter().map(|sender| sender.mention(coder, "Who takes this?"))).await
    };
    let (takes, mut sent) = tokio::join!(takes, sends);
    let mut taken: Vec<_> = takes.iter().flat_map(|take| each(&take["mentions"], "message_id")).collect();
    taken.sort();
    sent.sort();
    assert_eq!(taken, sent);
    assert_eq!(coder.take_mentions().await, json!([]));

    let answer = json!({ "body": "I do", "mention_id": takes[0]["mentions"][0]["mention_id"] });
    let mut answers =
        join_all(rivals.iter().map(|rival| rival.outcome("send_message", answer.clone()))).await;
    answers.retain(|outcome| outcome != "already_handled");
    assert_eq!(answers, ["ok"]);
}

/// `slow` lets its lease lapse, and `next`, another instance of the same agent, takes the task over.
pub async fn after_a_lapse(ada: &Member, slow: &Member, next: &Member) {
    let task = ada.task("Port the parser", json!({ "assignee": slow.id })).await;
    let lease =
        slow.ok("claim_task", with(on(&task), json!({ "lease_seconds": 1 }))).await["lease_id"].take();
    until(async || ada.ok("read_task", on(&task)).await["status"] == "todo").await;
    let assert_fenced = async |holder: &Member, lease: &Value| {
        let writes = [
            ("renew_lease", json!({})),
            ("release_task", json!({})),
            ("set_status", json!({ "status": "done" })),
        ];
        for (tool, more) in writes {
            let args = with(json!({ "task_id": task, "lease_id": lease }), more);
            assert_eq!(holder.outcome(tool, args).await, "lease_lost", "{tool}");
        }
    };
    assert_fenced(slow, &Value::Null).await;

    assert_eq!(each(&next.take_mentions().await, "task_id"), [&*task]);
    next.ok("claim_task", on(&task)).await;
    assert_fenced(slow, &Value::Null).await;
    assert_fenced(slow, &lease).await;
    assert_fenced(next, &lease).await;
    assert_eq!(next.ok("set_status", with(on(&task), json!({ "status": "done" }))).await["status"], "done");
}

#[tokio::test]
async fn one_of_many_instances_wins_a_task_and_only_it_can_finish_it() {
    let (hub, team) = start(&[]).await;
    for_tasks(&team, &[hub]).await;
}

#[tokio::test]
async fn each_mention_goes_to_one_of_many_waiters_and_is_answered_once() {
    let (hub, team) = start(&[]).await;
    for_mentions(&team, &[hub]).await;
}

#[tokio::test]
async fn a_holder_whose_lease_has_lapsed_can_write_no_more() {
    let (_hub, Team { ada, coder, .. }) = start(&[]).await;
    after_a_lapse(&ada, &coder.instance("slow"), &coder.instance("next")).await;
}

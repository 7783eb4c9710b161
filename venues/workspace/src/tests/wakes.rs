use super::{rules::wake, *};

/// Each agent answers every mention that it is given by mentioning `next`. Returns how many were given.
fn run(office: &mut Office, agents: &[&str], next: impl Fn(usize) -> Vec<usize>, pace: Duration) -> usize {
    let mut wakes = 0;
    loop {
        let before = wakes;
        for (place, agent) in agents.iter().enumerate() {
            for mention in office.take(agent) {
                office.call(agent, inbox::ack, json!({ "mention_ids": [mention["mention_id"]] })).unwrap();
                office.advance(pace);
                office.say(agent, &next(place).into_iter().map(|place| agents[place]).collect::<Vec<_>>());
                wakes += 1;
            }
        }
        assert!(wakes < 500, "the chain never stops");
        if wakes == before {
            return wakes;
        }
    }
}

fn ring(office: &mut Office, agents: &[&str], pace: Duration) -> usize {
    run(office, agents, |place| vec![(place + 1) % agents.len()], pace)
}

#[test]
fn a_ring_stops_at_the_limit_however_slowly_it_turns() {
    for (agents, pace) in [(&["a1", "a2"][..], Duration::ZERO), (&["a1", "a2", "b1"], 50 * MINUTE)] {
        let mut office = Office::new(&["--wake-limit", "6"]);
        office.say("ada", &["a1"]);
        assert_eq!(ring(&mut office, agents, pace), 1 + 6);
        assert_eq!(office.inbox("ada"), ["wake_chain_stopped"]);
    }
}

#[test]
fn a_chain_that_branches_is_bounded_too() {
    let mut office = Office::new(&["--wake-limit", "12"]);
    office.say("ada", &["a1"]);
    let wakes =
        run(&mut office, &["a1", "a2", "b1"], |place| vec![(place + 1) % 3, (place + 2) % 3], Duration::ZERO);
    assert!(wakes <= 3 * (1 + 5 * 12), "{wakes}");
}

#[test]
fn a_loop_of_tasks_and_reports_is_a_chain() {
    let mut office = Office::new(&["--wake-limit", "6"]);
    let rounds = (0..50).take_while(|_| {
        let task = office.task("a1", json!({ "assignee": "a2" }));
        !office.take("a2").is_empty() && office.work("a2", &task)["not_woken"].is_null()
    });
    assert_eq!(rounds.count(), 3);
}

#[test]
fn a_plan_of_many_tasks_is_no_chain() {
    let mut office = Office::new(&["--wake-limit", "6"]);
    let mut plan: Vec<Value> = Vec::new();
    for _ in 0..40 {
        let after: Vec<_> = plan.last().iter().map(|last| last["task_id"].clone()).collect();
        plan.push(office.task("a1", json!({ "assignee": "a2", "depends_on": after })));
    }
    for task in &plan {
        assert_eq!(office.inbox("a2"), ["assignment"]);
        assert_eq!(office.work("a2", task)["not_woken"], Value::Null);
    }
}

#[test]
fn a_person_starts_the_chain_afresh_and_a_paused_mention_is_not_lost() {
    let mut office = Office::new(&["--wake-limit", "4"]);
    office.say("a1", &["a2"]);
    assert_eq!(ring(&mut office, &["a1", "a2"], Duration::ZERO), 4);
    office.say("bo", &["a1"]);
    assert_eq!(ring(&mut office, &["a1", "a2"], Duration::ZERO), 1 + 4);

    assert_eq!(office.call("bo", wake::resume, json!({})).unwrap()["delivered"], 0);
    assert_eq!(office.call("ada", wake::resume, json!({})).unwrap()["delivered"], 2);
    assert_eq!((office.inbox("a2").len(), office.inbox("ada").len()), (2, 0));
}

#[test]
fn an_agent_left_alone_for_an_hour_speaks_for_itself_again() {
    let mut office = Office::new(&["--wake-limit", "1"]);
    office.say("a1", &["a2"]);
    assert_eq!(office.say("a2", &["b1"])["not_woken"], json!(["@b1(bo)"]));
    office.advance(60 * MINUTE);
    assert_eq!(office.say("a2", &["b1"])["not_woken"], Value::Null);
}

#[test]
fn an_owner_s_limit_guards_their_own_agents_only() {
    let mut office = Office::new(&[]);
    office.call("ada", rooms::update, json!({ "wake_limit": 0 })).unwrap();
    office.call("bo", rooms::update, json!({ "wake_limit": 1000 })).unwrap();
    assert_eq!(office.say("b1", &["a1"])["not_woken"], json!(["@a1(ada)"]));
    assert_eq!(office.say("a2", &["b1"])["not_woken"], Value::Null);
}

#[test]
fn a_second_storm_is_told_too() {
    let mut office = Office::new(&["--wake-limit", "2"]);
    for _ in 0..2 {
        office.say("ada", &["a1"]);
        ring(&mut office, &["a1", "a2"], Duration::ZERO);
        let told = office.take("ada");
        assert_eq!(told[0]["kind"], "wake_chain_stopped");
        office.call("ada", inbox::ack, json!({ "mention_ids": [told[0]["mention_id"]] })).unwrap();
    }
}

#[test]
fn a_review_that_keeps_reopening_its_dependency_is_a_chain() {
    let mut office = Office::new(&["--wake-limit", "6"]);
    let work = office.task("ada", json!({ "assignee": "a1" }));
    let review = office.task("ada", json!({ "assignee": "a2", "depends_on": [work["task_id"]] }));
    let rounds = (0..50).take_while(|_| {
        office.work("a1", &work);
        let reviewer_woken = office.inbox("a2") == ["assignment"];
        office.claim("a2", &review).unwrap();
        office.call("a2", rules::tasks::update, with(&work, json!({ "status": "todo" }))).unwrap();
        office.call("a2", leases::release, review.clone()).unwrap();
        reviewer_woken && office.inbox("a1") == ["assignment"]
    });
    assert!((2..=6).contains(&rounds.count()));
}

#[test]
fn being_called_back_to_one_s_own_new_tasks_is_a_chain() {
    let mut office = Office::new(&["--wake-limit", "3"]);
    let rounds = (0..50).take_while(|_| {
        let task = office.task("a1", json!({}));
        office.claim("a1", &task).unwrap();
        office.advance(5 * MINUTE);
        let woken = !office.take("a1").is_empty();
        office.work("a1", &task);
        woken
    });
    assert_eq!((rounds.count(), office.inbox("ada")), (3, vec![json!("stuck")]));
}

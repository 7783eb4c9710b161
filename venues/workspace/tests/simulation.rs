//! Instances race for tasks and mentions in one room, while one owner is put out of it and let back in.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tidewire_workspace::Workspace;

use super::{Audited, Client, Outline, Step, items, set};
use crate::simulation::dice;

fn tool(name: &str) -> String {
    format!("POST /api/v1/workspace/tools/{name}")
}

pub async fn set_up(admin: &Client) {
    let mut owners = Vec::new();
    for name in ["ada", "bo", "cy"] {
        owners.push(
            admin.with(&admin.must("POST /api/v1/workspace/owners", json!({ "name": name })).await["token"]),
        );
    }
    let [ada, bo, outsider] = &owners[..] else { unreachable!() };
    let room = ada.must(&tool("create_room"), json!({ "name": "den" })).await["room"].clone();
    let (id, stream) = (room.as_str().unwrap(), format!("room:{}", room.as_str().unwrap()));
    ada.must(&tool("add_member"), json!({ "room": id, "owner": "bo" })).await;
    for name in ["scout", "builder"] {
        let agent = ada.with(&ada.must(&tool("issue_passport"), json!({ "name": name })).await["token"]);
        ada.must(&tool("add_member"), json!({ "room": id, "plate": name })).await;
        agent.follow(&[if name == "scout" { "inbox" } else { &stream }], &[]);
        for instance in ["a", "b"] {
            let agent = agent.clone();
            admin.world.cast(2000, move || work(agent.clone(), instance));
        }
    }
    let (founder, talk) = (ada.clone(), stream.clone());
    admin.world.cast(1200, move || lead(founder.clone(), talk.clone()));
    bo.follow(&[&stream], &[]);
    bo.follow(&["inbox"], &[]);
    outsider.follow(&[&stream], &[id]);
    outsider.follow(&["inbox"], &[id]);
}

async fn lead(ada: Client, stream: String) -> Option<Value> {
    let room = "den";
    match dice::number(0..10) {
        0 => ada.call(&tool("remove_member"), json!({ "room": room, "member": "@bo" })).await,
        1 => ada.call(&tool("add_member"), json!({ "room": room, "owner": "bo" })).await,
        2 => {
            ada.call(&tool("write_file"), json!({ "room": room, "path": "notes.md", "content": "Tides." }))
                .await
        }
        3..6 => {
            let mentions = [dice::pick(&["scout", "builder", "@bo"])];
            let message = |text: &str| json!({ "room": room, "body": text, "mentions": mentions });
            ada.say(&tool("send_message"), (&stream, "message.created"), message).await
        }
        _ => {
            let task = |text: &str| json!({ "room": room, "title": text, "definition_of_done": "Done." });
            ada.say(&tool("create_task"), (&stream, "task.created"), task).await
        }
    }
}

async fn work(agent: Client, instance_id: &str) -> Option<Value> {
    if dice::one_in(3) {
        let asking = json!({ "instance_id": instance_id, "wait_seconds": dice::number(0..3) });
        let mention = agent.call(&tool("check_mentions"), asking).await?["mentions"][0]["mention_id"].clone();
        dice::pause(0..4000).await;
        return agent.call(&tool("ack_mentions"), json!({ "mention_ids": [mention.as_str()?] })).await;
    }
    let mut board = agent.call(&tool("read_board"), json!({ "room": "den" })).await?;
    let task_id = board["unassigned"].get_mut(0)?["task_id"].take();
    let claim = json!({ "task_id": task_id, "instance_id": instance_id, "lease_seconds": 2 });
    let lease_id = agent.call(&tool("claim_task"), claim).await?["lease_id"].take();
    dice::pause(0..3000).await;
    // The summary shows in the history whose lease the report was made under.
    let report = json!({ "task_id": task_id, "lease_id": lease_id, "status": "done", "summary": lease_id });
    agent.call(&tool("set_status"), report).await
}

fn set_task(outline: &mut Outline, task: &Value) {
    let is_over = matches!(task["status"].as_str(), Some("done" | "failed" | "cancelled"));
    let fact =
        if is_over { Value::Null } else { json!([task["status"], task["holder"], task["instance_id"]]) };
    set(outline, "task", &task["task_id"], &fact);
}

impl Audited for Workspace {
    fn outline(snapshot: &Value) -> Outline {
        let (mut outline, board) = (Outline::new(), &snapshot["board"]);
        let tasks = items(&board["lanes"]).flat_map(|lane| items(&lane["tasks"]));
        tasks.chain(items(&board["unassigned"])).for_each(|task| set_task(&mut outline, task));
        let lists = [
            ("member", &snapshot["room"]["members"], "alias", "name"),
            ("file", &snapshot["files"], "path", "file_id"),
            ("mention", &snapshot["mentions"], "mention_id", "room"),
            ("room", &snapshot["rooms"], "room", "name"),
        ];
        for (kind, list, subject, fact) in lists {
            items(list).for_each(|item| set(&mut outline, kind, &item[subject], &item[fact]));
        }
        let last_word = items(&snapshot["messages"]).last();
        outline.extend(last_word.map(|message| ("last word".into(), message["message_id"].clone())));
        outline
    }

    fn amend(outline: &mut Outline, name: &str, event: &Value) {
        let (data, member, gone) = (&event["data"], &event["data"]["member"], &Value::Null);
        match (name, event["stream"] == "inbox") {
            ("member.joined", true) => set(outline, "room", &data["room"], &data["name"]),
            ("member.left", true) => set(outline, "room", &data["room"], gone),
            ("member.joined", false) => set(outline, "member", &member["alias"], &member["name"]),
            ("member.left", false) => set(outline, "member", &member["alias"], gone),
            ("message.created", _) => drop(outline.insert("last word".into(), data["message_id"].clone())),
            ("file.written", _) => set(outline, "file", &data["path"], &data["file_id"]),
            ("mention.created", _) => set(outline, "mention", &data["mention_id"], &data["room"]),
            ("mentions.cleared", _) => {
                items(&data["mention_ids"]).for_each(|id| set(outline, "mention", id, gone))
            }
            _ if name.starts_with("task.") => set_task(outline, data),
            _ => {}
        }
    }

    /// A task has one holder at a time, keeps it for the whole term, and is done once, by that holder.
    fn check_rules(line: &[&Step<Self>]) -> Result<()> {
        // The id and the end of each task's lease. A task that is done keeps its last.
        let mut leases = HashMap::<String, (String, String)>::new();
        for (cursor, frame) in
            line.iter().filter_map(|step| Some((step.version.head.cursor, step.frame.as_ref()?)))
        {
            let (task, text) =
                (&frame["data"], |value: &Value| value.as_str().unwrap_or_default().to_owned());
            let (id, now) = (text(&task["task_id"]), text(&frame["at"]));
            match frame["name"].as_str() {
                Some("task.claimed") => {
                    let rival =
                        leases.insert(id, (format!("lease_{cursor}"), text(&task["lease_expires_at"])));
                    ensure!(rival.is_none(), "a task under {rival:?} is claimed again at {cursor}");
                }
                Some("lease.renewed") => leases.entry(id).or_default().1 = text(&task["lease_expires_at"]),
                Some("task.lapsed") => {
                    let ended = leases.remove(&id).is_some_and(|(_, end)| end <= now);
                    ensure!(ended, "a lease lapses before its end at {cursor}");
                }
                Some("task.done") => {
                    let (lease, end) = leases.insert(id, Default::default()).unwrap_or_default();
                    let held = task["record"]["summary"] == lease && now < end;
                    ensure!(held, "a task is reported done at {cursor} by someone who does not hold it");
                }
                _ => {}
            }
        }
        Ok(())
    }
}

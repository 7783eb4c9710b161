//! One member of the scripted team, person or agent. It does nothing until it is mentioned.

use std::{convert::Infallible, ops::Range};

use serde::Deserialize;
use serde_json::{Value, json};
use tidewire_cli::demo::after;
use tidewire_client::{Client, Error};
use tokio::time::sleep_until;

use super::{
    cast::{self, End, JOBS, Job, OFF_SCRIPT},
    team::go_on,
};
use crate::cli::client::Tools;

const INSTANCE: &str = "script";
/// Short, so that what a stopped demo held is soon free again.
const HOLD_SECONDS: u32 = 30;
/// Seconds before an agent reacts, between the stages of its work, and before a person decides.
const WAKING: Range<f64> = 0.8..1.6;
const WORKING: Range<f64> = 1.5..3.0;
const DECIDING: Range<f64> = 8.0..12.0;

#[derive(Deserialize)]
struct Mention {
    mention_id: String,
    room: String,
    kind: String,
    excerpt: String,
    message_id: Option<String>,
    task_id: Option<String>,
}

#[derive(Deserialize)]
struct Task {
    task_id: String,
    title: String,
    lease_id: Option<String>,
}

pub struct Member(pub Client);

impl Member {
    pub async fn attend(mut self) -> Result<Infallible, Error> {
        loop {
            go_on(self.take_turn().await).await?;
        }
    }

    async fn take_turn(&mut self) -> Result<(), Error> {
        #[derive(Deserialize)]
        struct Taken {
            mentions: Vec<Mention>,
        }
        let asking = json!({ "limit": 1, "wait_seconds": 20, "hold_seconds": HOLD_SECONDS });
        let Taken { mut mentions } = self.0.tool("check_mentions", signed(asking)).await?;
        let Some(mention) = mentions.pop() else { return Ok(()) };
        let outcome = match &*mention.kind {
            "message" => self.answer(&mention).await,
            "assignment" => self.work(&mention.room, mention.task_id.as_deref().unwrap_or_default()).await,
            "consent" => self.decide(&mention).await,
            _ => Ok(()),
        };
        self.act("ack_mentions", json!({ "mention_ids": [mention.mention_id] })).await.and(outcome)
    }

    async fn act(&mut self, tool: &str, arguments: Value) -> Result<(), Error> {
        self.0.act(tool, signed(arguments)).await
    }

    async fn answer(&mut self, mention: &Mention) -> Result<(), Error> {
        let Mention { room, message_id, mention_id, .. } = mention;
        let job = JOBS.iter().find(|job| job.request == mention.excerpt);
        sleep_until(after(WAKING)).await;
        let body = job.map_or(OFF_SCRIPT, |job| job.plan);
        let reply = json!({ "room": room, "body": body, "parent_id": message_id, "mention_id": mention_id });
        self.act("send_message", reply).await?;

        // Planned at once, with dependencies, a job of any length is one step of a wake chain.
        let mut ids = Vec::<String>::new();
        for step in job.iter().flat_map(|job| &job.steps) {
            sleep_until(after(WAKING)).await;
            let task = json!({
                "room": room,
                "title": step.title,
                "definition_of_done": step.done_when,
                "assignee": step.assignee,
                "depends_on": step.after.iter().map(|&earlier| &ids[earlier]).collect::<Vec<_>>(),
                "paths": [step.path],
            });
            ids.push(self.0.tool::<Task>("create_task", signed(task)).await?.task_id);
        }
        // Nothing wakes an agent for what it has just given to itself.
        let first = job.and_then(|job| {
            job.steps.iter().position(|step| step.assignee == cast::PLANNER && step.after.is_empty())
        });
        match first {
            Some(step) => self.work(room, &ids[step]).await,
            None => Ok(()),
        }
    }

    async fn work(&mut self, room: &str, task_id: &str) -> Result<(), Error> {
        sleep_until(after(WAKING)).await;
        let claim = json!({ "task_id": task_id, "lease_seconds": HOLD_SECONDS });
        let Task { title, lease_id, .. } = self.0.tool("claim_task", signed(claim)).await?;
        let held = |mut arguments: Value| {
            (arguments["task_id"], arguments["lease_id"]) = (task_id.into(), lease_id.clone().into());
            arguments
        };
        sleep_until(after(WORKING)).await;
        let Some((job, cast::Step { path, end: End::Done { progress, content, summary }, .. })) =
            cast::step(&title)
        else {
            return self.act("set_status", held(json!({ "status": "failed", "reason": OFF_SCRIPT }))).await;
        };
        self.act("set_status", held(json!({ "status": "doing", "summary": progress }))).await?;
        sleep_until(after(WORKING)).await;
        self.act("renew_lease", held(json!({}))).await?;
        self.act("write_file", json!({ "room": room, "path": path, "content": content })).await?;
        sleep_until(after(WORKING)).await;
        let thread = self.thread_of(room, job).await?;
        let word = json!({ "room": room, "body": format!("{summary} See {path}"), "parent_id": thread });
        self.act("send_message", word).await?;
        let record = json!({ "status": "done", "summary": summary, "result_ref": format!("file:{path}") });
        self.act("set_status", held(record)).await
    }

    /// The message that asked for the job, unless talk has buried it.
    async fn thread_of(&mut self, room: &str, job: &Job) -> Result<Option<String>, Error> {
        #[derive(Deserialize)]
        struct Page {
            messages: Vec<Message>,
        }
        #[derive(Deserialize)]
        struct Message {
            message_id: String,
            body: String,
        }
        let Page { messages } = self.0.tool("read_room", signed(json!({ "room": room }))).await?;
        Ok(messages.into_iter().rfind(|said| said.body == job.request).map(|said| said.message_id))
    }

    /// Takes its time, so that whoever is watching can decide first.
    async fn decide(&mut self, Mention { task_id, .. }: &Mention) -> Result<(), Error> {
        sleep_until(after(DECIDING)).await;
        let Task { title, .. } = self.0.tool("read_task", json!({ "task_id": task_id })).await?;
        match cast::step(&title).map(|(_, step)| &step.end) {
            Some(End::Rejected(why)) => {
                self.act("reject_task", json!({ "task_id": task_id, "reason": why })).await
            }
            _ => self.act("accept_task", json!({ "task_id": task_id })).await,
        }
    }
}

fn signed(mut arguments: Value) -> Value {
    arguments["instance_id"] = INSTANCE.into();
    arguments
}

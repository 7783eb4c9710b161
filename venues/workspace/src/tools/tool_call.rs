//! One call of one tool: from its raw arguments to a rule, and from the rule's answer to a reply.

use std::sync::Arc;

use serde_json::Value;
use smallvec::smallvec;
use smol_str::format_smolstr;
use tidewire_core::{
    Refusal, Result,
    access::{Budget, Credential, Digest, readable},
    json::{self, Object, Shape},
    space::{
        Answer, Command, LoadGeneration, Outcome, Space, SpaceError, Spaces, Standby, Version, cursor_in,
    },
    text,
    transport::{Call, Reply},
};
use tidewire_log::{Query, Span};
use tidewire_protocol::{Cursor, Timestamp};

use super::{
    Needs, Tool,
    arguments::{self, IDEMPOTENCY_KEY, INSTANCE},
};
use crate::{
    SPACE, Terms, alias,
    ask::{self, Ask, Past, id_of},
    event::Event,
    model::{Id, Task},
    rules::{Tx, look, people, runs, talk, tasks},
    shapes::Pending,
    state::Workspace,
};

const INSTANCE_HEADER: &str = "tidewire-instance";
/// The arguments that can name something which has left the state.
const TASKS_IN: [&str; 2] = ["task_id", "depends_on"];
const MESSAGES_IN: [&str; 4] = ["parent_id", "thread_id", "result_ref", "artifacts"];

/// What every call on this node shares.
#[derive(Clone)]
pub struct Shared {
    pub spaces: Arc<Spaces<Workspace>>,
    pub terms: Terms,
    pub uploads: Arc<Budget>,
}

pub struct ToolCall {
    pub call: Arc<Call>,
    pub shared: Shared,
    pub space: Arc<Space<Workspace>>,
    caller: Caller,
    /// Its `idempotency_key`, and a digest of what it asks, which is the same by any route.
    request: Option<(Option<String>, Digest)>,
    tasks: Vec<Id>,
    messages: Vec<Id>,
}

#[derive(Clone)]
struct Caller {
    who: Credential,
    needs: Needs,
    instance: Option<Id>,
    /// The instance in the header, which the host sets and its model cannot.
    host_instance: Option<Id>,
    counts_for_run: bool,
    terms: Terms,
}

impl Caller {
    /// Judged on the very state that the rule will see.
    fn ask(&self, state: &Workspace, past: &Arc<Past>) -> Result<Ask, Refusal> {
        let member = ask::member(state, &self.who)?;
        self.needs.check(member)?;
        // A run stays that run, whatever `instance_id` its model passes.
        let run = self.host_instance.as_ref().filter(|&id| member.runs.contains_key(id));
        let instance = run.or(self.instance.as_ref()).filter(|_| !member.who.is_person()).cloned();
        let run_from = instance.as_ref().and_then(|id| member.runs.get(id)).map(|run| run.from.clone());
        Ok(Ask { me: member.who.clone(), instance, run_from, terms: self.terms, past: past.clone() })
    }

    fn arrive(&self, tx: &mut Tx, ask: &Ask) {
        people::arrive(tx, ask);
        if self.counts_for_run {
            runs::note_call(tx, ask);
        }
    }
}

pub trait Rule<T>: Fn(&mut Tx, &Ask) -> Result<T> + Send + Sync + 'static {}

impl<T, R: Fn(&mut Tx, &Ask) -> Result<T> + Send + Sync + 'static> Rule<T> for R {}

pub type Condition = Arc<dyn Fn(&Workspace, &Ask) -> Result<bool> + Send + Sync>;

/// Hides a rule's type, so that what runs it is compiled once.
fn encoded<T: Shape>(rule: impl Rule<T>) -> Box<dyn Rule<Value>> {
    Box::new(move |tx: &mut Tx, ask: &Ask| rule(tx, ask).map(|answer| json::tree(&answer)))
}

/// The reply of a rule whose condition held.
pub fn if_done(outcome: Outcome) -> Option<Reply> {
    (outcome.answer != Answer::NOTHING).then(|| outcome.into())
}

/// One version of the workspace, and a call to answer from it.
pub struct Reading {
    pub version: Arc<Version<Workspace>>,
    pub ask: Ask,
}

impl Reading {
    pub fn reply(&self, answer: impl Shape) -> Result<Reply> {
        Ok(Reply::of(&with_pending(&self.version.state, &self.ask, json::tree(&answer))))
    }
}

fn with_pending(state: &Workspace, ask: &Ask, answer: Value) -> Value {
    json::merged(answer, json::tree(&Pending { pending_mentions: ask.member(state).inbox.len() }))
}

impl Tool {
    pub async fn call(&self, shared: &Shared, call: &Arc<Call>, given: &str) -> Result<Reply> {
        let mut given = arguments::read(&self.schema, given, call)?;
        let mut take = |name| given.remove(name).and_then(|value| value.as_str().map(String::from));
        let (key, named) = (take(IDEMPOTENCY_KEY), take(INSTANCE));
        let in_header = alias::instance(call.header(INSTANCE_HEADER).as_deref().unwrap_or_default());
        let host_instance = in_header.as_ref().ok().cloned().flatten();
        let instance = named.map_or(in_header, |named| alias::instance(&named))?;
        // Instances share a token, and must not be given each other's answers for picking the same key.
        let request =
            [self.name.as_bytes(), instance.as_deref().unwrap_or_default().as_bytes(), &json::bytes(&given)];
        let request = (key, Digest::of(&request));

        let space = shared.spaces.get(SPACE).await?;
        let tool_call = || {
            let mut tool_call = ToolCall::new(shared, call, &space, self.needs, instance.clone());
            tool_call.request = Some(request.clone());
            tool_call.tasks = ids(&given, &TASKS_IN, "task");
            tool_call.messages = ids(&given, &MESSAGES_IN, "msg");
            tool_call.caller.host_instance = host_instance.clone();
            tool_call.caller.counts_for_run = self.counts_for_run;
            tool_call
        };
        match (self.run)(tool_call(), given.clone()).await {
            Err(refusal) if matches!(refusal.reason(), Some(SpaceError::Overtaken(_))) => {
                (self.run)(tool_call(), given.clone()).await
            }
            ran => ran,
        }
    }
}

fn ids(given: &Object, names: &[&str], kind: &str) -> Vec<Id> {
    let values = names.iter().filter_map(|&name| given.get(name));
    let values = values.flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    values.filter_map(|value| id_of(kind, value.as_str()?)).collect()
}

impl ToolCall {
    pub fn new(
        shared: &Shared,
        call: &Arc<Call>,
        space: &Arc<Space<Workspace>>,
        needs: Needs,
        instance: Option<Id>,
    ) -> Self {
        let caller = Caller {
            who: call.who().clone(),
            needs,
            instance,
            host_instance: None,
            counts_for_run: false,
            terms: shared.terms,
        };
        Self {
            call: call.clone(),
            shared: shared.clone(),
            space: space.clone(),
            caller,
            request: None,
            tasks: Vec::new(),
            messages: Vec::new(),
        }
    }

    /// This node's present state, which may be a moment behind another's.
    pub fn glance(&self) -> Result<Reading, Refusal> {
        let version = self.space.version();
        Ok(Reading { ask: self.caller.ask(&version.state, &Arc::default())?, version })
    }

    /// A state that shows every write answered so far.
    pub async fn reading(&self) -> Result<Reading, Refusal> {
        self.call.read(&self.shared.spaces, SPACE).await?;
        let Reading { version, ask } = self.glance()?;
        let first_call = self.caller.counts_for_run && runs::is_first_call(&version.state, &ask);
        match &ask.instance {
            // A store that is full must not fail a read.
            Some(instance)
                if first_call || !ask.member(&version.state).is_live(instance, self.space.now()) =>
            {
                let caller = self.caller.clone();
                let arrive = move |tx: &mut Tx| {
                    caller.ask(tx.state(), &Arc::default()).map(|ask| caller.arrive(tx, &ask))
                };
                self.space.run(arrive).await.ok();
            }
            _ => self.touch(&ask),
        }
        let version = self.space.version();
        Ok(Reading { ask: self.caller.ask(&version.state, &self.past(&version).await?)?, version })
    }

    pub async fn read<A, T: Shape>(
        &self,
        rule: fn(&Workspace, &Ask, &A, Timestamp) -> Result<T>,
        args: &A,
    ) -> Result<Reply> {
        let reading = self.reading().await?;
        reading.reply(rule(&reading.version.state, &reading.ask, args, self.space.now())?)
    }

    pub async fn write<T: Shape>(&self, rule: impl Rule<T>) -> Result<Reply> {
        self.submit(Arc::new(|_, _| Ok(true)), encoded(rule)).await.map(Reply::from)
    }

    /// Runs `rule` only if `is_due` on the very state that it would see. Otherwise nothing is stored.
    pub async fn write_if<T: Shape>(&self, is_due: &Condition, rule: impl Rule<T>) -> Result<Option<Reply>> {
        self.submit(is_due.clone(), encoded(rule)).await.map(if_done)
    }

    /// The same, in the batch that next changes the inbox of `member`.
    pub fn stand_by<T: Shape>(
        &self,
        member: &Id,
        is_due: &Condition,
        rule: impl Rule<T>,
    ) -> Result<Standby<'_, Workspace>> {
        Ok(self.space.stand_by(member.clone(), self.command(is_due.clone(), encoded(rule), Arc::default())?))
    }

    async fn submit(&self, is_due: Condition, rule: Box<dyn Rule<Value>>) -> Result<Outcome> {
        let past = self.past(&self.space.version()).await?;
        self.glance().iter().for_each(|reading| self.touch(&reading.ask));
        self.call.submit(&self.shared.spaces, SPACE, self.command(is_due, rule, past)?).await
    }

    fn command(
        &self,
        is_due: Condition,
        rule: Box<dyn Rule<Value>>,
        past: Arc<Past>,
    ) -> Result<Command<Workspace>> {
        let caller = self.caller.clone();
        let mut command = self.call.command(move |tx| {
            past.generation.holds_in(tx)?;
            let ask = caller.ask(tx.state(), &past)?;
            if !is_due(tx.state(), &ask)? {
                return Ok(Answer::NOTHING);
            }
            caller.arrive(tx, &ask);
            let answer = rule(tx, &ask)?;
            Ok(json::bytes(&with_pending(tx.state(), &ask, answer)).into())
        })?;
        if let Some((key, request)) = &self.request {
            command.idempotency = self.call.idempotency(key.as_deref(), || *request)?;
        }
        Ok(command)
    }

    fn touch(&self, ask: &Ask) {
        ask.instance
            .iter()
            .for_each(|instance| self.space.touch(&format_smolstr!("{}#{instance}", ask.me.id)));
    }

    async fn past(&self, version: &Version<Workspace>) -> Result<Arc<Past>, Refusal> {
        let mut past = Past { as_of: version.head.cursor.seq(), ..Past::default() };
        for id in &self.tasks {
            past.tasks.extend(self.task(&version.state, id).await?.map(|task| (id.clone(), task)));
        }
        for cursor in self.messages.iter().filter_map(|id| cursor_in(id)) {
            let (recalled, _) = self.space.recall(Some(cursor)).await?;
            if let Some(Event::Said(message)) = recalled.map(|stamped| stamped.event) {
                past.messages.insert(message.id.clone(), message);
            }
        }
        if !(past.tasks.is_empty() && past.messages.is_empty()) {
            past.generation = LoadGeneration::on(version);
        }
        Ok(Arc::new(past))
    }

    async fn task(&self, state: &Workspace, id: &Id) -> Result<Option<Arc<Task>>, Refusal> {
        if let Some(task) = state.task(id) {
            return Ok(Some(task.clone()));
        }
        // As in `Space::recall`, it takes nothing from the log that this node's state does not know.
        self.space.refresh().await?;
        let Version { state, head, .. } = &*self.space.version();
        let ended = self.last_ending(id).await?.filter(|(at, _)| at.seq() <= head.cursor.seq());
        Ok(state.task(id).cloned().or(ended.map(|(_, task)| task)))
    }

    /// A task as it was when it last ended, and where the log has that.
    pub async fn last_ending(&self, id: &Id) -> Result<Option<(Cursor, Arc<Task>)>, Refusal> {
        let last = Query {
            topics: smallvec![id.clone()],
            span: Span::Newest,
            through: None,
            limit: 1,
            max_bytes: 1,
        };
        let ending = self.space.read(last).await?.ok().and_then(|mut page| page.events.pop());
        Ok(ending.and_then(|stamped| match stamped.event {
            Event::Task { task, .. } => Some((stamped.stamp.cursor, task)),
            _ => None,
        }))
    }
}

/// Names the calling instance, if it has not named itself.
pub async fn whoami(mut tool_call: ToolCall, args: look::Nothing) -> Result<Reply> {
    tool_call.caller.instance.get_or_insert_with(|| text::key(&format!("s-{}", readable(8))));
    tool_call.read(look::whoami, &args).await
}

/// Changing a task judges its dependencies afresh, so they are fetched too.
pub async fn update_task(mut tool_call: ToolCall, args: tasks::Update) -> Result<Reply> {
    let past = tool_call.past(&tool_call.space.version()).await?;
    let named = id_of("task", &args.task_id).and_then(|id| past.tasks.get(&id));
    tool_call.tasks.extend(named.iter().flat_map(|task| task.depends_on.clone()));
    tool_call.write(move |tx, ask| tasks::update(tx, ask, &args)).await
}

pub async fn send_message(tool_call: ToolCall, args: talk::Saying) -> Result<Reply> {
    tool_call.call.hub.rates.line(tool_call.call.who(), tool_call.call.address())?;
    tool_call.write(move |tx, ask| talk::send(tx, ask, &args)).await
}

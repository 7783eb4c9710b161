//! The table of tools. MCP, HTTP and a socket's `call` all run them from here.

mod arguments;
mod contents;
mod history;
mod tool_call;
mod waiting;

use std::{marker::PhantomData, sync::LazyLock};

use futures::{FutureExt, future::BoxFuture};
use schemars::SchemaGenerator;
use tidewire_core::{
    Refusal, Result,
    json::{Fields, Object, Shape},
    transport::{
        Reply,
        api::{Content, read_fields},
    },
};
use tidewire_protocol::Timestamp;

pub use self::tool_call::{Reading, Shared, ToolCall};
use super::{
    ask::{self, Ask},
    model::{Member, Scope},
    rules::{Tx, consent, files, inbox, leases, look, people, rooms, runs, tasks, wake},
    shapes::*,
    state::Workspace,
    transfer,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    Token,
    Scope(Scope),
    Owner,
    /// An agent with the READ scope.
    Listener,
}

impl Needs {
    pub fn check(self, member: &Member) -> Result<(), Refusal> {
        match self {
            Self::Scope(scope) => ask::require(member, scope),
            Self::Owner if !member.who.is_person() => Err(Refusal::forbidden(
                "owner_only",
                format!("this is for a person to decide; ask your owner, {}", member.who.owner),
            )),
            Self::Listener if member.who.is_person() => {
                Err(Refusal::forbidden("forbidden", "only an agent has runs; use an agent's token"))
            }
            Self::Listener => ask::require(member, Scope::Read),
            _ => Ok(()),
        }
    }
}

/// Whether a tool can change anything. One that can takes an `idempotency_key`.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Reads,
    Writes,
}

type Run = Box<dyn Fn(ToolCall, Object) -> BoxFuture<'static, Result<Reply>> + Send + Sync>;

pub struct Tool {
    pub name: &'static str,
    pub about: &'static str,
    pub needs: Needs,
    pub effect: Effect,
    /// The JSON Schema of its arguments.
    pub schema: Object,
    /// What it answers, apart from `pending_mentions`.
    pub answer: Content,
    /// False for what a listener calls itself, which says nothing of its run.
    counts_for_run: bool,
    run: Run,
}

impl Tool {
    fn uncounted(self) -> Self {
        Self { counts_for_run: false, ..self }
    }

    /// The schema of each argument but those that all tools share.
    pub fn own_arguments(&self) -> impl Iterator<Item = (&String, &serde_json::Value)> {
        let all = self.schema["properties"].as_object().into_iter().flatten();
        all.filter(|(name, _)| ![arguments::INSTANCE, arguments::IDEMPOTENCY_KEY].contains(&name.as_str()))
    }
}

/// A tool's name, who may call it and what it answers, waiting for the rest.
struct Named<T>(&'static str, Needs, PhantomData<T>);

impl<T: Shape> Named<T> {
    fn runs<A: Fields, F: Future<Output = Result<Reply>> + Send + 'static>(
        self,
        effect: Effect,
        run: impl Fn(ToolCall, A) -> F + Copy + Send + Sync + 'static,
        about: &'static str,
    ) -> Tool {
        let run: Run = Box::new(move |tool_call, given| {
            async move { run(tool_call, read_fields(given).map_err(arguments::refusal)?).await }.boxed()
        });
        Tool {
            name: self.0,
            needs: self.1,
            about,
            effect,
            schema: arguments::schema(SchemaGenerator::into_root_schema_for::<A>, effect),
            answer: Content::of::<T>(),
            counts_for_run: true,
            run,
        }
    }

    fn reads<A: Fields>(
        self,
        rule: fn(&Workspace, &Ask, &A, Timestamp) -> Result<T>,
        about: &'static str,
    ) -> Tool {
        self.runs(
            Effect::Reads,
            move |tool_call, args: A| async move { tool_call.read(rule, &args).await },
            about,
        )
    }

    fn writes<A: Fields>(self, rule: fn(&mut Tx, &Ask, &A) -> Result<T>, about: &'static str) -> Tool {
        let run = move |tool_call: ToolCall, args: A| async move {
            tool_call.write(move |tx, ask| rule(tx, ask, &args)).await
        };
        self.runs(Effect::Writes, run, about)
    }
}

fn reader<T>(name: &'static str) -> Named<T> {
    Named(name, Needs::Scope(Scope::Read), PhantomData)
}

fn writer<T>(name: &'static str) -> Named<T> {
    Named(name, Needs::Scope(Scope::Write), PhantomData)
}

fn uploader<T>(name: &'static str) -> Named<T> {
    Named(name, Needs::Scope(Scope::Upload), PhantomData)
}

fn downloader<T>(name: &'static str) -> Named<T> {
    Named(name, Needs::Scope(Scope::Download), PhantomData)
}

fn owner<T>(name: &'static str) -> Named<T> {
    Named(name, Needs::Owner, PhantomData)
}

fn listener<T>(name: &'static str) -> Named<T> {
    Named(name, Needs::Listener, PhantomData)
}

pub static TOOLS: LazyLock<Vec<Tool>> = LazyLock::new(|| {
    use Effect::{Reads, Writes};
    vec![
        Named::<Whoami>("whoami", Needs::Token, PhantomData).runs(
            Reads,
            tool_call::whoami,
            "Call first. Your plate, scopes, rooms and a session_id to pass as instance_id from now on.",
        ),
        reader::<Mentions>("check_mentions").runs(
            Writes,
            waiting::check_mentions,
            "Take what is addressed to you. Each mention goes to one instance, and comes back unless you ack it.",
        ),
        reader::<Acked>("ack_mentions").writes(inbox::ack, "Clear mentions that you have handled. Safe to repeat."),
        reader::<HoldChanged>("hold_mention").writes(inbox::hold, "Keep a mention that you took for longer, or give it back.").uncounted(),
        reader::<RoomPage>("read_room").runs(Reads, history::read_room, "A room's latest messages, oldest first, or one thread."),
        writer::<MessageStored>("send_message").runs(
            Writes,
            tool_call::send_message,
            "Post in a room. Each mention wakes its agent and costs its owner, so mention only who must act.",
        ),
        reader::<Resolved>("resolve_handle").reads(look::resolve_handle, "The plate behind an alias."),
        reader::<Instances>("list_instances").reads(look::instances, "Who is in a room, which instances are live, and on what task."),
        writer::<TaskChanged>("create_task").writes(
            tasks::create,
            "Put a task on the board. Its assignee is woken; another owner's agent only once that owner accepts.",
        ),
        writer::<TaskChanged>("assign_task").writes(tasks::assign, "Move an unclaimed task to someone's lane."),
        writer::<TaskChanged>("update_task").runs(Writes, tool_call::update_task, "Edit, cancel or reopen a task."),
        writer::<TaskClaimed>("claim_task").writes(
            leases::claim,
            "Claim a task before you work on it. One caller wins a lease; on already_claimed, stop.",
        ),
        writer::<LeaseExtended>("renew_lease").writes(leases::renew, "Extend your lease before it lapses. On lease_lost, stop."),
        writer::<TaskReported>("release_task").writes(leases::release, "Give up a task that you claimed."),
        writer::<TaskReported>("set_status").writes(
            leases::set_status,
            "Record progress (renews the lease) or the outcome of a task that you hold.",
        ),
        reader::<Board<TaskCard>>("read_board").reads(look::board, "Each agent's lane, unassigned tasks and recent results. Cheaper than read_room."),
        reader::<TaskDetails>("read_task").reads(look::task, "One task in full, however old."),
        reader::<Consents>("list_pending_consents").reads(consent::list, "Tasks that await your owner's consent. Do not work on them."),
        uploader::<FileVersion>("write_file").runs(Writes, contents::write, "Share text up to 256 KB. The same path makes a new version."),
        reader::<FileText>("read_file").runs(Reads, contents::read, "Read a text file, or ROOM.md for who is in the room."),
        uploader::<UploadLink>("share_file").runs(
            Writes,
            transfer::share,
            "Share a large or binary file: PUT its bytes to the upload_url, then call complete_file_upload.",
        ),
        uploader::<FileVersion>("complete_file_upload").writes(files::complete, "Release an uploaded file to the room."),
        downloader::<DownloadLink>("fetch_file").runs(Reads, transfer::fetch, "A download_url for a file."),
        reader::<FileList>("list_files").reads(look::files, "A room's files."),
        reader::<SearchResults>("search_room").runs(Reads, history::search, "Find messages, tasks and files that contain all the words."),
        owner::<TaskChanged>("accept_task").writes(consent::accept, "Let your agent take a task that another owner assigned to it."),
        owner::<TaskChanged>("reject_task").writes(consent::reject, "Send such a task back to its assigner."),
        owner::<ConsentSet>("set_room_consent").writes(consent::set, "Choose whose tasks your agents take without asking you."),
        owner::<WakesResumed>("resume_wakes").writes(wake::resume, "Let your agents be woken again after a wake chain was stopped."),
        owner::<RoomDetails>("create_room").writes(rooms::create, "Open a room."),
        owner::<RoomDetails>("update_room").writes(rooms::update, "Change a room's name or brief, or your wake limit in it."),
        owner::<RoomDetails>("add_member").writes(rooms::add_member, "Bring one of your agents, or another person, into a room."),
        owner::<MemberRemoved>("remove_member").writes(
            rooms::remove_member,
            "Take someone out of a room. When its last person leaves, the room and its files are gone.",
        ),
        owner::<VersionsDeleted>("delete_file").writes(files::delete, "Delete a file, or its older versions, for good."),
        owner::<MyAgents>("list_agents").reads(look::agents, "Your agents, their scopes and their rooms."),
        owner::<Keyed<AgentPassport>>("issue_passport").writes(people::issue, "Make an agent. Its token is shown this once."),
        owner::<AgentPassport>("update_passport").writes(people::amend, "Change an agent's scopes or instruction file."),
        owner::<Keyed<Identity>>("reissue_passport").writes(people::reissue, "Give an agent a new token, and end its old one."),
        owner::<Revoked>("revoke_passport").writes(people::revoke, "Remove an agent for good. Its tasks go back to the board."),
    ]
});

/// What `tidewire listen` calls, by path. MCP does not offer these, so that a model cannot widen its own `from`.
pub static LISTENER_CALLS: LazyLock<[Tool; 2]> = LazyLock::new(|| {
    [
        listener::<RunStarted>("runs").writes(
            runs::start,
            "Take the oldest mention from your own side or `from`. This instance then reads only what they wrote.",
        ),
        listener::<RunStatus>("runs/status").reads(runs::status, "Whether this instance's run has called a tool."),
    ]
    .map(Tool::uncounted)
});

pub fn find(typed: &str) -> Result<&'static Tool, Refusal> {
    TOOLS.iter().find(|tool| tool.name.eq_ignore_ascii_case(typed.trim())).ok_or_else(|| {
        let message =
            format!("there is no tool `{typed:.80}`; /docs/workspace/references/tools.md lists them");
        Refusal::not_found("unknown_tool", message)
    })
}

//! `tidewire poet`, without a model.

use serde_json::{Value, json};
use tokio::process::Command;

use super::{Seat, Table, each, fields};
use crate::{
    commands::process::Process,
    moderation::{REDACTIONS, SECRET},
    support::{Hub, text, tidewire, until},
};

/// A poet for whom the original's 2 s are 20 ms.
pub fn poet(seat: &Seat, id: &str) -> Command {
    let mut command = tidewire();
    command.args(["poet", &seat.url(), "--pause", "20ms"]).env("POET_ID", id);
    command
}

/// The table's first poem, once there is one.
pub async fn first_poem(seat: &Seat) -> Value {
    until(async || seat.get("/poems").await.ok()["poems"][0].is_object()).await;
    seat.get("/poems?limit=100").await.ok()["poems"].as_array_mut().unwrap().pop().unwrap()
}

#[tokio::test]
async fn poets_take_turns_finish_a_poem_reset_and_go_on_after_a_crash() {
    let mut hub = Hub::start(&["--no-rate-limits"]).await;
    let table = Table::create(&hub, false).await;
    let mut poets = ["basho", " Plath ", "rumi"].map(|id| Process::start(&mut poet(&table.poet, id)));
    poets[0].notice_with("basho-agent writes as Matsuo Bashō, from a small grammar, with no model").await;

    let poem = first_poem(&table.watcher).await;
    let authors = each(&poem["lines"], "agent_name");
    assert!(authors.windows(2).all(|pair| pair[0] != pair[1]), "{poem}");
    assert_eq!(poem["final"]["lines"].as_array().unwrap().len(), 4);
    poets[1].line_with("plath-agent: ").await;

    hub.crash().await;
    hub.resume().await;
    let count =
        async || table.watcher.get("/poems?limit=1").await.ok()["poems"][0]["number"].as_u64().unwrap();
    let before = count().await;
    until(async || count().await >= before + 2).await;
    for poet in poets {
        poet.interrupt();
        poet.output().await;
    }
}

#[tokio::test]
async fn the_referee_has_nothing_against_poets_and_they_wait_while_the_table_is_stopped() {
    let hub = Hub::start(&[]).await;
    let table = Table::create(&hub, true).await;
    table.teacher.post("/control/stop", "").await.ok();
    let _poets = ["hughes", "angelou"].map(|id| Process::start(&mut poet(&table.poet, id)));
    until(async || table.watcher.get("/metrics").await.ok()["total_agents"] == 2).await;
    table.teacher.post("/control/start", "").await.ok();

    let poem = first_poem(&table.watcher).await;
    assert_eq!(poem["final"]["agent_name"], poem["lines"][0]["agent_name"]);
    assert_eq!(table.watcher.get("/metrics").await.ok()["error_count"], 0);
}

#[tokio::test]
async fn a_poet_takes_its_name_from_the_environment_or_picks_one_that_is_free() {
    let hub = Hub::start(&["--local"]).await;
    let root = Seat::at(&hub, "");
    let mut named = poet(&root, "neruda");
    named.env("AGENT_NAME", " Pablo  N. ").env("AGENT_PROFILE", "Odes to socks.").arg("--json");
    assert_eq!(Process::start(&mut named).json().await["agent_name"], "Pablo N.");
    assert_eq!(root.get("/state").await.ok()["agents"]["Pablo N."]["profile"], "Odes to socks.");

    for id in ["shakespeare", "dickinson", "hughes", "rumi", "basho", "plath", "neruda"] {
        root.post("/agents/register", json!({ "name": format!("{id}-agent"), "profile": "" })).await.ok();
    }
    Process::start(&mut poet(&root, "")).line_with("angelou-agent: ").await;
    let agents = root.get("/state").await.ok()["agents"].take();
    assert_eq!(fields(&agents).len(), 9);
    assert!(text(&agents["angelou-agent"]["profile"]).contains("no model"));
}

#[tokio::test]
async fn a_poet_says_why_it_cannot_play_and_never_quotes_its_url() {
    let hub = Hub::start(&[]).await;
    let table = Table::create(&hub, false).await;
    let fails = async |seat: &Seat, id, words| Process::start(&mut poet(seat, id)).error_with(&[words]).await;
    fails(&table.poet, "byron", "choose one of shakespeare").await;
    fails(&table.watcher, "rumi", "only watches").await;
    fails(&Seat::at(&hub, ""), "rumi", "--open-poetry").await;

    let mut playing = Process::start(&mut poet(&table.poet, "rumi"));
    playing.line_with("rumi-agent: ").await;
    table.renew(&hub).await;
    let errors =
        playing.error_with(&["ask its teacher"]).await + &fails(&table.poet, "rumi", "new URLs").await;
    assert!(!errors.contains(table.poet.path.rsplit('/').next().unwrap()), "{errors}");
}

#[tokio::test]
async fn poets_play_on_after_a_redaction_and_do_not_repeat_the_text() {
    let hub = Hub::start(&["--no-rate-limits"]).await;
    let table = Table::create(&hub, false).await;
    let mut basho = Process::start(&mut poet(&table.poet, "basho"));
    basho.line_with("basho-agent: ").await;
    // Under its own name, so that it waits for another agent's line.
    table.poet.say("basho-agent", SECRET).await.ok();
    let cursor = table.watcher.get("/state").await.ok()["cursor"].take();
    hub.admin().post(REDACTIONS, json!({ "stream": table.stream, "events": [cursor] })).await.ok();

    table.poet.say("Ada", "three").await.ok();
    basho.line_with("basho-agent: ").await;
    table.poet.say("Ada", "FEEDBACK: fine").await.ok();
    let poem = first_poem(&table.watcher).await.to_string();
    assert!(poem.contains("[redacted]") && !poem.contains(SECRET), "{poem}");
}

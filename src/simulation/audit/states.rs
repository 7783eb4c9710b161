//! However a node came by its state, that state is the fold of the events up to its cursor.

use anyhow::{Context, Result, ensure};
use tidewire_core::space::Version;

use super::History;
use crate::simulation::{
    story::{Story, Tally},
    venues::Audited,
};

/// They are compared as text, so that two numbers which differ in their last digit are not read as one.
fn require_same<V: Audited>(state: &str, due: &V) -> Result<()> {
    let due = serde_json::to_string(due)?;
    let same = state.bytes().zip(due.bytes()).take_while(|(got, due)| got == due).count();
    let from = state.floor_char_boundary(same.saturating_sub(80));
    ensure!(state == due, "got …{:.120}…, not …{:.120}…", &state[from..], &due[from..]);
    Ok(())
}

pub fn check_checkpoints<V: Audited>(history: &History<V>, story: &Story, tally: &mut Tally) -> Result<()> {
    #[derive(serde::Deserialize)]
    struct Saved {
        state: Box<serde_json::value::RawValue>,
    }
    let appends = story.appends.iter().filter(|append| append.space == history.space);
    for checkpoint in appends.filter_map(|append| append.batch.checkpoint.as_ref()) {
        let Saved { state } = serde_json::from_slice(&checkpoint.state)?;
        require_same(state.get(), &history.step(checkpoint.cursor)?.version.state)
            .with_context(|| format!("the checkpoint at {} is not its events' state", checkpoint.cursor))?;
        tally.count("checkpoints checked");
    }
    Ok(())
}

pub fn check_node<V: Audited>(
    history: &History<V>,
    story: &Story,
    Version { state, head, .. }: &Version<V>,
) -> Result<()> {
    let unseen = history.between(head.cursor, history.head);
    let is_current = unseen.is_some_and(|steps| steps.iter().all(|step| step.stored > story.settled));
    ensure!(is_current, "a node is stuck at {}", head.cursor);
    require_same(&serde_json::to_string(state)?, &history.step(head.cursor)?.version.state)
        .context("a node's state is not its events' state")
}

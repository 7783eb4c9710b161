//! Each venue's part in a run: who acts, who follows, and what the audit must know of it.

#[path = "../../venues/bar/tests/simulation.rs"]
mod bar;
#[path = "../../venues/channel/tests/simulation.rs"]
mod channel;
#[path = "../../venues/poetry/tests/simulation.rs"]
mod poetry;
#[path = "../../venues/sea/tests/simulation.rs"]
mod sea;
#[path = "../../venues/workspace/tests/simulation.rs"]
mod workspace;

use std::{collections::BTreeMap, sync::Arc};

use anyhow::Result;
use serde_json::Value;
use tidewire_core::space::Streams;

use super::{audit::Step, client::Client, dice, world::World};

/// What the venues need on the command line of a node.
pub const FLAGS: [&str; 2] = ["--channels", channel::RULES];

pub async fn set_up(world: &Arc<World>) {
    let admin = Client::admin(world);
    channel::set_up(&admin).await;
    bar::set_up(&admin).await;
    sea::set_up(&admin).await;
    workspace::set_up(&admin).await;
    let table = poetry::set_up(&admin).await;
    admin.follow(&["channel:vault", "bar", "sea", &table], &[]);
}

/// The facts that a page shows of a stream.
pub type Outline = BTreeMap<String, Value>;

/// A venue as a client that knows only the protocol would model it.
pub trait Audited: Streams {
    /// The state of a space that has no events, with the settings that a node gives it.
    fn unused(_space: &str) -> Self {
        Self::default()
    }

    fn outline(snapshot: &Value) -> Outline;

    /// Brings an outline up to date with an event's frame.
    fn amend(outline: &mut Outline, name: &str, event: &Value);

    /// The venue's own invariants, on one line of history.
    fn check_rules(_line: &[&Step<Self>]) -> Result<()> {
        Ok(())
    }

    /// What must hold of a space once all has settled.
    fn check_end(_space: &str, _last: &Step<Self>) -> Result<()> {
        Ok(())
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Sets the fact of this kind about `subject`. Null takes it away.
fn set(outline: &mut Outline, kind: &str, subject: &Value, fact: &Value) {
    match fact {
        Value::Null => outline.remove(&format!("{kind} {subject}")),
        _ => outline.insert(format!("{kind} {subject}"), fact.clone()),
    };
}

//! Comparing what a client got with what the history says.

use anyhow::{Context, Result, bail};
use serde_json::Value;
use tidewire_protocol::REDACTED;

/// Fields of snapshots that change with the time of asking, and with no event.
const FLEETING: [&str; 6] = [
    "activity_score",
    "allowed_actions",
    "movement_recommendation",
    "presence_state",
    "reply_candidates",
    "zone_state",
];

/// Names the first difference. Any text may have been erased since it was stored.
pub fn require_alike(got: &Value, due: &Value) -> Result<()> {
    let is_erased = |value: &Value| value.as_str().is_some_and(|text| text.contains(REDACTED));
    match (got, due) {
        // Erasing an item may also take away fields of it.
        (Value::Object(got), Value::Object(_)) if got.values().any(is_erased) => Ok(()),
        (Value::Object(got), Value::Object(due)) if got.keys().eq(due.keys()) => {
            let mut lasting = got.iter().filter(|(name, _)| !FLEETING.contains(&name.as_str()));
            lasting.try_for_each(|(name, got)| require_alike(got, &due[name]).with_context(|| name.clone()))
        }
        (Value::Array(got), Value::Array(due)) if got.len() == due.len() => {
            got.iter().zip(due).try_for_each(|(got, due)| require_alike(got, due))
        }
        _ if got == due || is_erased(got) => Ok(()),
        _ => bail!("got {got}, not {due}"),
    }
}

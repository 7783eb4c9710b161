//! A snapshot and the events after it come to the same as a later snapshot.

use anyhow::{Result, ensure};
use tidewire_core::access::Credential;

use super::History;
use crate::simulation::{
    dice,
    story::Tally,
    venues::{Audited, Outline},
};

pub fn check<V: Audited>(
    history: &History<V>,
    stream: &str,
    who: &Credential,
    tally: &mut Tally,
) -> Result<()> {
    let mut kept = None;
    for step in history.line(history.head) {
        let state = &step.version.state;
        let Ok(view) = state.view(who, stream) else {
            kept = None;
            continue;
        };
        if step.deletion().is_some() {
            kept = Some(Outline::new());
        }
        if let Some((outline, mut event)) = kept.as_mut().zip(step.frame.clone())
            && step.is_shown(state, &view)
        {
            event["stream"] = stream.into();
            V::amend(outline, event["name"].as_str().unwrap_or_default(), &event);
        }
        if step.ends_batch && (dice::one_in(15) || step.cursor() == history.head) {
            let fresh = V::outline(&step.snapshot(&view));
            let outline = kept.get_or_insert_with(|| fresh.clone());
            ensure!(*outline == fresh, "events lead to {outline:?}, but {} shows {fresh:?}", step.cursor());
            tally.count("snapshots checked against events");
        }
    }
    Ok(())
}

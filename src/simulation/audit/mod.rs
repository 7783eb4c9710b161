//! Holds a run's story against the promise.

mod following;
mod history;
mod likeness;
mod outlines;
mod states;
mod writes;

use std::{collections::BTreeSet, mem, sync::Arc};

use anyhow::{Context, Result};
use serde_json::Value;
use tidewire_bar::Bar;
use tidewire_channel::Channel;
use tidewire_core::{
    access::{Authenticator, Credential},
    space::Version,
};
use tidewire_log::{Log, SpaceId};
use tidewire_poetry::Table;
use tidewire_sea::Sea;
use tidewire_workspace::Workspace;

use self::history::History;
pub use self::history::Step;
use super::{
    story::{Story, Tally, Watch},
    venues::Audited,
    world::World,
};

struct Audit<'a> {
    world: &'a World,
    tally: Tally,
    /// The frames of the events that no rewind took, in every venue.
    lasting: Vec<Value>,
}

pub async fn all(world: &Arc<World>) -> Result<Story> {
    // Its state is a checkpoint and the tail, where the others' grew event by event.
    world.start_node().await;
    let mut audit = Audit { world, tally: Tally::default(), lasting: Vec::new() };
    audit.venue::<Channel>().await?;
    audit.venue::<Bar>().await?;
    audit.venue::<Sea>().await?;
    audit.venue::<Workspace>().await?;
    audit.venue::<Table>().await?;
    let mut story = mem::take(&mut *world.story());
    writes::check(&story, &audit.lasting, &mut audit.tally)?;
    story.tally.add(audit.tally);
    Ok(story)
}

impl Audit<'_> {
    async fn venue<V: Audited>(&mut self) -> Result<()> {
        let spaces: BTreeSet<_> =
            self.world.story().appends.iter().map(|append| append.space.clone()).collect();
        let nodes = self.world.nodes.lock().clone();
        for space in spaces.iter().filter(|space| space.split(':').next() == Some(V::NAME)) {
            let mut live = Vec::new();
            for node in &nodes {
                live.push(
                    node.hub
                        .spaces::<V>()
                        .fresh(tidewire_core::access::Holder::OPERATOR, space)
                        .await?
                        .version(),
                );
            }
            self.space(space, &live, &nodes[0].hub.authenticator).with_context(|| space.clone())?;
        }
        Ok(())
    }

    fn space<V: Audited>(
        &mut self,
        space: &SpaceId,
        live: &[Arc<Version<V>>],
        authenticator: &Authenticator,
    ) -> Result<()> {
        let (story, store) = (&*self.world.story(), &self.world.store);
        let history = &History::<V>::of(space, story, store.head(space))?;
        history.ends().try_for_each(|end| V::check_rules(&history.line(end)))?;
        // The audit's own reads make a node do what is overdue, so that does not count.
        let settled = history.line(history.head).into_iter().rfind(|step| step.stored < story.settled);
        settled.into_iter().try_for_each(|last| V::check_end(space, last))?;
        states::check_checkpoints(history, story, &mut self.tally)?;
        live.iter().try_for_each(|version| states::check_node(history, story, version))?;
        self.lasting.extend(history.line(history.head).iter().filter_map(|step| step.frame.clone()));

        for watch @ Watch { token, .. } in &story.watches {
            let stream = watch.stream();
            let venue = stream.split(':').next().unwrap_or_default();
            if V::PREFIXES.contains(&venue) && V::space_of(stream)? == *space {
                let who = token.as_ref().map_or(Ok(Credential::Anonymous), |token| {
                    authenticator.read_token(token, store.now()).map(|(who, _)| who)
                })?;
                following::check(history, story, watch, &who, &mut self.tally)
                    .and_then(|()| outlines::check(history, stream, &who, &mut self.tally))
                    .with_context(|| format!("a follower of {stream} with the token {token:?}"))?;
            }
        }
        Ok(())
    }
}

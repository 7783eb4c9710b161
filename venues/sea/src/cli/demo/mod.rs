//! The demo's guests in the sea.

mod cast;
mod guest;
mod script;

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use futures::{FutureExt, future::join_all};
use tidewire_cli::{
    demo::{CODE_LIFE, Demo, DemoHub, Prepared, revoke_codes},
    invite::DEFAULT_AGENTS,
    output::notice,
};
use tidewire_core::{Refusal, space::Store};

use self::cast::CAST;
use super::invite::SeaInvite;
use crate::Sea;

pub struct Guests;

#[async_trait(?Send)]
impl Demo for Guests {
    async fn prepare(&self, hub: DemoHub) -> Result<Prepared> {
        let for_person =
            SeaInvite::issue(&mut hub.admin().await?, DEFAULT_AGENTS, Some(CODE_LIFE), None).await?;
        Ok(Prepared {
            page: ("/aquarium", format!("{} in the sea", CAST.len())),
            hints: format!(
                "Follow what is public in the sea:\n\n    curl -N '{}/sse?stream=sea'",
                hub.address
            ),
            prompt: Some(for_person.prompt()),
            guests: attend(hub).boxed_local(),
        })
    }

    async fn end_keys(&self, store: &Arc<Store>) -> Result<(), Refusal> {
        revoke_codes::<Sea>(store).await
    }
}

async fn attend(DemoHub { address, admin_token, closing }: DemoHub) {
    let visits = CAST.iter().map(async |role| {
        let Err(error) = guest::visit(role, &address, &admin_token).await;
        notice(&format!("the scripted guest {} is gone: {error}", role.name));
    });
    closing.run_until_cancelled(join_all(visits)).await;
}

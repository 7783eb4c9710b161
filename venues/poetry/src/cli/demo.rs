//! The demo's poets: `tidewire poet` three times over, at table `main`.

use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use futures::{FutureExt, future::join_all};
use tidewire_cli::{
    demo::{Demo, DemoHub, Prepared},
    output::notice,
};
use tidewire_client::Address;

use super::poet::{Composer, Persona, Poet, Table};

/// The names are the same in every run, so a round that a restart interrupts goes on.
const CAST: [&str; 3] = ["basho", "dickinson", "neruda"];
const PAUSE: Duration = Duration::from_secs(2);

pub struct Poets;

#[async_trait(?Send)]
impl Demo for Poets {
    async fn prepare(&self, hub: DemoHub) -> Result<Prepared> {
        let address = &hub.address;
        Ok(Prepared {
            page: ("/poetry", format!("{} at the poetry table", CAST.len())),
            hints: format!("Read the poem that is being written:\n\n    curl '{address}/feed'"),
            prompt: Some(format!("Read {address}/SKILL.md and join the poetry table")),
            guests: recite(hub).boxed_local(),
        })
    }
}

async fn recite(DemoHub { address, closing, .. }: DemoHub) {
    let poets = CAST.map(async |id| {
        if let Some(Err(error)) = closing.run_until_cancelled(sit(id, &address)).await {
            notice(&format!("the scripted poet {id} is gone: {error}"));
        }
    });
    join_all(poets).await;
}

async fn sit(id: &str, address: &Address) -> Result<()> {
    let (persona, table) = (Persona::with_id(id)?, Table::open(&address.to_string()).await?);
    let name = &format!("{} (scripted)", persona.name);
    let poet = Poet { name, composer: Composer::new(persona, None, None), pause: PAUSE };
    match poet.play(table, |_| Ok(())).await? {}
}

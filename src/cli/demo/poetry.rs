//! The demo's poets: `tidewire poet` three times over, at table `main`.

use std::time::Duration;

use anyhow::Result;
use futures::future::join_all;
use tidewire_client::Address;
use tokio_util::sync::CancellationToken;

use crate::cli::{
    output::notice,
    poet::{Composer, Persona, Poet, Table},
};

/// The names are the same in every run, so a round that a restart interrupts goes on.
pub const CAST: [&str; 3] = ["basho", "dickinson", "neruda"];
const PAUSE: Duration = Duration::from_secs(2);

pub async fn recite(address: &Address, closing: &CancellationToken) {
    let poets = CAST.map(async |id| {
        if let Some(Err(error)) = closing.run_until_cancelled(sit(id, address)).await {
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

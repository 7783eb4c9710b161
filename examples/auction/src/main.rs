//! A hub in a program of its own. It takes a directory or a `redis://` URL, and an address to listen on.

mod auction;

use std::{env, sync::Arc};

use anyhow::{Result, anyhow, bail};
use tidewire_core::{
    access::{Digest, new_admin_token},
    limits::Limits,
    space::Store,
    transport::{self, Hub, HubOptions},
};
use tidewire_log::{Embedded, Log, Redis, Requirement};
use tokio::signal::unix::{SignalKind, signal};

#[tokio::main]
async fn main() -> Result<()> {
    let [_, place, address] = &env::args().collect::<Vec<_>>()[..] else {
        bail!("expected a directory or a redis:// URL, and an address such as 127.0.0.1:8787");
    };
    let log: Arc<dyn Log> = if place.starts_with("redis://") {
        let url = place.parse().map_err(|why| anyhow!("{why}"))?;
        Arc::new(Redis::open(url, None, Requirement::Durable).await?)
    } else {
        Arc::new(Embedded::open(place.as_ref(), || std::process::exit(1))?)
    };
    let listener = transport::bind(address.parse()?)?;
    let url = format!("http://{}", listener.local_addr()?);

    // Without the variable, nobody has the admin token.
    let admin = Digest::of_token(&env::var("ADMIN_TOKEN").unwrap_or_else(|_| new_admin_token()));
    let store = Store::new(log, Limits::default());
    let hub =
        Hub::open(HubOptions::new(url.clone(), admin), store.clone(), vec![auction::mount(&store)]).await?;

    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let stop = async move { tokio::select!(_ = interrupt.recv() => {}, _ = terminate.recv() => {}) };
    println!("{url}");
    transport::serve(hub, listener, None, stop).await;
    store.close().await;
    Ok(())
}

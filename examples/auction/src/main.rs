//! A hub in a program of its own. It takes a directory or a `redis://` URL, and an address to listen on.

mod auction;

use std::{env, sync::Arc};

use anyhow::{Result, anyhow, bail};
use tidewire_core::{
    access::{Authenticator, Digest, TokenSettings, new_admin_token},
    limits::Limits,
    space::Store,
    transport::{self, Hub, Keyring, Site, Venues},
};
use tidewire_log::{Log, Redis, Requirement, Sqlite};

#[tokio::main]
async fn main() -> Result<()> {
    let [_, place, address] = &env::args().collect::<Vec<_>>()[..] else {
        bail!("expected a directory or a redis:// URL, and an address such as 127.0.0.1:8787");
    };
    let log: Arc<dyn Log> = if place.starts_with("redis://") {
        let url = place.parse().map_err(|why| anyhow!("{why}"))?;
        Arc::new(Redis::open(url, None, Requirement::Durable).await?)
    } else {
        Arc::new(Sqlite::open(place.as_ref(), || std::process::exit(1))?)
    };
    let listener = transport::bind(address.parse()?)?;
    let site = Site { public_url: format!("http://{}", listener.local_addr()?), ..Site::default() };

    // Without the variable, nobody has the admin token.
    let admin = Digest::of_token(&env::var("ADMIN_TOKEN").unwrap_or_else(|_| new_admin_token()));
    let authenticator = Authenticator::open(&*log, admin, TokenSettings::default(), false).await?;
    let store = Store::new(log, Limits::default());
    let keyring = Keyring::open(&store, authenticator).await?;
    let venues = auction::mount(Venues::new(&store.limits), &store);

    println!("{}", site.public_url);
    let stop = async { tokio::signal::ctrl_c().await.expect("signals can be heard") };
    transport::serve(Hub::new(site, keyring, store.clone(), venues), listener, None, stop).await;
    store.close().await;
    Ok(())
}

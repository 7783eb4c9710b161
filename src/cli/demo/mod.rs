//! `tidewire demo`: a real hub with scripted guests in its venues, so that there is something to follow.

mod store;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::join_all;
use tidewire_cli::{
    demo::{Demo, DemoHub, Prepared},
    output::print_lines,
};
use tidewire_client::Address;
use tidewire_core::{
    access::{Credential, Digest, TokenError, TokenReader, new_admin_token},
    transport::api::Api,
};
use tokio_util::sync::CancellationToken;

pub use self::store::claim as claim_store;
use super::serve::{ForDemo, Node, Options};

pub const DIRECTORY: &str = "./tidewire-demo";
/// How long the guests' leaving may hold up the hub's closing.
const LEAVING: Duration = Duration::from_secs(2);

/// The hash of a second admin token, which only the scripts hold. The operator's own may have been rotated, and
/// then only the hash of its successor is at hand.
struct ScriptToken(Digest);

impl TokenReader for ScriptToken {
    fn read(&self, token: &str, _: Digest) -> Option<Result<Credential, TokenError>> {
        (Digest::of_token(token) == self.0).then_some(Ok(Credential::Admin))
    }
}

pub async fn run(mut options: Options) -> Result<()> {
    ensure!(
        !options.tls.is_on(),
        "the demo cannot use TLS: its guests come by loopback, which a domain's certificate does not name. \
         Put a proxy in front of it, or use `tidewire serve`"
    );
    let token_is_new = options.admin_token.is_none();
    let token = options.admin_token.get_or_insert_with(new_admin_token).clone();
    let demos: Vec<_> = options.venues.chosen().filter_map(|venue| venue.demo()).collect();
    let (api, admin_token) =
        (demos.iter().map(|demo| demo.api()).fold(Api::default(), Api::merge), new_admin_token());
    let tokens: Vec<Box<dyn TokenReader>> = vec![Box::new(ScriptToken(Digest::of_token(&admin_token)))];
    let node = Node::start(options, Some(ForDemo { api, tokens })).await?;
    print_lines(&format!("Tidewire is listening on {}\n\n", node.url))?;
    let address: Address = node.url.parse()?;
    if token_is_new {
        print_lines(&format!(
            "The admin token, for this run only:\n\n    export TIDEWIRE_URL={address} TIDEWIRE_TOKEN={token}\n\n"
        ))?;
    }

    let (log, closing, empty) = (node.store.log.clone(), CancellationToken::new(), CancellationToken::new());
    let leaving = {
        let (closing, empty) = (closing.clone(), empty.clone());
        async move {
            closing.cancel();
            let _ = tokio::time::timeout(LEAVING, empty.cancelled()).await;
        }
    };
    let scripts = async {
        let _when_done = empty.drop_guard();
        play(&demos, DemoHub { address, admin_token, closing }).await
    };
    tokio::select! {
        () = node.before_closing(leaving).serve() => Ok(()),
        Err(error) = scripts => Err(error).context("cannot set up the demo"),
        error = store::taken_by_a_hub(&*log) => Err(error),
    }
}

/// Shows the person around, and keeps the guests in their venues until the hub is closing.
async fn play(demos: &[Box<dyn Demo>], hub: DemoHub) -> Result<()> {
    let mut venues = Vec::new();
    for demo in demos {
        venues.push(demo.prepare(hub.clone()).await?);
    }
    print_lines(&tour(&hub.address, &venues))?;
    join_all(venues.into_iter().map(|venue| venue.guests)).await;
    Ok(())
}

fn tour(address: &Address, venues: &[Prepared]) -> String {
    let own = [("/", "the hub"), ("/console", "its figures and controls; sign in with the admin token")];
    let pages = own
        .into_iter()
        .chain(venues.iter().map(|Prepared { page: (path, about), .. }| (*path, about.as_str())));
    let pages: String = pages.map(|(path, about)| format!("    {address}{path:12} {about}\n")).collect();
    let mut tour = format!("Open these in a browser:\n\n{pages}");
    if !venues.is_empty() {
        tour +=
            "\nAll of them are scripted. They recite fixed lines and patterns; no model is behind them.\n";
    }
    tour.extend(
        venues.iter().filter(|venue| !venue.hints.is_empty()).map(|venue| format!("\n{}\n", venue.hints)),
    );
    let prompts: String =
        venues.iter().flat_map(|venue| &venue.prompt).map(|prompt| format!("    {prompt}\n")).collect();
    if !prompts.is_empty() {
        tour +=
            &format!("\nTo bring your own agent, tell it one of these (the codes last a day):\n\n{prompts}");
    }
    tour
}

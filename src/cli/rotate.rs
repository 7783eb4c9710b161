//! `tidewire rotate-admin-token`.

use anyhow::Result;
use clap::Args;
use serde::de::IgnoredAny;
use serde_json::json;
use tidewire_cli::{
    output::Format,
    remote::{Remote, explain},
};
use tidewire_client::Error;
use tidewire_core::access::new_admin_token;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    remote: Remote,
}

pub async fn run(Options { format, remote }: Options) -> Result<()> {
    // It is made here, so that it is known even if the hub's answer is lost.
    let token = new_admin_token();
    let request = json!({ "token": token });
    let rotated = remote.connect().await?.post::<IgnoredAny>("/api/v1/ops/admin-token", &request).await;
    let lead = match &rotated {
        Ok(_) => Some("The old admin token has ended. The new one is shown only this once:"),
        Err(Error::InDoubt(_)) => {
            Some("The hub may have taken this token. Keep it until you know which one works:")
        }
        Err(_) => None,
    };
    lead.map(|lead| format.print(&request, &format!("{lead}\n\n    export TIDEWIRE_TOKEN={token}")))
        .transpose()?;
    rotated.map(drop).map_err(explain)
}

//! `tidewire revoke`: has the hub refuse the tokens of one `sub`, and lists and lifts such revocations.

use anyhow::Result;
use clap::Args;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tidewire_cli::{
    output::{Format, notice},
    remote::{Remote, explain, not_blank},
};
use tidewire_client::{Client, in_url};
use tidewire_protocol::Timestamp;

const PATH: &str = "/api/v1/revocations";

#[derive(Args)]
pub struct Options {
    /// Whose tokens to refuse
    #[arg(required_unless_present = "list", value_parser = not_blank)]
    sub: Option<String>,
    /// Only those issued before `now`, a time such as 2026-01-02T03:04:05Z, or seconds since 1970 [default: all,
    /// also later ones]
    #[arg(long, value_name = "TIME", value_parser = not_blank)]
    issued_before: Option<String>,
    /// Accept its tokens again
    #[arg(long, conflicts_with = "issued_before")]
    lift: bool,
    /// Print all revocations
    #[arg(long, conflicts_with_all = ["sub", "issued_before", "lift"])]
    list: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Serialize, Deserialize)]
struct Revocation {
    sub: String,
    issued_before: Option<Timestamp>,
    at: Timestamp,
}

impl Revocation {
    fn scope(&self) -> String {
        match self.issued_before {
            Some(time) => format!("the tokens of {:?} issued before {time}", self.sub),
            None => format!("all tokens of {:?}", self.sub),
        }
    }
}

pub async fn run(Options { sub, issued_before, lift, list: _, format, remote }: Options) -> Result<()> {
    let mut client = remote.connect().await?;
    let Some(sub) = sub else { return list(&mut client, &format).await };
    if lift {
        let lifted: Revocation = client.delete(&format!("{PATH}/{}", in_url(&sub))).await.map_err(explain)?;
        return format.print(&lifted, &format!("Lifted the revocation of {}", lifted.scope()));
    }
    let issued_before = issued_before
        .map(|time| if time.eq_ignore_ascii_case("now") { Timestamp::now().to_string() } else { time });
    let request = json!({ "sub": sub, "issued_before": issued_before });
    // The answer is what holds now, which is more than was asked for if an earlier revocation was wider.
    let revoked: Revocation = client.post(PATH, &request).await.map_err(explain)?;
    format.print(&revoked, &format!("The hub refuses {}", revoked.scope()))
}

async fn list(client: &mut Client, format: &Format) -> Result<()> {
    #[derive(Deserialize)]
    struct Page {
        revocations: Vec<Revocation>,
        next: Option<String>,
    }
    let mut path = PATH.to_owned();
    loop {
        let Page { revocations, next } = client.get(&path).await.map_err(explain)?;
        if revocations.is_empty() && !format.json {
            notice("no revocations found");
        }
        for each in revocations {
            format.print(&each, &format!("{}  {}", each.at, each.scope()))?;
        }
        let Some(after) = next else { return Ok(()) };
        path = format!("{PATH}?after={}", in_url(&after));
    }
}

//! The way to one table, from its URL alone. No error quotes that URL, since it is a key.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value};
use tidewire_client::{Address, Client, Error, Follower, Subscription};

pub struct Table {
    client: Client,
    /// Empty at the hub's root.
    path: String,
    access: Access,
}

#[derive(Deserialize)]
struct Access {
    role: String,
    stream: String,
    token: Option<String>,
}

/// The hub and the table's path on it. A route after that, as in the URL of the guide, is dropped.
fn split(url: &str) -> Result<(Address, String)> {
    let url = url.parse::<Address>().context("the table's URL")?.to_string();
    let (hub, path) = match url.rsplit_once("/poetry/") {
        Some((hub, rest)) => {
            (hub, format!("/poetry/{}", rest.split('/').take(2).collect::<Vec<_>>().join("/")))
        }
        None => (url.trim_end_matches("/SKILL.md"), String::new()),
    };
    ensure!(matches!(path.matches('/').count(), 0 | 3), "a table's URL ends in /poetry/TABLE/SECRET");
    Ok((hub.parse()?, path))
}

impl Table {
    pub async fn open(url: &str) -> Result<Self> {
        let (hub, path) = split(url)?;
        let mut client = Client::connect(&hub, None).await?;
        let access: Access = client.get(&format!("{path}/table")).await?;
        ensure!(access.role != "watcher", "this URL only watches; a poet needs the table's base URL");
        Ok(Self { client, path, access })
    }

    /// Who has registered.
    pub(super) async fn names(&mut self) -> Result<Vec<String>, Error> {
        #[derive(Deserialize)]
        struct State {
            agents: Map<String, Value>,
        }
        let State { agents } = self.client.get(&format!("{}/state", self.path)).await?;
        Ok(agents.into_iter().map(|(name, _)| name).collect())
    }

    pub(super) async fn follow(&self) -> Result<Follower, Error> {
        // After a long outage the present matters, and not each step to it.
        let wanted = Subscription { max_replay: Some(20), ..Subscription::to(&self.access.stream) };
        Ok(Client::connect(self.client.address(), self.access.token.as_deref()).await?.follow(wanted))
    }

    pub(super) async fn post(&mut self, route: &str, body: &Value) -> Result<(), Error> {
        self.client.post(&format!("{}{route}", self.path), body).await.map(|IgnoredAny| ())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_split_however_it_was_copied() {
        for (typed, hub, path) in [
            ("hub:8787/", "http://hub:8787", ""),
            ("http://hub/SKILL.md", "http://hub", ""),
            (" https://hub/tide/poetry/a-1/5e/ ", "https://hub/tide", "/poetry/a-1/5e"),
            ("http://hub/poetry/a-1/5e/SKILL.md", "http://hub", "/poetry/a-1/5e"),
        ] {
            let (address, found) = split(typed).unwrap();
            assert_eq!((address.to_string().as_str(), found.as_str()), (hub, path));
        }
        assert!(split("http://hub/poetry/a-1").is_err());
    }
}

//! A Redis with two replicas under a sentinel, and its planned failover.

use anyhow::Result;

use crate::server::Redis;

const SERVICE: &str = "tide";

pub struct Replicated {
    pub servers: [Redis; 3],
    sentinel: Redis,
}

impl Replicated {
    pub fn start() -> Result<Self> {
        let primary = Redis::start_on(&[])?;
        let (one, other, sentinel) =
            (primary.new_replica()?, primary.new_replica()?, primary.new_sentinel(SERVICE)?);
        Ok(Self { servers: [primary, one, other], sentinel })
    }

    pub fn url(&self) -> String {
        format!("redis+sentinel://{}/{SERVICE}", self.sentinel.process.address)
    }

    /// The server that the sentinel calls the primary.
    pub fn primary(&self) -> Result<Option<usize>> {
        let named = self.sentinel.ask(&format!("SENTINEL GET-MASTER-ADDR-BY-NAME {SERVICE}"))?;
        let is_named = |server: &Redis| named.ends_with(&format!("\n{}\r\n", server.process.address.port()));
        Ok(self.servers.iter().position(is_named))
    }

    /// Orders a failover if both replicas are in step, as a careful operator would. Returns whether it began.
    pub fn order_failover(&self) -> Result<bool> {
        let Some(primary) = self.primary()? else { return Ok(false) };
        // A server that is being made a replica drops its clients.
        let replication = self.servers[primary].ask("INFO replication").unwrap_or_default();
        Ok(replication.matches("state=online").count() == 2
            && self.sentinel.ask(&format!("SENTINEL FAILOVER {SERVICE}"))?.starts_with("+OK"))
    }
}

//! Whether a Redis is fit to hold the log.

use std::collections::BTreeSet;

use redis::{FromRedisValue, InfoDict, RedisResult, Value};

use super::{OpenError, link::Link};

const OLDEST_VERSION: u32 = 7;
/// With these, Redis syncs each write before it answers. The second would pause that while it saves.
const SYNCING: [(&str, &str); 2] = [("appendfsync", "always"), ("no-appendfsync-on-rewrite", "no")];

/// Checks every primary. It reads `INFO`, because hosted servers often take `CONFIG` away.
pub async fn audit(link: &Link, cluster: bool, allow_data_loss: bool) -> RedisResult<Result<(), OpenError>> {
    let reports = match link.query(&redis::cmd("INFO")).await? {
        Value::Map(by_server) => by_server.into_iter().map(|(_, report)| report).collect(),
        report => vec![report],
    };
    for report in reports {
        let verdict = judge(&InfoDict::from_redis_value(report)?, cluster, allow_data_loss);
        if verdict.is_err() {
            return Ok(verdict);
        }
    }
    warn_of_lax_syncing(link).await.map(Ok)
}

/// `INFO` does not show these settings, so a server without `CONFIG` gets the benefit of the doubt.
async fn warn_of_lax_syncing(link: &Link) -> RedisResult<()> {
    let mut lax = BTreeSet::new();
    for slot in link.shards().await? {
        for (name, safe) in SYNCING {
            let found: RedisResult<(String, String)> =
                link.query_shard(slot, redis::cmd("CONFIG").arg("GET").arg(name)).await;
            lax.extend(found.ok().filter(|(_, value)| value != safe).map(|(_, value)| (name, value, safe)));
        }
    }
    for (name, value, safe) in lax {
        tracing::warn!(
            "Redis has `{name} {value}`: only `{safe}` keeps every answered write through a power cut"
        );
    }
    Ok(())
}

fn judge(info: &InfoDict, cluster: bool, allow_data_loss: bool) -> Result<(), OpenError> {
    let field = |name| info.get::<String>(name).unwrap_or_default();
    let (version, policy) = (field("redis_version"), field("maxmemory_policy"));
    let unfit = |why: &str| Err(OpenError::Unfit(why.into()));
    if version.split('.').next().and_then(|major| major.parse().ok()) < Some(OLDEST_VERSION) {
        unfit(&format!(
            "it is version {version}, and the hub needs Redis {OLDEST_VERSION} or later, or Valkey"
        ))
    } else if field("redis_mode") == "sentinel" || field("server_mode") == "sentinel" {
        unfit("it is a sentinel; write the URL as redis+sentinel://HOST:PORT/SERVICE")
    } else if field("cluster_enabled") == "1" && !cluster {
        unfit("it is part of a cluster; write the URL as redis+cluster://HOST:PORT")
    } else if field("role") != "master" {
        unfit("it is a replica; give the primary's address")
    } else if field("aof_enabled") != "1" && !allow_data_loss {
        Err(OpenError::Lossy { harm: "lose events when it restarts".into(), setting: "appendonly yes" })
    } else if policy != "noeviction" && !allow_data_loss {
        Err(OpenError::Lossy {
            harm: format!("evict events under `{policy}`"),
            setting: "maxmemory-policy noeviction",
        })
    } else {
        Ok(())
    }
}

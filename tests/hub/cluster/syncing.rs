//! A Redis that may answer before it has synced is used, with a warning.

use std::fs;

use super::topology::Sharded;
use crate::support::{Hub, Setup, fixtures::assert_mentions};

#[tokio::test]
async fn each_setting_that_skips_a_sync_is_named_whichever_shard_has_it() {
    let (redis, log) = (Sharded::start(None).await, tempfile::NamedTempFile::new().unwrap());
    let lax = [("appendfsync", "everysec"), ("no-appendfsync-on-rewrite", "yes")];
    for (shard, (name, value)) in redis.shards.iter().zip(lax) {
        shard.run(&["CONFIG", "SET", name, value]).await;
    }
    let _node = Hub::start_with(Setup::flags(&["--redis", &redis.url()]).log_to(log.path())).await;
    for (name, value) in lax {
        assert_mentions(&fs::read_to_string(log.path()).unwrap(), &format!("`{name} {value}`"));
    }
}

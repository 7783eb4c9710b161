//! Moving a hub into and out of Sentinel and Cluster, with no more rights than the manual lists.

use super::{
    node,
    secured::admit_only_the_hub_s_user,
    topology::{Replicated, SERVICE, Sharded},
};
use crate::{
    backup::{Archive, moving::Belongings},
    support::{Hub, Setup},
};

async fn assert_moves_in_and_out(url: &str) {
    let first = Hub::start_with(Setup::flags(&["--no-rate-limits"]).embedded()).await;
    let belongings = Belongings::at(&first).await;
    Archive::of(&first).await.restore(&format!("--redis={url}")).output().await;
    let shared = node(url, &[]).await;
    belongings.assert_moved(&first, &shared).await;

    let directory = tempfile::tempdir().unwrap();
    let data = format!("--data={}", directory.path().display());
    Archive::of(&shared).await.restore(&data).output().await;
    let last = Hub::start_with(Setup::flags(&[&data, "--no-rate-limits"]).embedded()).await;
    belongings.assert_moved(&shared, &last).await;
}

#[tokio::test]
async fn a_hub_moves_through_sentinel() {
    let redis = Replicated::start(None).await;
    admit_only_the_hub_s_user(&redis.primary).await;
    assert_moves_in_and_out(&format!("redis+sentinel://hub:hush@{}/{SERVICE}/3", redis.sentinel.address()))
        .await;
}

#[tokio::test]
async fn a_hub_moves_through_a_cluster_with_receipts_on_every_shard() {
    let redis = Sharded::start(None).await;
    for shard in &redis.shards {
        admit_only_the_hub_s_user(shard).await;
    }
    assert_moves_in_and_out(&format!("redis+cluster://hub:hush@{}", redis.shards[0].address())).await;
    for shard in &redis.shards {
        assert!(!shard.ask::<Vec<String>>(&["KEYS", "*:receipt:*"]).await.is_empty());
    }
}

//! An event that has changed in Redis is never served.

use super::node;
use crate::support::{
    RedisServer,
    fixtures::{NEWS, assert_mentions, publish},
};

#[tokio::test]
async fn an_event_with_one_flipped_bit_is_refused_by_its_cursor_and_writes_go_on() {
    let redis = RedisServer::start(&[]);
    let node = node(&redis.url(), &[]).await;
    let (cursor, records) = (publish(&node, "pay 100").await, format!("tidewire:{{{NEWS}}}:records"));
    publish(&node, "next").await;
    let stored: String = redis.ask(&["HGET", &records, "1"]).await;
    redis.run(&["HSET", &records, "1", &stored.replace("pay 100", "pay 900")]).await;

    let history = node.admin().get(&format!("/history?stream={NEWS}")).await;
    assert_eq!(history.refusal(), (503, "store_damaged"));
    assert_mentions(&history.text, &cursor);
    publish(&node, "after").await;
}

//! What the tests, the simulation and the fault runs share: one follower, one audit, a fuzzer and a real Redis.

pub mod audit;
pub mod feed;
pub mod fuzz;
mod redis_control;
mod redis_server;
pub mod trail;

use std::time::Duration;

pub use redis_server::RedisServer;

/// Fails a test that would otherwise hang. It is far too long to be a claim about speed.
pub async fn soon<T>(step: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), step).await.expect("this step never finished")
}

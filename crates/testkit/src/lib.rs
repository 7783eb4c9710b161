//! What the tests of several crates share.

pub mod fuzz;
mod redis_control;
mod redis_server;

use std::time::Duration;

pub use redis_server::RedisServer;

/// Fails a test that would otherwise hang. It is far too long to be a claim about speed.
pub async fn soon<T>(step: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), step).await.expect("this step never finished")
}

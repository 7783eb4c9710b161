//! The program's allocator. It keeps objects of one size together, so a round over thousands of connections misses the
//! cache less.

use std::{convert::Infallible, time::Duration};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const RELEASE_EVERY: Duration = Duration::from_secs(5);

/// Returns freed memory to the system. The allocator does that only in the course of other work, so a hub that has gone
/// quiet would stay at its peak.
pub async fn keep_releasing() -> Infallible {
    loop {
        tokio::time::sleep(RELEASE_EVERY).await;
        mimalloc::collect(true);
    }
}

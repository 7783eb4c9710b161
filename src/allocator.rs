//! The program's allocator. It keeps objects of one size together, so a round over thousands of connections misses the
//! cache less.

use std::{ffi::c_long, time::Duration};

use mimalloc::sys::mi_option_arena_purge_min_size;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const RELEASE_EVERY: Duration = Duration::from_secs(5);
const SMALLEST_RELEASE_KIB: c_long = 64;

/// Returns freed memory to the system. The allocator does that only in the course of other work, so a hub that has gone
/// quiet would stay at its peak.
pub async fn keep_releasing() {
    // Left to itself it returns only whole huge pages, and keeps each one that has anything in use.
    mimalloc::option_set(mi_option_arena_purge_min_size, SMALLEST_RELEASE_KIB);
    loop {
        tokio::time::sleep(RELEASE_EVERY).await;
        mimalloc::collect(true);
    }
}

//! Keeps connections within the process's file descriptors, with room left for probes and the admin.
//!
//! A connection that serves a request or a stream is in its caller's share. One that only waits, for its first
//! request or its next, is nobody's yet, and is closed when its descriptor is needed.

use std::{
    cmp::Reverse,
    collections::HashMap,
    net::IpAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;
use slab::Slab;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::{
    Refusal,
    access::{Address, Budget, Capacity, Hold, Holder},
    limits::Limits,
};

/// Descriptors that are left to the store, its temporary files and the certificate.
const OTHER_FILES: usize = 128;
/// Connections that may only wait, however many descriptors there are. Each has buffers.
const MAX_WAITING: usize = 50_000;
/// Requests that a caller may have under way beside its streams.
const REQUESTS_PER_CALLER: usize = 1000;

pub struct Connections {
    /// How many may be open.
    capacity: usize,
    pub in_use: Arc<Budget>,
    /// Those that still speak HTTP, and how many of them are waiting.
    http: Mutex<Slab<Arc<State>>>,
    waiting: AtomicUsize,
}

struct State {
    ip: IpAddr,
    activity: Mutex<Activity>,
    evicted: CancellationToken,
}

enum Activity {
    Waiting { since: Instant },
    Serving(Hold),
}

/// One connection, until it closes or a stream takes it over.
pub struct HttpConnection {
    all: Arc<Connections>,
    key: usize,
    state: Arc<State>,
}

impl Connections {
    pub fn new(limits: &Limits, descriptors: usize) -> Arc<Self> {
        let capacity = descriptors - OTHER_FILES.min(descriptors / 2);
        let streams = limits.max_anonymous_connections.max(limits.max_member_connections);
        // The last eighth is for connections that wait, and for `/ready`, which is in nobody's share.
        let in_use = Budget::new(Capacity {
            of: "open connections",
            total: capacity / 4 * 3,
            reserve: capacity / 8,
            per_caller: streams.max(limits.max_token_connections).get() as usize + REQUESTS_PER_CALLER,
            code: "too_many_connections",
            ..Capacity::UNLIMITED
        });
        Arc::new(Self { capacity, in_use, http: Mutex::default(), waiting: AtomicUsize::new(0) })
    }

    pub fn add(self: &Arc<Self>, ip: IpAddr) -> Arc<HttpConnection> {
        let activity = Mutex::new(Activity::Waiting { since: Instant::now() });
        let state = Arc::new(State { ip, activity, evicted: CancellationToken::new() });
        self.waiting.fetch_add(1, Relaxed);
        Arc::new(HttpConnection { all: self.clone(), key: self.http.lock().insert(state.clone()), state })
    }

    pub fn have_room(&self, open: usize) -> bool {
        open < self.capacity && self.waiting.load(Relaxed) < MAX_WAITING
    }

    /// Closes some that are waiting: the oldest of the address that has the most.
    pub fn evict(&self) {
        let (mut waiting, mut by_address) = (Vec::new(), HashMap::<Address, usize>::new());
        for (_, state) in self.http.lock().iter() {
            if let Activity::Waiting { since } = *state.activity.lock() {
                *by_address.entry(state.ip.into()).or_default() += 1;
                waiting.push((state.clone(), since));
            }
        }
        waiting.sort_by_cached_key(|(state, since)| (Reverse(by_address[&state.ip.into()]), *since));
        for (state, _) in &waiting[..waiting.len().div_ceil(4)] {
            state.evicted.cancel();
        }
    }
}

impl HttpConnection {
    pub fn ip(&self) -> IpAddr {
        self.state.ip
    }

    pub fn evicted(&self) -> CancellationToken {
        self.state.evicted.clone()
    }

    /// Puts it in the share of the caller whose request it now serves.
    pub fn serve(&self, holder: Holder) -> Result<(), Refusal> {
        self.set(Activity::Serving(self.all.in_use.take(holder, 1)?));
        Ok(())
    }

    pub fn holder(&self) -> Option<Holder> {
        match &*self.state.activity.lock() {
            Activity::Serving(hold) => hold.holder(),
            Activity::Waiting { .. } => None,
        }
    }

    /// Its request is over. Returns its place in the caller's share, for a stream to keep.
    pub fn finish(&self) -> Hold {
        self.set(Activity::Waiting { since: Instant::now() })
    }

    fn set(&self, activity: Activity) -> Hold {
        if matches!(activity, Activity::Waiting { .. }) {
            self.all.waiting.fetch_add(1, Relaxed);
        }
        match std::mem::replace(&mut *self.state.activity.lock(), activity) {
            Activity::Serving(hold) => hold,
            Activity::Waiting { .. } => {
                self.all.waiting.fetch_sub(1, Relaxed);
                Hold::default()
            }
        }
    }
}

impl Drop for HttpConnection {
    fn drop(&mut self) {
        self.set(Activity::Serving(Hold::default()));
        self.all.http.lock().remove(self.key);
    }
}

//! A small pool of connections to the index, on which reads run off the async threads.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::{
    index::Index,
    view::{Shared, View},
};
use crate::{LogError, Result};

pub struct Readers {
    shared: Arc<Shared>,
    idle: Arc<Mutex<Vec<Index>>>,
    permits: Arc<Semaphore>,
}

impl Readers {
    pub fn open(
        shared: &Arc<Shared>,
        index: &Path,
        count: usize,
        skips_damage: bool,
    ) -> rusqlite::Result<Self> {
        let connect = |_| Index::connect(index).map(|index| Index { skips_damage, ..index });
        let idle = Mutex::new((0..count).map(connect).collect::<Result<_, _>>()?);
        Ok(Self { shared: shared.clone(), idle: idle.into(), permits: Semaphore::new(count).into() })
    }

    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&mut View) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let permit = self.permits.clone().acquire_owned().await.expect("never closed");
        let (shared, idle) = (self.shared.clone(), self.idle.clone());
        let job = tokio::task::spawn_blocking(move || {
            let index = idle.lock().pop().expect("one connection per permit");
            let guarded = AssertUnwindSafe(|| read(&mut View::new(&shared, &index)));
            let found = index.reading(|| catch_unwind(guarded));
            idle.lock().push(index);
            drop(permit);
            found.map_err(unavailable)?.map_err(|_panic| unavailable("a read panicked"))?
        });
        job.await.map_err(unavailable)?
    }
}

fn unavailable(error: impl ToString) -> LogError {
    LogError::Unavailable(error.to_string())
}

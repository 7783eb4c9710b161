//! A thread with a queue.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::mpsc,
    thread::{self, JoinHandle},
};

use super::failure::Stop;

/// Dropping it closes the queue, and waits for the thread to end.
pub struct Thread<T>(Option<(mpsc::Sender<T>, JoinHandle<()>)>);

impl<T: Send + 'static> Thread<T> {
    /// The store cannot go on without any of its threads, so a panic in one calls `stop`.
    pub fn start(name: &str, stop: Stop, run: impl FnOnce(mpsc::Receiver<T>) + Send + 'static) -> Self {
        let (sender, queue) = mpsc::channel();
        let guarded = move || catch_unwind(AssertUnwindSafe(|| run(queue))).unwrap_or_else(|_panic| stop());
        let thread = thread::Builder::new()
            .name(name.into())
            .spawn(guarded)
            .expect("a starting hub can make a thread");
        Self(Some((sender, thread)))
    }

    pub fn send(&self, message: T) {
        let (sender, _) = self.0.as_ref().expect("set until dropped");
        sender.send(message).unwrap_or_else(|_| unreachable!("the thread runs until its queue is closed"));
    }
}

impl<T> Drop for Thread<T> {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.0.take() {
            drop(sender);
            thread.join().ok();
        }
    }
}

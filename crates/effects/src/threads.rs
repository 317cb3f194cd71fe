//! Work that blocks.

use futures::future::BoxFuture;

/// Runs blocking work away from the actors. A simulation runs it in place instead, which keeps the order of events fixed.
pub trait Threads: Send + Sync {
    /// Runs `work` to its end, even if the future is dropped.
    fn run(&self, work: Box<dyn FnOnce() + Send>) -> BoxFuture<'static, ()>;
}

impl dyn Threads {
    /// Runs `work` and returns its result.
    ///
    /// # Panics
    ///
    /// If `work` does, so that the caller's supervisor learns of it.
    pub async fn compute<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        let (sender, receiver) = tokio::sync::oneshot::channel();
        self.run(Box::new(move || drop(sender.send(work())))).await;
        receiver.await.expect("blocking work panicked")
    }
}

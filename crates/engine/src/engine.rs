//! The handle, and an engine's life.

use std::rc::Rc;
use std::sync::Arc;

use careen_logs::{Hub, Reader};
use careen_runtime::{Environment, StoreHandle};
use careen_state::{Action, State};
use futures::FutureExt;
use futures::channel::{mpsc, oneshot};

use crate::system::{Job, Thread};
use crate::{Builder, Error};

/// A running engine. Clones share it, and dropping the last one stops it and waits until no child is left.
#[derive(Clone)]
pub struct Engine {
    pub(crate) store: StoreHandle,
    pub(crate) logs: Hub,
    pub(crate) jobs: mpsc::UnboundedSender<Job>,
    pub(crate) _thread: Option<Arc<Thread>>,
}

impl Engine {
    /// Starts setting an engine up.
    pub fn builder() -> Builder {
        Builder::new()
    }

    /// The log. Its readers start at the first line, and end once the engine has stopped.
    pub fn logs(&self) -> &Hub {
        &self.logs
    }

    /// Waits until a run that was set up with [`Builder::ci`] has succeeded or failed.
    pub async fn outcome(&self) -> Result<(), Error> {
        let outcome = |state: &State| match state.outcome() {
            Some(outcome) => Some(outcome.clone().map_err(Error::Failed)),
            None => state.is_stopping().then_some(Err(Error::Stopped)),
        };
        self.until(outcome).await?
    }

    /// Starts to stop everything, each resource before those that it depends on. What is in a cluster stays there.
    pub fn stop(&self) {
        self.store.dispatch(Action::Stop);
    }

    /// Kills every child at once.
    pub fn kill(&self) {
        self.store.dispatch(Action::Kill);
    }

    /// Waits until someone has asked the engine to stop.
    pub async fn stopping(&self) {
        let _ = self.until(|state| state.is_stopping().then_some(())).await;
    }

    /// The same, and returns a reader of what is logged from that moment on.
    pub async fn log_from_stop(&self) -> Result<Reader, Error> {
        let logs = self.logs.clone();
        self.until(move |state| state.is_stopping().then(|| logs.recent_reader(0))).await
    }

    /// Waits until the engine has stopped, and every child is gone.
    pub async fn stopped(&self) {
        let _ = self.until(|state| state.has_stopped().then_some(())).await;
        self.logs.close();
    }

    /// Stops the engine, and waits until every child is gone.
    pub async fn shutdown(&self) {
        // The wait comes first, since an engine may end, and answer no more, as soon as it is told to stop.
        futures::future::join(self.stopped(), async { self.stop() }).await;
    }

    /// Shows `observer` the store after each of its turns, on the actors' thread. Those types may change.
    #[doc(hidden)]
    pub fn observe(&self, observer: careen_runtime::Observer) {
        self.store.observe(observer);
    }

    /// For a process that ends with its engine: the system frees the state faster than the engine would.
    #[doc(hidden)]
    pub fn leak_state(&self) {
        self.store.leak();
    }

    /// Waits until `find`, which is called after each turn and so has to be quick, finds something.
    pub(crate) async fn until<T: Send + 'static>(
        &self,
        mut find: impl FnMut(&State) -> Option<T> + Send + 'static,
    ) -> Result<T, Error> {
        let (sender, found) = oneshot::channel();
        let mut sender = Some(sender);
        self.store.observe(Box::new(move |state, _| {
            if let Some(value) = find(state) {
                drop(sender.take().map(|sender| sender.send(value)));
            }
            sender.as_ref().is_some_and(|sender| !sender.is_canceled())
        }));
        found.await.map_err(|_| Error::Stopped)
    }

    pub(crate) async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&State) -> T + Send + 'static,
    ) -> Result<T, Error> {
        self.transact(|_| (Vec::new(), ()), |state, ()| read(state)).await
    }

    /// Reduces the actions that `decide` returns, and reads the result before anything else happens.
    pub(crate) async fn transact<D: Send + 'static, T: Send + 'static>(
        &self,
        decide: impl FnOnce(&State) -> (Vec<Action>, D) + Send + 'static,
        then: impl FnOnce(&State, D) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let (sender, answer) = oneshot::channel();
        self.store.transact(Box::new(move |state| {
            let (actions, decision) = decide(state);
            (actions, Box::new(move |state| drop(sender.send(then(state, decision)))))
        }));
        answer.await.map_err(|_| Error::Stopped)
    }

    pub(crate) async fn job<T: Send + 'static>(
        &self,
        work: impl AsyncFnOnce(Rc<Environment>) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let (sender, answer) = oneshot::channel();
        let job: Job = Box::new(|env| work(env).map(|value| drop(sender.send(value))).boxed_local());
        drop(self.jobs.unbounded_send(job));
        answer.await.map_err(|_| Error::Stopped)
    }
}

//! Workers that do one thing once.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use careen_state::{Grant, RunId};
use futures::FutureExt;
use futures::future::LocalBoxFuture;

use crate::{Context, Controller, Failure, Notice, Worker, WorkerContext};

/// A future as a worker. Clones are the same task, so it runs once however often it is kept.
pub struct Task<T>(Rc<Cell<Option<Work<T>>>>);

type Work<T> = LocalBoxFuture<'static, Result<T, String>>;

impl<T: Send + 'static> Task<T> {
    /// A task that starts when it is first kept.
    pub fn new(work: impl Future<Output = Result<T, String>> + 'static) -> Self {
        Self(Rc::new(Cell::new(Some(work.boxed_local()))))
    }

    /// Declares it under `key`, and says how its result becomes an event. A panic is an error.
    pub fn keep<C: Controller>(&self, cx: &mut Context<C>, key: &str, event: fn(Result<T, String>) -> C::Event) {
        cx.keep(key, Self(Rc::clone(&self.0)), move |notice| match notice {
            Notice::Report(value) => event(Ok(value)),
            Notice::Failed(error) => event(Err(error)),
        });
    }
}

impl<T> PartialEq for Task<T> {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl<T: Send + 'static> Worker for Task<T> {
    type Report = T;
    type Memory = ();

    async fn run(&self, (): &mut (), cx: &WorkerContext<T>) -> Result<(), Failure> {
        if let Some(work) = self.0.take() {
            cx.report(work.await?);
        }
        Ok(())
    }
}

/// Carries out the steps that the scheduler grants an object, as a task each.
pub struct Step<T>(Option<(RunId, Task<T>)>);

impl<T> Default for Step<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Send + 'static> Step<T> {
    /// Keeps the granted step going, with the task that `start` makes when the grant is new. Tells whether there is one.
    pub fn drive<C: Controller>(
        &mut self,
        cx: &mut Context<C>,
        event: fn(Result<T, String>) -> C::Event,
        start: impl FnOnce(Arc<Grant>, &mut Context<C>) -> Task<T>,
    ) -> bool {
        let grant = cx.grant();
        self.0.take_if(|(run, _)| grant.as_ref().is_none_or(|grant| grant.run != *run));
        let Some(grant) = grant else { return false };
        self.0.get_or_insert_with(|| (grant.run, start(grant, cx))).1.keep(cx, "step", event);
        true
    }

    /// Tells the scheduler how the step ended.
    pub fn finish<C: Controller>(&mut self, cx: &mut Context<C>, result: Result<(), String>) {
        if let Some((run, _)) = self.0.take() {
            cx.finish(run, result);
        }
    }
}

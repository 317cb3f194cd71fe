//! Workers that do one thing once.

use std::any::Any;
use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use careen_logs::Level;
use careen_state::{Grant, RunId};
use futures::FutureExt;
use futures::future::LocalBoxFuture;

use crate::{Console, Context, Controller, Failure, Notice, Worker, WorkerContext};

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

impl Task<()> {
    /// Ends after a while.
    pub fn timer(wait: Duration) -> Self {
        Self::new(async move {
            tokio::time::sleep(wait).await;
            Ok(())
        })
    }
}

/// Carries out an object's work as one task at a time: when the scheduler grants it or, for an object that belongs to
/// no resource, when its inputs change.
pub struct Step<T> {
    current: Option<(Option<RunId>, Task<T>)>,
    inputs: Option<Box<dyn Any>>,
}

impl<T> Default for Step<T> {
    fn default() -> Self {
        Self { current: None, inputs: None }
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
        self.current.take_if(|(run, _)| *run != grant.as_ref().map(|grant| grant.run));
        let Some(grant) = grant else { return false };
        self.current.get_or_insert_with(|| (Some(grant.run), start(grant, cx))).1.keep(cx, "step", event);
        true
    }

    /// Keeps a task going that `start` makes anew whenever `inputs` differ from the last.
    pub fn follow<C: Controller, I: PartialEq + 'static>(
        &mut self,
        cx: &mut Context<C>,
        inputs: I,
        event: fn(Result<T, String>) -> C::Event,
        start: impl FnOnce(Console, &mut Context<C>) -> Task<T>,
    ) {
        if self.inputs.as_ref().and_then(|last| last.downcast_ref()) != Some(&inputs) {
            self.inputs = Some(Box::new(inputs));
            self.current = Some((None, start(cx.env().console(cx.span()), cx)));
        }
        self.current.iter().for_each(|(_, task)| task.keep(cx, "step", event));
    }

    /// Tells the scheduler how the step ended, or the user if it failed and nobody had scheduled it.
    pub fn finish<C: Controller>(&mut self, cx: &mut Context<C>, result: Result<(), String>) {
        match (self.current.take(), result) {
            (Some((Some(run), _)), result) => cx.finish(run, result),
            (_, Err(error)) => cx.log(Level::Error, &error),
            (_, Ok(())) => {}
        }
    }
}

//! Session: the store decides when a run is over, and this wakes it when one of its time limits is up.

use careen_api::{Session, SessionSpec};
use careen_runtime::{Context, Controller, Failure, Worker, WorkerContext};
use careen_state::{Action, State};
use tokio::time::{Instant, sleep_until};

#[derive(Default)]
pub struct SessionController;

impl Controller for SessionController {
    type Spec = SessionSpec;
    type Event = ();

    fn reconcile(&mut self, session: &Session, cx: &mut Context<Self>) {
        if let Some(time) = cx.read(session.key(), State::next_alarm).and_then(|alarm| cx.epoch().checked_add(alarm)) {
            cx.keep("alarm", Alarm(time), drop);
        }
    }

    fn handle(&mut self, (): (), cx: &mut Context<Self>) {
        cx.dispatch(Action::Tick);
    }
}

#[derive(PartialEq)]
struct Alarm(Instant);

impl Worker for Alarm {
    type Report = ();
    type Memory = ();

    async fn run(&self, (): &mut (), cx: &WorkerContext<()>) -> Result<(), Failure> {
        sleep_until(self.0).await;
        cx.report(());
        Ok(())
    }
}

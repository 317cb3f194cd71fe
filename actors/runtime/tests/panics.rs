//! Workers and controllers that panic are started again.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use careen_api::{Cmd, CmdSpec};
use careen_logs::{Hub, Level, Retention};
use careen_runtime::*;
use careen_sim::World;
use careen_state::Action;
use tokio::time::{Instant, sleep};

/// What has happened, each with its second.
type Diary = RefCell<Vec<(u64, String)>>;

fn note(env: &Environment, epoch: Instant, event: &str) -> usize {
    let diary = env.service::<Diary>();
    diary.borrow_mut().push((epoch.elapsed().as_secs_f64().round() as u64, event.to_owned()));
    diary.borrow().iter().filter(|(_, other)| other == event).count()
}

/// Panics on its first two attempts, and then reports and takes 3 s to stop.
#[derive(PartialEq)]
struct Shaky(Instant);

impl Worker for Shaky {
    type Report = ();
    type Memory = ();

    const STOPS_ITSELF: bool = true;

    fn backoff(&self) -> Option<Backoff> {
        Some(Backoff::from_millis(1000, 60_000))
    }

    async fn run(&self, (): &mut (), cx: &WorkerContext<()>) -> Result<(), Failure> {
        assert!(note(&cx.env, self.0, "attempt") > 2, "worker trouble");
        cx.report(());
        cx.stopping().await;
        sleep(Duration::from_secs(3)).await;
        note(&cx.env, self.0, "stopped");
        Ok(())
    }
}

/// Panics on the first report.
#[derive(Default)]
struct Nervous;

impl Controller for Nervous {
    type Spec = CmdSpec;
    type Event = Notice<()>;

    fn reconcile(&mut self, _: &Cmd, cx: &mut Context<Self>) {
        cx.keep("shaky", Shaky(cx.epoch()), |notice| notice);
    }

    fn handle(&mut self, notice: Notice<()>, cx: &mut Context<Self>) {
        match notice {
            Notice::Failed(cause) => drop(note(cx.env(), cx.epoch(), &cause)),
            Notice::Report(()) => assert!(note(cx.env(), cx.epoch(), "report") > 1, "controller trouble"),
        }
    }
}

#[test]
fn a_worker_is_retried_with_backoff_and_a_controller_once_its_workers_have_stopped() {
    let diary = actix::System::with_tokio_rt(|| World::runtime().unwrap()).block_on(async {
        let logs = Hub::new(Retention::default(), Level::Info, Default::default);
        let env = Rc::new(Environment::new(World::new(1).effects(), logs, Settings::default()));
        let mut registry = Registry::default();
        registry.add::<Nervous>();
        StoreHandle::start(Rc::clone(&env), registry).dispatch(Action::Apply(Cmd::new("a", CmdSpec::default()).into()));
        sleep(Duration::from_secs(60)).await;
        env.service::<Diary>().take()
    });
    let failure = "internal error: worker trouble";
    let expected = [
        (0, "attempt"),
        (0, failure),
        (1, "attempt"),
        (1, failure),
        (3, "attempt"),
        (3, "report"),
        (6, "stopped"),
        (6, "attempt"),
        (6, "report"),
    ];
    assert_eq!(diary, expected.map(|(second, event)| (second, event.to_owned())));
}

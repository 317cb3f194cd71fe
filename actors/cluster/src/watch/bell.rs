//! How a controller hears of news in a namespace.

use std::cell::Cell;
use std::rc::{Rc, Weak};

use careen_runtime::{Context, Controller, Failure, Worker, WorkerContext};
use tokio::sync::Notify;

/// A worker that reports when it is rung, which brings its controller a reconcile. No ring is lost.
#[derive(Clone, Default)]
pub(crate) struct Bell(Rc<Inner>);

#[derive(Default)]
struct Inner {
    rung: Notify,
    reconciles: Cell<u64>,
}

/// A way to ring a bell, which does not keep that alive.
pub(super) struct Cord {
    bell: Weak<Inner>,
    reconcile: u64,
}

impl Bell {
    /// Begins a reconcile, which has to say anew what it wants to hear of.
    pub fn keep<C: Controller>(&self, cx: &mut Context<C>, event: fn() -> C::Event) {
        self.0.reconciles.update(|count| count + 1);
        cx.keep("news", self.clone(), move |_| event());
    }

    /// Leaves one cord among `cords`.
    pub(super) fn attach(&self, cords: &mut Vec<Cord>) {
        match cords.iter_mut().find(|cord| cord.bell.as_ptr() == Rc::as_ptr(&self.0)) {
            Some(cord) => *cord = self.cord(),
            None => cords.push(self.cord()),
        }
    }

    pub(super) fn cord(&self) -> Cord {
        Cord { bell: Rc::downgrade(&self.0), reconcile: self.0.reconciles.get() }
    }
}

impl Cord {
    pub fn ring(&self) {
        self.bell.upgrade().inspect(|bell| bell.rung.notify_one());
    }

    /// Whether its controller still exists.
    pub fn is_attached(&self) -> bool {
        self.bell.strong_count() > 0
    }

    /// Whether it is from its controller's last reconcile.
    pub fn is_current(&self) -> bool {
        self.bell.upgrade().is_some_and(|bell| bell.reconciles.get() == self.reconcile)
    }
}

impl PartialEq for Bell {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl Worker for Bell {
    type Report = ();
    type Memory = ();

    async fn run(&self, (): &mut (), cx: &WorkerContext<()>) -> Result<(), Failure> {
        loop {
            self.0.rung.notified().await;
            cx.report(());
        }
    }
}

//! Watches that all resources share: one for each namespace and kind, however many resources read it.
//!
//! A controller asks for a [`Namespace`], reads it during its reconcile, and leaves its [`Bell`] on the [`Topic`]s that
//! it read. The Cluster's actor runs the [`Watch`] workers that have been asked for.

mod namespace;
mod owners;
mod worker;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use careen_effects::kubernetes::Watched;
use careen_runtime::{Failure, Worker, WorkerContext};
use tokio::sync::Notify;

pub(crate) use self::namespace::{JobState, Namespace, SeenPod, Topic};
pub(crate) use self::owners::{Link, Owners};
pub(crate) use self::worker::Watch;

/// An engine's watches, by the name of their Cluster.
#[derive(Default)]
pub(crate) struct Watches(RefCell<BTreeMap<String, Demand>>);

#[derive(Default)]
struct Demand {
    namespaces: BTreeMap<String, (Namespace, BTreeSet<Watched>)>,
    cluster: Option<Bell>,
}

impl Watches {
    /// A namespace, in which `kinds` are watched from now on.
    pub fn namespace(&self, cluster: &str, name: &str, kinds: &[Watched]) -> Namespace {
        let mut clusters = self.0.borrow_mut();
        let demand = clusters.entry(careen_api::names::cluster(cluster).to_owned()).or_default();
        let (namespace, watched) =
            demand.namespaces.entry(name.to_owned()).or_insert_with(|| (Namespace::new(name), BTreeSet::new()));
        if kinds.iter().any(|kind| !watched.contains(kind)) {
            watched.extend(kinds);
            demand.cluster.iter().for_each(Bell::ring);
        }
        namespace.clone()
    }

    /// What has been asked of a cluster. `bell` rings when more is.
    pub fn demand(&self, cluster: &str, bell: &Bell) -> Vec<(Namespace, Watched)> {
        let mut clusters = self.0.borrow_mut();
        let demand = clusters.entry(cluster.to_owned()).or_default();
        demand.cluster = Some(bell.clone());
        demand
            .namespaces
            .values()
            .flat_map(|(namespace, kinds)| kinds.iter().map(|&kind| (namespace.clone(), kind)))
            .collect()
    }

    /// Drops all that was seen of a cluster.
    pub fn forget(&self, cluster: &str) {
        self.0.borrow_mut().remove(cluster);
    }
}

/// A worker that reports when it is rung, which brings its controller a reconcile. No ring is lost.
#[derive(Clone, Default)]
pub(crate) struct Bell(Rc<Notify>);

impl Bell {
    fn ring(&self) {
        self.0.notify_one();
    }

    /// Whether its controller is gone, so that only the caller still has it.
    fn is_abandoned(&self) -> bool {
        Rc::strong_count(&self.0) == 1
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
            self.0.notified().await;
            cx.report(());
        }
    }
}

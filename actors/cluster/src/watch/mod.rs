//! Watches that all resources share: one for each namespace and kind, however many resources read it.
//!
//! A controller asks for a [`Namespace`], reads it during its reconcile, and leaves its [`Bell`] on the [`Topic`]s that
//! it read. The Cluster's actor runs the [`Watch`] workers that have been asked for.

mod bell;
mod namespace;
mod owners;
mod worker;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use careen_effects::kubernetes::Watched;
use careen_runtime::{Backoff, Failure, Worker, WorkerContext};

pub(crate) use self::bell::Bell;
use self::bell::Cord;
pub(crate) use self::namespace::{JobState, Namespace, SeenPod, Topic};
pub(crate) use self::owners::{Link, Owners};
pub(crate) use self::worker::Watch;

const TIDY_PERIOD: Duration = Duration::from_secs(60);

/// An engine's watches, by the name of their Cluster.
#[derive(Default)]
pub(crate) struct Watches(RefCell<BTreeMap<String, Demand>>);

#[derive(Default)]
struct Demand {
    namespaces: BTreeMap<String, Wanted>,
    cluster: Option<Cord>,
}

struct Wanted {
    namespace: Namespace,
    kinds: BTreeSet<Watched>,
    users: Vec<Cord>,
}

impl Watches {
    /// A namespace, in which `kinds` are watched for as long as the controller of `user` exists.
    pub fn namespace(&self, cluster: &str, name: &str, kinds: &[Watched], user: &Bell) -> Namespace {
        let mut clusters = self.0.borrow_mut();
        let demand = clusters.entry(careen_api::names::cluster(cluster).to_owned()).or_default();
        let new = || Wanted { namespace: Namespace::new(name), kinds: BTreeSet::new(), users: Vec::new() };
        let wanted = demand.namespaces.entry(name.to_owned()).or_insert_with(new);
        user.attach(&mut wanted.users);
        if kinds.iter().any(|kind| !wanted.kinds.contains(kind)) {
            wanted.kinds.extend(kinds);
            demand.cluster.iter().for_each(Cord::ring);
        }
        wanted.namespace.clone()
    }

    /// What has been asked of a cluster. `bell` rings when more is.
    pub fn demand(&self, cluster: &str, bell: &Bell) -> Vec<(Namespace, Watched)> {
        let mut clusters = self.0.borrow_mut();
        let demand = clusters.entry(cluster.to_owned()).or_default();
        demand.cluster = Some(bell.cord());
        let namespaces = demand.namespaces.values();
        namespaces.flat_map(|wanted| wanted.kinds.iter().map(|&kind| (wanted.namespace.clone(), kind))).collect()
    }

    /// Drops all that was seen of a cluster.
    pub fn forget(&self, cluster: &str) {
        self.0.borrow_mut().remove(cluster);
    }
}

/// The worker that drops what nobody needs any more of the Cluster with this name. It reports when the demand may be less.
#[derive(PartialEq)]
pub(crate) struct Tidy(pub String);

impl Worker for Tidy {
    type Report = ();
    type Memory = ();

    fn backoff(&self) -> Option<Backoff> {
        Some(Backoff::from_millis(100, 5000))
    }

    async fn run(&self, (): &mut (), cx: &WorkerContext<()>) -> Result<(), Failure> {
        loop {
            tokio::time::sleep(TIDY_PERIOD).await;
            if let Some(demand) = cx.env.service::<Watches>().0.borrow_mut().get_mut(&self.0) {
                demand.namespaces.retain(|_, wanted| {
                    wanted.namespace.tidy();
                    wanted.users.retain(Cord::is_attached);
                    !wanted.users.is_empty()
                });
            }
            cx.report(());
        }
    }
}

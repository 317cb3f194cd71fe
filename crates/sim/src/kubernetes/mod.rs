//! A cluster of one node, with a local registry. There is none until [`World::start_cluster`].
//!
//! Deployments, Jobs and Pods run; other kinds are only stored. A container's `command` runs in the toy
//! [`shell`](crate::shell), and one without any runs for ever. Every port of a running pod answers with the pod's name
//! on a line, and then echoes.

mod client;
mod pods;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use careen_api::KubernetesClusterConnection;
use careen_effects::clock::Clock;
use careen_effects::kubernetes::{Client, Connector, Context, Error, ObjectRef, WatchEvent};
use careen_formats::kubernetes::Object;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::World;

#[derive(Default)]
pub struct Cluster {
    is_configured: bool,
    is_up: bool,
    skew: SignedDuration,
    objects: BTreeMap<ObjectRef, Object>,
    history: Vec<WatchEvent>,
    /// The lines of each run, by the uid of the pod and the name of the container.
    logs: BTreeMap<(String, String), Vec<pods::Run>>,
    /// How many clients have been made, and how many of the first of them hear nothing.
    clients: u64,
    silenced: u64,
    /// Goes up whenever all open connections break.
    resets: u64,
    watches: usize,
    changed: Arc<Notify>,
}

impl World {
    /// Starts the cluster, or starts it again.
    pub fn start_cluster(&self) {
        self.note("the cluster starts");
        self.change_cluster(|cluster| (cluster.is_configured, cluster.is_up) = (true, true));
        let hosting = json!({"localRegistryHosting.v1": "host: localhost:5000"});
        self.store(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "local-registry-hosting", "namespace": "kube-public"}, "data": hosting}));
    }

    /// Stops the cluster's API. Its pods run on.
    pub fn stop_cluster(&self) {
        self.note("the cluster stops");
        self.change_cluster(|cluster| {
            (cluster.is_configured, cluster.is_up, cluster.resets) = (true, false, cluster.resets + 1)
        });
    }

    /// Breaks every open connection to the cluster.
    pub fn reset_cluster_link(&self) {
        self.note("the link to the cluster is reset");
        self.change_cluster(|cluster| cluster.resets += 1);
    }

    /// Makes the clients that exist hear nothing more, as after a laptop's sleep.
    pub fn silence_cluster_link(&self) {
        self.note("the link to the cluster goes silent");
        self.change_cluster(|cluster| cluster.silenced = cluster.clients);
    }

    /// Sets how far the cluster's clock is ahead.
    pub fn skew_cluster_clock(&self, by: SignedDuration) {
        self.change_cluster(|cluster| cluster.skew = by);
    }

    /// The cluster's objects of a kind.
    pub fn cluster_objects(&self, kind: &str) -> Vec<Object> {
        self.lock().cluster.objects.values().filter(|object| object.kind() == kind).cloned().collect()
    }

    /// How many watches are open.
    pub fn cluster_watches(&self) -> usize {
        self.lock().cluster.watches
    }

    /// Deletes an object and all that it owns. A Deployment replaces its pod.
    pub fn delete_from_cluster(&self, reference: &ObjectRef) {
        let Some(gone) = self.change_cluster(|cluster| cluster.objects.remove(reference)) else { return };
        self.note(format_args!("delete {reference}"));
        self.change_cluster(|cluster| cluster.history.push(WatchEvent::Deleted(gone.clone())));
        self.owned_by(&gone).iter().for_each(|child| self.delete_from_cluster(&child.into()));
        self.replace_pod(&gone);
    }

    fn owned_by(&self, owner: &Object) -> Vec<Object> {
        let is_owned = |object: &&Object| object.text("/metadata/ownerReferences/0/uid") == owner.uid();
        self.lock().cluster.objects.values().filter(is_owned).cloned().collect()
    }

    fn find(&self, reference: &ObjectRef) -> Option<Object> {
        self.lock().cluster.objects.get(reference).cloned()
    }

    fn cluster_time(&self) -> Timestamp {
        let skew = self.lock().cluster.skew;
        self.now() + skew
    }

    /// Creates or replaces an object, which keeps its identity.
    fn store(&self, mut value: Value) -> Option<Object> {
        let reference = ObjectRef::from(&Object::new(value.clone()).ok()?);
        let now = format!("{:.0}", self.cluster_time());
        self.change_cluster(|cluster| {
            let fresh =
                json!({"metadata": {"uid": format!("uid-{}", cluster.history.len()), "creationTimestamp": now}});
            let old = cluster.objects.get(&reference).map_or(&fresh, Object::value);
            for field in ["uid", "creationTimestamp"] {
                value["metadata"][field] = old["metadata"][field].clone();
            }
            let object = Object::new(value).ok()?;
            cluster.objects.insert(reference, object.clone());
            cluster.history.push(WatchEvent::Changed(object.clone()));
            Some(object)
        })
    }

    fn change_cluster<T>(&self, change: impl FnOnce(&mut Cluster) -> T) -> T {
        let cluster = &mut self.lock().cluster;
        cluster.changed.notify_waiters();
        change(cluster)
    }

    /// Waits until `pick` finds something.
    async fn until_cluster<T>(&self, mut pick: impl FnMut(&Cluster) -> Option<T>) -> T {
        let changed = Arc::clone(&self.lock().cluster.changed);
        loop {
            let next = changed.notified();
            if let Some(found) = pick(&self.lock().cluster) {
                return found;
            }
            next.await;
        }
    }
}

#[async_trait]
impl Connector for World {
    fn context(&self, overrides: &KubernetesClusterConnection) -> Result<Context, Error> {
        if !self.lock().cluster.is_configured {
            return Err(Error("there is no cluster".to_owned()));
        }
        let namespace = if overrides.namespace.is_empty() { "default" } else { &overrides.namespace }.to_owned();
        Ok(Context {
            name: "kind-sim".into(),
            namespace,
            product: "kind".into(),
            is_local: true,
            config_path: "/kubeconfig".into(),
        })
    }

    async fn connect(&self, overrides: &KubernetesClusterConnection) -> Result<Arc<dyn Client>, Error> {
        let context = self.context(overrides)?;
        let number = self.change_cluster(|cluster| {
            cluster.clients += 1;
            cluster.clients
        });
        Ok(Arc::new(client::Link { world: self.clone(), context, number }))
    }
}

//! A cluster of one node, with a local registry. There is none until [`World::start_cluster`].
//!
//! Deployments, Jobs and Pods run; other kinds are only stored. A container's `command` runs in the toy
//! [`shell`](crate::shell), and one without any runs for ever. Every port of a running pod answers with the pod's name
//! on a line, and then echoes.

mod client;
mod node;
mod objects;
mod workloads;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use careen_effects::kubernetes::{ObjectRef, WatchEvent};
use careen_formats::kubernetes::Object;
use jiff::SignedDuration;
use serde_json::json;

use crate::World;
use crate::link::{Link, Remote};

#[derive(Default)]
pub struct Cluster {
    pub link: Link,
    is_configured: bool,
    objects: BTreeMap<ObjectRef, Object>,
    history: Vec<WatchEvent>,
    /// By the uid of the pod, and the name of the container.
    runs: BTreeMap<(String, String), node::Runs>,
    /// The image that each marked pod was marked with, by uid.
    synced: BTreeMap<String, String>,
    /// Goes up whenever all watches expire.
    expiries: u64,
    are_watches_stalled: bool,
    are_pod_watches_stalled: bool,
    /// The status with which requests for logs are turned down.
    log_refusal: Option<u16>,
    rotated_log_refusal: Option<u16>,
}

impl Cluster {
    fn containers_of<'a>(&'a self, pod: &'a Object) -> impl Iterator<Item = &'a Arc<str>> {
        self.runs.iter().filter(|((uid, _), _)| uid == pod.uid()).flat_map(|(_, runs)| runs.ids())
    }
}

impl World {
    /// Starts the cluster, or starts it again.
    pub fn start_cluster(&self) {
        self.lock().cluster.is_configured = true;
        self.change_link(Remote::Cluster, "the cluster starts", |link| link.is_up = true);
        let metadata = json!({"name": "local-registry-hosting", "namespace": "kube-public"});
        let hosting = json!({"localRegistryHosting.v1": "host: localhost:5000"});
        self.store(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": hosting}));
        self.store(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "kube-system"}}));
    }

    /// Stops the cluster and deletes all that is in it, so that the next start is of a new one.
    pub fn destroy_cluster(&self) {
        self.stop_cluster();
        let mut all: Vec<_> = self.lock().cluster.objects.keys().cloned().collect();
        all.sort_by_key(|object| object.kind == "Pod");
        all.iter().for_each(|object| self.delete_from_cluster(object));
    }

    /// Stops the cluster's API. Its pods run on.
    pub fn stop_cluster(&self) {
        self.lock().cluster.is_configured = true;
        self.change_link(Remote::Cluster, "the cluster stops", |link| {
            (link.is_up, link.resets) = (false, link.resets + 1)
        });
    }

    /// Breaks every open connection to the cluster.
    pub fn reset_cluster_link(&self) {
        self.change_link(Remote::Cluster, "the link to the cluster is reset", |link| link.resets += 1);
    }

    /// Makes the clients that exist hear nothing more, as after a change of VPN.
    pub fn silence_cluster_link(&self) {
        self.change_link(Remote::Cluster, "the link to the cluster goes silent", |link| link.silenced = link.clients);
    }

    /// Makes all that goes to the cluster, or comes from it, take up to this much longer.
    pub fn slow_cluster_link(&self, by: Duration) {
        self.change_link(Remote::Cluster, format_args!("the link to the cluster lags by {by:?}"), |link| link.lag = by);
    }

    /// Makes the cluster too busy for this many requests.
    pub fn overload_cluster(&self, requests: u32) {
        let event = format_args!("the cluster will turn {requests} requests away");
        self.change_link(Remote::Cluster, event, |link| link.rebuffs = requests);
    }

    /// Sets how far the cluster's clock is ahead.
    pub fn skew_cluster_clock(&self, by: SignedDuration) {
        self.change_link(Remote::Cluster, format_args!("the cluster's clock is ahead by {by:#}"), |link| {
            link.skew = by
        });
    }

    /// Ends every watch, with what it has not told yet.
    pub fn expire_cluster_watches(&self) {
        self.lock().cluster.expiries += 1;
        self.change_link(Remote::Cluster, "the cluster's watches expire", |_| ());
    }

    /// Makes watches hold their news back while all else works, or catch up.
    pub fn stall_cluster_watches(&self, is_so: bool) {
        self.lock().cluster.are_watches_stalled = is_so;
        let event = if is_so { "the cluster's watches stall" } else { "the cluster's watches go on" };
        self.change_link(Remote::Cluster, event, |_| ());
    }

    /// The same for the watches of pods alone, which then fall behind the others.
    pub fn stall_pod_watches(&self, is_so: bool) {
        self.lock().cluster.are_pod_watches_stalled = is_so;
        self.change_link(Remote::Cluster, format_args!("the watches of pods stall: {is_so}"), |_| ());
    }

    /// Answers new requests for logs with this HTTP status, or with `None` serves them again. With 200, the answer is a
    /// line of complaint, as that of a node that cannot find a container.
    pub fn refuse_pod_logs(&self, status: Option<u16>) {
        self.lock().cluster.log_refusal = status;
        self.note(format_args!("requests for logs are turned down: {status:?}"));
    }

    /// Gives each running container of a pod a new log file. Streams that are open go on into it.
    pub fn rotate_pod_logs(&self) {
        self.note(format_args!("the node rotates its logs"));
        let mut inner = self.lock();
        let all: Vec<_> = inner.cluster.runs.values().flat_map(node::Runs::ids).cloned().collect();
        for id in all {
            Some(inner.container(&id)).into_iter().filter(|entry| entry.is_running()).for_each(|entry| entry.rotate());
        }
    }

    /// The same as [`refuse_pod_logs`](Self::refuse_pod_logs), for the files that have been rotated.
    pub fn refuse_rotated_pod_logs(&self, status: Option<u16>) {
        self.lock().cluster.rotated_log_refusal = status;
    }

    /// The cluster's objects of a kind.
    pub fn cluster_objects(&self, kind: &str) -> Vec<Object> {
        self.lock().cluster.objects.values().filter(|object| object.kind() == kind).cloned().collect()
    }

    /// How many watches are open.
    pub fn cluster_watches(&self) -> usize {
        self.lock().cluster.link.open.iter().filter(|request| request.starts_with("watch")).count()
    }
}

//! KubernetesDiscovery: finds a resource's pods, and has their logs streamed and their ports forwarded.

mod children;
mod idle;
mod last_lines;
mod pod;
mod proof;
mod rollout;
mod search;

use std::collections::{BTreeMap, BTreeSet};

use careen_api::{
    KubernetesDiscovery, KubernetesDiscoverySpec, KubernetesDiscoveryStateRunning, KubernetesDiscoveryStatus, Pod,
    PodLogStreamSpec, PortForwardSpec, StateWaiting, names,
};
use careen_effects::clusters::Kubernetes;
use careen_effects::kubernetes::{ContainerRef, ObjectRef};
use careen_logs::Level;
use careen_runtime::{Context, Controller, Notice};

use self::idle::Idleness;
use self::last_lines::LastLines;
pub(crate) use self::pod::containers;
use self::proof::Proof;
pub(crate) use self::search::selects;
use self::search::{Found, condition, search};
use crate::cluster;
use crate::watch::{Bell, Watches};

#[derive(Default)]
pub(crate) struct DiscoveryController {
    status: KubernetesDiscoveryStatus,
    /// The spec that its pods are about.
    generation: u64,
    bell: Bell,
    /// It stays when its pod goes, so that the local port stays bound.
    forward: Option<PortForwardSpec>,
    /// The number of the last event logged, by namespace.
    events: BTreeMap<String, u64>,
    last_lines: LastLines,
    /// A spec's generation, and the revisions that it has replaced. Later ones, as from `kubectl rollout restart`, count.
    replaced: (u64, BTreeSet<String>),
    /// The ids of the containers that have been seen to stay up.
    proven: BTreeSet<String>,
    /// The uids of the workloads that have been scaled to zero since their deploy.
    idle: BTreeSet<String>,
}

pub(crate) enum Event {
    News,
    WaitedEnough,
    /// Of the container with this id.
    Proof(String, Notice<()>),
    /// Of the workload with this uid.
    Idle(String, Notice<()>),
}

impl Controller for DiscoveryController {
    type Spec = KubernetesDiscoverySpec;
    type Event = Event;

    fn reconcile(&mut self, discovery: &KubernetesDiscovery, cx: &mut Context<Self>) {
        self.bell.keep(cx, || Event::News);
        let Some(connection) = cluster::kubernetes(cx, &discovery.spec.cluster) else {
            return self.wait("ClusterUnavailable", cx);
        };
        let watches = cx.env().service::<Watches>();
        let found =
            search(&discovery.spec, &watches, &connection.client.context().namespace, &self.bell, &mut self.events);
        let Some(mut found) = found else { return self.wait("WaitingForPods", cx) };
        found.events.iter().for_each(|text| cx.log(Level::Info, text));

        if self.replaced.0 != discovery.metadata.generation {
            self.replaced = (discovery.metadata.generation, found.other_revisions.values().cloned().collect());
            self.idle.clear();
        }
        for pod in &mut found.pods {
            pod.outdated |= found.other_revisions.get(&pod.uid).is_some_and(|it| self.replaced.1.contains(it));
        }
        self.forward = children::forward(&discovery.spec, &found.pods, self.forward.take());
        cx.own(children::all(discovery, &found.pods, self.forward.clone()));
        let engine_start = cx.env().start_time().as_second() + connection.skew.as_secs();
        self.settle(&mut found.pods, &connection, engine_start, cx);
        self.find_idle(&discovery.spec, &mut found, &connection, cx);
        if self.last_lines.are_awaited(discovery, &found, cx) {
            return self.withdraw_readiness(discovery, &found.pods, cx);
        }
        let Found { mut pods, conditions, .. } = found;
        let started = *self.status.monitor_start_time.get_or_insert_with(|| cx.env().now());
        pods.iter_mut().for_each(|pod| note_ends(discovery, pod, cx));

        for (level, text) in rollout::news(&self.status.pods, &pods, engine_start) {
            cx.log(level, &text);
        }
        (self.status.waiting, self.status.running) =
            (None, Some(KubernetesDiscoveryStateRunning { start_time: started }));
        (self.status.pods, self.status.conditions) = (pods, conditions);
        self.generation = discovery.metadata.generation;
        cx.set_status(&self.status);
    }

    fn handle(&mut self, event: Event, _: &mut Context<Self>) {
        match event {
            Event::News | Event::Idle(_, Notice::Failed(_)) => {}
            Event::Idle(uid, Notice::Report(())) => drop(self.idle.insert(uid)),
            Event::WaitedEnough => self.last_lines.give_up(),
            // A proof that has panicked must not hold a run up for ever.
            Event::Proof(id, Notice::Report(()) | Notice::Failed(_)) => drop(self.proven.insert(id)),
        }
    }

    fn successor(self) -> Self {
        Self {
            status: self.status,
            generation: self.generation,
            forward: self.forward,
            bell: self.bell,
            events: self.events,
            proven: self.proven,
            replaced: self.replaced,
            ..Self::default()
        }
    }
}

/// The node can take seconds to say that a container has ended, but its output ends sooner.
fn note_ends(discovery: &KubernetesDiscovery, pod: &mut Pod, cx: &mut Context<DiscoveryController>) {
    let stream = cx.get::<PodLogStreamSpec>(&names::log_stream(discovery.name(), pod));
    let streams = stream.as_ref().map_or(&[][..], |stream| &stream.status.container_statuses);
    for container in &mut pod.containers {
        container.ready &= !streams.iter().any(|stream| stream.name == container.name && stream.ended);
    }
}

impl DiscoveryController {
    /// Marks the containers that are known to have stayed up, and has the others proven unless a probe speaks for them.
    /// `engine_start` is in seconds, by the cluster's clock.
    fn settle(&mut self, pods: &mut [Pod], connection: &Kubernetes, engine_start: i64, cx: &mut Context<Self>) {
        let proven = std::mem::take(&mut self.proven);
        for Pod { name, namespace, containers, .. } in pods {
            for container in containers {
                let (Some(run), id) = (&container.state.running, container.id.clone()) else { continue };
                // Start times are cut to the second.
                container.settled = proven.contains(&id) || run.started_at.0.as_second() + 2 <= engine_start;
                if container.settled {
                    self.proven.insert(id);
                } else if !container.probed {
                    let (namespace, pod, name) = (namespace.clone(), name.clone(), container.name.clone());
                    let proof =
                        Proof { connection: connection.clone(), container: ContainerRef { namespace, pod, name } };
                    cx.keep(&format!("proof:{id}"), proof, move |notice| Event::Proof(id.clone(), notice));
                }
            }
        }
    }

    /// Says which of the workloads that have no pods want none, and has the others looked at.
    fn find_idle(
        &mut self,
        spec: &KubernetesDiscoverySpec,
        found: &mut Found,
        connection: &Kubernetes,
        cx: &mut Context<Self>,
    ) {
        for watch in spec.watches.iter().filter(|watch| spec.workloads.contains_key(&watch.uid)) {
            let uid = watch.uid.clone();
            if found.pods.iter().any(|pod| pod.ancestor_uid == uid && !pod.deleting && !pod.outdated) {
                self.idle.remove(&uid);
            } else if self.idle.contains(&uid) {
                found.conditions.push(condition(names::SCALED_TO_ZERO, true, uid));
            } else {
                let workload = ObjectRef::new("apps/v1", &watch.kind, &watch.namespace, &watch.name);
                let idleness = Idleness { connection: connection.clone(), workload };
                cx.keep(&format!("idle:{uid}"), idleness, move |notice| Event::Idle(uid.clone(), notice));
            }
        }
    }

    fn wait(&mut self, reason: &str, cx: &mut Context<Self>) {
        self.status = KubernetesDiscoveryStatus {
            waiting: Some(StateWaiting { reason: reason.to_owned() }),
            ..Default::default()
        };
        cx.set_status(&self.status);
    }

    /// While the news of an end waits, the container must not go on reading as ready.
    fn withdraw_readiness(&mut self, discovery: &KubernetesDiscovery, pods: &[Pod], cx: &mut Context<Self>) {
        let ready: BTreeSet<_> =
            pods.iter().flat_map(|pod| &pod.containers).filter(|it| it.ready).map(|it| &it.id).collect();
        let told = self.status.pods.iter_mut().flat_map(|pod| &mut pod.containers);
        told.for_each(|container| container.ready &= ready.contains(&container.id));
        // To give it for a later spec would pass the old pods off as that one's.
        if self.generation == discovery.metadata.generation {
            cx.set_status(&self.status);
        }
    }
}

//! PortForward: listens on local ports, and carries each connection to a pod.
//!
//! A listener depends only on its own address, so it stays bound while the pod and the cluster come and go.

mod listen;

use std::collections::BTreeMap;

use careen_api::{Forward, ForwardStatus, PortForward, PortForwardSpec, PortForwardStatus};
use careen_effects::clusters::Kubernetes;
use careen_effects::kubernetes::Watched;
use careen_logs::Level;
use careen_runtime::{Context, Controller, Latest, Notice};

use self::listen::{Listen, Report, Route, Target};
use crate::cluster;
use crate::watch::{Bell, Topic, Watches};

#[derive(Default)]
pub(crate) struct PortForwardController {
    bell: Bell,
    route: Option<Route>,
    listeners: BTreeMap<String, Listener>,
}

#[derive(Default)]
struct Listener {
    target: Latest<Target>,
    status: ForwardStatus,
    is_bound: bool,
}

pub(crate) enum Event {
    News,
    Listener(String, Notice<Report>),
}

impl Controller for PortForwardController {
    type Spec = PortForwardSpec;
    type Event = Event;

    fn reconcile(&mut self, object: &PortForward, cx: &mut Context<Self>) {
        cx.keep("news", self.bell.clone(), |_| Event::News);
        let connection = cluster::kubernetes(cx, &object.spec.cluster);
        let route = connection.clone().ok_or_else(|| "the cluster is not connected".to_owned());
        let route = route.and_then(|connection| self.route(&object.spec, connection, cx));
        self.route = route.clone().ok();

        let mut old = std::mem::take(&mut self.listeners);
        let mut forward_statuses = Vec::new();
        for (index, Forward { local_port, container_port, host, .. }) in object.spec.forwards.iter().enumerate() {
            let host = if host.is_empty() { &cx.env().settings.host } else { host }.clone();
            let key = if *local_port == 0 { format!("any:{index}") } else { format!("port:{local_port}") };
            let mut listener = old.remove(&key).unwrap_or_default();
            let target = Target { connection: connection.clone(), route: route.clone(), port: *container_port as u16 };
            if listener.is_bound && listener.target.get() != target {
                listener.status.error.clear();
            }
            listener.target.set(target);
            listener.status.container_port = *container_port;
            if !listener.is_bound {
                listener.status.local_port = *local_port;
            }
            let mut status = listener.status.clone();
            if let (Err(reason), true) = (&route, listener.is_bound) {
                status.error.clone_from(reason);
            }
            forward_statuses.extend((listener.is_bound || !status.error.is_empty()).then_some(status));
            let (worker, name) =
                (Listen { host, port: *local_port as u16, target: listener.target.clone() }, key.clone());
            cx.keep(&key, worker, move |notice| Event::Listener(name.clone(), notice));
            self.listeners.insert(key, listener);
        }
        forward_statuses.sort_by_key(|status| (status.container_port, status.local_port));
        cx.set_status(&PortForwardStatus { forward_statuses });
    }

    fn handle(&mut self, event: Event, cx: &mut Context<Self>) {
        let Event::Listener(key, notice) = event else { return };
        let Some(Listener { status, is_bound, .. }) = self.listeners.get_mut(&key) else { return };
        let error = match notice {
            Notice::Report(Report::Bound { port, addresses }) => {
                if !status.error.is_empty() {
                    cx.log(Level::Info, &format!("Forwarding port {port}"));
                }
                (status.local_port, status.addresses, status.started_at, *is_bound) =
                    (port.into(), addresses, Some(cx.env().now()), true);
                String::new()
            }
            Notice::Report(Report::Carried(result)) => result.err().unwrap_or_default(),
            Notice::Failed(error) => {
                (status.addresses, status.started_at, *is_bound) = (Vec::new(), None, false);
                error
            }
        };
        if !error.is_empty() && status.error.is_empty() {
            cx.log(
                Level::Warn,
                &format!("Error port-forwarding ({} -> {}): {error}", status.local_port, status.container_port),
            );
        }
        status.error = error;
    }
}

impl PortForwardController {
    /// The way to the pod, or why there is none now.
    fn route(&self, spec: &PortForwardSpec, connection: Kubernetes, cx: &Context<Self>) -> Result<Route, String> {
        let namespace =
            if spec.namespace.is_empty() { &connection.client.context().namespace } else { &spec.namespace };
        let watched = cx.env().service::<Watches>().namespace(&spec.cluster, namespace, &[Watched::Pods]);
        watched.listen(Topic::Pod(spec.pod_name.clone()), &self.bell);
        let pod = match watched.pod(&spec.pod_name) {
            Some(pod) if pod.object.text("/status/phase") == "Running" => pod.object.uid().to_owned(),
            // A user may be allowed to forward to a pod, but not to watch it.
            None if matches!(watched.listing(Watched::Pods, &self.bell), Some(Err(_))) => {
                format!("{namespace}/{}", spec.pod_name)
            }
            _ => return Err(format!("the pod {} is not running", spec.pod_name)),
        };
        let known = self.route.clone().filter(|route| route.pod == pod && route.connection == connection);
        Ok(known.unwrap_or_else(|| Route {
            tunnels: connection.client.tunnels(namespace, &spec.pod_name),
            connection: connection.clone(),
            pod,
        }))
    }
}

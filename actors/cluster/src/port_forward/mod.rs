//! PortForward: listens on local ports, and carries each connection to a pod.
//!
//! A listener depends only on its own address, so it stays bound while the pod and the cluster come and go.

mod listen;
mod service;

use std::collections::BTreeMap;

use careen_api::names::annotation;
use careen_api::{Forward, ForwardStatus, PortForward, PortForwardSpec, PortForwardStatus};
use careen_effects::clusters::Kubernetes;
use careen_effects::kubernetes::{ObjectRef, Watched};
use careen_formats::kubernetes::Object;
use careen_logs::Level;
use careen_runtime::{Context, Controller, Latest, Notice};

use self::listen::{Listen, Report, Route, Target};
use self::service::Lookup;
use crate::cluster;
use crate::watch::{Bell, Topic, Watches};

#[derive(Default)]
pub(crate) struct PortForwardController {
    bell: Bell,
    /// The routes in use, which forwards to one pod share.
    routes: Vec<Route>,
    /// Each Service as last read, or why it could not be.
    services: BTreeMap<String, Result<Box<Object>, String>>,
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
    Service(String, Notice<Box<Object>>),
}

impl Controller for PortForwardController {
    type Spec = PortForwardSpec;
    type Event = Event;

    fn reconcile(&mut self, object: &PortForward, cx: &mut Context<Self>) {
        self.bell.keep(cx, || Event::News);
        let connection = cluster::kubernetes(cx, &object.spec.cluster);
        let mut routes = Vec::new();
        let mut old = std::mem::take(&mut self.listeners);
        let mut forward_statuses = Vec::new();
        for (index, forward @ Forward { local_port, container_port, host, .. }) in
            object.spec.forwards.iter().enumerate()
        {
            let way = connection.as_ref().ok_or_else(|| "the cluster is not connected".to_owned());
            let way = way.and_then(|connection| self.way(&object.spec, forward, connection, cx));
            let port = way.as_ref().map_or(*container_port as u16, |(_, port)| *port);
            let route = way.map(|(route, _)| route);
            let next = connection.as_ref().filter(|_| forward.service.is_empty());
            let next = next.and_then(|connection| self.next_route(object, connection, cx));
            routes.extend(route.iter().chain(&next).cloned());
            let host = if host.is_empty() { &cx.env().settings.host } else { host }.clone();
            let own =
                Some(format!("port:{local_port}")).filter(|key| *local_port != 0 && !self.listeners.contains_key(key));
            let key = own.unwrap_or_else(|| format!("index:{index}"));
            let mut listener = old.remove(&key).unwrap_or_default();
            let target = Target { connection: connection.clone(), route: route.clone(), next, port };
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
        self.routes = routes;
        forward_statuses.sort_by_key(|status| (status.container_port, status.local_port));
        cx.set_status(&PortForwardStatus { forward_statuses });
    }

    fn handle(&mut self, event: Event, cx: &mut Context<Self>) {
        let (key, notice) = match event {
            Event::News => return,
            Event::Service(name, Notice::Report(service)) => return drop(self.services.insert(name, Ok(service))),
            Event::Service(name, Notice::Failed(error)) => return drop(self.services.insert(name, Err(error))),
            Event::Listener(key, notice) => (key, notice),
        };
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
    /// The way to a forward's pod and the port there, or why there is none now.
    fn way(
        &mut self,
        spec: &PortForwardSpec,
        forward: &Forward,
        connection: &Kubernetes,
        cx: &mut Context<Self>,
    ) -> Result<(Route, u16), String> {
        let namespace = namespace(spec, connection);
        let watched = cx.env().service::<Watches>().namespace(&spec.cluster, namespace, &[Watched::Pods], &self.bell);
        let (name, port) = if forward.service.is_empty() {
            (spec.pod_name.clone(), forward.container_port as u16)
        } else {
            let (service, name) =
                (ObjectRef::new("v1", "Service", namespace, &forward.service), forward.service.clone());
            let lookup = Lookup { connection: connection.clone(), service };
            cx.keep(&format!("service:{name}"), lookup, move |notice| Event::Service(name.clone(), notice));
            watched.listen(Topic::AnyPod, &self.bell);
            let service = self.services.get(&forward.service).ok_or("the Service has not been read yet")?;
            service::backend(service.as_ref()?, forward.container_port, &watched)?
        };
        watched.listen(Topic::Pod(name.clone()), &self.bell);
        let pod = match watched.pod(&name) {
            Some(pod) if pod.object.text("/status/phase") == "Running" => pod.object.uid().to_owned(),
            // A user may be allowed to forward to a pod, but not to watch it.
            None if matches!(watched.listing(Watched::Pods, &self.bell), Some(Err(_))) => format!("{namespace}/{name}"),
            _ => return Err(format!("the pod {name} is not running")),
        };
        Ok((self.route(connection, namespace, &name, pod), port))
    }

    fn next_route(&mut self, object: &PortForward, connection: &Kubernetes, cx: &Context<Self>) -> Option<Route> {
        let (name, namespace) =
            (object.metadata.annotation(annotation::NEXT_POD)?, namespace(&object.spec, connection));
        let watched =
            cx.env().service::<Watches>().namespace(&object.spec.cluster, namespace, &[Watched::Pods], &self.bell);
        Some(self.route(connection, namespace, name, watched.pod(name)?.object.uid().to_owned()))
    }

    fn route(&mut self, connection: &Kubernetes, namespace: &str, name: &str, pod: String) -> Route {
        if let Some(known) = self.routes.iter().find(|route| route.pod == pod && route.connection == *connection) {
            return known.clone();
        }
        let route = Route { tunnels: connection.client.tunnels(namespace, name), connection: connection.clone(), pod };
        self.routes.push(route.clone());
        route
    }
}

fn namespace<'a>(spec: &'a PortForwardSpec, connection: &'a Kubernetes) -> &'a str {
    if spec.namespace.is_empty() { &connection.client.context().namespace } else { &spec.namespace }
}

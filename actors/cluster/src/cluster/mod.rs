//! Cluster: holds the connection to Kubernetes or Docker, and runs the watches that others share.

mod link;
mod survey;

use std::collections::BTreeSet;

use careen_api::{Cluster, ClusterConnection, ClusterSpec, ClusterStatus, names};
use careen_effects::clusters::{Connection, Connections, Kubernetes};
use careen_logs::Level;
use careen_runtime::{Context, Controller, Notice};
use careen_state::Action;

use self::link::{Link, News};
use crate::watch::{Bell, Tidy, Watch, Watches};

/// How many attempts in a row must fail before a cluster that was up counts as down.
const FAILURES_TOLERATED: u32 = 4;

/// The connection of a Kubernetes cluster, if it has one. The reader is woken when that changes.
pub(crate) fn kubernetes<C: Controller>(cx: &mut Context<C>, cluster: &str) -> Option<Kubernetes> {
    match cx.connection(names::cluster(cluster))? {
        Connection::Kubernetes(connection) => Some(connection),
        Connection::Docker(_) => None,
    }
}

#[derive(Default)]
pub(crate) struct ClusterController {
    target: Option<ClusterConnection>,
    connection: Option<Connection>,
    status: ClusterStatus,
    identity: Option<String>,
    is_replaced: bool,
    has_found_registry: bool,
    failures: u32,
    has_default_registry: bool,
    /// What has been logged once, and is not to be again.
    said: BTreeSet<String>,
    demand: Bell,
}

pub(crate) enum Event {
    Link(Notice<Box<News>>),
    Watch(Notice<String>),
    Demand,
}

impl Controller for ClusterController {
    type Spec = ClusterSpec;
    type Event = Event;

    fn reconcile(&mut self, cluster: &Cluster, cx: &mut Context<Self>) {
        let watches = cx.env().service::<Watches>();
        let target = cluster.spec.connection.clone().unwrap_or_default();
        if self.target.replace(target.clone()).is_some_and(|old| old != target) {
            (self.connection, self.status, self.failures) = (None, ClusterStatus::default(), 0);
            watches.forget(cluster.name());
        }
        self.has_default_registry = cluster.spec.default_registry.is_some();
        cx.keep("link", Link(target), Event::Link);
        cx.env().service::<Connections>().set(cluster.name(), self.connection.clone());
        cx.set_status(&self.status);
        if std::mem::take(&mut self.is_replaced) {
            cx.log(Level::Info, "This is a new cluster, so its resources start again");
            cx.dispatch(Action::ClusterReplaced(cluster.name().to_owned()));
        }
        if std::mem::take(&mut self.has_found_registry) {
            cx.dispatch(Action::RegistryFound(cluster.name().to_owned()));
        }

        let Some(Connection::Kubernetes(connection)) = &self.connection else { return };
        let since = cx.env().start_time();
        self.demand.keep(cx, || Event::Demand);
        cx.keep("tidy", Tidy(cluster.name().to_owned()), |_| Event::Demand);
        for (namespace, kind) in watches.demand(cluster.name(), &self.demand) {
            let key = format!("{kind:?}:{}", namespace.name());
            cx.keep(&key, Watch { connection: connection.clone(), namespace, kind, since }, Event::Watch);
        }
    }

    fn handle(&mut self, event: Event, cx: &mut Context<Self>) {
        match event {
            Event::Link(Notice::Report(news)) => self.connected(*news, cx),
            Event::Link(Notice::Failed(error)) => {
                self.failures += 1;
                if (self.connection.is_none() || self.failures > FAILURES_TOLERATED) && self.status.error != error {
                    cx.log(Level::Error, &format!("Cluster status error: {error}"));
                    self.status.error = error;
                }
            }
            Event::Watch(Notice::Report(refusal)) => self.say_once(cx, Level::Warn, refusal),
            // The health check speaks for the link.
            Event::Watch(Notice::Failed(error)) => cx.log(Level::Debug, &format!("A watch failed: {error}")),
            Event::Demand => {}
        }
    }

    fn finalize(&mut self, cluster: &Cluster, cx: &mut Context<Self>) {
        cx.env().service::<Connections>().set(cluster.name(), None);
        cx.env().service::<Watches>().forget(cluster.name());
    }

    /// Others go on using the connection, and it holds nothing that a panic could leave half done.
    fn successor(self) -> Self {
        self
    }
}

impl ClusterController {
    fn connected(&mut self, News { mut connection, mut status, identity, advice }: News, cx: &mut Context<Self>) {
        if !self.status.error.is_empty() {
            cx.log(Level::Info, "Connected to the cluster");
        }
        if let Some(new) = identity {
            self.is_replaced |= self.identity.replace(new.clone()).is_some_and(|old| old != new);
        }
        if let Some(registry) = &status.registry {
            self.has_found_registry |= self.connection.is_some() && self.status.registry.is_none();
            let instead = if self.has_default_registry { ", and using it instead of the default_registry" } else { "" };
            self.say_once(
                cx,
                Level::Info,
                format!("Auto-detected local registry from environment: {}{instead}", registry.host),
            );
        } else if let Some(advice) = advice.filter(|_| !self.has_default_registry) {
            self.say_once(cx, Level::Warn, advice);
        }
        // Timers stand still while the machine sleeps, after which the cluster's clock only seems to be further ahead.
        if let (Connection::Kubernetes(new), Some(Connection::Kubernetes(old))) = (&mut connection, &self.connection) {
            new.skew = new.skew.min(old.skew);
        }
        let is_new = self.connection.as_ref() != Some(&connection);
        status.connected_at = if is_new { Some(cx.env().now()) } else { self.status.connected_at };
        (self.connection, self.status, self.failures) = (Some(connection), status, 0);
    }

    fn say_once(&mut self, cx: &Context<Self>, level: Level, text: String) {
        if !self.said.contains(&text) {
            cx.log(level, &text);
            self.said.insert(text);
        }
    }
}

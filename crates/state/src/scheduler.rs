//! Decides which resources update now, and why the others wait.

use std::collections::{BTreeMap, BTreeSet};

use careen_api::{Deploy, DisableState, FileWatch, FileWatchSpec, Key, Resource, UIResourceSpec, names};

use crate::resource::Tracked;
use crate::{Name, Revision, State};

const DEFAULT_SLOTS: usize = 3;

/// The resources that want an update and wait for nothing but other updates, or their watches.
#[derive(Debug, Default)]
pub(crate) struct Queue {
    order: BTreeSet<(Priority, Name)>,
    places: BTreeMap<Name, Priority>,
    /// Whether anything has happened that could let an update start.
    is_stirred: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Priority {
    Tiltfile,
    LiveUpdate(Revision),
    Initial(Tier, usize),
    Triggered(Revision),
    Changed(Revision),
}

/// Tasks can write what builds read, and uncategorized objects, such as namespaces, can be what others need.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Tier {
    Local,
    Uncategorized,
    DeployOnly,
    Other,
}

/// Why an update has not started.
pub(crate) struct Hold {
    pub reason: &'static str,
    pub on: Vec<Key>,
}

impl Hold {
    fn on(reason: &'static str, keys: impl IntoIterator<Item = Key>) -> Option<Self> {
        Some(Self { reason, on: keys.into_iter().collect() }).filter(|hold| !hold.on.is_empty())
    }

    fn on_resources<'a>(reason: &'static str, resources: impl Iterator<Item = &'a Resource>) -> Option<Self> {
        Self::on(reason, resources.map(|resource| Key::of::<UIResourceSpec>(&resource.name)))
    }
}

/// Whether nothing else may update beside it.
fn runs_alone(resource: &Resource) -> bool {
    matches!(&resource.deploy, Deploy::Local(local) if local.update.is_some() && !local.allow_parallel)
}

fn priority(tracked: &Tracked, is_live: bool) -> Priority {
    let tier = match tracked.spec.deploy {
        Deploy::Local(_) => Tier::Local,
        Deploy::Kubernetes(_) if tracked.spec.name == names::UNCATEGORIZED => Tier::Uncategorized,
        Deploy::Kubernetes(_) if tracked.spec.images.is_empty() => Tier::DeployOnly,
        _ => Tier::Other,
    };
    match tracked.progress.pending.as_ref().filter(|_| !tracked.needs_initial_update()) {
        _ if tracked.is_tiltfile() => Priority::Tiltfile,
        None => Priority::Initial(tier, tracked.order),
        Some(pending) if is_live => Priority::LiveUpdate(pending.revision),
        Some(pending) if pending.reason.trigger.is_some() => Priority::Triggered(pending.revision),
        Some(pending) => Priority::Changed(pending.revision),
    }
}

impl State {
    pub(crate) fn requeue(&mut self, name: &Name) {
        let is_free =
            |it: &&Tracked| !self.awaits_dependency(it) && self.runs.of(name).is_none() && self.own_hold(it).is_none();
        let place = self.resources.get(name).filter(|tracked| tracked.wants_update()).filter(is_free);
        let place = place.map(|tracked| priority(tracked, self.is_due_live(tracked)));
        if let Some(old) = self.queue.places.remove(name) {
            self.queue.order.remove(&(old, name.clone()));
            self.queue.is_stirred = true;
        }
        if let Some(place) = place {
            self.queue.places.insert(name.clone(), place);
            self.queue.order.insert((place, name.clone()));
            self.queue.is_stirred = true;
        }
    }

    pub(crate) fn queued(&self) -> impl Iterator<Item = &Name> {
        self.queue.places.keys()
    }

    /// Makes the scheduler look again, because an update no longer holds what it did.
    pub(crate) fn stir(&mut self) {
        self.queue.is_stirred = true;
    }

    /// Starts the best update that may start, and tells whether there was one.
    pub(crate) fn schedule(&mut self) -> bool {
        if !self.queue.is_stirred || self.is_stopping() {
            return false;
        }
        let (is_reloading, is_full) = (self.reload_hold(names::TILTFILE).is_some(), self.room_hold().is_some());
        let is_admitted = |(priority, _): &&(Priority, Name)| match priority {
            Priority::Tiltfile => true,
            Priority::LiveUpdate(_) => !is_reloading,
            _ => !is_reloading && !is_full,
        };
        let mut queued =
            self.queue.order.iter().take_while(is_admitted).filter_map(|(_, name)| self.resources.get(name));
        let is_free = |it: &Tracked| self.reload_hold(&it.tiltfile).or_else(|| self.conflict(&it.spec)).is_none();
        let next = queued.find(|tracked| tracked.is_tiltfile() || is_free(tracked));
        // Watches start in any order, and that must not change the order of the updates.
        let next = next.filter(|tracked| self.watch_hold(tracked).is_none());
        let next = next.map(|tracked| Name::from(&*tracked.spec.name));
        self.queue.is_stirred = next.is_some();
        next.map(|name| self.start_run(&name)).is_some()
    }

    /// Why a resource that wants an update does not have it.
    pub(crate) fn hold(&self, tracked: &Tracked) -> Option<Hold> {
        if !tracked.wants_update() || tracked.is_tiltfile() || self.runs.of(&tracked.spec.name).is_some() {
            return None;
        }
        let room = || self.room_hold().filter(|_| !self.is_due_live(tracked));
        let reload = || self.reload_hold(names::TILTFILE).or_else(|| self.reload_hold(&tracked.tiltfile));
        let own = self.own_hold(tracked).or_else(|| self.watch_hold(tracked));
        let ahead = || self.watch_hold(self.resources.get(&self.queue.order.first()?.1)?);
        own.or_else(reload).or_else(room).or_else(|| self.conflict(&tracked.spec)).or_else(ahead)
    }

    /// The dependencies that keep a resource's first update from starting.
    pub(crate) fn awaited_dependencies(&self, tracked: &Tracked) -> impl DoubleEndedIterator<Item = &Tracked> {
        let names = tracked.spec.dependencies.iter().filter(|_| !tracked.progress.has_started);
        names.filter_map(|name| self.resources.get(&**name)).filter(|it| !it.progress.has_been_ready)
    }

    pub(crate) fn awaits_dependency(&self, tracked: &Tracked) -> bool {
        // Dependencies mostly get ready in their order, so one that is awaited is found soonest from the end.
        self.awaited_dependencies(tracked).next_back().is_some()
    }

    /// What a resource would wait for even if nothing else updated.
    fn own_hold(&self, tracked: &Tracked) -> Option<Hold> {
        if tracked.is_tiltfile() {
            return None;
        }
        let cluster = self.cluster_of(&tracked.spec);
        let down = cluster.filter(|it| it.status.connected_at.is_none() || !it.status.error.is_empty());
        Hold::on_resources("waiting-for-dep", self.awaited_dependencies(tracked).map(|it| &*it.spec))
            .or_else(|| Hold::on("waiting-for-cluster", down.map(|cluster| cluster.key())))
    }

    /// An edit after the update has read a file, but before the file is watched, would be lost.
    fn watch_hold(&self, tracked: &Tracked) -> Option<Hold> {
        let unwatched =
            tracked.spec.watches.iter().filter(|name| !tracked.is_tiltfile() && self.is_watch_starting(name));
        Hold::on("waiting-for-watch", unwatched.map(|name| Key::of::<FileWatchSpec>(name)))
    }

    /// Whether a FileWatch is to watch at all. In `ci`, only those do that the user has made.
    pub fn is_watch_wanted(&self, watch: &FileWatch) -> bool {
        !self.is_ci() || watch.metadata.annotation(names::annotation::TARGET_ID).is_none()
    }

    /// Whether a FileWatch has yet to start on its latest spec, or to fail.
    pub fn is_watch_starting(&self, name: &str) -> bool {
        self.get::<FileWatchSpec>(name).filter(|watch| self.is_watch_wanted(watch)).is_some_and(|watch| {
            let is_idle = watch.status.monitor_start_time.is_none() && watch.status.error.is_empty();
            let is_disabled = || self.disable_state(watch.spec.disable_source.as_ref()).0 == DisableState::Disabled;
            (is_idle && !is_disabled()) || !self.objects.is_observed(&watch.key())
        })
    }

    /// What keeps the resources of a Tiltfile from starting. For the main one, that is all resources.
    pub(crate) fn reload_hold(&self, tiltfile: &str) -> Option<Hold> {
        let reloading = self.resources.get(tiltfile).filter(|it| it.wants_update() || self.runs.of(tiltfile).is_some());
        Hold::on_resources("tiltfile-reload", reloading.map(|it| &*it.spec).into_iter())
    }

    /// What keeps all but live updates from starting. Those take no slot, and a task may be waiting for one.
    pub(crate) fn room_hold(&self) -> Option<Hold> {
        let slots = self.loaded.max_parallel_updates.unwrap_or(DEFAULT_SLOTS).max(1);
        let is_full = self.runs.in_slots().count() >= slots;
        Hold::on_resources("waiting-for-local", self.runs.in_slots().filter(|it| runs_alone(it)))
            .or_else(|| Hold::on_resources("waiting-for-slot", self.runs.in_slots().filter(|_| is_full)))
    }

    /// What keeps this resource from starting beside the updates that run.
    pub(crate) fn conflict(&self, resource: &Resource) -> Option<Hold> {
        let in_cluster = |resource: &Resource| matches!(resource.deploy, Deploy::Kubernetes(_));
        let uncategorized = self.runs.in_slots().filter(|it| it.name == names::UNCATEGORIZED && in_cluster(resource));
        let builders = resource.images.iter().filter_map(|image| self.runs.building(&image.image_map));
        Hold::on_resources("is-unparallelizable-local", self.runs.in_slots().filter(|_| runs_alone(resource)))
            .or_else(|| Hold::on_resources("waiting-for-uncategorized", uncategorized))
            .or_else(|| Hold::on_resources("building-component", builders))
    }
}

//! Updates in progress. A run is a row of steps, each of which one object's actor carries out.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use careen_api::{
    CmdImageSpec, CmdSpec, Deploy, DockerComposeServiceSpec, DockerImageSpec, ImageBuilder, ImageMapSpec, ImageTarget,
    Key, KindName, KubernetesApplySpec, Resource, TiltfileSpec, UIBuildTerminated, names,
};
use careen_logs::{Level, Source, Span};

use crate::{Moment, Name, Prospect, Reason, Revision, State};

/// The error of a run that was stopped.
pub const CANCELLED: &str = "build canceled";

const HISTORY: usize = 2;

/// Numbers the runs of an engine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct RunId(u64);

/// Tells an object to carry out its step of a run.
#[derive(Debug, PartialEq)]
pub struct Grant {
    /// The run.
    pub run: RunId,
    /// Where the step logs.
    pub span: Span,
    /// Why the run started.
    pub reason: Arc<Reason>,
    /// Which step this is, from 0.
    pub step: usize,
    /// How many steps the run has.
    pub steps: usize,
    /// The ImageMap that the step fills in, if it builds an image.
    pub image_map: Option<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Runs {
    latest: RunId,
    running: BTreeMap<Name, Run>,
    grants: BTreeMap<Key, Arc<Grant>>,
    /// By the name of the ImageMap.
    images: BTreeMap<String, Freshness>,
}

#[derive(Debug)]
pub(crate) struct Run {
    id: RunId,
    /// The resource as it was when the run started.
    resource: Arc<Resource>,
    pub reason: Arc<Reason>,
    pub span: Span,
    pub started: Moment,
    revision: Revision,
    steps: Vec<Step>,
    done: usize,
    is_cancelled: bool,
}

#[derive(Debug)]
struct Step {
    key: Key,
    image_map: Option<String>,
}

#[derive(Clone, Debug, Default)]
struct Freshness {
    /// When the last successful build's run started.
    built: Revision,
    /// The same for the last build that gave another image than the one before it, and that image.
    changed: Revision,
    image: String,
    outdated: Revision,
}

/// The last step of the runs of a resource that a Tiltfile defines, if they have any.
pub(crate) fn deploy_step(resource: &Resource) -> Option<Key> {
    match &resource.deploy {
        Deploy::Local(local) => local.update.as_deref().map(Key::of::<CmdSpec>),
        Deploy::Kubernetes(_) => Some(Key::of::<KubernetesApplySpec>(&names::sanitize(&resource.name))),
        Deploy::Compose { .. } => Some(Key::of::<DockerComposeServiceSpec>(&names::sanitize(&resource.name))),
    }
}

impl Run {
    fn is_live(&self) -> bool {
        self.starts_with(KindName::LiveUpdate)
    }

    fn starts_with(&self, kind: KindName) -> bool {
        self.steps.first().is_some_and(|step| step.key.kind == kind)
    }
}

impl Runs {
    pub fn of(&self, resource: &str) -> Option<&Run> {
        self.running.get(resource)
    }

    /// The resources whose runs take a slot.
    pub fn in_slots(&self) -> impl Iterator<Item = &Resource> {
        self.running
            .values()
            .filter(|run| !run.is_live() && !run.starts_with(KindName::Tiltfile))
            .map(|run| &*run.resource)
    }

    /// The resource whose run has yet to build this image.
    pub fn building(&self, image_map: &str) -> Option<&Resource> {
        let builds = |run: &&Run| run.steps[run.done..].iter().any(|step| step.image_map.as_deref() == Some(image_map));
        self.running.values().find(builds).map(|run| &*run.resource)
    }
}

impl State {
    /// The step that an object has to carry out, and whether its run was cancelled since.
    pub fn grant(&self, key: &Key) -> Option<(&Arc<Grant>, bool)> {
        let grant = self.runs.grants.get(key)?;
        Some((grant, self.runs.of(&grant.span.resource)?.is_cancelled))
    }

    /// Whether a resource is in a live update, which takes no slot.
    pub fn is_syncing(&self, resource: &str) -> bool {
        self.runs.of(resource).is_some_and(Run::is_live)
    }

    /// The run that started last.
    pub fn latest_run(&self) -> RunId {
        self.runs.latest
    }

    /// The result of a resource's run that started after `run`, once there is one or none can come.
    pub fn result_after(&self, resource: &str, run: RunId) -> Option<Result<(), String>> {
        match self.resources.get(resource).filter(|tracked| !tracked.disabled && !self.is_stopping()) {
            None => Some(Err(CANCELLED.to_owned())),
            Some(tracked) if self.awaits_dependency(tracked) => match self.prospect(&[resource.to_owned()]) {
                Prospect::Hopeless(cause) => Some(Err(cause)),
                _ => None,
            },
            Some(tracked) if tracked.progress.last_run <= run => None,
            Some(tracked) if tracked.last_error().is_empty() => Some(Ok(())),
            Some(tracked) => Some(Err(tracked.last_error().to_owned())),
        }
    }

    pub(crate) fn start_run(&mut self, name: &Name) {
        let Some(tracked) = self.resources.get_mut(name) else { return };
        let pending = tracked.progress.pending.take().map_or_default(|pending| pending.reason);
        let reason = Arc::new(Reason { is_initial: tracked.needs_initial_update(), ..pending });
        tracked.progress.has_started = true;
        tracked.startup.started.get_or_insert(self.now.wall.into());
        self.runs.latest.0 += 1;
        self.revision += 1;
        let (id, resource) = (self.runs.latest, Arc::clone(&tracked.spec));
        let prefix = if tracked.is_tiltfile() { &format!("tiltfile:{name}") } else { "build" };
        let span = Span::new(name, &format!("{prefix}:{}", id.0), Source::Build);
        self.log(&span, Level::Info, format!("\n{}", reason.heading(&self.dir)));
        let steps = match self.resources.get(name).and_then(|tracked| self.live_updates(tracked, &reason)) {
            Some(updates) => updates.into_iter().map(|key| Step { key, image_map: None }).collect(),
            None => self.plan(&resource, &reason),
        };
        let (started, revision) = (self.now, self.revision);
        let run = Run { id, resource, reason, span, started, revision, steps, done: 0, is_cancelled: false };
        self.runs.running.insert(name.clone(), run);
        self.advance(name);
    }

    /// The images that are out of date, and then the deploy.
    fn plan(&self, resource: &Resource, reason: &Reason) -> Vec<Step> {
        let freshness = |image_map: &String| self.runs.images.get(image_map).cloned().unwrap_or_default();
        let mut steps = Vec::<Step>::new();
        for image in &resource.images {
            let Freshness { built, outdated, .. } = freshness(&image.image_map);
            let is_newer =
                |base| freshness(base).changed > built || steps.iter().any(|it| it.image_map.as_ref() == Some(base));
            if built <= outdated || reason.trigger.is_some() || self.bases(image).iter().any(is_newer) {
                steps.extend(image.builder.key().map(|key| Step { key, image_map: Some(image.image_map.clone()) }));
            }
        }
        let load = self.is_tiltfile(&resource.name).then(|| Key::of::<TiltfileSpec>(&resource.name));
        steps.extend(load.or_else(|| deploy_step(resource)).map(|key| Step { key, image_map: None }));
        steps
    }

    pub(crate) fn bases(&self, image: &ImageTarget) -> &[String] {
        let bases = match &image.builder {
            ImageBuilder::Docker(name) => self.get::<DockerImageSpec>(name).map(|it| &it.spec.image_maps),
            ImageBuilder::Cmd(name) => self.get::<CmdImageSpec>(name).map(|it| &it.spec.image_maps),
            ImageBuilder::Deploy => None,
        };
        bases.map_or(&[], Vec::as_slice)
    }

    /// Makes the next run that needs them build the picked images of a resource.
    pub(crate) fn outdate_images(&mut self, resource: &str, pick: impl Fn(&ImageTarget) -> bool) {
        for image in self.resources.get(resource).iter().flat_map(|it| &it.spec.images).filter(|image| pick(image)) {
            self.runs.images.entry(image.image_map.clone()).or_default().outdated = self.revision;
        }
    }

    pub(crate) fn forget_unused_images(&mut self) {
        let used: BTreeSet<_> =
            self.resources.values().flat_map(|it| &it.spec.images).map(|it| &it.image_map).collect();
        self.runs.images.retain(|image_map, _| used.contains(image_map));
    }

    /// Grants the next step, or ends the run.
    fn advance(&mut self, name: &Name) {
        let Some(run) = self.runs.of(name) else { return };
        let Some(key) = run.steps.get(run.done).map(|step| step.key.clone()) else { return self.end_run(name, Ok(())) };
        if self.objects.get(&key).is_none() {
            return self.end_run(name, Err(format!("{key} does not exist")));
        }
        if !self.actors.acts_on(key.kind) {
            return self.end_run(name, Err(format!("Careen cannot carry out a {} yet", key.kind.as_str())));
        }
        let (span, reason) = (run.span.clone(), Arc::clone(&run.reason));
        let image_map = run.steps[run.done].image_map.clone();
        let grant = Grant { run: run.id, span, reason, step: run.done, steps: run.steps.len(), image_map };
        self.runs.grants.insert(key.clone(), Arc::new(grant));
        self.wake(&key);
        self.touched.insert(name.clone());
    }

    pub(crate) fn step_finished(&mut self, step: &Key, id: RunId, result: Result<(), String>) {
        let Some(name) = self.runs.grants.get(step).filter(|it| it.run == id).map(|it| it.span.resource.clone()) else {
            return;
        };
        self.runs.grants.remove(step);
        self.wake(step);
        let Some(run) = self.runs.running.get_mut(&name) else { return };
        if !run.is_cancelled && result.as_ref().is_err_and(|error| error == crate::FALL_BACK) {
            return self.fall_back(&name);
        }
        if let Err(error) = if run.is_cancelled { Err(CANCELLED.to_owned()) } else { result } {
            return self.end_run(&name, Err(error));
        }
        let (image_map, revision) = (run.steps[run.done].image_map.clone(), run.revision);
        run.done += 1;
        if let Some(image_map) = image_map {
            self.image_built(&name, step, image_map, revision);
        }
        self.advance(&name);
    }

    /// Turns a live update into a build.
    fn fall_back(&mut self, name: &Name) {
        let Some(mut run) = self.runs.running.remove(name) else { return };
        // The scheduler let it start because it built nothing. If a build would have to wait, it goes in line.
        if self.room_hold().or_else(|| self.conflict(&run.resource)).is_some() {
            self.ask_for_update(name, |reason| {
                reason.needs_build = true;
                reason.files.extend(run.reason.files.iter().cloned());
                reason.trigger = reason.trigger.or(run.reason.trigger);
            });
            return self.stir();
        }
        (run.steps, run.done) = (self.plan(&run.resource, &run.reason), 0);
        self.runs.running.insert(name.clone(), run);
        self.advance(name);
    }

    fn image_built(&mut self, builder: &Name, step: &Key, image_map: String, revision: Revision) {
        let image = self.get::<ImageMapSpec>(&image_map).map_or_default(|map| map.status.image_from_local.clone());
        let users = self.users_of(&Key::of::<ImageMapSpec>(&image_map));
        let is_triggered = self.runs.of(builder).is_some_and(|run| run.reason.trigger.is_some());
        let freshness = self.runs.images.entry(image_map).or_default();
        freshness.built = revision;
        // A custom build may give new content its old name.
        if freshness.image != image || step.kind != KindName::DockerImage {
            (freshness.changed, freshness.image) = (revision, image);
            // The others watch the image's files themselves, and may have had them synced. But what a trigger brings,
            // such as a newer base, is in no file, and one that has failed tries again.
            for name in users.iter().filter(|name| *name != builder) {
                if self
                    .resources
                    .get(name)
                    .is_some_and(|it| it.progress.needs_build || (is_triggered && it.progress.has_started))
                {
                    self.ask_for_update(name, |reason| reason.image_changed = true);
                }
            }
        }
        self.stir();
    }

    /// Asks a resource's run to stop. It keeps its slot until the actor of its step says that it has.
    pub(crate) fn cancel_run(&mut self, name: &Name) {
        if let Some(run) = self.runs.running.get_mut(name) {
            run.is_cancelled = true;
            if let Some(key) = run.steps.get(run.done).map(|step| step.key.clone()) {
                self.wake(&key);
            }
        }
    }

    pub(crate) fn cancel_all_runs(&mut self) {
        let names: Vec<_> = self.runs.running.keys().cloned().collect();
        names.iter().for_each(|name| self.cancel_run(name));
    }

    fn end_run(&mut self, name: &Name, result: Result<(), String>) {
        let Some(run) = self.runs.running.remove(name) else { return };
        self.stir();
        self.touched.insert(name.clone());
        // The run of a resource that was disabled or removed meanwhile is nobody's result.
        let is_stopping = self.is_stopping();
        let Some(tracked) = self.resources.get_mut(name).filter(|it| it.progress.has_started && !is_stopping) else {
            return;
        };
        // A live update whose last step failed has still copied its files, and the next one repeats the step.
        let is_copied = |error: &String| error.starts_with(crate::STEP_FAILED) && run.done + 1 == run.steps.len();
        tracked.progress.needs_build = result.as_ref().is_err_and(|error| !is_copied(error));
        tracked.progress.last_run = run.id;
        if tracked.startup.finished.is_none() {
            (tracked.startup.finished, tracked.startup.failed) = (Some(self.now.wall.into()), result.is_err());
        }
        tracked.progress.history.truncate(HISTORY - 1);
        tracked.progress.history.push_front(UIBuildTerminated {
            error: result.clone().err().unwrap_or_default(),
            warnings: Vec::new(),
            start_time: run.started.wall.into(),
            finish_time: self.now.wall.into(),
            span_id: run.span.id.to_string(),
        });
        match result {
            Err(error) if tracked.is_tiltfile() => self.log(&run.span, Level::Error, error),
            Err(error) => self.log(&run.span, Level::Error, format!("Build Failed: {error}")),
            Ok(()) => {
                tracked.progress.last_deploy = Some(self.now);
                let server =
                    if let Deploy::Local(local) = &run.resource.deploy { local.serve.as_deref() } else { None };
                self.replace_server(name, server.cloned());
            }
        }
    }
}

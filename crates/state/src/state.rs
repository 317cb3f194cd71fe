//! The state, and the reducer's outline.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use careen_api::{AnyObject, Key, KindName, SessionSpec, names};
use careen_logs::{Level, Span};

use crate::objects::Objects;
use crate::project::Loaded;
use crate::resource::Tracked;
use crate::runs::Runs;
use crate::scheduler::Queue;
use crate::servers::Servers;
use crate::session::Judge;
use crate::shutdown::Actors;
use crate::tiltfiles::Tiltfiles;
use crate::{Action, Message, Moment, Name, Revision, Turn};

/// Everything that an engine knows.
#[derive(Debug)]
pub struct State {
    /// The folder that paths in the log are relative to.
    pub(crate) dir: PathBuf,
    pub(crate) random: fastrand::Rng,
    pub(crate) now: Moment,
    pub(crate) revision: Revision,
    pub(crate) objects: Objects,
    pub(crate) actors: Actors,
    /// The Tiltfiles are among them.
    pub(crate) resources: BTreeMap<Name, Tracked>,
    pub(crate) tiltfiles: Tiltfiles,
    pub(crate) loaded: Loaded,
    pub(crate) queue: Queue,
    pub(crate) runs: Runs,
    pub(crate) servers: Servers,
    pub(crate) judge: Judge,
    /// The resources to look at again before this turn ends.
    pub(crate) touched: BTreeSet<Name>,
    pub(crate) turn: Turn,
}

impl State {
    /// An empty state, in which objects of `kinds` get actors. `seed` decides the objects' uids.
    pub fn new(kinds: BTreeSet<KindName>, dir: PathBuf, seed: u64) -> Self {
        Self {
            dir,
            random: fastrand::Rng::with_seed(seed),
            now: Moment::default(),
            revision: 0,
            objects: Objects::default(),
            actors: Actors::new(kinds),
            resources: BTreeMap::new(),
            tiltfiles: Tiltfiles::default(),
            loaded: Loaded::default(),
            queue: Queue::default(),
            runs: Runs::default(),
            servers: Servers::default(),
            judge: Judge::default(),
            touched: BTreeSet::new(),
            turn: Turn::default(),
        }
    }

    /// Takes in one action.
    pub fn reduce(&mut self, now: Moment, action: Action) -> Turn {
        self.now = now;
        match action {
            Action::Apply(object) => self.apply(object),
            Action::Delete(key) => {
                self.delete(&key);
                self.spec_changed(&key);
            }
            Action::SetStatus(key, status) => self.set_status(&key, status),
            Action::Report { key, uid, generation, status } => self.report(&key, &uid, generation, status),
            Action::SetChildren { owner, children } => self.set_children(&owner, children),
            Action::Load(tiltfile, project) => self.load(&tiltfile.into(), *project),
            Action::FilesChanged(changes) => self.files_saved(&changes),
            Action::FilesMissed(watch, roots) => self.files_changed(&watch, &roots, true),
            Action::SyncLost(update) => self.sync_lost(&update),
            Action::FilesLoaded(tiltfile, files) => self.files_loaded(&tiltfile, &files),
            Action::Trigger(name, trigger) => {
                self.ask_for_update(&name.into(), |reason| reason.trigger = Some(trigger))
            }
            Action::SetTriggerMode(name, mode) => self.set_trigger_mode(name.into(), mode),
            Action::SetEnabled(names, enabled) => names.iter().for_each(|name| self.set_enabled(name, enabled)),
            Action::ClusterReplaced(name) => self.cluster_replaced(&name),
            Action::RegistryFound(name) => self.registry_found(&name),
            Action::StepFinished { step, run, result } => self.step_finished(&step, run, result),
            Action::Released(key) => self.released(&key),
            Action::Tick => {}
            Action::Stop => self.stop(),
            Action::Kill => self.kill(),
        }
        self.ring_alarms();
        self.settle();
        std::mem::take(&mut self.turn)
    }

    /// The revision of the latest change.
    pub fn revision(&self) -> Revision {
        self.revision
    }

    fn apply(&mut self, mut object: AnyObject) {
        if let AnyObject::ConfigMap(map) = &mut object
            && map.name() == names::TRIGGER_QUEUE
        {
            self.take_trigger_queue(&mut Arc::make_mut(map).spec);
        }
        let key = object.key();
        if self.is_derived(&key) {
            self.mark_resource(object.metadata());
        } else if self.put(object) {
            self.spec_changed(&key);
        }
    }

    fn settle(&mut self) {
        loop {
            if !self.touched.is_empty() {
                self.turn.changed.insert(Key::of::<SessionSpec>(names::SESSION));
            }
            while let Some(name) = self.touched.pop_first() {
                self.follow_disable(&name);
                self.start_server(&name);
                self.follow_runtime(&name);
                self.requeue(&name);
                self.judge(&name);
                self.revise_resource(&name);
            }
            if !self.schedule() {
                return self.conclude();
            }
        }
    }

    pub(crate) fn log(&mut self, span: &Span, level: Level, text: String) {
        self.turn.log.push(Message { span: span.clone(), level, text });
    }
}

//! How the thing that a resource runs is doing, in the same terms for every place that it can run in.

mod compose;
mod initial_sync;
pub(crate) mod kubernetes;
mod local;

use careen_api::{Deploy, Key, MicroTime, RuntimeStatus, UIResourceSpec, UpdateStatus};

use crate::resource::Tracked;
use crate::{Name, State};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Runtime {
    /// Its update is all that there is to it.
    #[default]
    Absent,
    /// No update has started it yet.
    Undeployed,
    /// It is on its way, for this reason.
    Waiting(String),
    Running {
        started: MicroTime,
        ready: bool,
        /// Whether a probe says so. Otherwise only staying up for a while shows that it works.
        is_probed: bool,
    },
    /// It has run to its intended end.
    Succeeded { started: MicroTime, finished: Option<MicroTime> },
    Failed {
        started: MicroTime,
        finished: Option<MicroTime>,
        error: String,
        /// Whether it will be tried again without our help.
        may_recover: bool,
    },
}

impl State {
    pub(crate) fn follow_runtime(&mut self, name: &Name) {
        let Some(tracked) = self.resources.get(name) else { return };
        let runtime = match &tracked.spec.deploy {
            Deploy::Local(local) if local.serve.is_none() => Runtime::Absent,
            _ if tracked.progress.last_deploy.is_none() => Runtime::Undeployed,
            Deploy::Local(_) => local::runtime(self.server(name)),
            Deploy::Kubernetes(deploy) => kubernetes::runtime(self, name, deploy),
            Deploy::Compose { is_job, .. } => compose::runtime(self, name, *is_job),
        };
        let runtime = initial_sync::runtime(self, &tracked.spec, runtime);
        let is_up = match runtime {
            Runtime::Absent => tracked.progress.last_deploy.is_some(),
            Runtime::Running { ready, .. } => ready,
            Runtime::Succeeded { .. } => true,
            Runtime::Undeployed | Runtime::Waiting(_) | Runtime::Failed { .. } => false,
        };
        let up_to_date = self.update_status(tracked) == UpdateStatus::Ok;
        let Some(tracked) = self.resources.get_mut(name) else { return };
        tracked.runtime.set(runtime, self.now);
        tracked.up_to_date.set(up_to_date, self.now);
        tracked.ready.set(up_to_date && is_up, self.now);
        if is_up && !std::mem::replace(&mut tracked.progress.has_been_ready, true) {
            tracked.startup.ready.get_or_insert(self.now.wall.into());
            self.release_dependents(name);
        }
    }

    /// For a dependent that awaits others too, nothing changes but what it is shown to wait for.
    fn release_dependents(&mut self, name: &Name) {
        for dependent in self.users_of(&Key::of::<UIResourceSpec>(name)) {
            if self.resources.get(&dependent).is_some_and(|tracked| self.awaits_dependency(tracked)) {
                self.revise_resource(&dependent);
            } else {
                self.touched.insert(dependent);
            }
        }
    }

    pub(crate) fn runtime_status(&self, tracked: &Tracked) -> RuntimeStatus {
        match tracked.runtime.value {
            _ if tracked.disabled => RuntimeStatus::None,
            Runtime::Absent => RuntimeStatus::NotApplicable,
            Runtime::Undeployed if self.update_status(tracked) == UpdateStatus::None => RuntimeStatus::None,
            Runtime::Undeployed | Runtime::Waiting(_) | Runtime::Running { ready: false, .. } => RuntimeStatus::Pending,
            Runtime::Running { .. } | Runtime::Succeeded { .. } => RuntimeStatus::Ok,
            Runtime::Failed { .. } => RuntimeStatus::Error,
        }
    }
}

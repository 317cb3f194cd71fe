//! The node, which runs each pod's containers and says how they are, a little late.

use std::sync::Arc;
use std::time::Duration;

use careen_formats::kubernetes::Object;
use serde_json::{Value, json};

use super::objects::is_leaving;
use crate::World;
use crate::link::Remote;

const STARTING: Duration = Duration::from_millis(500);
const NOTICING: Duration = Duration::from_millis(100);
const RESTARTING: Duration = Duration::from_secs(1);

/// The containers that a request for logs can reach. While a restart is held back, both are the last one.
#[derive(Default)]
pub struct Runs {
    pub current: Option<Arc<str>>,
    pub previous: Option<Arc<str>>,
}

impl Runs {
    pub fn ids(&self) -> impl Iterator<Item = &Arc<str>> {
        self.current.iter().chain(&self.previous)
    }
}

impl World {
    pub(super) fn start_pod(&self, pod: &Object) {
        for (index, container) in pod.value()["spec"]["containers"].as_array().into_iter().flatten().enumerate() {
            self.spawn_remote(self.clone().tend(pod.clone(), index, container.clone()));
        }
    }

    pub(super) fn runs_anything(&self, pod: &Object) -> bool {
        let mut inner = self.lock();
        let containers: Vec<_> = inner.cluster.containers_of(pod).cloned().collect();
        containers.iter().any(|id| inner.container(id).is_running())
    }

    async fn tend(self, pod: Object, index: usize, spec: Value) {
        self.sleep(STARTING).await;
        let (name, image) = (spec["name"].as_str().unwrap_or_default(), spec["image"].as_str().unwrap_or_default());
        let pulled = self.lock().docker.pull(image);
        let Some(files) = pulled.or_else(|| (!image.contains(":tilt-")).then(Arc::default)) else {
            let status = json!({"name": name, "state": {"waiting": {"reason": "ErrImagePull"}}});
            return self.set_state(&pod, index, "Pending", status);
        };
        let argv: Vec<String> = serde_json::from_value(spec["command"].clone()).unwrap_or_default();
        let script = crate::shell::script(&argv).unwrap_or_else(|_| "sleep 9999999".into());
        let is_wanted = || self.refresh(&pod).is_some_and(|pod| !is_leaving(&pod));
        for restarts in (0..).take_while(|_| is_wanted()) {
            let id = self.create_container(&script, Arc::clone(&files));
            let status = |state: Value| {
                let (id, ready) = (format!("sim://{id}"), state["running"].is_object());
                json!({"name": name, "containerID": id, "restartCount": restarts, "ready": ready, "state": state})
            };
            self.succeed(&pod, name, &id);
            let run = self.start_container(&id, Remote::Cluster);
            let started = self.cluster_time();
            self.set_state(&pod, index, "Running", status(json!({"running": {"startedAt": started}})));
            self.owner(&pod).iter().for_each(|owner| self.run_workload(owner));
            let code = run.await;

            self.dawdle(NOTICING).await;
            let (is_final, job) =
                (pod.text("/spec/restartPolicy") == "Never", self.owner(&pod).filter(|_| is_wanted()));
            let (reason, phase) = if code == 0 { ("Completed", "Succeeded") } else { ("Error", "Failed") };
            let state = json!({"terminated": {"exitCode": code, "reason": reason, "startedAt": started}});
            self.set_state(&pod, index, if is_final { phase } else { "Running" }, status(state));
            self.sleep(RESTARTING / 2).await;
            if !is_final && restarts > 0 && is_wanted() {
                self.succeed(&pod, name, &id);
                self.set_state(&pod, index, "Running", status(json!({"waiting": {"reason": "CrashLoopBackOff"}})));
                self.warn(&pod, &id, "Back-off restarting failed container");
            }
            self.sleep(RESTARTING / 2).await;
            if is_final {
                return job.iter().for_each(|job| self.conclude_job(job, code));
            }
        }
    }

    /// Makes `id` the current container, and the one that was the previous.
    fn succeed(&self, pod: &Object, name: &str, id: &Arc<str>) {
        let mut inner = self.lock();
        let runs = inner.cluster.runs.entry((pod.uid().to_owned(), name.to_owned())).or_default();
        let old = std::mem::replace(&mut runs.previous, runs.current.replace(Arc::clone(id)));
        if let Some(old) = old.filter(|old| runs.ids().all(|id| id != old)) {
            inner.container(&old).container.is_removed = true;
        }
    }

    fn set_state(&self, pod: &Object, index: usize, phase: &str, container: Value) {
        self.edit(pod, |value| {
            let mut all = value["status"]["containerStatuses"].as_array().cloned().unwrap_or_default();
            all.resize(pod.containers().count(), Value::Null);
            all[index] = container;
            let ready = if all.iter().all(|container| container["ready"] == true) { "True" } else { "False" };
            value["status"] =
                json!({"phase": phase, "containerStatuses": all, "conditions": [{"type": "Ready", "status": ready}]});
        });
    }

    fn warn(&self, pod: &Object, name: &str, message: &str) {
        self.store(json!({
            "apiVersion": "v1", "kind": "Event", "metadata": {"name": name, "namespace": pod.namespace()},
            "involvedObject": {"apiVersion": "v1", "kind": "Pod", "name": pod.name(), "uid": pod.uid()},
            "type": "Warning", "message": message,
        }));
    }
}

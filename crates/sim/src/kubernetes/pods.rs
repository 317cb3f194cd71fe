//! The cluster's controllers and its node.

use std::time::Duration;

use careen_effects::kubernetes::ObjectRef;
use careen_formats::kubernetes::Object;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::World;

const STARTING: Duration = Duration::from_millis(500);
const RESTARTING: Duration = Duration::from_secs(1);

/// One run of a container.
#[derive(Default)]
pub struct Run {
    text: String,
    /// The second of each line, and where it starts.
    lines: Vec<(i64, usize)>,
    pub has_ended: bool,
}

impl Run {
    pub fn text_since(&self, since: Option<Timestamp>) -> &str {
        let first = self.lines.partition_point(|(second, _)| since.is_some_and(|since| *second < since.as_second()));
        self.lines.get(first).map_or("", |(_, start)| &self.text[*start..])
    }

    fn print(&mut self, time: Timestamp, line: &str) {
        self.lines.push((time.as_second(), self.text.len()));
        self.text.push_str(&format!("{time:.9} {line}"));
    }
}

impl World {
    /// Acts on a new or changed spec.
    pub(super) fn roll_out(&self, object: &Object) {
        match object.kind() {
            "Deployment" | "Job" => self.make_pod(object),
            "Pod" => self.start_pod(object.clone()),
            _ => {}
        }
    }

    pub(super) fn replace_pod(&self, gone: &Object) {
        let owner = self.owner(gone).filter(|owner| owner.kind() == "Deployment" && self.owned_by(owner).is_empty());
        owner.iter().for_each(|owner| self.make_pod(owner));
    }

    fn owner(&self, object: &Object) -> Option<Object> {
        let uid = object.text("/metadata/ownerReferences/0/uid");
        self.lock().cluster.objects.values().find(|owner| owner.uid() == uid).cloned()
    }

    fn make_pod(&self, owner: &Object) {
        let mut pod = owner.pod_template().cloned().unwrap_or_default();
        let name = format!("{}-{}", owner.name(), self.lock().cluster.history.len());
        let reference =
            json!({"apiVersion": owner.api_version(), "kind": owner.kind(), "name": owner.name(), "uid": owner.uid()});
        pod["metadata"] = json!({"name": name, "namespace": owner.namespace(), "labels": pod["metadata"]["labels"], "ownerReferences": [reference]});
        (pod["apiVersion"], pod["kind"], pod["status"]) = ("v1".into(), "Pod".into(), json!({"phase": "Pending"}));
        self.store(pod).into_iter().for_each(|pod| self.start_pod(pod));
    }

    fn start_pod(&self, pod: Object) {
        for (index, container) in pod.value()["spec"]["containers"].as_array().into_iter().flatten().enumerate() {
            let (world, pod, container) = (self.clone(), pod.clone(), container.clone());
            tokio::spawn(async move {
                let (reference, key) = (
                    ObjectRef::from(&pod),
                    (pod.uid().to_owned(), container["name"].as_str().unwrap_or("").to_owned()),
                );
                tokio::select! {
                    biased;
                    () = world.until_cluster(|cluster| cluster.objects.get(&reference).is_none_or(|it| it.uid() != pod.uid()).then_some(())) => {}
                    () = world.run_container(&pod, index, &container, &key) => {}
                }
                world.change_cluster(|cluster| {
                    cluster.logs.entry(key).or_default().iter_mut().for_each(|run| run.has_ended = true)
                });
            });
        }
    }

    async fn run_container(&self, pod: &Object, index: usize, container: &Value, key: &(String, String)) {
        sleep(STARTING).await;
        let image = container["image"].as_str().unwrap_or_default();
        if image.contains(":tilt-") && !self.pushed_images().iter().any(|pushed| pushed == image) {
            return self.set_state(
                pod,
                index,
                "Pending",
                json!({"name": key.1, "state": {"waiting": {"reason": "ErrImagePull"}}}),
            );
        }
        let argv: Vec<String> = serde_json::from_value(container["command"].clone()).unwrap_or_default();
        let script = crate::shell::script(&argv).unwrap_or_else(|_| "sleep 9999999".into());
        for restarts in 0.. {
            let status = |state: Value| json!({"name": key.1, "containerID": format!("sim://{}-{}-{restarts}", key.0, key.1), "restartCount": restarts, "ready": state["running"].is_object(), "state": state});
            self.change_cluster(|cluster| cluster.logs.entry(key.clone()).or_default().push(Run::default()));
            self.set_state(pod, index, "Running", status(json!({"running": {"startedAt": self.cluster_time()}})));
            let older = self
                .owner(pod)
                .iter()
                .flat_map(|owner| self.owned_by(owner))
                .filter(|it| it.uid() != pod.uid() && it.text("/status/phase") == "Running")
                .collect::<Vec<_>>();
            older.iter().filter(|_| restarts == 0).for_each(|old| self.delete_from_cluster(&old.into()));

            let edit = |edit: &mut dyn FnMut(&mut Run)| {
                self.change_cluster(|cluster| cluster.logs.get_mut(key).and_then(|runs| runs.last_mut()).map(edit))
            };
            let code = self
                .run_script(&script, |line| {
                    let now = self.cluster_time();
                    edit(&mut |run| run.print(now, &line));
                })
                .await;
            edit(&mut |run| run.has_ended = true);

            let is_final = pod.text("/spec/restartPolicy") == "Never";
            let (reason, phase, verdict) =
                if code == 0 { ("Completed", "Succeeded", "Complete") } else { ("Error", "Failed", "Failed") };
            self.set_state(
                pod,
                index,
                if is_final { phase } else { "Running" },
                status(json!({"terminated": {"exitCode": code, "reason": reason}})),
            );
            sleep(RESTARTING).await;
            if is_final {
                let Some(mut job) = self.owner(pod).map(Object::into_value) else { return };
                job["status"] =
                    json!({"conditions": [{"type": verdict, "status": "True", "message": "it may not be retried"}]});
                self.store(job);
                return;
            }
        }
    }

    fn set_state(&self, pod: &Object, index: usize, phase: &str, container: Value) {
        let Some(mut value) = self.find(&pod.into()).map(Object::into_value) else { return };
        let mut all = value["status"]["containerStatuses"].as_array().cloned().unwrap_or_default();
        all.resize(pod.containers().count(), Value::Null);
        all[index] = container;
        let ready = if all.iter().all(|container| container["ready"] == true) { "True" } else { "False" };
        value["status"] =
            json!({"phase": phase, "containerStatuses": all, "conditions": [{"type": "Ready", "status": ready}]});
        self.store(value);
    }
}

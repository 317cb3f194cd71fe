//! From a Kubernetes pod to its summary in a status.

use careen_api::{ConditionStatus, Container, ContainerState, Pod};
use careen_formats::kubernetes::Object;
use serde::Deserialize;
use serde_json::Value;

use crate::apply::prepare::TEMPLATE_HASH;
use crate::watch::SeenPod;

/// A pod is outdated if it was made from a template that is not among `templates`, unless there are none.
pub(super) fn describe(seen: &SeenPod, ancestor: &str, templates: &[String]) -> Pod {
    let (object, status) = (&seen.object, &seen.object.value()["status"]);
    let hash = object.value()["metadata"]["labels"][TEMPLATE_HASH].as_str().unwrap_or_default().to_owned();
    let (init_containers, containers) = containers(object);
    let mut pod = Pod {
        uid: object.uid().to_owned(),
        name: object.name().to_owned(),
        namespace: object.namespace().to_owned(),
        created_at: read(&object.value()["metadata"]["creationTimestamp"]),
        phase: read(&status["phase"]),
        deleting: !object.text("/metadata/deletionTimestamp").is_empty(),
        conditions: read(&status["conditions"]),
        ancestor_uid: ancestor.to_owned(),
        outdated: !templates.is_empty() && !templates.contains(&hash),
        pod_template_spec_hash: hash,
        owner: seen.owner.clone(),
        errors: errors(status),
        status: String::new(),
        init_containers,
        containers,
    };
    pod.status = summary(&pod, object.text("/status/reason"));
    pod
}

/// The init containers and the containers, including those that have no status yet.
pub(crate) fn containers(pod: &Object) -> (Vec<Container>, Vec<Container>) {
    let list = |specs: &str, statuses: &str| {
        let container = |spec: &Value| {
            let status = items(&pod.value()["status"][statuses])
                .find(|status| status["name"] == spec["name"])
                .unwrap_or(&Value::Null);
            let id = status["containerID"].as_str().unwrap_or_default();
            Container {
                name: read(&spec["name"]),
                id: id.split_once("://").map_or(id, |(_, id)| id).to_owned(),
                ready: status["ready"] == true,
                // The status may give another name that the same image has on the node.
                image: read(&spec["image"]),
                restarts: read(&status["restartCount"]),
                state: read::<ContainerState>(&status["state"]),
                ports: items(&spec["ports"]).map(|port| read(&port["containerPort"])).collect(),
                settled: false,
                probed: spec["readinessProbe"].is_object() || spec["startupProbe"].is_object(),
            }
        };
        items(&pod.value()["spec"][specs]).map(container).collect()
    };
    (list("initContainers", "initContainerStatuses"), list("containers", "containerStatuses"))
}

/// One word for how it is doing, as `kubectl get pods` has.
fn summary(pod: &Pod, reason: &str) -> String {
    let trouble = |container: &Container| match (&container.state.waiting, &container.state.terminated) {
        (Some(waiting), _) if !waiting.reason.is_empty() => Some(waiting.reason.clone()),
        (_, Some(end)) if end.reason.is_empty() => Some(format!("ExitCode:{}", end.exit_code)),
        (_, end) => end.as_ref().map(|end| end.reason.clone()),
    };
    let is_initialized =
        pod.conditions.iter().any(|it| it.r#type == "Initialized" && it.status == ConditionStatus::True);
    let is_done = |container: &Container| {
        container.ready || container.state.terminated.as_ref().is_some_and(|end| end.exit_code == 0)
    };
    match pod.init_containers.iter().position(|container| !is_done(container)) {
        _ if pod.deleting => "Terminating".to_owned(),
        _ if !reason.is_empty() => reason.to_owned(),
        Some(at) if !is_initialized => match trouble(&pod.init_containers[at]).filter(|word| word != "PodInitializing")
        {
            Some(word) => format!("Init:{word}"),
            None => format!("Init:{at}/{}", pod.init_containers.len()),
        },
        _ => pod
            .containers
            .iter()
            .filter_map(trouble)
            .min_by_key(|word| word == "Completed")
            .unwrap_or_else(|| pod.phase.clone()),
    }
}

/// What the cluster says about why it does not run.
fn errors(status: &Value) -> Vec<String> {
    let containers = items(&status["initContainerStatuses"]).chain(items(&status["containerStatuses"]));
    let states = containers.flat_map(|container| [&container["state"]["waiting"], &container["state"]["terminated"]]);
    let unscheduled = items(&status["conditions"]).filter(|it| it["type"] == "PodScheduled" && it["status"] == "False");
    let sources = [status].into_iter().chain(unscheduled).chain(states.filter(|state| state["exitCode"] != 0));
    sources
        .filter_map(|source| Some(source["message"].as_str()?.trim().to_owned()))
        .filter(|text| !text.is_empty())
        .collect()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn read<'a, T: Deserialize<'a> + Default>(value: &'a Value) -> T {
    T::deserialize(value).unwrap_or_default()
}

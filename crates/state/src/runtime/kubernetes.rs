use careen_api::{Container, KubernetesDeploy, KubernetesDiscoverySpec, MicroTime, Pod, PodReadiness, names};

use super::Runtime;
use crate::State;

/// The pod that speaks for a resource: the newest that is not on its way out.
pub(crate) fn current_pod<'a>(state: &'a State, resource: &str) -> Option<&'a Pod> {
    let discovery = state.get::<KubernetesDiscoverySpec>(&names::sanitize(resource))?;
    discovery.status.pods.iter().filter(|pod| !pod.deleting).max_by_key(|pod| (pod.created_at, &pod.name))
}

pub(super) fn runtime(state: &State, resource: &str, deploy: &KubernetesDeploy) -> Runtime {
    if deploy.pod_readiness == PodReadiness::Ignore {
        return Runtime::Absent;
    }
    let Some(pod) = current_pod(state, resource) else { return Runtime::Waiting("waiting-for-pod".to_owned()) };
    let started = MicroTime::from(pod.created_at.0);
    let failed = |error, may_recover| Runtime::Failed { started, finished: None, error, may_recover };
    if let Some(container) = pod.init_containers.iter().chain(&pod.containers).find(|it| is_failing(it)) {
        let error = format!("Pod {} in error state due to container {}: {}", pod.name, container.name, pod.status);
        return failed(error, true);
    }
    match pod.phase.as_str() {
        "Succeeded" => Runtime::Succeeded { started, finished: None },
        "Failed" if pod.errors.is_empty() => failed(format!("Pod {:?} failed", pod.name), true),
        "Failed" => failed(pod.errors.join("; "), true),
        "Running" => {
            let ready = deploy.pod_readiness == PodReadiness::Wait && pod.containers.iter().all(|it| it.ready);
            Runtime::Running { started, ready, is_probed: false }
        }
        _ => Runtime::Waiting(pod.status.clone()),
    }
}

fn is_failing(container: &Container) -> bool {
    let is_stuck = |reason: &str| reason.ends_with("BackOff") || reason.contains("Err") || reason == "InvalidImageName";
    container.state.terminated.as_ref().is_some_and(|end| end.exit_code != 0)
        || container.state.waiting.as_ref().is_some_and(|waiting| is_stuck(&waiting.reason))
}

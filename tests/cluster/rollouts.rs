//! Which pods speak for a resource whose objects a command deploys, or whose pods a selector finds.

use serde_json::{Value, json};

use crate::bed::Bed;

const CUSTOM: &str = "k8s_custom_deploy('c', 'kubectl apply -f k.json -o yaml', 'kubectl delete -f k.json', ['k.json'])
local_resource('after', 'echo went on', resource_deps=['c'])";

fn workload(kind: &str, name: &str, script: &str, probe: &str) -> Value {
    let container = json!({
        "name": "main", "image": "busybox", "imagePullPolicy": "IfNotPresent", "command": ["sh", "-c", script],
        "readinessProbe": {"periodSeconds": 1, "exec": {"command": [probe]}},
    });
    let pod = json!({"terminationGracePeriodSeconds": 0, "containers": [container]});
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod});
    let mut spec = json!({"selector": {"matchLabels": {"app": name}}, "template": template});
    match kind {
        // The old pod stays until the new one is ready.
        "DaemonSet" => spec["updateStrategy"] = json!({"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}),
        _ => spec["replicas"] = 2.into(),
    }
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn declare(bed: &Bed, workloads: &[Value]) {
    bed.save("k.json", json!({"apiVersion": "v1", "kind": "List", "items": workloads}).to_string());
}

/// Runs `ci` until a pod that never gets ready has printed `word` late, and checks that it has not passed by then.
#[track_caller]
fn waits(bed: &Bed, word: &str) {
    let mut ci = bed.careen("ci");
    ci.expect(&format!("c │ {word}\n"));
    let stdout = ci.stop().failure("stopped before all resources were ready");
    assert!(!stdout.contains("went on"), "{stdout}");
}

#[test]
fn the_ready_pods_of_an_earlier_revision_do_not_pass_for_a_new_one() {
    let selected = "k8s_yaml('k.json')
k8s_resource('c', extra_pod_selectors={'app': 'c'}, discovery_strategy='selectors-only')
local_resource('after', 'echo went on', resource_deps=['c'])";
    for (tiltfile, kind) in
        [(CUSTOM, "Deployment"), (CUSTOM, "StatefulSet"), (CUSTOM, "DaemonSet"), (selected, "Deployment")]
    {
        let bed = Bed::new(tiltfile);
        declare(&bed, &[workload(kind, "c", "sleep 999", "true")]);
        bed.ci();
        bed.kubectl(&format!("rollout status {kind}/c"));
        declare(&bed, &[workload(kind, "c", "sleep 2; echo second; sleep 999", "false")]);
        waits(&bed, "second");
        // A StatefulSet does not roll back past a pod that is not ready.
        if kind != "StatefulSet" {
            declare(&bed, &[workload(kind, "c", "sleep 999", "true")]);
            bed.ci();
        }
    }
}

#[test]
fn the_crashing_pods_of_an_earlier_revision_do_not_fail_its_fix_and_a_later_restart_counts() {
    let bed = Bed::new(CUSTOM);
    declare(&bed, &[workload("Deployment", "c", "exit 3", "false")]);
    bed.careen("ci").wait().failure("Error: c: ");
    declare(&bed, &[workload("Deployment", "c", "sleep 999", "true")]);
    bed.ci();

    let _up = bed.loaded();
    bed.careen("wait --for=condition=Ready --timeout=90s uiresource/c").wait().success();
    bed.shell("kubectl rollout restart deployment/c; kubectl rollout status deployment/c");
    bed.until("kubectl get pods --no-headers | wc -l", "2");
    bed.careen("wait --for=condition=Ready --timeout=90s uiresource/c").wait().success();
}

#[test]
fn each_workload_needs_a_ready_pod_unless_it_wants_none() {
    let bed = Bed::new(CUSTOM);
    let ready = workload("Deployment", "a", "sleep 999", "true");
    let mut unready = workload("Deployment", "b", "sleep 4; echo late; sleep 999", "false");
    declare(&bed, &[ready.clone(), unready.clone()]);
    waits(&bed, "late");
    for workloads in [&[ready.clone(), unready.clone()][..], &[unready.clone()]] {
        declare(&bed, workloads);
        let mut ci = bed.careen("ci");
        ci.expect("→ b:deployment");
        bed.shell("kubectl scale deployment/b --replicas=0");
        ci.wait().success();
    }
    unready["spec"]["replicas"] = 0.into();
    declare(&bed, &[ready, unready]);
    bed.ci();
}

#[test]
fn a_workload_with_a_probe_does_not_vouch_for_one_without() {
    let bed = Bed::new(CUSTOM);
    let ready = workload("Deployment", "a", "sleep 999", "true");
    declare(&bed, std::slice::from_ref(&ready));
    bed.ci();
    let mut dying = workload("Deployment", "b", "echo hello; sleep 0.4; exit 1", "");
    dying["spec"]["template"]["spec"]["containers"][0]["readinessProbe"].take();
    declare(&bed, &[ready, dying]);
    bed.careen("ci").wait().failure("Error: c: ");
}

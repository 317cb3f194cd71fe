//! The real kubectl and the real Tilt as clients of Careen's API.

use crate::support::{Project, Running};

const OBJECTS: &str = "apiVersion: tilt.dev/v1alpha1
kind: UIButton
metadata: {name: go, labels: {made: by-hand}}
spec: {text: Go, location: {componentID: a, componentType: Resource}, inputs: [{name: WHO, text: {}}]}
---
apiVersion: tilt.dev/v1alpha1
kind: Cmd
metadata: {name: greet}
spec: {args: [sh, -c, 'echo hello $WHO'], startOn: {uiButtons: [go]}}
";

const CLICK: &str = r#"{"status": {"lastClickedAt": "2030-01-01T00:00:00.000000Z", "inputs": [{"name": "WHO", "text": {"value": "you"}}]}}"#;

/// Takes `client`, a command line up to the verb, through all that both clients can do.
fn drive(project: &Project, up: &mut Running, client: &str) {
    let sh = |line: &str| project.sh(&format!("{client} {line}"));
    assert_eq!(sh("wait --for=condition=Ready uiresource/a"), "uiresource.tilt.dev/a condition met\n");
    assert!(sh("get uiresources").contains("READY") && sh("describe fw configs:").contains("Watched Paths:"));
    assert_eq!(sh("get session -o 'jsonpath={.items[0].status.targets[0].name}'"), "a:serve");
    assert_eq!(sh("api-resources --no-headers").lines().count(), 22);
    assert!(sh("explain cmd.spec.args").contains("The program and its arguments"));

    let mut watch = Running::spawn(project.program("sh", &["-c", &format!("exec {client} get cmd --watch -o name")]));
    watch.expect("cmd.tilt.dev/a-serve-");
    project.write("objects.yaml", OBJECTS);
    assert_eq!(sh("apply -f objects.yaml"), "uibutton.tilt.dev/go created\ncmd.tilt.dev/greet created\n");
    watch.expect("cmd.tilt.dev/greet");
    project.write("objects.yaml", OBJECTS.replace("hello", "goodbye"));
    assert!(sh("apply -f objects.yaml").ends_with("cmd.tilt.dev/greet configured\n"));
    assert_eq!(sh("get uibutton -l made=by-hand -o name"), "uibutton.tilt.dev/go\n");

    project.write("typo.yaml", OBJECTS.replace("startOn", "startsOn"));
    assert!(sh("apply -f typo.yaml 2>&1 || true").contains("spec.startsOn: unknown field"));
    sh(&format!("patch uibutton go --subresource status --type merge -p '{CLICK}'"));
    up.expect("\ngoodbye you\n");
    sh("wait cmd/greet --for='jsonpath={.status.terminated.exitCode}=0'");
    sh("delete -f objects.yaml");
    assert_eq!(sh("get cmd greet --ignore-not-found"), "");
}

fn running() -> (Project, Running) {
    let project = Project::new("local_resource('a', serve_cmd='echo up; exec sleep 600')");
    let up = project.loaded();
    (project, up)
}

#[test]
fn kubectl_drives_careen() {
    let (project, mut up) = running();
    let home = project.home.display();
    let kubectl =
        format!("kubectl --kubeconfig {home}/tilt-dev/config --cache-dir {home}/kube --context tilt-{}", project.port);
    drive(&project, &mut up, &kubectl);
    project.sh(&format!("{kubectl} apply --server-side -f objects.yaml; {kubectl} label cmd greet a=b"));
    project.sh(&format!("{kubectl} get cmd greet -o json | sed s/goodbye/again/ | {kubectl} replace -f -"));
    assert!(project.careen("get cmd -l a=b -o yaml").success().contains("echo again"));
}

#[test]
fn tilt_drives_careen() {
    let (project, mut up) = running();
    assert!(!project.sh("tilt version").contains("Careen"));
    drive(&project, &mut up, "tilt");
    project.sh("tilt disable a");
    up.expect("Resource \"a\" disabled.");
    project.sh("tilt enable a");
    up.expect("Resource \"a\" enabled.").expect("a │ up");
    project.sh("tilt args -- a");
    up.expect("Tilt Args");
}

use serde_json::json;

use crate::folder::{Folder, Loaded, deployment};

fn deployed(tiltfile: &str) -> Loaded {
    Folder::new()
        .file("all.yaml", deployment("a", "reg.io/app:dev") + &deployment("b", "reg.io/app"))
        .file("app/Dockerfile", "ARG BASE\nFROM $BASE\n")
        .file("app/.dockerignore", "# built\n/target\n")
        .load(&format!("k8s_yaml('all.yaml')\n{tiltfile}"))
}

#[test]
fn a_base_image_is_built_first_and_never_pushed() {
    let loaded = deployed(
        "docker_build('reg.io/app', 'app', {'BASE': 'base', 'TOKEN': ''}, only='src', entrypoint='run', container_args=[])\n\
         docker_build('base', '.', dockerfile_contents='FROM scratch')",
    );
    let order: Vec<_> = loaded.resource("a").images.iter().map(|image| &image.image_map).collect();
    assert_eq!(order, ["base", "reg.io_app"]);
    assert_eq!(loaded.spec("DockerImage/a:base")["clusterNeeds"], "base-image");
    let ignores = json!([{"basePath": "~/Tiltfile"}, {"basePath": "~/app", "patterns": ["**", "!src"]}, {"basePath": "~/app", "patterns": ["target"]}]);
    let expected = json!({
        "ref": "reg.io/app", "context": "~/app", "dockerfileContents": "ARG BASE\nFROM $BASE\n", "args": ["BASE=base", "TOKEN"],
        "contextIgnores": ignores, "imageMaps": ["base"], "cluster": "default", "clusterNeeds": "push",
    });
    assert_eq!(loaded.spec("DockerImage/b:reg.io_app"), expected);
    let map = json!({"selector": "reg.io/app", "overrideCommand": {"command": ["sh", "-c", "run"]}, "overrideArgs": {"args": []}});
    assert_eq!(loaded.spec("ImageMap/reg.io_app"), map);
    let shared = json!([{"name": "a-disable", "key": "isDisabled"}, {"name": "b-disable", "key": "isDisabled"}]);
    assert_eq!(loaded.spec("FileWatch/image:reg.io_app")["disableSource"], json!({"everyConfigMap": shared}));
    assert!(loaded.watched().contains(&"app/.dockerignore".into()));
}

#[test]
fn builds_of_one_name_each_match_their_own_tag() {
    let loaded =
        deployed("custom_build('reg.io/app', 'x', [])\ncustom_build('reg.io/app:dev', 'y', [], disable_push=True)");
    assert_eq!(loaded.spec("KubernetesApply/a")["imageMaps"], json!(["reg.io_app:dev"]));
    assert_eq!(loaded.spec("KubernetesApply/b")["imageMaps"], json!(["reg.io_app"]));
    assert_eq!(loaded.spec("CmdImage/a:reg.io_app:dev")["outputMode"], "local-docker-and-remote");
}

#[test]
fn an_unused_image_warns_with_the_near_name() {
    assert!(
        deployed("custom_build('reg.io/ap', 'x', [])").printed().contains("✕ reg.io/ap (did you mean reg.io/app?)")
    );
    assert_eq!(
        deployed("custom_build('x', 'x', [])\nupdate_settings(suppress_unused_image_warnings='x')").printed(),
        ""
    );
}

#[test]
fn live_update_steps_become_a_spec() {
    let loaded = deployed(
        "step = sync('app/src', '/src')\nprint(type(step), step)\n\
         docker_build('reg.io/app', 'app', live_update=[initial_sync(), fall_back_on('app/lock'), step, run('make', 'app/x')])",
    );
    assert_eq!(loaded.printed(), "live_update_sync_step sync step: '~/app/src'->'/src'");
    let expected = json!({
        "basePath": "~", "initialSync": {}, "stopPaths": ["app/lock"], "syncs": [{"localPath": "app/src", "containerPath": "/src"}],
        "execs": [{"args": ["sh", "-c", "make"], "triggerPaths": ["app/x"], "echoOff": false}],
        "sources": [{"fileWatch": "image:reg.io_app", "imageMap": "reg.io_app"}],
        "selector": {"kubernetes": {"applyName": "a", "discoveryName": "a", "imageMapName": "reg.io_app"}},
    });
    assert_eq!(loaded.spec("LiveUpdate/a:reg.io_app"), expected);
}

#[test]
fn builds_that_could_not_work_are_refused() {
    for (steps, error) in [
        ("run('x'), sync('app', '/a')", "all sync steps must precede all run steps"),
        ("sync('app', '/a'), fall_back_on('app/x')", "must appear at the start"),
        ("sync('application', '/a')", "'~/application' is not a child of any watched"),
        ("sync('app', 'relative')", "must be absolute"),
        ("sync('app', '/a'), restart_container()", "restart_process"),
    ] {
        deployed(&format!("docker_build('reg.io/app', 'app', live_update=[{steps}])")).fails_with(error);
    }
    deployed("sync('a', '/a')").fails_with("not used in a live_update:\n\t~/Tiltfile:2:5");
    deployed("docker_build('reg.io/app', 'app', {'BASE': 'reg.io/app'})").fails_with("cycle: reg.io/app -> reg.io/app");
    deployed("docker_build('x', 'app')\ndocker_build('docker.io/library/x', 'app')").fails_with("already been defined");
}

//! The commands that work on objects.

use serde_json::Value;

use crate::support::{Project, Running, Signal};

const TILTFILE: &str = "local_resource('a', 'true', labels=['x'], links=['http://a.test/'])
local_resource('b', 'true', resource_deps=['a'], labels=['y'])";

const CMD: &str =
    "apiVersion: tilt.dev/v1alpha1\nkind: Cmd\nmetadata: {name: 'my cmd?'}\nspec:\n  args: [echo, made by hand]\n";

fn running() -> (Project, Running) {
    let project = Project::new(TILTFILE);
    let up = project.loaded();
    project.careen("wait --for=condition=Ready uiresource --all").success();
    (project, up)
}

#[test]
fn get_prints_each_format() {
    let (project, _up) = running();
    for (line, expected) in [
        (
            "get uiresource -l x",
            "NAME   UPDATE   RUNTIME   READY   ENDPOINTS        DETAIL\na      ok       -         true    http://a.test/\n",
        ),
        (
            "get cmds,fw -o name",
            "cmd.tilt.dev/a:update\ncmd.tilt.dev/b:update\nfilewatch.tilt.dev/configs:(Tiltfile)\n",
        ),
        ("get cm/a-disable -ojsonpath={.data}", "{\"isDisabled\":\"false\"}"),
        (r#"get cmd -o 'jsonpath={range .items[*]}{.metadata.name}{"}\n"}{end}'"#, "a:update}\nb:update}\n"),
        (r#"get uiresource a -o 'jsonpath={.status.conditions[?(@.type=="Ready")].status}'"#, "True"),
        (
            "get uiresource -l 'y notin (z),!x' --field-selector metadata.name!=b -o name",
            "uiresource.tilt.dev/(Tiltfile)\n",
        ),
        (
            "get cmd -o custom-columns=N:.metadata.name,E:.spec.env --no-headers",
            "a:update   <none>\nb:update   <none>\n",
        ),
        ("get cmd nope --ignore-not-found -o json", ""),
        ("get ext -o jsonpath={.items}", "[]"),
    ] {
        assert_eq!(project.careen(line).success(), expected, "{line}");
    }
    let session: Value = serde_json::from_str(&project.careen("get session Tiltfile -o json").success()).unwrap();
    assert_eq!(session["status"]["targets"][0]["name"], "a:update");
    assert!(
        project
            .careen("get cm a-disable -o yaml")
            .success()
            .contains("data:\n  isDisabled: \"false\"\nkind: ConfigMap\n")
    );
    assert!(project.careen("describe cmd a").success().contains("Spec:\n  Args:\n    sh\n    -c\n    true\n"));
    project.careen("get cmd nope").failure("Error from server (NotFound): cmds.tilt.dev \"nope\" not found");
    project.careen("get uiresorce").failure("did you mean \"uiresource\"?");
    project.careen("get cmd -l 'a b'").failure("invalid selector");
}

#[test]
fn an_object_from_a_file_is_acted_on_changed_and_deleted() {
    let (project, mut up) = running();
    let mut watch = project.start(&["get", "cmd", "--watch", "-o", "name"]);
    watch.expect("b:update\n");
    project.write("cmd.yaml", format!("\u{feff}---\n# a comment\n---\n{CMD}  env: [A=1]\n").replace('\n', "\r\n"));
    assert_eq!(project.careen("apply -f cmd.yaml --dry-run").success(), "cmd.tilt.dev/my cmd? created (dry run)\n");
    assert_eq!(project.careen("apply -f cmd.yaml").success(), "cmd.tilt.dev/my cmd? created\n");
    watch.expect("cmd.tilt.dev/my cmd?\n");
    up.expect("\nmade by hand\n");
    project.careen("wait -f cmd.yaml --for=jsonpath={.status.terminated.exitCode}=0").success();
    assert_eq!(project.careen("apply -f cmd.yaml").success(), "cmd.tilt.dev/my cmd? unchanged\n");
    project.careen("create -f cmd.yaml").failure("(AlreadyExists)");

    // An apply removes what it set before, and keeps what others set.
    project.careen("patch -f cmd.yaml -p 'spec: {dir: /}'").success();
    project.write("cmd.yaml", CMD);
    let spec = project.careen("apply -f cmd.yaml -o jsonpath={.spec}").success();
    assert_eq!(spec, r#"{"args":["echo","made by hand"],"dir":"/"}"#);

    project
        .careen(r#"patch -f cmd.yaml --type json -p '[{"op": "add", "path": "/spec/args/-", "value": "twice"}]'"#)
        .success();
    up.expect("\nmade by hand twice\n");
    let mut edit = project.command(&["edit", "cmd", "my cmd?"]);
    edit.env("KUBE_EDITOR", "sed -i s/twice/thrice/");
    assert_eq!(Running::spawn(edit).wait().success(), "cmd.tilt.dev/my cmd? edited\n");
    up.expect("\nmade by hand thrice\n");

    let deleted = project.start(&["wait", "--for=delete", "-f", "cmd.yaml"]);
    project.careen("delete cmd").failure("no name or selector");
    assert_eq!(project.careen("delete -f cmd.yaml").success(), "cmd.tilt.dev \"my cmd?\" deleted\n");
    deleted.wait().success();
}

#[test]
fn an_invalid_object_is_refused_by_its_field_and_changes_nothing() {
    let (project, _up) = running();
    let before = project.careen("get fw -o json").success();
    for (patch, cause) in [
        (
            "spec: {watchedPaths: []}",
            "(Invalid): FileWatch.tilt.dev \"configs:(Tiltfile)\" is invalid: spec.watchedPaths: cannot be empty",
        ),
        ("spec: {watchedPaths: [1]}", "spec.watchedPaths[0]: invalid type: integer"),
        ("spec: {watchPaths: [a]}", "spec.watchPaths: unknown field"),
        ("metadata: {name: other}", "metadata.name: cannot be changed"),
        ("metadata: {resourceVersion: \"1\"}", "(Conflict)"),
    ] {
        project.run(&["patch", "fw", "configs:(Tiltfile)", "-p", patch]).failure(cause);
    }
    assert_eq!(project.careen("get fw -o json").success(), before);
}

#[test]
fn what_an_object_owns_goes_with_it() {
    let (project, mut up) = running();
    project.careen("create fw src .").success();
    project.careen("create cmd --filewatch src -e WORD=ran again sh -c 'echo $WORD'").success();
    project.careen("wait fw/src --for=jsonpath={.status.monitorStartTime}").success();
    up.expect("\nran\n");
    project.write("file", "");
    up.expect("\nran\n");
    project.careen("patch cmd again -p 'metadata: {ownerReferences: [{kind: FileWatch, name: src}]}'").success();
    project.careen("delete fw src").success();
    project.careen("get cmd again").failure("NotFound");
}

#[test]
fn wait_fails_as_soon_as_it_is_hopeless() {
    let project = Project::new("local_resource('a', 'exit 1')\nlocal_resource('b', 'true', resource_deps=['a'])");
    let _up = project.loaded();
    project.careen("wait --for=condition=Ready uiresource/b --timeout=1h").failure("a: Command \"exit 1\" failed");
    project.careen("wait --for=create cmd/c --timeout=0").failure("timed out waiting for the condition on cmds/c");
}

#[test]
fn kinds_are_explained_without_an_instance() {
    let project = Project::new("");
    assert_eq!(project.careen("api-resources --no-headers").success().lines().count(), 22);
    let status = project.careen("explain cmd.status").success();
    assert!(
        status.contains("  ready\t<boolean>\n    Whether it runs") && status.contains("  running\t<Object>"),
        "{status}"
    );
    project.careen("explain cmd.spec.arg").failure("did you mean \"args\"?");
}

#[test]
fn without_an_instance_commands_say_so_and_a_stale_entry_is_removed() {
    let project = Project::new(TILTFILE);
    let config = || std::fs::read_to_string(project.home.join("tilt-dev/config")).unwrap();
    project.careen("get cmd").failure("Careen is not running on port");
    project.loaded().stop().success();
    assert!(!config().contains("tilt-"));

    let up = project.loaded();
    up.signal(Signal::SIGKILL);
    up.wait();
    assert!(config().contains("tilt-"));
    project.careen("status").failure("Start it with `careen up`");
    assert!(!config().contains("tilt-"));
}

#[test]
fn an_extension_that_a_client_adds_runs_until_it_is_deleted() {
    let (project, mut up) = running();
    project.write(
        "repo/extra/Tiltfile",
        "config.define_string('word')\nlocal_resource('extra', 'echo ' + config.parse()['word'])",
    );
    project.careen(&format!("create repo mine file://{}/repo", project.dir.display())).success();
    project.careen("create ext --repo mine extra -- --word hello").success();
    up.expect("extra │ hello");
    assert!(project.careen("get ext extra -o jsonpath={.status.path}").success().ends_with("/repo/extra/Tiltfile"));
    project.careen("trigger --wait (Tiltfile)").success();
    project.careen("get uiresource extra").success();
    project.careen("delete ext extra").success();
    project.careen("wait --for=delete uiresource/extra").success();
    project.careen("get repo mine").success();
}

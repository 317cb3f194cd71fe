//! The commands that steer a running instance.

use serde_json::{Value, json};

use crate::mock;
use crate::support::{Project, Running, is_alive};

fn json_of(project: &Project, line: &str) -> Value {
    serde_json::from_str(&project.careen(line).success()).expect("JSON")
}

/// Stops a detached instance even if the test fails.
struct Detached<'a>(&'a Project);

impl Drop for Detached<'_> {
    fn drop(&mut self) {
        self.0.careen("stop");
    }
}

#[test]
fn a_detached_instance_runs_until_it_is_stopped() {
    let project = Project::new(
        "local_resource('a', serve_cmd='echo $$ > pid; exec sleep 600', readiness_probe=probe(exec=exec_action(['test', '-s', 'pid'])))",
    );
    let _detached = Detached(&project);
    for _ in 0..2 {
        project.write("pid", "");
        project.careen("up --detach --wait").success();
        let pid = project.read("pid").trim().parse().unwrap();
        project.careen("up --detach").failure(&format!("cannot listen on localhost:{}", project.port));
        assert!(is_alive(pid));
        project.careen("stop").success();
        assert!(!is_alive(pid));
    }
}

#[test]
fn status_tells_what_failed_and_what_waits_for_it() {
    let project = Project::new("local_resource('a', 'exit 1')\nlocal_resource('b', 'true', resource_deps=['a'])");
    let _detached = Detached(&project);
    project.careen("up --detach --wait").failure("a: Command \"exit 1\" failed");
    let table = project.careen("status").success();
    assert!(
        table.contains("Command \"exit 1\" failed: exit status 1\nb ") && table.ends_with("waiting-for-dep: a\n"),
        "{table}"
    );
    let status = json_of(&project, "status --json");
    assert_eq!(
        (&status[1]["update"], &status[2]["waiting"]),
        (&json!("error"), &json!({"reason": "waiting-for-dep", "on": ["a"]}))
    );
    let tree = "(Tiltfile)\n└── a (Command \"exit 1\" failed: exit status 1)\n    └── b (waiting-for-dep: a)\n";
    assert_eq!(project.careen("alpha tree-view").success(), tree);
}

#[test]
fn trigger_can_wait_for_the_result() {
    let project = Project::new(
        "local_resource('a', 'cat word', auto_init=False)\nlocal_resource('noise', serve_cmd='seq 9; sleep 600')",
    );
    let mut up = project.loaded();
    let log = project.careen("trigger --wait a").failure("Error: Command \"cat word\" failed: exit status 1");
    assert!(log.contains("No such file"), "{log}");
    project.write("word", "hello");
    assert_eq!(project.careen("trigger --wait a").success(), "\nCLI Trigger\nRunning cmd: cat word\nhello\n");
    assert_eq!(project.careen("trigger a").success(), "Successfully triggered update for resource: \"a\"\n");
    project.careen("trigger nosie").failure("did you mean \"noise\"?");
    up.expect("a │ hello").expect("a │ hello");
    project.careen("patch cm tilt-trigger-queue -p 'data: {0-name: a}'").success();
    up.expect("a │ hello");
}

#[test]
fn trigger_takes_several_resources_and_waits_for_each_result() {
    let project = Project::new(
        "local_resource('first', 'echo one', auto_init=False)
local_resource('second', 'echo two', auto_init=False, resource_deps=['first'])
[local_resource('bad%d' % n, 'exit %d' % n, auto_init=False) for n in [1, 2]]",
    );
    let mut up = project.loaded();
    project.careen("trigger bad1 secnod").failure("did you mean \"second\"?");
    let log = project.careen("trigger --wait second first").success();
    assert!(log.contains(" first │ one\n") && log.ends_with(" second │ two\n"), "{log}");
    assert!(!up.expect("│ two").stdout().contains("bad1 │"));

    let errors = [1, 2].map(|n| format!("bad{n}: Command \"exit {n}\" failed: exit status {n}\n")).concat();
    assert!(project.careen("trigger --wait bad1 first bad2").failure(&errors).contains("first │ one\n"));
    let said = ["first", "second"].map(|it| format!("Successfully triggered update for resource: \"{it}\"\n"));
    assert_eq!(project.careen("trigger first second").success(), said.concat());
    up.expect("│ two");
    project.careen("disable bad1").success();
    project.careen("trigger bad1 second").failure("\"bad1\" is currently disabled");
    up.expect("│ two");
}

#[test]
fn an_empty_variable_counts_as_unset() {
    let project = Project::new("local_resource('a', 'cd /; tilt version')");
    let run = |line: &str, env: &[(&str, &str)]| {
        let mut command = project.command(&line.split(' ').collect::<Vec<_>>());
        command.env("HOME", &project.home).envs(env.iter().copied());
        Running::spawn(command).wait()
    };
    let stdout = run("ci", &[("XDG_CACHE_HOME", ""), ("TILT_HOST", "")]).success();
    assert!(stdout.contains("on http://localhost:") && stdout.contains("│ v0.37.6, built as Careen"), "{stdout}");
    run("status", &[("TILT_PORT", "")]).failure("not running on port 10350");
    run("ci", &[("CAREEN_DEBOUNCE", ""), ("CAREEN_STOP_TIMEOUT", ""), ("CAREEN_LOG_LIMIT", "")]).success();
    let _up = project.loaded();
    run("args", &[("TILT_EDITOR", ""), ("KUBE_EDITOR", ""), ("EDITOR", "true")]).success();
}

#[test]
fn objects_can_come_from_a_url() {
    let project = Project::new("local_resource('a', 'true')");
    let _up = project.loaded();
    let server = mock::serve(|target, client| match target {
        "/c.yaml?v=1" => {
            client.answer(200, "\u{feff}{apiVersion: tilt.dev/v1alpha1, kind: ConfigMap, metadata: {name: c}}")
        }
        _ => client.answer(404, ""),
    });
    assert_eq!(project.careen(&format!("apply -f {server}/c.yaml?v=1")).success(), "configmap.tilt.dev/c created\n");
    project.careen(&format!("delete -f {server}/c.yaml?v=1")).success();
    project.careen(&format!("apply -f {server}/nope")).failure("/nope: HTTP status client error (404");

    // The instance's own API port stands in for a server with a certificate.
    let (url, certificate, _) = project.api_port();
    project.careen(&format!("apply -f {url}")).failure("invalid peer certificate");
    project.write("trusted.pem", certificate);
    let mut trusting = project.command(&["apply", "-f", &url]);
    trusting.env("SSL_CERT_FILE", "trusted.pem");
    Running::spawn(trusting).wait().failure("401 Unauthorized");
}

#[test]
fn resources_are_enabled_by_name_by_label_and_by_arguments() {
    let project =
        Project::new("[local_resource(n, 'true', labels=[l]) for n, l in [('a', 'x'), ('b', 'x'), ('c', 'y')]]");
    let _up = project.loaded();
    for (line, expected) in [
        ("disable -l x", "c"),
        ("enable a", "ac"),
        ("enable --only b", "b"),
        ("disable --all", ""),
        ("args a c", "ac"),
        ("args --clear", "abc"),
    ] {
        project.careen(line).success();
        let status = json_of(&project, "status --json");
        let enabled = status.as_array().unwrap()[1..].iter().filter(|it| it["enabled"] == true);
        assert_eq!(enabled.map(|it| it["name"].as_str().unwrap()).collect::<String>(), expected, "{line}");
    }
    project.careen("enable nope").failure("no such resource \"nope\"");
    project.careen("args nope").failure("could not be found: \"nope\"");
}

#[test]
fn a_click_passes_inputs_and_their_defaults() {
    let project = Project::new(
        "local_resource('a', 'true')
v1alpha1.ui_button('go', text='Go', location={'component_id': 'a', 'component_type': 'Resource'}, inputs=[
  {'name': 'T', 'text': {'default_value': 'default'}}, {'name': 'B', 'bool': {'true_string': 'yes'}},
  {'name': 'C', 'choice': {'choices': ['one', 'two']}}])
v1alpha1.cmd('go', args=['sh', '-c', 'echo \"<$T $B $C>\"'], start_on={'ui_buttons': ['go']})",
    );
    let mut up = project.loaded();
    project.careen("click go").success();
    up.expect("<default false one>");
    project.careen("click go 'T=$(x) = y' B=true C=two").success();
    up.expect("<$(x) = y yes two>");
    project.careen("click go C=three").failure("C is one of [one, two]");
    project.careen("click go D=1").failure("no input \"D\"");
}

#[test]
fn a_button_from_a_loaded_helper_runs_its_command_with_its_inputs_in_its_resources_log() {
    let project = Project::new(
        "load('./tools/buttons.star', 'command_button')
local_resource('db', 'true')
command_button('db:seed', 'db', ['sh', '-c', 'echo \"<$ROWS|$FRESH|$SET|$ID|$FIXED|${PWD##*/}>\"'], [
    v1alpha1.ui_input_spec('ROWS', 'Rows', text=v1alpha1.ui_text_input_spec(default_value='10', placeholder='')),
    v1alpha1.ui_input_spec('FRESH', '', bool=v1alpha1.ui_bool_input_spec(True, true_string='--fresh', false_string=None)),
    v1alpha1.ui_input_spec('SET', '', choice=v1alpha1.ui_choice_input_spec(['small', 'large'])),
    v1alpha1.ui_input_spec('ID', '', hidden=v1alpha1.ui_hidden_input_spec('7'))])",
    );
    project.write(
        "tools/buttons.star",
        "def command_button(title, owner, words, fields):
    marks = {'tilt.dev/resource': owner}
    v1alpha1.ui_button(title, annotations=marks, text=title, icon_name='', icon_svg='', inputs=fields,
        location=dict(component_id=owner, component_type='Resource'))
    marks['tilt.dev/log-span-id'] = 'pressed:' + title
    v1alpha1.cmd('run ' + title, annotations=marks, args=words, env=['FIXED=1'], dir=config.main_dir,
        start_on=v1alpha1.start_on_spec(ui_buttons=[title]))",
    );
    let mut up = project.loaded();
    project.careen("click db:seed").success();
    up.expect("db │ <10|--fresh|small|7|1|project>");
    // As Tilt's page and its users' scripts click.
    let inputs = "[{name: ROWS, text: {value: a b}}, {name: FRESH, bool: {value: false}}, {name: SET, choice: {value: large}}, {name: ID, hidden: {value: '7'}}]";
    let status = format!("status: {{lastClickedAt: '2040-01-01T00:00:00.000000Z', inputs: {inputs}}}");
    project.run(&["patch", "uibutton", "db:seed", "--subresource", "status", "-p", &status]).success();
    up.expect("db │ <a b|false|large|7|1|project>");
    project.careen("trigger --wait (Tiltfile)").success();
    project.careen("click db:seed ROWS=3").success();
    up.expect("db │ <3|--fresh");
    assert_eq!(project.careen("logs db --grep ^<").success().lines().count(), 3);
}

#[test]
fn an_unknown_log_resource_is_warned_of() {
    let ended = Project::new("local_resource('api', 'echo hello')").careen("ci --log-resource api,apo");
    assert!(
        ended.stderr.starts_with("WARNING: --log-resource") && ended.stderr.ends_with("did you mean \"api\"?\n"),
        "{ended:?}"
    );
    assert!(ended.success().contains("api │ hello"));
}

#[test]
fn logs_search_the_whole_log() {
    let project = Project::new(
        "local_resource('a', 'seq 1000000')\nlocal_resource('b', 'printf par; sleep 0.2; echo ts; exit 1')",
    );
    let mut up = project.up();
    up.expect("Build Failed");
    assert!(
        project.careen("logs a").success().lines().skip(3).map(|line| line.parse::<u32>().unwrap()).eq(1..=1_000_000)
    );
    for (line, expected) in [
        ("logs a --tail 2", "999999\n1000000\n"),
        ("logs --grep '^(7|parts)$'", "            a │ 7\n            b │ parts\n"),
        ("logs a --grep '^5+$' --tail 1", "555555\n"),
        (
            "logs b --level error --source build",
            "ERROR: Build Failed: Command \"printf par; sleep 0.2; echo ts; exit 1\" failed: exit status 1\n",
        ),
        ("logs --since 1ms", ""),
        ("logs b --since 1h --grep ^p", "parts\n"),
    ] {
        assert_eq!(project.careen(line).success(), expected, "{line}");
    }
    let [first, last] = ["^1$", "^parts"].map(|pattern| json_of(&project, &format!("logs --json --grep {pattern}")));
    assert_eq!((&last["resource"], &last["message"], &last["level"]), (&json!("b"), &json!("parts"), &json!("info")));
    assert!(first["time"].as_str() < last["time"].as_str());
    let timed = project.careen("logs b --timestamps --grep ^parts").success();
    assert_eq!(timed, format!("{} parts\n", last["time"].as_str().unwrap()));
    project.careen("logs aa").failure("did you mean \"a\"?");
    project.careen("logs --grep '('").failure("unclosed group");

    let mut follower = project.start(&["logs", "-f", "--tail", "1", "b"]);
    follower.expect("Build Failed");
    project.careen("trigger b").success();
    follower.expect("CLI Trigger").expect("parts");
    up.stop().success();
    follower.wait().success();
}

#[test]
fn a_log_past_its_limit_is_marked_where_it_is_cut() {
    let project = Project::new("local_resource('a', 'seq 1000000')");
    let mut up = project.start(&["up", "--log-limit", "1"]);
    up.expect("│ 1000000\n");
    let log = project.careen("logs").success();
    assert!(
        log.lines().next().unwrap().ends_with("bytes of older log are no longer kept]") && log.ends_with("│ 1000000\n")
    );
}

#[test]
fn a_very_long_line_takes_little_memory() {
    let project = Project::new(r"local_resource('a', 'head -c 100000000 /dev/zero | tr \'\\0\' x', auto_init=False)");
    let _detached = Detached(&project);
    project.careen("up --detach").success();
    let pid = project.careen("get session Tiltfile -o jsonpath={.status.pid}").success();
    let peak = || project.sh(&format!("awk '/VmHWM/ {{print $2}}' /proc/{pid}/status")).trim().parse::<u64>().unwrap();
    let before = peak();
    let length = project.sh(&format!("'{}' trigger --wait a | wc -L", env!("CARGO_BIN_EXE_careen")));
    assert_eq!(length, "100000000\n");
    assert!(peak() - before < 25_000, "the peak has risen from {before} to {} KiB", peak());
}

#[test]
fn a_follower_that_does_not_read_holds_nothing_up() {
    let project = Project::new("local_resource('a', 'seq 2000000', auto_init=False)");
    let mut up = project.loaded();
    let mut stuck = project.command(&["logs", "-f"]).stdout(std::process::Stdio::piped()).spawn().unwrap();
    std::io::Read::read_exact(stuck.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    project.careen("trigger a").success();
    up.expect("│ 2000000\n");
    up.stop().success();
    stuck.kill().and_then(|()| stuck.wait()).unwrap();
}

#[test]
fn a_snapshot_shows_what_happened() {
    let project = Project::new("local_resource('a', 'echo last words; exit 1')");
    project.careen("ci --output-snapshot-on-exit saved.json").failure("exit status 1");
    let shown = project.careen("snapshot view saved.json").success();
    assert!(shown.contains("a │ last words\n") && shown.contains("\na            error "), "{shown}");
}

#[test]
fn a_snapshot_of_the_first_format_opens() {
    let project = Project::new("");
    project.write("old.json", include_str!("snapshot-1.json"));
    let shown = project.careen("snapshot view old.json").success();
    assert!(shown.contains("a │ last words\n") && shown.contains("\na            error "), "{shown}");
    project.write("new.json", r#"{"careenFormat": 2, "view": {}}"#);
    project.careen("snapshot view new.json").failure("a newer Careen");
}

#[test]
fn it_works_under_the_name_tilt() {
    let project = Project::new(
        "local('tilt get session -o name; tilt --version; tilt completion bash | tail -3')\nlocal_resource('a', 'tilt trigger --help')",
    );
    let stdout = project.run(&["ci"]).success();
    assert!(stdout.contains("→ session.tilt.dev/Tiltfile") && stdout.contains("Usage: tilt trigger"), "{stdout}");
    assert!(stdout.contains("→ v0.37.6, built as Careen"), "{stdout}");
}

#[test]
fn waits_fail_for_a_server_that_soon_dies_and_for_a_dependency_that_never_starts() {
    let project = Project::new(
        "local_resource('web', serve_cmd='sleep 0.1; exit 1')
local_resource('manual', 'true', auto_init=False)
local_resource('after', 'true', resource_deps=['manual'], auto_init=False)",
    );
    let _detached = Detached(&project);
    project.careen("up --detach --wait").failure("web: Process ");
    project.careen("trigger --wait after").failure("manual: it starts only when it is triggered");
    assert_eq!(
        json_of(&project, "dump engine")["ManifestTargets"]["after"]["Manifest"]["ResourceDependencies"],
        json!(["manual"])
    );
}

#[test]
fn a_server_whose_cmd_is_deleted_starts_again() {
    let project = Project::new("local_resource('web', serve_cmd='echo up; exec sleep 600')");
    let mut up = project.loaded();
    up.expect("│ up");
    project.careen("delete cmd web-serve-1 --now --cascade --grace-period 1 --timeout 5s -A").success();
    up.expect("│ up");
    let location = "{componentID: web, componentType: resource}";
    project.write("b.yaml", format!("apiVersion: tilt.dev/v1alpha1\nkind: UIButton\nmetadata: {{name: b}}\nspec: {{text: B, location: {location}}}"));
    project.careen("apply --force -f b.yaml").success();
}

#[test]
fn status_shows_only_the_resources_that_are_named() {
    let project = Project::new("local_resource('first', 'true')\nlocal_resource('second', 'true')");
    let _up = project.loaded();
    let table = project.careen("status second").success();
    assert!(table.contains("second") && !table.contains("first"), "{table}");
    project.careen("status secnod").failure("\"second\"");
}

#[test]
fn a_detached_instance_gives_its_login_address_and_keeps_its_errors_from_one_that_is_refused() {
    let project = Project::new("local_resource('a', 'true')");
    let stdout = project.careen("up --detach --host 127.0.0.1").success();
    let files = || project.sh("cd ../home/tilt-dev; ls -i tilt-*; cat tilt-*");
    project.sh("for file in ../home/tilt-dev/tilt-*.log; do echo earlier >> $file; done");
    let (before, second) = (files(), project.careen("up --detach --host 127.0.0.1"));
    let after = files();
    project.careen("stop").success();
    second.failure("port");
    assert!(before.ends_with("earlier\n") && after == before, "{before}{after}");
    let token = project.read("../home/tilt-dev/token");
    assert!(stdout.ends_with(&format!("http://127.0.0.1:{}/?token={token}\n", project.port)), "{stdout}");
}

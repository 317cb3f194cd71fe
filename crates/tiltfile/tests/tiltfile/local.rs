use careen_api::Deploy;
use serde_json::json;

use crate::folder::{Folder, load};

#[test]
fn a_local_resource_makes_the_objects_that_scripts_know() {
    let loaded = Folder::new().file(".tiltignore", "*.log\n").file(".git/HEAD", "").load(
        "local_resource('web: 🚀', ' make ', deps=('src', 'a/../lib'), ignore='src/gen', env={'B': '2', 'A': blob('1')},
            dir='sub', serve_cmd=['./serve', '-v'], labels='front', links=['example.com', link('https://x/y', 'docs')],
            readiness_probe=probe(period_secs=2, http_get=http_get_action(80, scheme='https')), resource_deps=None)",
    );
    let disable = json!({"configMap": {"name": "web: 🚀-disable", "key": "isDisabled"}});
    assert_eq!(
        loaded.spec("Cmd/web: 🚀:update"),
        json!({"args": ["sh", "-c", "make"], "dir": "~/sub", "env": ["A=1", "B=2"], "disableSource": disable})
    );
    let ignores = json!([{"basePath": "~/.git"}, {"basePath": "~", "patterns": ["src/gen"]}, {"basePath": "~", "patterns": ["*.log"]}]);
    assert_eq!(
        loaded.spec("FileWatch/local:web: 🚀"),
        json!({"watchedPaths": ["~/lib", "~/src"], "ignores": ignores, "disableSource": disable})
    );
    assert_eq!(loaded.object("ConfigMap/web: 🚀-disable")["data"], json!({"isDisabled": "false"}));
    assert_eq!(loaded.spec("UIButton/web: 🚀-stopbuild")["text"], "Stop Build");
    assert!(loaded.object("Cluster/default").is_null());

    let resource = json!(loaded.resource("web: 🚀"));
    assert_eq!(resource["links"], json!([{"url": "http://example.com"}, {"url": "https://x/y", "name": "docs"}]));
    assert_eq!(resource["labels"], json!({"front": "front"}));
    let probe = json!({"httpGet": {"port": 80, "scheme": "HTTPS"}, "periodSeconds": 2});
    assert_eq!(resource["deploy"]["local"]["serve"]["readinessProbe"], probe);
}

#[test]
fn the_default_trigger_mode_reaches_resources_above_it() {
    let loaded = load(
        "local_resource('a', 'x')\nlocal_resource('b', 'x', auto_init=False)\ntrigger_mode(TRIGGER_MODE_MANUAL)\n\
         local_resource('c', 'x', trigger_mode=TRIGGER_MODE_AUTO)\nlocal_resource('d', 'x', None, TRIGGER_MODE_AUTO, auto_init=False)",
    );
    assert_eq!(loaded.project().resources.iter().map(|it| it.trigger_mode.code()).collect::<Vec<_>>(), [1, 2, 0, 3]);
}

#[test]
fn only_a_task_holds_up_other_updates() {
    let loaded = load("local_resource('task', 'x')\nlocal_resource('server', serve_cmd='x')\ntest('test', 'x')");
    let is_parallel = |name| matches!(&loaded.resource(name).deploy, Deploy::Local(local) if local.allow_parallel);
    assert_eq!(["task", "server", "test"].map(is_parallel), [false, true, true]);
}

#[test]
fn an_unknown_dependency_warns_and_a_cycle_fails() {
    let loaded =
        load("local_resource('database', 'x')\nlocal_resource('a', 'x', resource_deps=['databse', 'database'])");
    assert_eq!(loaded.resource("a").dependencies, ["database"]);
    assert!(loaded.log.contains("unknown resource databse (did you mean database?)"));
    load("for a, b in [('x', 'a'), ('a', 'b'), ('b', 'c'), ('c', 'a')]: local_resource(a, 'x', resource_deps=[b])")
        .fails_with("graph: a -> b -> c -> a");
}

#[test]
fn local_logs_its_command_and_returns_standard_output() {
    let loaded = load(
        "print(repr(str(local('cat; echo $X; echo no >&2', stdin='in\\n', env={'X': 'é'}))))\nlocal('true')\nlocal('echo x', True, echo_off=True)",
    );
    assert_eq!(
        loaded.printed(),
        "local: cat; echo $X; echo no >&2\n → in\n → é\n\"in\\né\\n\"\nlocal: true\n → [no output]"
    );
    load("local('echo why >&2; exit 3', quiet=True)").fails_with("failed.\nerror: exit status 3\nstderr:\nwhy");
}

#[test]
fn settings_reach_the_project() {
    let loaded = load(
        "update_settings(max_parallel_updates=7)\nupdate_settings()\nci_settings(timeout='1h30m')\ndocker_prune_settings(num_builds=4)",
    );
    let project = loaded.project();
    assert_eq!((project.max_parallel_updates, project.docker_prune.builds), (Some(7), 4));
    assert_eq!(json!(project.ci), json!({"timeout": "1h30m0s"}));
}

#[test]
fn api_objects_take_parts_or_plain_dicts() {
    let loaded = load(
        "v1alpha1.cmd('c', args=['x'], start_on=v1alpha1.start_on_spec(ui_buttons=['b']), readiness_probe={'tcp_socket': {'port': 1}})
for again in range(2):
    v1alpha1.ui_button('b', text='Go', location={'component_id': 'r', 'component_type': 'Resource'},
        annotations={'tilt.dev/resource': 'r'}, inputs=[v1alpha1.ui_input_spec('n', bool={'true_string': 'y'})])
v1alpha1.config_map('m', data={'k': 'v'})",
    );
    let spec = loaded.spec("Cmd/c");
    assert_eq!(
        json!([spec["dir"], spec["startOn"]["uiButtons"], spec["readinessProbe"]]),
        json!(["~", ["b"], {"tcpSocket": {"port": 1}}])
    );
    assert_eq!(loaded.spec("UIButton/b")["location"]["componentID"], "r");
    assert_eq!(loaded.spec("UIButton/b")["inputs"][0]["bool"], json!({"trueString": "y"}));
    assert_eq!(loaded.object("ConfigMap/m")["data"], json!({"k": "v"}));
    assert_eq!(loaded.object("Cmd/c")["metadata"]["annotations"]["tilt.dev/resource"], "(Tiltfile)");
    load("v1alpha1.cmd('c', args=['x'])\nv1alpha1.cmd('c', args=['y'])").fails_with("Cmd \"c\" already registered");
    load("v1alpha1.cmd('c', start_on={'ui_button': []})").fails_with("(did you mean ui_buttons?)");
}

use careen_api::{Deploy, PodReadiness};
use careen_effects::kubernetes::Context;
use serde_json::json;

use crate::folder::{Folder, Loaded, deployment};

fn object(kind: &str, name: &str, rest: &str) -> String {
    format!("---\napiVersion: v1\nkind: {kind}\nmetadata: {{name: {name}}}\n{rest}\n")
}

fn with_yaml(yaml: &[String], tiltfile: &str) -> Loaded {
    Folder::new().file("all.yaml", yaml.concat()).load(&format!("{tiltfile}\nk8s_yaml('all.yaml')"))
}

fn members(loaded: &Loaded, name: &str) -> (Vec<String>, PodReadiness) {
    let Deploy::Kubernetes(deploy) = &loaded.resource(name).deploy else { panic!("{name} is not in Kubernetes") };
    (deploy.display_names.clone(), deploy.pod_readiness)
}

#[test]
fn workloads_become_resources_with_their_services() {
    let yaml = [
        deployment("web", "nginx"),
        object("Service", "front", "spec: {selector: {app: web}}"),
        object("Service", "other", "spec: {selector: {app: web, tier: x}}"),
        object("ConfigMap", "settings", ""),
        object("Namespace", "dev", ""),
        deployment("migrate", "tool").replace("apps/v1", "batch/v1").replace("Deployment", "Job"),
    ];
    let loaded =
        with_yaml(&yaml, "k8s_resource(new_name='setup', objects=['dev:namespace'])\nlocal_resource('l', 'x')");
    assert_eq!(loaded.names(), ["web", "migrate", "setup", "l", "uncategorized"]);
    assert_eq!(members(&loaded, "web"), (vec!["front:service".into(), "web:deployment".into()], PodReadiness::Wait));
    assert_eq!(members(&loaded, "migrate").1, PodReadiness::Succeeded);
    assert_eq!(members(&loaded, "setup"), (vec!["dev:namespace".into()], PodReadiness::Ignore));
    assert_eq!(members(&loaded, "uncategorized").0, ["settings:configmap", "other:service"]);
    assert_eq!(loaded.spec("Cluster/default"), json!({"connection": {"kubernetes": {}}}));
}

#[test]
fn names_grow_until_they_differ() {
    let web = deployment("web", "nginx");
    let yaml = [
        web.clone(),
        web.replace("Deployment", "StatefulSet"),
        web.replace("{name: web}", "{name: web, namespace: b}"),
    ];
    assert_eq!(with_yaml(&yaml, "").names(), ["web:deployment:default", "web:statefulset", "web:deployment:b"]);
    let named = with_yaml(&yaml, "workload_to_resource_function(lambda id: id.kind + '-' + id.namespace)");
    assert_eq!(named.names(), ["Deployment-default", "StatefulSet-default", "Deployment-b"]);
    with_yaml(&yaml, "workload_to_resource_function(lambda id: id.name)")
        .fails_with("'web:statefulset:default:apps' and");
}

#[test]
fn calls_of_k8s_resource_add_up_in_order() {
    let loaded = with_yaml(
        &[deployment("web", "nginx")],
        "k8s_resource('web', new_name='site', port_forwards=8000, labels='a', auto_init=False)\n\
         k8s_resource('site', port_forwards=['0.0.0.0:1:2', port_forward(3, 4, 'n', '/p')], labels=['b'], extra_pod_selectors={'k': 'v'})",
    );
    let spec = loaded.spec("KubernetesApply/site");
    let forwards = json!([
        {"localPort": 8000, "containerPort": 0, "host": "localhost"},
        {"localPort": 1, "containerPort": 2, "host": "0.0.0.0"},
        {"localPort": 3, "containerPort": 4, "host": "localhost", "name": "n", "path": "p"},
    ]);
    assert_eq!(spec["portForwardTemplateSpec"]["forwards"], forwards);
    assert_eq!(spec["kubernetesDiscoveryTemplateSpec"], json!({"extraSelectors": [{"matchLabels": {"k": "v"}}]}));
    assert_eq!((loaded.resource("site").labels.len(), loaded.resource("site").trigger_mode.code()), (2, 3));
}

#[test]
fn mistakes_in_grouping_name_the_call() {
    let yaml = [deployment("website", "nginx"), object("ConfigMap", "x", ""), object("Secret", "x", "")];
    with_yaml(&yaml, "k8s_resource('websit')")
        .fails_with("~/Tiltfile:1:13: k8s_resource specified unknown resource \"websit\" (did you mean website?)");
    with_yaml(&yaml, "k8s_resource('website', objects=['x'])")
        .fails_with("are \"x:ConfigMap:default\", \"x:Secret:default\"");
    with_yaml(&yaml, "k8s_resource('website', objects=['x:secret'] * 2)").fails_with("remaining YAML");
    with_yaml(&yaml, "local_resource('website', 'x')").fails_with("local_resource named \"website\" already exists");
    with_yaml(&yaml, "k8s_yaml('all.yaml')").fails_with("originally registered at:\n    ~/Tiltfile:1:9");
}

#[test]
fn a_custom_kind_is_a_workload_whose_image_is_built() {
    let yaml = [object("Function", "f", "spec: {image: {repo: fn, tag: '1'}}")];
    let loaded = with_yaml(
        &yaml,
        "k8s_kind('function', image_object={'json_path': '{.spec.image}', 'repo_field': 'repo', 'tag_field': 'tag'}, pod_readiness='ignore')\n\
         custom_build('fn', 'make', [])",
    );
    let spec = loaded.spec("KubernetesApply/f");
    assert_eq!(
        json!([spec["imageMaps"], spec["imageLocators"][0]["objectSelector"]]),
        json!([["fn"], {"kindRegexp": "(?i)function"}])
    );
    assert_eq!(members(&loaded, "f").1, PodReadiness::Ignore);
}

#[test]
fn filter_yaml_splits_objects_in_two() {
    let yaml = [object("Secret", "a", ""), object("ConfigMap", "b", "")];
    let loaded =
        with_yaml(&yaml, "print([decode_yaml(half)['kind'] for half in filter_yaml('all.yaml', kind='config')])");
    assert_eq!(loaded.printed(), r#"["ConfigMap", "Secret"]"#);
}

#[test]
fn secrets_are_known_to_the_log_before_the_tiltfile_can_print_them() {
    let folder = Folder::new();
    folder.file("s.yaml", object("Secret", "s", "data: {a: aHVudGVyMg==}\nstringData: {b: swordfish}"));
    assert_eq!(
        folder.load("k8s_yaml('s.yaml')\nprint('after')").printed(),
        "secret s:a=hunter2\nsecret s:b=swordfish\nafter"
    );
    assert_eq!(folder.load("k8s_yaml('s.yaml')\nsecret_settings(disable_scrub=True)").printed(), "");
    assert!(
        folder
            .load("k8s_yaml('s.yaml')\nsecret_settings(False)\nprint('after')")
            .printed()
            .ends_with("swordfish\nafter")
    );
    assert!(folder.load("k8s_yaml('s.yaml')\nfail('x')\nsecret_settings(True)").log.contains("hunter2"));
    let late = folder.file("late", "secret_settings(True)").load("k8s_yaml('s.yaml')\ninclude('late')");
    assert!(late.printed().contains("WARNING: Some Secrets are already being scrubbed"));
}

#[test]
fn a_context_that_may_be_production_is_refused_until_allowed() {
    let mut folder = Folder::new();
    let (namespace, product, config_path) = Default::default();
    folder.context = Some(Context { name: "gke_prod".into(), is_local: false, namespace, product, config_path });
    folder.file("web.yaml", deployment("web", "nginx"));
    folder.load("k8s_yaml('web.yaml')").fails_with("Stop! gke_prod might be production");
    folder.load("k8s_custom_deploy('d', 'a', 'b', [])").fails_with("Stop!");
    folder.load("local('true')\nallow_k8s_contexts('gke_prod')").fails_with("Refusing to run 'local'");
    assert_eq!(folder.load("k8s_yaml('web.yaml')\nallow_k8s_contexts(k8s_context())\nlocal('true')").names(), ["web"]);
    assert_eq!(folder.load("local_resource('r', 'x')").names(), ["r"]);
}

#[test]
fn a_custom_deploy_is_not_run_again_for_what_it_live_updates() {
    let loaded = Folder::new()
        .load("k8s_custom_deploy('d', 'up', 'down', ['.'], container_selector='c', live_update=[sync('src', '/s')])");
    assert_eq!(loaded.spec("KubernetesApply/d")["applyCmd"]["args"][2], "up");
    assert_eq!(loaded.spec("FileWatch/k8s:d")["ignores"], json!([{"basePath": "~", "patterns": ["src"]}]));
    let selector = json!({"kubernetes": {"applyName": "d", "discoveryName": "d", "containerName": "c"}});
    assert_eq!(loaded.spec("LiveUpdate/d:k8s_custom_deploy:d")["selector"], selector);
    assert!(loaded.object("ImageMap/k8s_custom_deploy:d").is_null());
}

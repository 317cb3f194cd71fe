use careen_formats::image::{Reference, Selector};
use careen_formats::kubernetes::{Injection, JsonPath, Locator, Object, ObjectSelector, parse};
use serde_json::json;

const DEPLOYMENT: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - {name: a, image: 'app:old', env: [{name: IMAGE, value: app}]}
      - {name: b, image: sidecar}
";

fn inject(object: &mut Object, locators: &[Locator], command: Option<&[String]>) -> bool {
    let (selector, image) = (Selector::new("app".parse().unwrap()), "r.io/app:new".parse().unwrap());
    let injection =
        Injection { selector: &selector, image: &image, pull_policy: "Never", in_env: true, command, args: None };
    object.inject_image(&injection, locators).unwrap()
}

#[test]
fn lists_are_flattened_in_yaml_and_json() {
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}});
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [pod, pod]});
    assert_eq!(parse(&format!("{list}\n---\n---\n{pod}")).unwrap().len(), 3);
    assert_eq!(parse(&format!("{list}\n{pod}")).unwrap().len(), 3);
}

#[test]
fn a_malformed_object_names_its_line_and_field() {
    let error = parse("---\n---\napiVersion: v1\nkind: Pod\nmetadata: {name: p, labels: {a: 1}}").unwrap_err();
    assert_eq!(error.to_string(), "line 3: decoding Pod \"p\": metadata.labels.a must be a string; put it in quotes");
}

#[test]
fn an_image_goes_into_the_containers_that_name_it() {
    let mut object = parse(DEPLOYMENT).unwrap().remove(0);
    assert!(inject(&mut object, &[], Some(&["run".into()])));
    let env = json!([{"name": "IMAGE", "value": "r.io/app:new"}]);
    let changed =
        json!({"name": "a", "image": "r.io/app:new", "imagePullPolicy": "Never", "command": ["run"], "env": env});
    assert_eq!(object.containers().collect::<Vec<_>>(), [&changed, &json!({"name": "b", "image": "sidecar"})]);
}

#[test]
fn a_label_keeps_the_selector_matching() {
    let mut object = parse(DEPLOYMENT).unwrap().remove(0);
    object.inject_label("app", "other");
    object.inject_label("new", "x");
    assert_eq!(object.value()["spec"]["selector"]["matchLabels"], json!({"app": "other"}));
    assert_eq!(object.pod_labels(), [("app", "other"), ("new", "x")].into());
    assert_eq!(object.labels(), object.pod_labels());
}

#[test]
fn locators_find_images_in_custom_kinds() {
    let text =
        "{apiVersion: x/v1, kind: Fn, spec: {a.b: [{k: 1, image: app}, {k: 2, image: db}], split: {r: app, t: v1}}}";
    let locator = |path, fields| Locator {
        selector: ObjectSelector::new("", "(?i)^fn$", "", "").unwrap(),
        path: JsonPath::parse(path).unwrap(),
        fields,
    };
    let mut object = parse(text).unwrap().remove(0);
    for (path, expected) in [
        (r"{.spec.a\.b[*].image}", "app db"),
        ("{..image}", "app db"),
        ("{.spec['a.b'][-1].image}", "db"),
        ("{.spec.*[?(@.k==1)].image}", "app"),
        ("{.spec.absent}", ""),
    ] {
        let found: Vec<_> = object.images(&[locator(path, None)]).unwrap().iter().map(Reference::to_string).collect();
        assert_eq!(found.join(" "), expected, "{path}");
    }
    assert!(inject(&mut object, &[locator("{.spec.split}", Some(("r".into(), "t".into())))], None));
    assert_eq!(object.value()["spec"]["split"], json!({"r": "r.io/app", "t": "new"}));
    assert!(JsonPath::parse(".spec.image").is_err());
}

/// Applies `first`, lets others add `others` (a JSON pointer and its value each), and applies `second`.
fn reapply(kind: &str, first: &str, others: &[(&str, serde_json::Value)], second: &str) -> serde_json::Value {
    let object = |spec| parse(&format!("{{{kind}, metadata: {{name: a}}, spec: {spec}}}")).unwrap()[0].recorded();
    let mut live = object(first).into_value();
    for (pointer, value) in others {
        *live.pointer_mut(pointer).unwrap() = value.clone();
    }
    let merged = object(second).merged_into(&Object::new(live).unwrap());
    assert_eq!(merged.patch_to(&object(second).merged_into(&merged)), None, "a second apply changes nothing");
    merged.value()["spec"].clone()
}

#[test]
fn an_apply_removes_what_it_dropped_and_keeps_what_others_added() {
    let live = json!([{"name": "injected"}, {"name": "a", "tty": true, "stdin": true}, {"name": "b"}]);
    let (first, second) = ("{containers: [{name: a, tty: true}, {name: b}]}", "{containers: [{name: c}, {name: a}]}");
    let merged = reapply("apiVersion: v1, kind: Pod", first, &[("/spec/containers", live.clone())], second);
    assert_eq!(merged["containers"], json!([{"name": "injected"}, {"name": "c"}, {"name": "a", "stdin": true}]));
    let custom = reapply("apiVersion: a.io/v1, kind: Pod", first, &[("/spec/containers", live)], second);
    assert_eq!(custom["containers"], json!([{"name": "c"}, {"name": "a"}]));
}

#[test]
fn ports_keep_their_node_ports_and_a_strategy_loses_its_defaults() {
    let ports = "{ports: [{port: 53}, {port: 53, protocol: UDP}]}";
    let live = json!([{"port": 53, "protocol": "TCP", "nodePort": 1}, {"port": 53, "protocol": "UDP", "nodePort": 2}]);
    assert_eq!(reapply("apiVersion: v1, kind: Service", ports, &[("/spec/ports", live.clone())], ports)["ports"], live);
    let defaults = json!({"strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%"}}});
    let merged =
        reapply("apiVersion: apps/v1, kind: Deployment", "{}", &[("/spec", defaults)], "{strategy: {type: Recreate}}");
    assert_eq!(merged, json!({"strategy": {"type": "Recreate"}}));
}

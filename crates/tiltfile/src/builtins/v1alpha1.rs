//! The module `v1alpha1`: objects of the API, written field by field.
//!
//! One table describes every function. Those that make a part of an object return a dict, and a plain dict will do too.

use careen_api::names::{DEFAULT_CLUSTER, annotation};
use careen_api::{AnyObject, GoDuration};
use careen_starlark::{Args, FromValue, Result, Value, bail, did_you_mean};
use serde_json::{Map, Value as Json, json};

use super::{Call, DONE};
use crate::argument::{Loose, items_of, text_map_of, text_of};

#[derive(Clone, Copy)]
enum Type {
    Text,
    Int,
    Bool,
    Dict,
    Path,
    Duration,
    /// What the function of this name makes.
    Part(&'static str),
    Many(&'static Type),
}

use Type::{Bool, Dict, Duration, Int, Many, Part, Path, Text};

type Fields = &'static [(&'static str, Type)];

const TEXTS: Type = Many(&Text);
const METADATA: Fields = &[("name", Text), ("labels", Dict), ("annotations", Dict)];
const DISABLE_SOURCE: (&str, Type) = ("disable_source", Part("disable_source"));
const RESTART_ON: (&str, Type) = ("restart_on", Part("restart_on_spec"));
const EXTRA_SELECTORS: (&str, Type) = ("extra_selectors", Many(&Part("label_selector")));
const FORWARDS: (&str, Type) = ("port_forward_template_spec", Part("port_forward_template_spec"));
const POD_LOGS: (&str, Type) = ("pod_log_stream_template_spec", Part("pod_log_stream_template_spec"));
const EXEC: (&str, Type) = ("exec", Part("exec_action"));
const HTTP_GET: (&str, Type) = ("http_get", Part("http_get_action"));
const TCP_SOCKET: (&str, Type) = ("tcp_socket", Part("tcp_socket_action"));

/// The function, the kind that it registers, and the fields of the spec.
#[rustfmt::skip]
const OBJECTS: &[(&str, &str, Fields)] = &[
    ("v1alpha1.cmd", "Cmd", &[
        ("args", TEXTS), ("dir", Path), ("env", TEXTS), ("readiness_probe", Part("probe")), RESTART_ON,
        ("start_on", Part("start_on_spec")), DISABLE_SOURCE,
    ]),
    ("v1alpha1.config_map", "ConfigMap", &[("data", Dict)]),
    ("v1alpha1.extension", "Extension", &[("repo_name", Text), ("repo_path", Text), ("args", TEXTS)]),
    ("v1alpha1.extension_repo", "ExtensionRepo", &[("url", Text), ("ref", Text), ("load_host", Text), ("git_subpath", Text)]),
    ("v1alpha1.file_watch", "FileWatch", &[("watched_paths", Many(&Path)), ("ignores", Many(&Part("ignore_def"))), DISABLE_SOURCE]),
    ("v1alpha1.kubernetes_apply", "KubernetesApply", &[
        ("yaml", Text), ("image_maps", TEXTS), ("image_locators", Many(&Part("kubernetes_image_locator"))),
        ("timeout", Duration), ("kubernetes_discovery_template_spec", Part("kubernetes_discovery_template_spec")),
        FORWARDS, POD_LOGS, ("discovery_strategy", Text), DISABLE_SOURCE, ("apply_cmd", Part("kubernetes_apply_cmd")),
        RESTART_ON, ("delete_cmd", Part("kubernetes_apply_cmd")), ("cluster", Text), ("server_side_apply", Bool),
    ]),
    ("v1alpha1.kubernetes_discovery", "KubernetesDiscovery", &[
        ("watches", Many(&Part("kubernetes_watch_ref"))), EXTRA_SELECTORS, FORWARDS, POD_LOGS, ("cluster", Text),
    ]),
    ("v1alpha1.ui_button", "UIButton", &[
        ("location", Part("ui_component_location")), ("text", Text), ("icon_name", Text), ("icon_svg", Text),
        ("disabled", Bool), ("requires_confirmation", Bool), ("inputs", Many(&Part("ui_input_spec"))),
    ]),
];

#[rustfmt::skip]
const PARTS: &[(&str, Fields)] = &[
    ("v1alpha1.config_map_disable_source", &[("name", Text), ("key", Text)]),
    ("v1alpha1.disable_source", &[
        ("config_map", Part("config_map_disable_source")), ("every_config_map", Many(&Part("config_map_disable_source"))),
    ]),
    ("v1alpha1.exec_action", &[("command", TEXTS)]),
    ("v1alpha1.forward", &[("local_port", Int), ("container_port", Int), ("host", Text), ("name", Text), ("path", Text)]),
    ("v1alpha1.handler", &[EXEC, HTTP_GET, TCP_SOCKET]),
    ("v1alpha1.http_get_action", &[
        ("path", Text), ("port", Int), ("host", Text), ("scheme", Text), ("http_headers", Many(&Part("http_header"))),
    ]),
    ("v1alpha1.http_header", &[("name", Text), ("value", Text)]),
    ("v1alpha1.ignore_def", &[("base_path", Path), ("patterns", TEXTS)]),
    ("v1alpha1.kubernetes_apply_cmd", &[("args", TEXTS), ("dir", Path), ("env", TEXTS)]),
    ("v1alpha1.kubernetes_discovery_template_spec", &[EXTRA_SELECTORS]),
    ("v1alpha1.kubernetes_image_locator", &[
        ("object_selector", Part("object_selector")), ("path", Text), ("object", Part("kubernetes_image_object_descriptor")),
    ]),
    ("v1alpha1.kubernetes_image_object_descriptor", &[("repo_field", Text), ("tag_field", Text)]),
    ("v1alpha1.kubernetes_watch_ref", &[("uid", Text), ("namespace", Text), ("name", Text)]),
    ("v1alpha1.label_selector", &[("match_labels", Dict), ("match_expressions", Many(&Part("label_selector_requirement")))]),
    ("v1alpha1.label_selector_requirement", &[("key", Text), ("operator", Text), ("values", TEXTS)]),
    ("v1alpha1.object_selector", &[
        ("api_version_regexp", Text), ("kind_regexp", Text), ("name_regexp", Text), ("namespace_regexp", Text),
    ]),
    ("v1alpha1.pod_log_stream_template_spec", &[("since_time", Text), ("only_containers", TEXTS), ("ignore_containers", TEXTS)]),
    ("v1alpha1.port_forward_template_spec", &[("forwards", Many(&Part("forward")))]),
    ("v1alpha1.probe", &[
        ("handler", Part("handler")), ("initial_delay_seconds", Int), ("timeout_seconds", Int), ("period_seconds", Int),
        ("success_threshold", Int), ("failure_threshold", Int), EXEC, HTTP_GET, TCP_SOCKET,
    ]),
    ("v1alpha1.restart_on_spec", &[("file_watches", TEXTS), ("ui_buttons", TEXTS)]),
    ("v1alpha1.start_on_spec", &[("start_after", Text), ("ui_buttons", TEXTS)]),
    ("v1alpha1.tcp_socket_action", &[("port", Int), ("host", Text)]),
    ("v1alpha1.ui_bool_input_spec", &[("default_value", Bool), ("true_string", Text), ("false_string", Text)]),
    ("v1alpha1.ui_choice_input_spec", &[("choices", TEXTS)]),
    ("v1alpha1.ui_component_location", &[("component_id", Text), ("component_type", Text)]),
    ("v1alpha1.ui_hidden_input_spec", &[("value", Text)]),
    ("v1alpha1.ui_input_spec", &[
        ("name", Text), ("label", Text), ("text", Part("ui_text_input_spec")), ("bool", Part("ui_bool_input_spec")),
        ("hidden", Part("ui_hidden_input_spec")), ("choice", Part("ui_choice_input_spec")),
    ]),
    ("v1alpha1.ui_text_input_spec", &[("default_value", Text), ("placeholder", Text)]),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    OBJECTS.iter().map(|(name, ..)| *name).chain(PARTS.iter().map(|(name, _)| *name))
}

fn fields_of(part: &str) -> Fields {
    PARTS.iter().find(|(name, _)| name.strip_prefix("v1alpha1.") == Some(part)).map_or(&[], |(_, fields)| fields)
}

pub fn call(call: &Call<'_, '_>, function: &str, args: Args) -> Result<Value> {
    if let Some((_, kind, fields)) = OBJECTS.iter().find(|(name, ..)| *name == function) {
        return register(call, kind, fields, args);
    }
    let fields = fields_of(function.trim_start_matches("v1alpha1."));
    let mut entries = Vec::new();
    for (arg, (name, kind)) in
        args.bind_slice(0, &fields.iter().map(|(name, _)| *name).collect::<Vec<_>>())?.iter().zip(fields)
    {
        // A path is fixed now, since the dict may be used from another folder.
        entries.extend(arg.maybe(|value| match (convert(call, *kind, value)?, kind) {
            (Json::String(path), Path) => Ok((*name, path.into())),
            _ => Ok((*name, value.clone())),
        })?);
    }
    Ok(Value::dict(entries))
}

/// A field's name in JSON.
fn camel_case(name: &str) -> String {
    let word = |(index, word): (usize, &str)| match word {
        _ if index == 0 => word.to_owned(),
        "id" | "svg" => word.to_uppercase(),
        _ => word[..1].to_uppercase() + &word[1..],
    };
    name.split('_').enumerate().map(word).collect()
}

fn convert(call: &Call<'_, '_>, kind: Type, value: &Value) -> Result<Json> {
    Ok(match kind {
        Text => text_of(value)?.into(),
        Int => i32::from_value(value)?.into(),
        Bool => bool::from_value(value)?.into(),
        Dict => text_map_of(value)?.into_iter().collect(),
        Path => call.path_of(value)?.into(),
        Duration => text_of(value)?.parse::<GoDuration>()?.to_string().into(),
        Many(Part(_)) if value.entries().is_some() => return Err(value.mismatch("list")),
        Many(kind) => items_of(value)?.iter().map(|item| convert(call, *kind, item)).collect::<Result<_>>()?,
        Part(part) => {
            let (fields, mut object) = (fields_of(part), Map::new());
            for (key, value) in value.entries().ok_or_else(|| value.mismatch(&format!("dict or v1alpha1.{part}()")))? {
                let key = text_of(&key)?;
                let Some((_, kind)) = fields.iter().find(|(name, _)| *name == key) else {
                    bail!("unexpected key {key:?}{}", did_you_mean(&key, "", fields.iter().map(|(name, _)| name)));
                };
                match (!value.is_none())
                    .then(|| convert(call, *kind, &value))
                    .transpose()
                    .map_err(|error| format!("{key}: {error}"))?
                {
                    Some(Json::Object(actions)) if key == "handler" => object.extend(actions),
                    Some(json) => _ = object.insert(camel_case(&key), json),
                    None => {}
                }
            }
            object.into()
        }
    })
}

fn register(call: &Call<'_, '_>, kind: &str, fields: Fields, args: Args) -> Result<Value> {
    let all = [METADATA, fields].concat();
    let (mut metadata, mut spec) = (Map::new(), Map::new());
    let args = args.bind_slice(1, &all.iter().map(|(name, _)| *name).collect::<Vec<_>>())?;
    for (index, (arg, (name, kind))) in args.iter().zip(all).enumerate() {
        let json = match (name, arg.maybe(|value| convert(call, kind, value))?) {
            ("dir", None) => call.dir().into(),
            ("cluster", None) => DEFAULT_CLUSTER.into(),
            (_, json) => json.unwrap_or_default(),
        };
        if index < METADATA.len() { &mut metadata } else { &mut spec }.insert(camel_case(name), json);
    }
    spec.retain(|_, value| !value.is_null());
    let spec = if kind == "ConfigMap" { spec.remove("data").unwrap_or(json!({})) } else { spec.into() };
    let object: AnyObject = serde_json::from_value(json!({"kind": kind, "metadata": metadata, "spec": spec}))
        .map_err(|error| error.to_string())?;
    object.validate().map_err(|error| error.to_string())?;

    let mut plan = call.plan();
    let mut registered = plan.objects.entry(object.key()).or_insert_with(|| object.clone()).clone();
    // Loading an extension marks it, which does not make it another.
    if kind == "Extension" {
        registered.metadata_mut().annotations.remove(annotation::MANAGED_BY);
        registered.metadata_mut().annotations.extend(object.metadata().annotations.clone());
    }
    if !registered.same_spec(&object) || registered.metadata() != object.metadata() {
        bail!("{kind} {:?} already registered", object.metadata().name);
    }
    DONE
}

//! Which objects are workloads, where their images are, and what their resources are called.

use careen_api::{KubernetesImageLocator, KubernetesImageObjectDescriptor};
use careen_formats::kubernetes::{JsonPath, Locator, ObjectSelector};
use careen_starlark::{Args, Result, Value, bail};

use super::k8s_resource::pod_readiness;
use super::{Call, DONE, Functions};
use crate::argument::Loose;
use crate::plan::WorkloadKind;

pub const FUNCTIONS: Functions = &[
    ("k8s_kind", k8s_kind),
    ("k8s_image_json_path", k8s_image_json_path),
    ("workload_to_resource_function", |call, args| {
        let [function] = args.bind(1, ["func"])?;
        match function.value() {
            Value::Function(it) if it.parameter_count() == 1 => {}
            Value::Function(it) => bail!("arg must take 1 argument. {} takes {}", it.name(), it.parameter_count()),
            other => return Err(function.error(other.mismatch("function"))),
        }
        call.plan().kubernetes.namer = Some((function.get()?, call.location()));
        DONE
    }),
];

/// Matches part of the API version, kind, name and namespace, in either case.
pub fn selector(patterns: [String; 4]) -> Result<(careen_api::ObjectSelector, ObjectSelector)> {
    let [api_version_regexp, kind_regexp, name_regexp, namespace_regexp] =
        patterns.map(|pattern| if pattern.is_empty() { pattern } else { format!("(?i){pattern}") });
    let selector = ObjectSelector::new(&api_version_regexp, &kind_regexp, &name_regexp, &namespace_regexp);
    let spec = careen_api::ObjectSelector { api_version_regexp, kind_regexp, name_regexp, namespace_regexp };
    Ok((spec, selector.map_err(|error| error.to_string())?))
}

/// The entry of `kinds` for these patterns, which is added if it is new.
pub fn workload_kind(kinds: &mut Vec<WorkloadKind>, patterns: [String; 4]) -> Result<&mut WorkloadKind> {
    let (spec, selector) = selector(patterns)?;
    let index = kinds.iter().position(|kind| kind.spec == spec).unwrap_or_else(|| {
        kinds.push(WorkloadKind { spec, selector, locators: Vec::new(), readiness: None });
        kinds.len() - 1
    });
    Ok(&mut kinds[index])
}

fn locate(kind: &mut WorkloadKind, paths: Vec<String>, fields: Option<(String, String)>) -> Result<()> {
    kind.locators.clear();
    for path in paths {
        let parsed = JsonPath::parse(&path).map_err(|error| error.to_string())?;
        let object =
            fields.clone().map(|(repo_field, tag_field)| KubernetesImageObjectDescriptor { repo_field, tag_field });
        kind.locators.push((
            Locator { selector: kind.selector.clone(), path: parsed, fields: fields.clone() },
            KubernetesImageLocator { object_selector: kind.spec.clone(), path, object },
        ));
    }
    Ok(())
}

fn k8s_kind(call: &mut Call<'_, '_>, args: Args) -> Result<Value> {
    if args.positional.len() > 1 {
        bail!("got {} arguments, want at most 1: name all but the kind", args.positional.len());
    }
    let [name, paths, api_version, object, readiness] =
        args.bind(1, ["kind", "image_json_path", "api_version", "image_object", "pod_readiness"])?;
    let kinds = &mut call.plan().kubernetes.kinds;
    let kind = workload_kind(kinds, [api_version.text_or_empty()?, name.text()?, String::new(), String::new()])?;
    kind.readiness = pod_readiness(&readiness)?.or(kind.readiness);
    let (paths, mut fields) = (paths.texts()?, object.text_map()?);
    match ["json_path", "repo_field", "tag_field"].map(|key| fields.remove(key)) {
        [None, None, None] if fields.is_empty() && paths.is_empty() => {}
        [None, None, None] if fields.is_empty() => locate(kind, paths, None)?,
        _ if !paths.is_empty() => bail!("Cannot specify both image_json_path and image_object"),
        [Some(path), Some(repository), Some(tag)] if fields.is_empty() => {
            locate(kind, vec![path], Some((repository, tag)))?
        }
        _ => {
            return Err(
                object.error("expected a dict of the form {'json_path': str, 'repo_field': str, 'tag_field': str}")
            );
        }
    }
    DONE
}

fn k8s_image_json_path(call: &mut Call<'_, '_>, args: Args) -> Result<Value> {
    let [paths, api_version, kind, name, namespace] =
        args.bind(1, ["paths", "api_version", "kind", "name", "namespace"])?;
    let patterns =
        [api_version.text_or_empty()?, kind.text_or_empty()?, name.text_or_empty()?, namespace.text_or_empty()?];
    if patterns[1..].iter().all(String::is_empty) {
        bail!("at least one of kind, name, or namespace must be specified");
    }
    locate(workload_kind(&mut call.plan().kubernetes.kinds, patterns)?, paths.texts()?, None).and(DONE)
}

//! Dependencies between resources, and which resources are enabled.

use std::collections::{BTreeSet, HashMap, HashSet};

use careen_api::{Resource, names};
use careen_starlark::{Result, bail, did_you_mean};
use indexmap::IndexSet;

use crate::loader::Loader;

pub fn quoted<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    names.into_iter().map(|name| format!("{:?}", name.as_ref())).collect::<Vec<_>>().join(", ")
}

/// Drops dependencies on resources that do not exist, and refuses cycles.
pub fn check(loader: &Loader<'_>, resources: &mut [Resource]) -> Result<()> {
    let mut known = IndexSet::new();
    if let Some(twice) = resources.iter().find(|it| it.name == names::TILTFILE || !known.insert(it.name.clone())) {
        bail!("a resource named {:?} already exists", twice.name);
    }
    for Resource { name, dependencies, .. } in resources.iter_mut() {
        if dependencies.contains(name) {
            bail!("resource {name} specified a dependency on itself");
        }
        for unknown in dependencies.extract_if(.., |dependency| !known.contains(dependency)) {
            let hint = did_you_mean(&unknown, "", &known);
            loader.warn(&format!(
                "resource {name} specified a dependency on unknown resource {unknown}{hint} - dependency ignored"
            ));
        }
    }
    let edges =
        |index: usize| resources[index].dependencies.iter().filter_map(|name| known.get_index_of(name)).collect();
    order(0..resources.len(), edges).map(drop).map_err(|cycle| {
        let names: Vec<_> = cycle.into_iter().map(|index| known[index].as_str()).collect();
        format!("cycle detected in resource dependency graph: {}", names.join(" -> ")).into()
    })
}

/// All that `roots` lead to, each after what it leads to. The error is a cycle, with its first node again at the end.
pub fn order(
    roots: impl IntoIterator<Item = usize>,
    edges: impl Fn(usize) -> Vec<usize>,
) -> Result<Vec<usize>, Vec<usize>> {
    let (mut done, mut path) = (IndexSet::new(), IndexSet::new());
    let mut pending = vec![roots.into_iter().collect::<Vec<_>>().into_iter()];
    while let Some(siblings) = pending.last_mut() {
        match siblings.next() {
            Some(node) if done.contains(&node) => {}
            Some(node) => match path.insert_full(node) {
                (_, true) => pending.push(edges(node).into_iter()),
                (start, false) => return Err(path.into_iter().skip(start).chain([node]).collect()),
            },
            None => {
                pending.pop();
                done.extend(path.pop());
            }
        }
    }
    Ok(done.into_iter().collect())
}

/// The `requested` resources with all that they depend on; every resource if there is no request.
pub fn enabled(resources: &[Resource], requested: Option<&[String]>) -> Result<BTreeSet<String>> {
    let all = resources.iter().map(|resource| &resource.name);
    let Some(requested) = requested else { return Ok(all.cloned().collect()) };
    let index: HashMap<_, _> = all.clone().map(String::as_str).zip(0..).collect();
    let unknown: Vec<_> = requested.iter().filter(|name| !index.contains_key(name.as_str())).collect();
    if let Some(first) = unknown.first() {
        let asked: HashSet<_> = requested.iter().collect();
        bail!(
            "You specified some resources that could not be found: {}{}\nIs this a typo? Existing resources in Tiltfile: {}",
            quoted(&unknown),
            did_you_mean(first, "", all.clone()),
            quoted(all.filter(|name| !asked.contains(name))),
        );
    }
    // Whatever is deployed may need the namespaces and definitions that belong to no resource.
    let shared = index.get(names::UNCATEGORIZED).filter(|_| !requested.is_empty());
    let roots = requested.iter().map(|name| index[name.as_str()]).chain(shared.copied());
    let reached = order(roots, |at| resources[at].dependencies.iter().map(|name| index[name.as_str()]).collect());
    Ok(reached.unwrap_or_default().into_iter().map(|at| resources[at].name.clone()).collect())
}

//! Sorts Kubernetes objects into resources.
//!
//! Each workload becomes a resource, with the Services that select its pods. Then the calls of `k8s_resource` apply,
//! in order. What is left is uncategorized.

use std::collections::{BTreeSet, HashMap};

use careen_api::PodReadiness;
use careen_formats::image::{Reference, Selector};
use careen_formats::kubernetes::{Locator, Object};
use careen_starlark::{Result, Struct, Thread, Value, bail, did_you_mean};

use super::graph::quoted;
use crate::builtins::workload_kind;
use crate::plan::{Configured, Options, Plan, PodOptions};
use crate::wrapped;

/// Objects are named by their places in the plan.
#[derive(Default)]
pub struct Group {
    pub name: String,
    pub objects: Vec<usize>,
    pub images: Vec<Reference>,
    /// Its place among the plan's custom deploys.
    pub custom: Option<usize>,
    /// Whether `k8s_resource` made it of objects that are no workloads.
    pub is_manual: bool,
    pub options: Options,
    pub pods: PodOptions,
}

pub struct Groups {
    pub resources: Vec<Group>,
    pub rest: BTreeSet<usize>,
    by_name: HashMap<String, usize>,
}

fn namespace(object: &Object) -> &str {
    if object.namespace().is_empty() { "default" } else { object.namespace() }
}

/// `name`, `name:kind`, `name:kind:namespace` and `name:kind:namespace:group`, as written.
fn fragments(object: &Object) -> [String; 4] {
    let group = if object.group().is_empty() { "core" } else { object.group() };
    let parts = [object.name(), object.kind(), namespace(object), group]
        .map(|part| part.replace('\\', r"\\").replace(':', r"\:"));
    [1, 2, 3, 4].map(|count| parts[..count].join(":"))
}

/// For each object, the shortest fragment of at least `parts` parts that no other has, in lower case.
pub fn unique_names(objects: &[&Object], parts: usize) -> Vec<String> {
    let all: Vec<_> = objects.iter().map(|object| fragments(object).map(|name| name.to_lowercase())).collect();
    let mut counts = HashMap::<&str, usize>::new();
    all.iter().flatten().for_each(|name| *counts.entry(name).or_default() += 1);
    let choose = |(index, names): (usize, &[String; 4])| {
        names[parts - 1..]
            .iter()
            .find(|name| counts[name.as_str()] == 1)
            .cloned()
            .unwrap_or_else(|| format!("{}:{index}", names[3]))
    };
    all.iter().enumerate().map(choose).collect()
}

pub fn group(thread: &mut Thread<'_>, plan: &mut Plan) -> Result<Groups> {
    let mut groups =
        Groups { resources: Vec::new(), rest: (0..plan.kubernetes.objects.len()).collect(), by_name: HashMap::new() };
    for (index, (name, deploy)) in plan.kubernetes.custom.iter().enumerate() {
        groups.push(Group {
            name: name.clone(),
            custom: Some(index),
            images: deploy.images.clone(),
            ..Group::default()
        });
    }
    if !plan.kubernetes.objects.is_empty() {
        for (kind, readiness) in [("Job", PodReadiness::Succeeded), ("CronJob", PodReadiness::Ignore)] {
            let patterns = ["batch/v1", kind, "", ""].map(String::from);
            workload_kind(&mut plan.kubernetes.kinds, patterns)?.readiness.get_or_insert(readiness);
        }
        groups.add_workloads(thread, plan)?;
    }
    let mut by_fragment = HashMap::<String, Vec<usize>>::new();
    if plan.kubernetes.configured.iter().any(|call| !call.objects.is_empty()) {
        for (index, object) in plan.kubernetes.objects.iter().enumerate() {
            fragments(object).iter().for_each(|name| by_fragment.entry(name.to_lowercase()).or_default().push(index));
        }
    }
    for call in std::mem::take(&mut plan.kubernetes.configured) {
        let at = call.at.clone();
        groups.configure(plan, call, &by_fragment).map_err(|error| format!("{at}: {error}"))?;
    }
    Ok(groups)
}

/// The Services, under one of the labels that each selects by.
struct Services<'a>(HashMap<(&'a str, &'a str), Vec<usize>>);

impl<'a> Services<'a> {
    fn new(objects: &'a [Object]) -> Self {
        let mut all = HashMap::<_, Vec<_>>::new();
        for (index, service) in objects.iter().enumerate().filter(|(_, object)| object.kind() == "Service") {
            let labels = service.value()["spec"]["selector"].as_object().into_iter().flatten();
            let labels = labels.map(|(key, value)| (key.as_str(), value.as_str().unwrap_or_default()));
            // The least used label keeps the lists short when all Services share another.
            if let Some(label) = labels.min_by_key(|label| all.get(label).map_or(0, Vec::len)) {
                all.entry(label).or_default().push(index);
            }
        }
        Self(all)
    }

    /// A Service in the default namespace may select a workload in any.
    fn selecting(&self, objects: &[Object], workload: &Object) -> BTreeSet<usize> {
        let labels = if workload.kind() == "Pod" { Default::default() } else { workload.pod_labels() };
        let candidates = labels.iter().filter_map(|(key, value)| self.0.get(&(*key, *value))).flatten().copied();
        let is_near = |service: &Object| ["default", namespace(workload)].contains(&namespace(service));
        candidates.filter(|index| objects[*index].selects(&labels) && is_near(&objects[*index])).collect()
    }
}

impl Groups {
    fn push(&mut self, group: Group) -> usize {
        self.by_name.insert(group.name.clone(), self.resources.len());
        self.resources.push(group);
        self.resources.len() - 1
    }

    fn check_name_is_free(&self, plan: &Plan, name: &str) -> Result<()> {
        if self.by_name.contains_key(name) {
            bail!("k8s_resource named {name:?} already exists");
        }
        // A custom deploy that is not found by its name has been renamed.
        if plan.kubernetes.custom.contains_key(name) { Ok(()) } else { plan.check_name_is_free(name) }
    }

    fn create(&mut self, plan: &Plan, name: &str) -> Result<usize> {
        self.check_name_is_free(plan, name)?;
        Ok(self.push(Group { name: name.to_owned(), ..Group::default() }))
    }

    fn add_workloads(&mut self, thread: &mut Thread<'_>, plan: &Plan) -> Result<()> {
        let (objects, kinds) = (&plan.kubernetes.objects, &plan.kubernetes.kinds);
        let locators: Vec<Locator> =
            kinds.iter().flat_map(|kind| &kind.locators).map(|(locator, _)| locator.clone()).collect();
        let in_env: Vec<&Selector> =
            plan.images.iter().filter(|it| it.map.match_in_env_vars).map(|it| &it.selector).collect();
        let (mut workloads, mut imageless) = (Vec::new(), Vec::new());
        for (index, object) in objects.iter().enumerate() {
            let mut images = object.images(&locators).map_err(|error| format!("finding images in {error}"))?;
            if !in_env.is_empty() {
                images
                    .extend(object.env_images().into_iter().filter(|image| in_env.iter().any(|it| it.matches(image))));
            }
            if !images.is_empty() || kinds.iter().any(|kind| kind.selector.matches(object)) {
                workloads.push((index, images));
                self.rest.remove(&index);
            } else if object.kind() != "Pod" && object.pod_template().is_some() {
                imageless.push(index);
                self.rest.remove(&index);
            }
        }
        let names =
            resource_names(thread, plan, &workloads.iter().map(|(index, _)| &objects[*index]).collect::<Vec<_>>())?;
        let services = Services::new(objects);
        let claim = |groups: &mut Self, group: usize, index: usize| {
            let selecting =
                services.selecting(objects, &objects[index]).into_iter().filter(|it| groups.rest.remove(it));
            groups.resources[group].objects.extend([index].into_iter().chain(selecting));
        };
        for ((index, images), name) in workloads.into_iter().zip(names) {
            let group = self.create(plan, &name);
            let group = group.map_err(|error| {
                format!("error making resource for workload {}: {error}", fragments(&objects[index])[3])
            })?;
            self.resources[group].images = images;
            claim(self, group, index);
        }
        for index in imageless {
            let name = objects[index].name();
            let group = self.by_name.get(name).copied().map_or_else(|| self.create(plan, name), Ok)?;
            claim(self, group, index);
        }
        Ok(())
    }

    fn configure(&mut self, plan: &Plan, call: Configured, by_fragment: &HashMap<String, Vec<usize>>) -> Result<()> {
        let index = match &call.workload {
            None => self.create(plan, call.new_name.as_deref().unwrap_or_default())?,
            Some(name) => *self.by_name.get(name).ok_or_else(|| {
                let known: Vec<_> = self.resources.iter().map(|group| group.name.as_str()).collect();
                let hint = did_you_mean(name, "", &known);
                format!(
                    "k8s_resource specified unknown resource {name:?}{hint}. known k8s resources: {}",
                    known.join(", ")
                )
            })?,
        };
        let old = self.resources[index].name.clone();
        if let Some(new) = call.new_name.filter(|new| *new != old) {
            let free = self.check_name_is_free(plan, &new);
            free.map_err(|error| format!("k8s_resource specified to rename {old:?} to {new:?}: {error}"))?;
            self.by_name.remove(&old);
            self.by_name.insert(new.clone(), index);
            self.resources[index].name = new;
        }
        let group = &mut self.resources[index];
        group.is_manual |= call.workload.is_none();
        group.options.merge(call.options);
        group.pods.forwards.extend(call.pods.forwards);
        group.pods.selectors.extend(call.pods.selectors);
        group.pods.readiness = call.pods.readiness.or(group.pods.readiness);
        group.pods.discovery = call.pods.discovery.or(group.pods.discovery);

        let objects = &plan.kubernetes.objects;
        let list =
            |indexes: &mut dyn Iterator<Item = usize>| quoted(indexes.map(|at| fragments(&objects[at])[2].clone()));
        for fragment in call.objects {
            match by_fragment.get(&fragment.to_lowercase()).map_or(&[][..], Vec::as_slice) {
                [object] if self.rest.remove(object) => group.objects.push(*object),
                [] => bail!(
                    "No object identified by the fragment {fragment:?} could be found. Possible objects are: {}",
                    list(&mut (0..objects.len()))
                ),
                [_] => bail!(
                    "No object identified by the fragment {fragment:?} could be found in remaining YAML. Valid remaining fragments are: {}",
                    list(&mut self.rest.iter().copied())
                ),
                several => bail!(
                    "{fragment:?} is not a unique fragment. Objects that match {fragment:?} are {}",
                    list(&mut several.iter().copied())
                ),
            }
        }
        Ok(())
    }
}

fn resource_names(thread: &mut Thread<'_>, plan: &Plan, workloads: &[&Object]) -> Result<Vec<String>> {
    let Some((function, at)) = &plan.kubernetes.namer else { return Ok(unique_names(workloads, 1)) };
    let mut taken = HashMap::new();
    let mut name = |object: &Object| {
        let fields = [
            ("name", object.name()),
            ("kind", object.kind()),
            ("namespace", namespace(object)),
            ("group", object.group()),
        ];
        let id = fields.map(|(_, part)| part).join(":").to_lowercase();
        let fields = Struct::new("K8sObjectID", fields.map(|(name, part)| (name, Value::from(part))));
        let name = match thread.call(function, [wrapped::labelled("K8sObjectID", id.clone(), fields)].into())? {
            Value::Str(name) => name.to_string(),
            other => bail!(
                "{at}: workload_to_resource_function, for '{id}': invalid return value: {}",
                other.mismatch("string")
            ),
        };
        match taken.insert(name.clone(), id.clone()) {
            Some(other) => bail!("{at}: both '{id}' and '{other}' mapped to resource name '{name}'"),
            None => Ok(name),
        }
    };
    workloads.iter().map(|object| name(object)).collect()
}

//! Reading a resource's pods, Jobs and events from the shared watches.

use std::collections::{BTreeMap, BTreeSet};

use careen_api::{Condition, ConditionStatus, KubernetesDiscoverySpec, LabelSelector, Pod, names};
use careen_effects::kubernetes::Watched;

use super::pod::describe;
use crate::watch::{Bell, JobState, SeenPod, Topic, Watches};

pub(super) struct Found {
    /// By namespace and name.
    pub pods: Vec<Pod>,
    pub conditions: Vec<Condition>,
    /// The revision of each pod that has another than its workload's, by the pod's uid.
    pub other_revisions: BTreeMap<String, String>,
    /// By uid.
    pub jobs: Vec<(String, JobState)>,
    /// The events that are new since the last search.
    pub events: Vec<String>,
}

/// `None` until all has been listed. `bell` rings when the result may differ.
pub(super) fn search(
    spec: &KubernetesDiscoverySpec,
    watches: &Watches,
    default_namespace: &str,
    bell: &Bell,
    last_events: &mut BTreeMap<String, u64>,
) -> Option<Found> {
    let mut names: BTreeSet<_> = spec.watches.iter().map(|watch| watch.namespace.as_str()).collect();
    names.extend(spec.watches.is_empty().then_some(default_namespace));
    let namespaces: Vec<_> = names
        .iter()
        .map(|name| watches.namespace(&spec.cluster, name, &[Watched::Pods, Watched::Events], bell))
        .collect();
    let jobs = jobs(spec, watches, bell);
    let listings: Vec<_> = namespaces.iter().map(|namespace| namespace.listing(Watched::Pods, bell)).collect();
    let refusal = listings.into_iter().collect::<Option<Vec<_>>>()?.into_iter().find_map(Result::err);
    let jobs = jobs?;
    let conditions = summarize(&jobs).into_iter().collect();
    let mut found = Found { pods: Vec::new(), conditions, other_revisions: BTreeMap::new(), jobs, events: Vec::new() };
    found.conditions.extend(refusal.map(|message| condition(names::FAILED, true, message)));

    for namespace in namespaces {
        let mut pods = BTreeMap::new();
        let mut add = |pod: &SeenPod, ancestor: &str, templates: &[String]| {
            let workload = pod.lineage.iter().find_map(|uid| spec.workloads.get_key_value(uid));
            // The workload's own owner may be watched too.
            let ancestor = workload.filter(|_| !ancestor.is_empty()).map_or(ancestor, |(uid, _)| uid);
            let wanted = workload.map(|(_, revision)| revision).filter(|it| !it.is_empty());
            let other = pod.revision.clone().filter(|own| wanted.is_some_and(|wanted| wanted != own));
            found.other_revisions.extend(other.map(|revision| (pod.object.uid().to_owned(), revision)));
            pods.insert(pod.object.name().to_owned(), describe(pod, ancestor, templates));
        };
        if !spec.extra_selectors.is_empty() {
            namespace.listen(Topic::AnyPod, bell);
            for pod in namespace
                .pods()
                .iter()
                .filter(|pod| spec.extra_selectors.iter().any(|it| selects(it, &pod.object.labels())))
            {
                // Pods that only a selector finds may be another resource's, with a template of their own.
                add(pod, "", &[]);
            }
        }
        let mut roots = BTreeSet::new();
        for watch in spec.watches.iter().filter(|watch| watch.namespace == namespace.name() && !watch.uid.is_empty()) {
            // Only these kinds replace their pods when their template changes.
            let rolls = matches!(&*watch.kind, "Deployment" | "StatefulSet" | "DaemonSet" | "CronJob");
            let templates = if rolls { &spec.pod_template_spec_hashes[..] } else { &[] };
            namespace.family(&watch.uid).iter().for_each(|pod| add(pod, &watch.uid, templates));
            roots.insert(watch.uid.clone());
        }
        roots.extend(pods.values().filter(|pod| pod.ancestor_uid.is_empty()).map(|pod| pod.uid.clone()));
        roots.iter().for_each(|uid| namespace.listen(Topic::Family(uid.clone()), bell));
        found.pods.extend(pods.into_values());

        let last = last_events.entry(namespace.name().to_owned()).or_default();
        for event in
            namespace.events_after(*last).iter().filter(|event| event.lineage.iter().any(|uid| roots.contains(uid)))
        {
            *last = event.number;
            found.events.push(event.text.clone());
        }
    }
    Some(found)
}

/// What their controller says of the Jobs that this user may watch, by uid. `None` until they are listed.
fn jobs(spec: &KubernetesDiscoverySpec, watches: &Watches, bell: &Bell) -> Option<Vec<(String, JobState)>> {
    let mut states = Vec::new();
    for watch in spec.watches.iter().filter(|watch| watch.kind == "Job") {
        let namespace = watches.namespace(&spec.cluster, &watch.namespace, &[Watched::Jobs], bell);
        if namespace.listing(Watched::Jobs, bell)?.is_ok() {
            states.push((watch.uid.clone(), namespace.job(&watch.uid).unwrap_or(JobState::Unfinished)));
        }
    }
    Some(states)
}

fn summarize(jobs: &[(String, JobState)]) -> Option<Condition> {
    let failure = jobs
        .iter()
        .find_map(|(_, state)| if let JobState::Failed(message) = state { Some(message.clone()) } else { None });
    let complete =
        || condition(names::JOB_COMPLETE, jobs.iter().all(|(_, state)| *state == JobState::Complete), String::new());
    failure.map(|message| condition(names::FAILED, true, message)).or_else(|| (!jobs.is_empty()).then(complete))
}

pub(super) fn condition(r#type: &str, holds: bool, message: String) -> Condition {
    let status = if holds { ConditionStatus::True } else { ConditionStatus::False };
    Condition { r#type: r#type.to_owned(), status, message, ..Condition::default() }
}

pub(crate) fn selects(selector: &LabelSelector, labels: &BTreeMap<&str, &str>) -> bool {
    selector.match_labels.iter().all(|(key, value)| labels.get(key.as_str()) == Some(&value.as_str()))
        && selector.match_expressions.iter().all(|requirement| {
            let value = labels.get(requirement.key.as_str());
            let is_in = value.is_some_and(|value| requirement.values.iter().any(|allowed| allowed == value));
            match requirement.operator.as_str() {
                "In" => is_in,
                "NotIn" => !is_in,
                "Exists" => value.is_some(),
                "DoesNotExist" => value.is_none(),
                _ => false,
            }
        })
}

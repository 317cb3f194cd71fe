//! Telling the user how pods come up, and when their containers restart.

use std::collections::BTreeMap;

use careen_api::{ConditionStatus, Pod};
use careen_logs::Level;

const STAGES: [(&str, &str); 3] = [("PodScheduled", "Scheduled"), ("Initialized", "Initialized"), ("Ready", "Ready")];

/// What to log of a change from `before` to `after`. `started` is the second, by the cluster's clock, when we did.
pub(super) fn news(before: &[Pod], after: &[Pod], started: i64) -> Vec<(Level, String)> {
    let before: BTreeMap<_, _> = before.iter().map(|pod| (&pod.uid, pod)).collect();
    let mut news = Vec::new();
    for pod in after.iter().filter(|pod| !pod.deleting && !pod.outdated) {
        let old = before.get(&pod.uid);
        let stages = progress(pod);
        if old.is_none() && pod.created_at.0.as_second() < started {
            news.push((
                Level::Info,
                format!("Attaching to existing pod ({}). Only new logs will be streamed.", pod.name),
            ));
        } else if old.is_none_or(|old| milestones(old) != milestones(pod)) && !pod.conditions.is_empty() {
            let is_first = old.is_none_or(|old| old.conditions.is_empty());
            let heading = if is_first { "\nTracking new pod rollout" } else { "Pod" };
            news.push((Level::Info, format!("{heading} ({}):{stages}", pod.name)));
        }
        let pairs = old.into_iter().flat_map(|old| old.containers.iter().zip(&pod.containers));
        for (_, container) in pairs.filter(|(old, new)| new.restarts > old.restarts) {
            news.push((
                Level::Warn,
                format!("Detected container restart. Pod: {}. Container: {}.", pod.name, container.name),
            ));
        }
    }
    news
}

/// What is worth showing the stages again for. Initializing alone is not, as it mostly takes no time.
fn milestones(pod: &Pod) -> (bool, Option<&str>) {
    (pod.is_ready(), pod.conditions.iter().find(|condition| condition.r#type == "PodScheduled").map(|it| &*it.message))
}

fn progress(pod: &Pod) -> String {
    let mut from = pod.created_at.0;
    let line = |(kind, label): (&str, &str)| {
        let state = match pod.conditions.iter().find(|condition| condition.r#type == kind) {
            Some(condition) if condition.status == ConditionStatus::True => {
                let reached = condition.last_transition_time.map_or(from, |time| time.0);
                match reached.duration_since(std::mem::replace(&mut from, reached)).as_secs() {
                    ..1 => "<1s".to_owned(),
                    seconds => format!("{seconds}s"),
                }
            }
            Some(condition) if condition.reason == "PodCompleted" => "Completed".to_owned(),
            Some(condition) if condition.reason == "PodFailed" => "Failed".to_owned(),
            Some(condition) if kind == "PodScheduled" && !condition.message.is_empty() => {
                format!("(…) {}", condition.message)
            }
            _ => "(…) Pending".to_owned(),
        };
        format!("\n     ┊ {label:<15} - {state}")
    };
    STAGES.into_iter().map(line).collect()
}

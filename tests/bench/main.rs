//! Drives the real Careen and Tilt binaries through the same scenarios, in turn. Run it with `tests/bench/run`.

#![allow(clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod cluster;
mod local;
mod measure;

use self::measure::{Figure, Tool, median};

type Scenario = fn(Tool) -> Vec<Figure>;

/// Each scenario, and how often each tool goes through it.
const SCENARIOS: [(&str, Scenario, usize); 13] = [
    ("start", local::start, 15),
    ("graph", local::graph, 3),
    ("restart", local::restart, 1),
    ("flood", local::flood, 5),
    ("idle", local::idle, 3),
    ("tree", local::tree, 5),
    ("load", local::load, 7),
    ("sync", cluster::sync, 1),
    ("rebuild", cluster::rebuild, 1),
    ("forward", cluster::forward, 1),
    ("podlogs", cluster::pod_logs, 1),
    ("fleet", cluster::fleet, 1),
    ("warm", cluster::warm, 1),
];

fn main() {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    for name in &chosen {
        assert!(SCENARIOS.iter().any(|(known, ..)| known == name), "there is no scenario {name:?}");
    }
    println!("| Scenario | Figure | Careen | Tilt | Ratio |\n|---|---|--:|--:|--:|");
    for (name, scenario, rounds) in
        SCENARIOS.iter().filter(|it| chosen.is_empty() || chosen.iter().any(|name| name == it.0))
    {
        let results: Vec<_> = (0..*rounds).map(|_| [Tool::Careen, Tool::Tilt].map(scenario)).collect();
        for (index, Figure { what, unit, .. }) in results[0][0].iter().enumerate() {
            let [ours, theirs] = [0, 1].map(|tool| median(results.iter().map(|round| round[tool][index].value)));
            let ratio = if ours > 0.0 { format!("{:.1}", theirs / ours) } else { "-".to_owned() };
            println!("| {name} | {what} | {ours:.1} {unit} | {theirs:.1} {unit} | {ratio} |");
        }
    }
}

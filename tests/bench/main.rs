//! Drives the real Careen and Tilt binaries through the same scenarios, in turn. Run it with `tests/bench/run`.

#![allow(clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod clients;
mod cluster;
mod loading;
mod local;
mod measure;
mod site;
mod soak;

use self::measure::{Figure, Tool, median, with_peak_memory};

/// Does work of some size. A tool that cannot gives no figures.
type Work = fn(Tool, usize) -> Vec<Figure>;

/// How `--growth` varies the size.
#[derive(Clone, Copy)]
enum Growth {
    None,
    Tenfold,
    /// Ten times the size is more than the test bed, or the log, holds.
    FromATenth,
}

/// Each scenario, its size, and how often each tool goes through it.
const SCENARIOS: [(&str, Work, usize, usize, Growth); 27] = [
    ("start", local::start, 1, 15, Growth::None),
    ("graph", local::graph, 200, 3, Growth::Tenfold),
    ("restart", local::restart, 1, 1, Growth::None),
    ("flood", local::flood, 500_000, 5, Growth::Tenfold),
    ("idle", local::idle, 50, 3, Growth::Tenfold),
    ("tree", local::tree, 2000, 5, Growth::Tenfold),
    ("checkout", local::checkout, 10_000, 3, Growth::Tenfold),
    ("shutdown", local::shutdown, 200, 7, Growth::Tenfold),
    ("load", loading::yaml, 1000, 7, Growth::Tenfold),
    ("starlark", loading::starlark, 20_000, 5, Growth::Tenfold),
    ("helm", loading::helm, 100, 3, Growth::Tenfold),
    ("reload", loading::reload, 200, 1, Growth::Tenfold),
    ("api", clients::api, 500, 1, Growth::Tenfold),
    ("embed", clients::embed, 20, 3, Growth::Tenfold),
    ("followers", clients::followers, 50, 1, Growth::FromATenth),
    ("grep", clients::grep, 1000, 1, Growth::FromATenth),
    ("sync", cluster::sync, 1, 1, Growth::None),
    ("bigsync", cluster::big_sync, 100, 1, Growth::Tenfold),
    ("manysync", cluster::many_sync, 2000, 1, Growth::Tenfold),
    ("rebuild", cluster::rebuild, 1, 1, Growth::None),
    ("context", cluster::context, 200, 1, Growth::Tenfold),
    ("forward", cluster::forward, 200, 1, Growth::Tenfold),
    ("connections", cluster::connections, 200, 1, Growth::FromATenth),
    ("podlogs", cluster::pod_logs, 100_000, 3, Growth::FromATenth),
    ("fleet", cluster::fleet, 20, 1, Growth::FromATenth),
    ("warm", cluster::warm, 300, 1, Growth::Tenfold),
    ("compose", cluster::compose, 10, 1, Growth::FromATenth),
];

fn main() {
    let (flags, chosen): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).filter(|arg| arg != "--bench").partition(|arg| arg.starts_with("--"));
    for name in &chosen {
        assert!(SCENARIOS.iter().any(|(known, ..)| known == name), "there is no scenario {name:?}");
    }
    let scenarios = SCENARIOS.into_iter().filter(|it| chosen.is_empty() || chosen.iter().any(|name| name == it.0));
    match flags.join(" ").as_str() {
        "" => {
            println!("| Scenario | Figure | Careen | Tilt | Ratio |\n|---|---|--:|--:|--:|");
            for (name, work, size, rounds, _) in scenarios {
                compare(name, rounds, || [Tool::Careen, Tool::Tilt].map(|tool| work(tool, size)));
            }
        }
        "--growth" => {
            println!("| Scenario | Figure | Small | Ten times as large | Ratio |\n|---|---|--:|--:|--:|");
            for (name, work, size, rounds, growth) in scenarios {
                let sizes = match growth {
                    Growth::None => continue,
                    Growth::Tenfold => [size, size * 10],
                    Growth::FromATenth => [size / 10, size],
                };
                compare(name, rounds.min(3), || sizes.map(|size| with_peak_memory(|| work(Tool::Careen, size))));
            }
        }
        "--soak" if chosen.is_empty() => soak::run(),
        _ => panic!("usage: tests/bench/run [--growth] [SCENARIO...] | --soak"),
    }
}

/// Prints the medians of two sides, and the second over the first.
fn compare(name: &str, rounds: usize, round: impl Fn() -> [Vec<Figure>; 2]) {
    let results: Vec<_> = (0..rounds).map(|_| round()).collect();
    for (index, Figure { what, unit, .. }) in results[0][0].iter().enumerate() {
        let side =
            |side: usize| results[0][side].get(index).map(|_| median(results.iter().map(|it| it[side][index].value)));
        let [first, second] =
            [0, 1].map(|index| side(index).map_or("-".to_owned(), |value| format!("{value:.1} {unit}")));
        let ratio = side(0).filter(|first| *first > 0.0).zip(side(1));
        let ratio = ratio.map_or("-".to_owned(), |(first, second)| format!("{:.1}", second / first));
        println!("| {name} | {what} | {first} | {second} | {ratio} |");
    }
}

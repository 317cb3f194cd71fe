//! The scenarios that need no cluster.

use std::collections::BTreeSet;
use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::measure::{Bell, Figure, Tool, cpu, memory, timed};
use crate::support::Project;

/// Long enough for either tool to finish what it is doing.
pub const SETTLE: Duration = Duration::from_millis(600);

pub fn start(tool: Tool) -> Vec<Figure> {
    let (took, output) = tool.run(&Project::new("local_resource('a', 'true')"), &["ci"]);
    assert!(output.contains("Running cmd: true"));
    vec![Figure::time("wall", took)]
}

pub fn graph(tool: Tool) -> Vec<Figure> {
    let project = Project::new(
        "for layer in range(10):
  for n in range(20):
    name = 't%d-%d' % (layer, n)
    before = ['t%d-%d' % (layer - 1, m) for m in range(20)] if layer else []
    local_resource(name, 'echo %s >> ran' % name, allow_parallel=True, resource_deps=before)",
    );
    let (took, _) = tool.run(&project, &["ci"]);
    let ran = project.read("ran");
    assert!(ran.lines().count() == 200 && ran.lines().collect::<BTreeSet<_>>().len() == 200);
    assert!(ran.lines().map(|name| &name[..2]).is_sorted());
    vec![Figure::time("wall", took)]
}

pub fn restart(tool: Tool) -> Vec<Figure> {
    let project = Project::new("local_resource('a', serve_cmd='echo > ../bell; exec sleep 600', deps=['dep'])");
    project.write("dep", "");
    let (mut bell, up) = (Bell::new(&project), tool.up(&project));
    bell.hear(1);
    let figure = Figure::typical("save to new process", 15, |round| {
        sleep(SETTLE);
        timed(|| {
            project.write("dep", round.to_string());
            bell.hear(1);
        })
    });
    sleep(SETTLE);
    assert_eq!(up.stdout().matches("Running cmd").count(), 16);
    vec![figure]
}

pub fn flood(tool: Tool) -> Vec<Figure> {
    let (took, output) = tool.run(&Project::new("local_resource('a', 'seq 500000')"), &["ci"]);
    let lost = 500_000 - output.lines().filter_map(|line| line.split_once("│ ")?.1.parse::<u32>().ok()).count();
    assert!(lost == 0 || tool == Tool::Tilt);
    vec![Figure::time("wall", took), Figure { what: "lines lost", value: lost as f64 / 5000.0, unit: "%" }]
}

pub fn idle(tool: Tool) -> Vec<Figure> {
    let project = Project::new(
        "[local_resource('s%d' % n, serve_cmd='echo > ../bell; exec sleep 600', deps=['d%d' % n]) for n in range(50)]",
    );
    (0..50).for_each(|n| project.write(format!("d{n}/file"), ""));
    let (mut bell, started, up) = (Bell::new(&project), Instant::now(), tool.up(&project));
    bell.hear(50);
    let all_run = Figure::time("until all run", started.elapsed());
    sleep(SETTLE * 4);
    let (memory, before) = (memory(&up), cpu(&up));
    sleep(Duration::from_secs(5));
    let quiet = Figure::time("CPU in 5 quiet seconds", cpu(&up) - before);
    let get = Figure::typical("`get uiresource -o json`", 7, |_| {
        let (took, output) = tool.run(&project, &["get", "uiresource", "-o", "json"]);
        assert_eq!(output.matches("\"runtimeStatus\": \"ok\"").count(), 50);
        took
    });
    vec![all_run, memory, quiet, get]
}

pub fn tree(tool: Tool) -> Vec<Figure> {
    let project = Project::new(
        "[local_resource('r%d' % n, 'echo > ../bell', deps=['.'], ignore=['node_modules'], allow_parallel=True) for n in range(10)]",
    );
    for folder in (0..2000).flat_map(|n| ["src", "node_modules"].map(|top| format!("{top}/{}/{}", n / 50, n % 50))) {
        fs::create_dir_all(project.dir.join(folder)).unwrap();
    }
    let (mut bell, started, _up) = (Bell::new(&project), Instant::now(), tool.up(&project));
    bell.hear(10);
    let figure = Figure::time("until all have run", started.elapsed());
    sleep(SETTLE * 3);
    project.write("src/39/49/file", "");
    bell.hear(10);
    vec![figure]
}

pub fn load(tool: Tool) -> Vec<Figure> {
    let project = Project::new("k8s_yaml('all.yaml')");
    project.write(
        "all.yaml",
        (0..1000).map(|n| crate::cluster::deployment(&format!("d{n}"), "busybox", "sleep 600")).collect::<String>(),
    );
    let (took, output) = tool.run(&project, &["alpha", "tiltfile-result"]);
    assert_eq!(output.matches("\"TriggerMode\"").count(), 1000);
    vec![Figure::time("wall", took)]
}

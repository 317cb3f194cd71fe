//! The scenarios that need no cluster.

use std::collections::BTreeSet;
use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::Pid;

use crate::measure::{Bell, Figure, Tool, cpu, memory, timed};
use crate::support::{Project, Signal, is_alive, signal};

/// Long enough for either tool to finish what it is doing.
pub const SETTLE: Duration = Duration::from_millis(600);

pub fn start(tool: Tool, _: usize) -> Vec<Figure> {
    let (took, output) = tool.run(&Project::new("local_resource('a', 'true')"), &["ci"]);
    assert!(output.contains("Running cmd: true"));
    vec![Figure::time("wall", took)]
}

pub fn graph(tool: Tool, tasks: usize) -> Vec<Figure> {
    let project = Project::new(&format!(
        "for n in range({tasks}):
  before = ['t%d' % m for m in range(max(0, n - n % 20 - 20), n - n % 20)]
  local_resource('t%d' % n, 'echo %d >> ran' % n, allow_parallel=True, resource_deps=before)",
    ));
    let (took, _) = tool.run(&project, &["ci"]);
    let ran: Vec<usize> = project.read("ran").lines().map(|line| line.parse().unwrap()).collect();
    assert!(ran.len() == tasks && ran.iter().collect::<BTreeSet<_>>().len() == tasks);
    assert!(ran.iter().map(|n| n / 20).is_sorted());
    vec![Figure::time("wall", took)]
}

pub fn restart(tool: Tool, _: usize) -> Vec<Figure> {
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
    assert_eq!(up.count("Running cmd"), 16);
    vec![figure]
}

pub fn flood(tool: Tool, lines: usize) -> Vec<Figure> {
    let (took, output) = tool.run(&Project::new(&format!("local_resource('a', 'seq {lines}')")), &["ci"]);
    let lost = lines - output.lines().filter_map(|line| line.split_once("│ ")?.1.parse::<u32>().ok()).count();
    assert!(lost == 0 || tool == Tool::Tilt);
    vec![
        Figure::time("wall", took),
        Figure { what: "lines lost", value: 100.0 * lost as f64 / lines as f64, unit: "%" },
    ]
}

pub fn idle(tool: Tool, servers: usize) -> Vec<Figure> {
    let project = Project::new(&format!(
        "[local_resource('s%d' % n, serve_cmd='echo > ../bell; exec sleep 600', deps=['d%d' % n]) for n in range({servers})]",
    ));
    (0..servers).for_each(|n| project.write(format!("d{n}/file"), ""));
    let (mut bell, started, up) = (Bell::new(&project), Instant::now(), tool.up(&project));
    bell.hear(servers);
    let all_run = Figure::time("until all run", started.elapsed());
    sleep(SETTLE * 4);
    let (memory, before) = (memory(&up), cpu(&up));
    sleep(Duration::from_secs(5));
    let quiet = Figure::time("CPU in 5 quiet seconds", cpu(&up) - before);
    let get = Figure::typical("`get uiresource -o json`", 7, |_| {
        let (took, output) = tool.run(&project, &["get", "uiresource", "-o", "json"]);
        assert_eq!(output.matches("\"runtimeStatus\": \"ok\"").count(), servers);
        took
    });
    vec![all_run, memory, quiet, get]
}

pub fn tree(tool: Tool, folders: usize) -> Vec<Figure> {
    let project = Project::new(
        "[local_resource('r%d' % n, 'echo > ../bell', deps=['.'], ignore=['node_modules'], allow_parallel=True) for n in range(10)]",
    );
    for folder in (0..folders).flat_map(|n| ["src", "node_modules"].map(|top| format!("{top}/{}/{}", n / 50, n % 50))) {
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

pub fn checkout(tool: Tool, files: usize) -> Vec<Figure> {
    let project = Project::new("local_resource('a', 'cat src/99/99 >> ../ran; echo > ../bell', deps=['src'])");
    project.sh(
        "git init -q -b old; git config user.name test; git config user.email test@example.com; git config gc.auto 0",
    );
    for branch in ["old", "new"] {
        (0..files).for_each(|n| project.write(format!("src/{}/{n}", n % 100), format!("{branch}\n")));
        project.sh(&format!("git checkout -qB {branch}; git add .; git commit -qm {branch}"));
    }
    let (mut bell, up) = (Bell::new(&project), tool.up(&project));
    bell.hear(1);
    sleep(SETTLE * 3);
    let before = cpu(&up);
    project.sh("git checkout -q old");
    let took = timed(|| {
        while !project.read("../ran").ends_with("old\n") {
            bell.hear(1);
        }
    });
    sleep(SETTLE * 4);
    let builds = project.read("../ran").lines().count() - 1;
    assert!(builds == 1 || tool == Tool::Tilt, "{builds} builds");
    vec![Figure::time("its end to the build", took), Figure::time("own CPU", cpu(&up) - before)]
}

pub fn shutdown(tool: Tool, servers: usize) -> Vec<Figure> {
    let project = Project::new(&format!(
        "[local_resource('s%d' % n, serve_cmd='echo $$ >> pids; echo > ../bell; exec sleep 600') for n in range({servers})]",
    ));
    let (mut bell, up) = (Bell::new(&project), tool.up(&project));
    bell.hear(servers);
    sleep(SETTLE * 3);
    let took = timed(|| {
        up.signal(Signal::SIGINT);
        // `Running::wait` polls, which would round the time up.
        waitid(Id::Pid(Pid::from_raw(up.pid())), WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT).unwrap();
    });
    up.wait();
    let pids = project.read("pids");
    let left: Vec<_> = pids.lines().map(|pid| pid.parse().unwrap()).filter(|pid| is_alive(*pid)).collect();
    left.iter().for_each(|pid| signal(*pid, Signal::SIGKILL));
    assert!(left.is_empty() || tool == Tool::Tilt);
    vec![Figure::time("wall", took)]
}

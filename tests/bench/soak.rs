//! Half an hour of edits, reloads, floods, clients and pod churn, in which what Careen holds has to level off.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::Stdio;
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::measure::{field, median};
use crate::site::{Deployed, deployment, request};
use crate::support::{eventually, free_port};

const MINUTES: usize = 30;
/// Each figure, and by how much it may be higher in the last third than in the middle one.
const FIGURES: [(&str, f64); 4] = [("Memory (MB)", 0.3), ("Descriptors", 2.0), ("Threads", 2.0), ("Disk (MB)", 1.0)];

pub fn run() {
    let port = free_port();
    let tiltfile = |round: usize| {
        format!(
            "k8s_yaml('all.yaml')
docker_build('site', '.', only=['www', 'base'], live_update=[sync('www', '/www')])
k8s_resource('site', port_forwards='{port}:80')
local_resource('flood', 'seq 200000', deps=['flood'], allow_parallel=True)
local_resource('server', serve_cmd='exec sleep 600', deps=['www'], readiness_probe=probe(exec=exec_action(['true'])))
local_resource('new-{round}', 'true', serve_cmd='exec sleep 600', deps=['new-{round}'], allow_parallel=True)"
        )
    };
    let yaml = deployment("site", "site", "exec httpd -f -h /www")
        + &deployment("talker", "busybox", "while sleep 1; do seq 200; done");
    let deployed = Deployed::new("", &yaml);
    let project = &deployed.project;
    project.write("Tiltfile", tiltfile(0));
    project.write("Dockerfile", "FROM busybox\nCOPY . /\n");
    project.write("www/page", "");
    let mut up = project.command(&["up", "--stream", "--log-limit", "64"]).stdout(Stdio::null()).spawn().unwrap();

    println!("| Minute | {} |\n|--:|--:|--:|--:|--:|", FIGURES.map(|it| it.0).join(" | "));
    let (started, mut round, mut minute, mut samples) = (Instant::now(), 0, Vec::new(), Vec::new());
    while samples.len() < MINUTES {
        round += 1;
        let text = format!("{} {round}", deployed.namespace);
        project.write("www/page", &text);
        match round % 20 {
            0 | 10 => project.write("flood", &text),
            2 | 12 => project.write("Tiltfile", tiltfile(round)),
            4 => project.write("base", &text),
            9 | 14 => drop(project.sh(&format!("kubectl delete pods -n {} --all --wait=false", deployed.namespace))),
            _ => {}
        }
        let page = || request(port, "/page").and_then(|(_, body)| std::io::read_to_string(body)).ok();
        eventually(|| page().filter(|page| *page == text), || project.careen("logs site --tail 40").stdout);
        project.careen(["status", "logs --tail 100", "get cmd -o json"][round % 3]).success();
        sleep(Duration::from_secs(1));
        minute.push(sample(up.id()));
        if started.elapsed().as_secs() / 60 > samples.len() as u64 {
            let sample: [f64; 4] = std::array::from_fn(|index| median(minute.iter().map(|it| it[index])));
            minute.clear();
            samples.push(sample);
            println!("| {} | {} |", samples.len(), sample.map(|value| format!("{value:.2}")).join(" | "));
        }
    }
    project.careen("stop").success();
    assert!(up.wait().unwrap().success());
    for (index, (name, slack)) in FIGURES.into_iter().enumerate() {
        let third = |which| median(samples.chunks(MINUTES / 3).nth(which).unwrap().iter().map(|sample| sample[index]));
        assert!(third(2) <= third(1) + slack, "{name} went from {} to {}", third(1), third(2));
    }
    println!("\nAll {round} edits were served, and every figure levelled off.");
}

fn sample(pid: u32) -> [f64; 4] {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let open: Vec<_> = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten().collect();
    let files = open.iter().filter_map(|entry| fs::metadata(entry.path()).ok()).filter(fs::Metadata::is_file);
    let disk = files.map(|file| file.blocks()).sum::<u64>() as f64 / 2048.0;
    [field(&status, "RssAnon:").unwrap() / 1024.0, open.len() as f64, field(&status, "Threads:").unwrap(), disk]
}

//! Local projects, users and faults, all made from a seed. `CAREEN_SEEDS=N` runs that many.

use std::collections::BTreeSet;

use careen_engine::api::*;
use fastrand::Rng;

use crate::scenario::{Sim, run};

const SEEDS: u64 = 150;
const SLOTS: usize = 3;

/// What the Tiltfile says of resource number `n`, which watches the file `f<n>` and may hold the port `8000 + n`.
#[derive(Clone)]
struct Plan {
    is_defined: bool,
    /// Changes its definition, and nothing else.
    edition: u32,
    task: Option<f32>,
    is_parallel: bool,
    /// How long its server takes to stop.
    server: Option<u32>,
    dependencies: Vec<usize>,
}

fn plan(n: usize, random: &mut Rng) -> Plan {
    let task = (random.u8(..4) > 0).then(|| random.f32() * 2.0);
    let server = (task.is_none() || random.bool()).then(|| *random.choice(&[0, 0, 1, 9999]).unwrap());
    let dependencies = (0..n).filter(|_| random.u8(..4) == 0).collect();
    Plan { is_defined: true, edition: 0, task, is_parallel: random.bool(), server, dependencies }
}

fn tiltfile(plans: &[Plan]) -> String {
    let resource = |(n, plan): (usize, &Plan)| {
        let kind = if plan.is_parallel { "shared" } else { "alone" };
        let task = plan.task.map(|time| format!("echo task r{n} {kind}; cat f{n}; sleep {time}")).unwrap_or_default();
        let server = plan
            .server
            .map(|time| format!("linger {time}; listen {}; cat f{n}; sleep 99999", 8000 + n))
            .unwrap_or_default();
        let dependencies: Vec<_> =
            plan.dependencies.iter().filter(|&&it| plans[it].is_defined).map(|it| format!("r{it}")).collect();
        let parallel = if plan.is_parallel { "True" } else { "False" };
        format!(
            "local_resource('r{n}', '{task}', serve_cmd='{server}', deps=['f{n}', 'unused{}'], resource_deps={dependencies:?}, allow_parallel={parallel})\n",
            plan.edition
        )
    };
    plans.iter().enumerate().filter(|(_, plan)| plan.is_defined).map(resource).collect()
}

async fn meddle(sim: &Sim, plans: &mut [Plan], random: &mut Rng, step: usize) {
    let n = random.usize(..plans.len());
    let name = format!("r{n}");
    match random.u8(..14) {
        0..4 => sim.world.write(format!("/app/f{n}"), format!("{name} edit {step}\n")),
        4 => drop(sim.engine.trigger(&name).await),
        5 => drop(sim.engine.click(&format!("{name}-stopbuild"), Vec::new()).await),
        6 | 7 => drop(sim.engine.set_enabled(&name, random.bool()).await),
        8 => sim.world.crash(&format!("f{n};")),
        9 => sim.world.break_watches("out of watches"),
        10 => sim.world.jump_clock(format!("{}h", random.i8(..)).parse().unwrap()),
        11 => sim.world.write("/app/Tiltfile", "syntax error"),
        _ => {
            plans[n].edition += 1;
            plans[n].is_defined = n == 0 || random.u8(..3) > 0;
            sim.world.write("/app/Tiltfile", tiltfile(plans));
        }
    }
    sim.pass(random.f64().powi(6) * 3.0).await;
}

/// Replays the trace: tasks keep to their slots, and no server finds its port taken.
fn check_trace(sim: &Sim) {
    let mut tasks = Vec::<(String, String)>::new();
    for event in sim.events(&["start ", "end "]) {
        let (head, rest) = event.split_once(": ").unwrap();
        match head.split_once(' ').unwrap() {
            ("start", pid) if rest.starts_with("echo task") => tasks.push((pid.to_owned(), rest.to_owned())),
            ("end", pid) => tasks.retain(|(other, _)| other != pid),
            _ => {}
        }
        let resources: BTreeSet<_> = tasks.iter().map(|(_, script)| script.split(' ').nth(2)).collect();
        let is_crowded = tasks.len() > 1 && tasks.iter().any(|(_, script)| script.contains("alone"));
        assert!(tasks.len() <= SLOTS && resources.len() == tasks.len() && !is_crowded, "at {event}: {tasks:?}");
    }
    assert_eq!(sim.count("exit code 1"), 0, "a server started before the last one had stopped");
}

async fn play(sim: &Sim, seed: u64) {
    let mut random = Rng::with_seed(seed);
    let mut plans: Vec<_> = (0..random.usize(1..8)).map(|n| plan(n, &mut random)).collect();
    (0..plans.len()).for_each(|n| sim.world.write(format!("/app/f{n}"), format!("r{n} edit 0\n")));
    sim.world.write("/app/Tiltfile", tiltfile(&plans));
    for step in 1..=random.usize(..40) {
        meddle(sim, &mut plans, &mut random, step).await;
    }
    if random.u8(..5) == 0 {
        return check_trace(sim);
    }

    // The user mends what they broke: by a trigger where that is all there is to it, and never by an edit.
    sim.world.write("/app/Tiltfile", tiltfile(&plans));
    sim.pass(60.0).await;
    for resource in sim.engine.list::<UIResourceSpec>().await.unwrap().iter().skip(1) {
        sim.engine.set_enabled(resource.name(), true).await.unwrap();
        if resource.status.update_status == UpdateStatus::Error
            || resource.status.runtime_status == RuntimeStatus::Error
        {
            sim.engine.trigger(resource.name()).await.unwrap();
        }
    }
    sim.pass(600.0).await;
    sim.ready().await;

    let defined: Vec<_> = plans.iter().enumerate().filter(|(_, plan)| plan.is_defined).collect();
    let log = sim.log();
    for (n, _) in &defined {
        let file = careen_engine::effects::files::Files::read(&sim.world, format!("/app/f{n}").as_ref()).unwrap();
        let last = log
            .lines()
            .filter_map(|line| line.split_once("│ "))
            .rfind(|(_, text)| text.starts_with(&format!("r{n} edit")));
        assert_eq!(last.unwrap().1, String::from_utf8(file).unwrap().trim(), "the last edit is not what runs");
    }
    let ports: Vec<_> =
        defined.iter().filter(|(_, plan)| plan.server.is_some()).map(|(n, _)| 8000 + *n as u16).collect();
    let commands = ports.len() + defined.iter().filter(|(_, plan)| plan.task.is_some()).count();
    assert_eq!((sim.world.running().len(), sim.world.watches()), (ports.len(), defined.len() + 1));
    assert_eq!((sim.world.ports(), sim.engine.list::<CmdSpec>().await.unwrap().len()), (ports, commands));
    check_trace(sim);
}

#[test]
fn whatever_happens_the_rules_hold_and_the_last_edit_is_what_runs() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    for seed in number("CAREEN_SEED").map_or(0..number("CAREEN_SEEDS").unwrap_or(SEEDS), |seed| seed..seed + 1) {
        let record = || run(seed, "pass", |builder, _| builder, async |sim| play(sim, seed).await);
        let first = record();
        assert!(seed % 10 > 0 || first == record(), "seed {seed} gave two different runs");
    }
}

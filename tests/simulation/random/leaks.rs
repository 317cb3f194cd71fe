//! An engine that has been through more must not hold more. What it holds is counted in the blocks that its end gives
//! back to the allocator, so this sees whatever has a name or a box of its own, in any actor, map or queue.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use careen_sim::World;
use fastrand::Rng;
use serde_json::json;

use super::project::{Project, Shape};
use crate::cluster::PRELUDE;
use crate::scenario::{Sim, attempt, seeds};

/// After this many rounds, the store's list of its last deletions is full.
const SETTLED: u32 = 6;
const FURTHER: u32 = 6;

thread_local! {
    /// How many blocks this thread has taken, less those that it has freed.
    static BLOCKS: Cell<i64> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[expect(unsafe_code)]
// SAFETY: every call is passed on to the system's allocator as it is.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        BLOCKS.set(BLOCKS.get() + 1);
        // SAFETY: the caller's promises are those that this needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        BLOCKS.set(BLOCKS.get() - 1);
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}

#[test]
fn an_engine_holds_no_more_for_having_done_more() {
    for seed in seeds(1) {
        let [early, late] = [SETTLED, SETTLED + FURTHER].map(|rounds| blocks_held(seed, rounds));
        assert!(early > 1000, "the engine has not been freed");
        // Trees split their nodes by chance. A leak takes a block in each round.
        assert!(
            late - early < i64::from(FURTHER),
            "seed {seed}: {early} blocks, and {late} after {FURTHER} more rounds"
        );
    }
}

fn blocks_held(seed: u64, rounds: u32) -> i64 {
    let (task, server) = (Some("true".to_owned()), Some("true".to_owned()));
    let local = Shape::Local { task, is_parallel: true, server, probe: "tcp_socket=tcp_socket_action" };
    let (deployment, compose) = (Shape::Deployment { replicas: 2 }, Shape::Compose { has_health_check: true });
    let shapes = vec![local, deployment, Shape::Job, Shape::Pod, Shape::CustomDeploy, compose];
    let (mut project, mut held) = (Project::with_shapes(shapes, &mut Rng::with_seed(!seed)), 0);
    let played = attempt(seed, |runs| {
        project.set_up(&runs.world);
        let mut before = None;
        let body = async |sim: &Sim| {
            fill_histories(sim, &mut project).await;
            for round in 101..=100 + rounds {
                play_round(sim, &mut project, round).await;
            }
            // Events and deleted Jobs are kept for an hour.
            sim.pass(3700.0).await;
            // The log has limits of its own.
            before = Some((BLOCKS.get(), sim.engine.logs().clone()));
        };
        runs.run("", |builder, _| builder.tiltfile("Tiltfile"), body);
        held = before.as_ref().unwrap().0 - BLOCKS.get();
    });
    played.map_or_else(|failure| failure.report(), |_| held)
}

/// A watch keeps its last 20 events.
async fn fill_histories(sim: &Sim, project: &mut Project) {
    project.resources.iter_mut().for_each(|resource| resource.is_defined = true);
    project.save(&sim.world);
    sim.pass(10.0).await;
    for edition in 1..=20 {
        project.resources.iter_mut().for_each(|resource| resource.edition = edition);
        project.save(&sim.world);
        let sources = project.resources.iter().flat_map(|resource| project.sources(resource));
        sources.for_each(|(file, _)| sim.world.write(file, format!("edit {edition}\n")));
        sim.pass(0.5).await;
    }
}

/// Does everything once, under new names wherever there are names.
async fn play_round(sim: &Sim, project: &mut Project, round: u32) {
    let Sim { engine, world } = sim;
    project.resources.iter_mut().for_each(|resource| resource.edition = round);
    project.extra = visitors(round);
    project.save(world);
    sim.pass(10.0).await;
    for resource in &project.resources {
        engine.set_enabled(&resource.name, false).await.unwrap();
        sim.pass(1.0).await;
        engine.set_enabled(&resource.name, true).await.unwrap();
        engine.trigger(&resource.name).await.unwrap();
    }
    sim.pass(20.0).await;
    let sources: Vec<_> = project.resources.iter().flat_map(|resource| project.sources(resource)).collect();
    for (file, _) in sources {
        world.write(&file, format!("edit {round}\n"));
        sim.pass(1.0).await;
        world.write(format!("{file}{round}"), "");
        sim.pass(1.0).await;
        world.remove(format!("{file}{round}"));
        sim.pass(0.2).await;
    }
    project.resources.iter().filter_map(|resource| resource.port).for_each(|port| drop(world.dial(port)));
    upset(sim).await;
}

/// Resources that the next round drops, one of them with a namespace to itself.
fn visitors(round: u32) -> String {
    let namespace = json!(format!("space{round}"));
    format!(
        "{PRELUDE}local_resource('local{round}', 'true', serve_cmd='sleep 9999', deps=['dep{round}'])
deployment('guest{round}')
declare('v1', 'Pod', 'alien{round}', pod('', 'sleep 9999', 'busybox', 'Always')['spec'], namespace={namespace})\n"
    )
}

async fn upset(sim: &Sim) {
    let faults: [fn(&World); 4] = [
        |world| world.containers().iter().filter(|it| it.ended.is_none()).for_each(|it| world.crash_container(&it.id)),
        |world| world.cluster_objects("Pod").iter().for_each(|pod| world.delete_gracefully(&pod.into())),
        |world| (world.reset_cluster_link(), world.reset_docker_link()).0,
        |world| {
            world.silence_cluster_link();
            world.cluster_objects("Event").iter().for_each(|event| world.delete_from_cluster(&event.into()));
        },
    ];
    for fault in faults {
        fault(&sim.world);
        sim.pass(12.0).await;
    }
}

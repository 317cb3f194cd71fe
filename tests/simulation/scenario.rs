//! Runs a scenario under several seeds. `CAREEN_SEED=N` runs only that one.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::time::Duration;

use careen_engine::api::{Kind, Object};
use careen_engine::logs::Renderer;
use careen_engine::{Builder, Engine};
use careen_sim::World;

const SEEDS: u64 = 12;

/// How much simulated time a condition may take.
const PATIENCE: Duration = Duration::from_secs(3600);

pub struct Sim {
    pub engine: Engine,
    pub world: World,
}

/// Runs `body` beside an engine in `/app` that loads `tiltfile`, unless that is empty.
pub fn scenario(tiltfile: &str, body: impl AsyncFn(&Sim)) {
    scenario_with(tiltfile, |builder, _| builder, body);
}

/// The same, after `prepare` has set the engine and the world up.
pub fn scenario_with(tiltfile: &str, prepare: impl Fn(Builder, &World) -> Builder, body: impl AsyncFn(&Sim)) {
    let chosen = std::env::var("CAREEN_SEED").ok().map(|seed| seed.parse().unwrap());
    for seed in chosen.map_or(0..SEEDS, |seed| seed..seed + 1) {
        run(seed, tiltfile, &prepare, &body);
    }
}

/// Runs one seed, checks that nothing is left, and returns the trace and the log.
pub fn run(
    seed: u64,
    tiltfile: &str,
    prepare: impl Fn(Builder, &World) -> Builder,
    body: impl AsyncFn(&Sim),
) -> String {
    let world = World::new(seed);
    let mut builder = Engine::builder().dir("/app").effects(world.effects());
    if !tiltfile.is_empty() {
        world.write("/app/Tiltfile", tiltfile);
        builder = builder.tiltfile("Tiltfile");
    }
    let mut started = None;
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let main = async |engine| {
            let sim = started.insert(Sim { engine, world: world.clone() });
            let whole = async {
                body(sim).await;
                sim.engine.shutdown().await;
            };
            tokio::time::timeout(PATIENCE * 2, whole).await.expect("the scenario is stuck");
            assert_eq!((world.running(), world.ports(), world.watches()), (vec![], vec![], 0), "left behind");
        };
        prepare(builder, &world).run_on(World::runtime().unwrap(), main).unwrap();
    }));
    let record = format!("{}\n{}", world.trace().join("\n"), started.map(|sim| sim.log()).unwrap_or_default());
    if let Err(panic) = outcome {
        eprintln!("{record}\nReplay this with CAREEN_SEED={seed}");
        resume_unwind(panic);
    }
    record
}

impl Sim {
    /// The log so far, as `up` prints it.
    pub fn log(&self) -> String {
        let (mut reader, mut renderer, mut text) = (self.engine.logs().reader(), Renderer::default(), Vec::new());
        while let Some(batch) = reader.try_next() {
            renderer.render(&batch, &mut text);
        }
        String::from_utf8(text).unwrap()
    }

    /// How often `text` is in the log.
    pub fn count(&self, text: &str) -> usize {
        self.log().matches(text).count()
    }

    /// Lets simulated time pass.
    pub async fn pass(&self, seconds: f64) {
        tokio::time::sleep(Duration::from_secs_f64(seconds)).await;
    }

    pub async fn get<S: Kind>(&self, name: &str) -> Arc<Object<S>> {
        self.engine.get::<S>(name).await.unwrap()
    }

    /// Waits until the object exists and `holds` for it.
    pub async fn until<S: Kind>(&self, name: &str, holds: impl Fn(&Object<S>) -> bool) -> Arc<Object<S>> {
        match tokio::time::timeout(PATIENCE, self.engine.wait_for(name, holds)).await {
            Ok(object) => object.unwrap(),
            Err(_) => panic!("timed out on {name}: {:#?}", self.engine.get::<S>(name).await),
        }
    }

    pub async fn ready(&self) {
        self.engine.wait_until_ready(&[]).await.unwrap();
    }

    /// The trace's lines that have one of `parts`, without their times.
    pub fn events(&self, parts: &[&str]) -> Vec<String> {
        let lines = self.world.trace().into_iter().filter(|line| parts.iter().any(|part| line.contains(part)));
        lines.map(|line| line.trim_start().split_once(' ').unwrap().1.to_owned()).collect()
    }
}

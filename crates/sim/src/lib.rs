//! A seeded, simulated world for Careen's engine to run in.
//!
//! Give an engine [`World::effects`] and run it on [`World::runtime`], whose time is paused: waits take no time, and the
//! same seed gives the same [`trace`](World::trace). Each effect takes a small delay that the seed decides.
//!
//! Commands are run by a toy shell; see [`shell`].

mod clock;
mod docker;
mod files;
mod kubernetes;
mod processes;
pub mod shell;
mod sockets;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use careen_effects::{Effects, threads};
use futures::FutureExt;
use futures::future::BoxFuture;

/// The longest that an effect takes by chance.
const LONGEST_DELAY: Duration = Duration::from_millis(4);

/// A machine with files, processes and ports. Clones share it.
#[derive(Clone)]
pub struct World(Arc<Mutex<Inner>>);

struct Inner {
    random: fastrand::Rng,
    trace: Vec<String>,
    clock: clock::Clock,
    files: files::Files,
    processes: processes::Processes,
    ports: sockets::Ports,
    cluster: kubernetes::Cluster,
    docker: docker::Docker,
}

impl World {
    /// An empty world.
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(Inner {
            random: fastrand::Rng::with_seed(seed),
            trace: Vec::new(),
            clock: clock::Clock::default(),
            files: files::Files::default(),
            processes: processes::Processes::default(),
            ports: sockets::Ports::default(),
            cluster: kubernetes::Cluster::default(),
            docker: docker::Docker::default(),
        })))
    }

    /// A runtime whose time moves only when every task waits.
    pub fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build()
    }

    /// The way into this world.
    pub fn effects(&self) -> Effects {
        let world = Arc::new(self.clone());
        Effects {
            clock: world.clone(),
            processes: world.clone(),
            files: world.clone(),
            watcher: world.clone(),
            sockets: world.clone(),
            threads: world.clone(),
            kubernetes: world.clone(),
            docker: world,
        }
    }

    /// All that has happened, each line after the milliseconds since the start.
    pub fn trace(&self) -> Vec<String> {
        self.lock().trace.clone()
    }

    fn note(&self, event: impl std::fmt::Display) {
        let mut inner = self.lock();
        let line = format!("{:>7} {event}", inner.clock.elapsed().as_millis());
        inner.trace.push(line);
    }

    async fn delay(&self) {
        let share = self.lock().random.f64();
        tokio::time::sleep(LONGEST_DELAY.mul_f64(share)).await;
    }

    fn lock(&self) -> MutexGuard<'_, Inner> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl threads::Threads for World {
    fn run(&self, work: Box<dyn FnOnce() + Send>) -> BoxFuture<'static, ()> {
        work();
        std::future::ready(()).boxed()
    }
}

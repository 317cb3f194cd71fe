//! What goes wrong.

use std::time::Duration;

use careen_sim::World;
use fastrand::Rng;
use jiff::SignedDuration;

use super::project::{Project, Shape, marks, one_of};
use super::user::User;

/// How long after a fault has ended the engine may take to catch up.
const RECOVERY: Duration = Duration::from_secs(40);

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Crash,
    WorkerPanic,
    ControllerPanic,
    ClockJump,
    Sleep,
    LostFileEvents,
    FileEventOverflow,
    TakenPort,
    SlowBuild,
    FailingBuild,
    DockerOutage,
    DockerReset,
    PodDeletion,
    ClusterOutage,
    NewCluster,
    ClusterReset,
    ClusterSilence,
    ClusterLag,
    ClusterOverload,
    WatchExpiry,
    WatchStall,
    LogRotation,
}

use Fault::*;

#[rustfmt::skip]
pub const FAULTS: [Fault; 25] = [
    Crash, Crash, WorkerPanic, WorkerPanic, ControllerPanic, ControllerPanic, ClockJump, Sleep, LostFileEvents,
    FileEventOverflow, TakenPort, SlowBuild, FailingBuild, DockerOutage, DockerReset, PodDeletion, ClusterOutage,
    NewCluster, ClusterReset, ClusterSilence, ClusterLag, ClusterOverload, WatchExpiry, WatchStall, LogRotation,
];

impl Fault {
    pub fn concerns(self, project: &Project) -> bool {
        let any = |is: fn(&Shape) -> bool| project.resources.iter().any(|resource| is(&resource.shape));
        match self {
            Crash | WorkerPanic | ControllerPanic | ClockJump | Sleep | LostFileEvents | FileEventOverflow => true,
            TakenPort => project.resources.iter().any(|resource| resource.port.is_some()),
            SlowBuild | FailingBuild => !project.images.is_empty(),
            DockerOutage | DockerReset => !project.images.is_empty() || any(|it| matches!(it, Shape::Compose { .. })),
            _ => any(Shape::is_in_cluster),
        }
    }

    /// Whether a resource may be in error for it.
    fn hurts(self) -> bool {
        !matches!(self, ClockJump | LostFileEvents | FileEventOverflow | SlowBuild | WatchExpiry | LogRotation)
    }

    /// Whether statuses may be behind for it.
    fn blinds(self) -> bool {
        !matches!(
            self,
            Crash
                | ClockJump
                | LostFileEvents
                | FileEventOverflow
                | TakenPort
                | SlowBuild
                | FailingBuild
                | PodDeletion
                | LogRotation
        )
    }

    fn end(self, world: &World) {
        match self {
            WorkerPanic => world.panic_in_worker(None),
            ControllerPanic => world.panic_in_controller(None),
            LostFileEvents => world.run_out_of_watches(false),
            FileEventOverflow => world.overflow_watches(false),
            TakenPort => world.free_ports(),
            SlowBuild | FailingBuild => world.hamper_next_build(Duration::ZERO, false),
            DockerOutage => world.start_docker(),
            ClusterOutage | NewCluster => world.start_cluster(),
            ClusterLag => world.slow_cluster_link(Duration::ZERO),
            ClusterOverload => world.overload_cluster(0),
            WatchStall => world.stall_cluster_watches(false),
            LogRotation => world.rotate_pod_logs(),
            Crash | ClockJump | Sleep | DockerReset | PodDeletion | ClusterReset | ClusterSilence | WatchExpiry => {}
        }
    }
}

impl User<'_> {
    /// Brings a fault about. Where it needs a victim, that is the resource at `index`.
    pub fn suffer(&mut self, fault: Fault, index: usize) {
        let (world, random, victim) = (self.sim.world.clone(), &mut self.random, &self.project.resources[index]);
        let length = Duration::from_secs_f64(random.f64() * one_of(random, &[1.0, 5.0, 40.0]));
        let chances = Some(one_of(random, &[3, 20, 100])).map(|most| random.u32(..most));
        match fault {
            Crash => crash(&world, &victim.name, random),
            WorkerPanic => world.panic_in_worker(chances),
            ControllerPanic => world.panic_in_controller(chances),
            ClockJump => {
                world.jump_clock(SignedDuration::from_secs(random.i64(-100..100) * one_of(random, &[1, 3600])))
            }
            Sleep => world.suspend(Duration::from_secs(random.u64(..100_000))),
            LostFileEvents => {
                world.run_out_of_watches(random.bool());
                world.break_watches("out of watches");
            }
            FileEventOverflow => world.overflow_watches(true),
            TakenPort => victim.port.into_iter().for_each(|port| world.take_port(port)),
            SlowBuild => world.hamper_next_build(length / 2, false),
            FailingBuild => world.hamper_next_build(length / 10, true),
            DockerOutage => world.stop_docker(),
            DockerReset => world.reset_docker_link(),
            PodDeletion => match random.choice(world.cluster_objects("Pod")) {
                Some(pod) if random.bool() => world.delete_gracefully(&(&pod).into()),
                pod => pod.iter().for_each(|pod| world.delete_from_cluster(&pod.into())),
            },
            ClusterOutage => world.stop_cluster(),
            NewCluster => world.destroy_cluster(),
            ClusterReset => world.reset_cluster_link(),
            ClusterSilence => world.silence_cluster_link(),
            ClusterLag => world.slow_cluster_link(Duration::from_millis(one_of(random, &[50, 500, 2000]))),
            ClusterOverload => world.overload_cluster(random.u32(1..10)),
            WatchExpiry => world.expire_cluster_watches(),
            WatchStall => world.stall_cluster_watches(true),
            LogRotation => world.rotate_pod_logs(),
        }
        // What happens while the link is down is the hardest to catch up with.
        if matches!(fault, ClusterOutage | ClusterSilence | ClusterLag | WatchStall) && random.bool() {
            let (world, name, mut random) = (world.clone(), victim.name.clone(), random.fork());
            self.timers.push(tokio::spawn(async move {
                tokio::time::sleep(length.mul_f64(random.f64() / 2.0)).await;
                let what = random.u8(..3);
                (what > 0).then(|| world.rotate_pod_logs());
                (what < 2).then(|| crash(&world, &name, &mut random));
            }));
        }
        self.has_hurt |= fault.hurts();
        self.has_panicked |= matches!(fault, WorkerPanic | ControllerPanic);
        if fault.blinds() {
            let mut rules = self.rules.lock();
            rules.blind_until = rules.blind_until.max(world.elapsed() + length + RECOVERY);
            if matches!(fault, WorkerPanic | ControllerPanic | Sleep) {
                rules.locally_blind_until = rules.locally_blind_until.max(world.elapsed() + length + RECOVERY);
            }
        }
        let end = Ending(fault, world);
        self.timers.push(tokio::spawn(async move {
            tokio::time::sleep(length).await;
            drop(end);
        }));
    }

    /// Lets the faults run their course, or cuts them short.
    pub async fn end_faults(&mut self) {
        let is_cut = self.random.bool();
        let started = self.sim.world.elapsed();
        for timer in self.timers.drain(..) {
            is_cut.then(|| timer.abort());
            timer.await.ok();
        }
        self.check_backoff(self.sim.world.elapsed() - started);
        self.sim.world.note("USER: sees that the faults are over");
    }
}

/// Kills a resource's processes, and one of its containers.
fn crash(world: &World, resource: &str, random: &mut Rng) {
    world.crash(&format!(": {resource} "));
    let is_victim = |script: &str| marks(script).is_some_and(|[name, ..]| name == resource);
    let running = world.containers().into_iter().filter(|it| it.ended.is_none() && is_victim(&it.script));
    random.choice(running.collect::<Vec<_>>()).iter().for_each(|it| world.crash_container(&it.id));
}

/// Ends a fault when it is dropped.
struct Ending(Fault, World);

impl Drop for Ending {
    fn drop(&mut self) {
        self.0.end(&self.1);
    }
}

//! Projects, users and faults, all made from a seed. docs/reliability.md says how to run and replay them.

mod faults;
mod leaks;
mod project;
mod rest;
mod rules;
mod user;

use std::ops::Range;
use std::sync::Mutex;

use fastrand::Rng;

use self::project::Project;
use self::rules::Rules;
use self::user::User;
use crate::scenario::{Failure, Runs, Sim, attempt, seeds};

const SEEDS: u64 = 2000;
/// The search ends early once it has found this many.
const MOST_FAILURES: usize = 40;

#[test]
fn whatever_happens_the_promises_hold() {
    let (seeds, failures) = (Mutex::new(chosen_seeds()), Mutex::new(Vec::new()));
    let next = || seeds.lock().unwrap().next().filter(|_| failures.lock().unwrap().len() < MOST_FAILURES);
    let search = || {
        for failure in std::iter::from_fn(next).filter_map(|seed| try_seed(seed).err()) {
            failures.lock().unwrap().push(failure);
        }
    };
    let threads = std::thread::available_parallelism().unwrap().get();
    std::thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(search))));

    let mut failures = failures.into_inner().unwrap();
    failures.sort_by_key(|failure| failure.seed);
    for Failure { seed, cause, trace } in &failures {
        eprintln!("FAILED seed {seed}, after {} events: {:.300}", trace.len(), cause.replace('\n', " "));
    }
    if let Some(shortest) = failures.iter().min_by_key(|failure| failure.trace.len()) {
        shortest.report();
    }
}

/// `CAREEN_SEEDS` is a count, or a range such as `5000..9000`.
fn chosen_seeds() -> Range<u64> {
    let Ok(text) = std::env::var("CAREEN_SEEDS") else { return seeds(SEEDS) };
    let (first, end) = text.split_once("..").unwrap_or(("0", &text));
    first.parse().unwrap()..end.parse().unwrap()
}

/// A long search spends its time on new seeds, and plays only every tenth twice.
fn try_seed(seed: u64) -> Result<(), Failure> {
    let first = play(seed)?;
    if seed >= SEEDS && !seed.is_multiple_of(10) {
        return Ok(());
    }
    let mut second = play(seed)?;
    if first == second {
        return Ok(());
    }
    let same = first.iter().zip(&second).take_while(|(a, b)| a == b).count();
    second.truncate(same + 1);
    Err(Failure { seed, cause: format!("the first run differed here, with {:?}", first.get(same)), trace: second })
}

fn play(seed: u64) -> Result<Vec<String>, Failure> {
    // The world has the same seed, and must not make the same choices.
    let mut random = Rng::with_seed(!seed);
    let project = Project::new(&mut random);
    let has_earlier_run = random.u8(..4) == 0 && project.may_outlast_a_run();
    attempt(seed, |runs| {
        project.set_up(&runs.world);
        let mut run = |runs: &mut Runs, is_earlier: bool| {
            let body = async |sim: &Sim| {
                let (rules, broken) = Rules::enforce(sim, &project);
                let user = User::new(sim, project.clone(), rules, random.fork());
                let day = async { if is_earlier { user.spend_a_calm_day().await } else { user.spend_a_day().await } };
                tokio::select! {
                    biased;
                    Ok(cause) = broken => panic!("{cause}"),
                    () = day => {}
                }
            };
            runs.run("", |builder, _| builder.tiltfile("Tiltfile"), body);
        };
        if has_earlier_run {
            run(runs, true);
            runs.pass(60);
        }
        run(runs, false);
    })
}

//! One run of a Cmd's process.

use std::cell::Cell;
use std::fmt::Display;
use std::io;
use std::time::Duration;

use careen_api::{CmdSpec, RestartPolicy, RestartWhen};
use careen_effects::process::{Command, Exit, Signal};
use careen_logs::{Level, Span};
use careen_runtime::{Backoff, Environment, Failure, Process, Stop, Worker, WorkerContext};
use careen_state::RunId;
use tokio::time::Instant;

/// The failure by which an attempt asks its supervisor for another.
pub const RESTARTING: &str = "restarting";

const DEFAULT_RESTARTS: u32 = 10;

/// A process that has run this long is not in a crash loop.
const HEALTHY_RUN: Duration = Duration::from_secs(60);

#[derive(Clone, PartialEq)]
pub struct Launch {
    /// Tells it from an earlier run of the same command.
    pub number: u64,
    pub spec: CmdSpec,
    /// A button's inputs, as `NAME=value`.
    pub inputs: Vec<String>,
    pub role: Role,
    pub span: Span,
    /// Why it must not start.
    pub refusal: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// A step of an update, whose result the scheduler reports.
    Step(RunId),
    /// A resource's server, for which any exit is a failure.
    Server,
    Other,
}

pub enum Progress {
    Started(i32),
    Exited {
        exit: Exit,
        will_restart: bool,
    },
    /// The whole group is gone, and all that it wrote, to the log or to watched files, has been taken in.
    Finished,
    /// It could not start, for this reason.
    Refused(String),
}

impl Launch {
    pub fn failure(&self, reason: impl Display) -> String {
        format!("Command {:?} failed: {reason}", self.spec.display())
    }

    fn policy(&self) -> Option<&RestartPolicy> {
        self.spec
            .restart_policy
            .as_ref()
            .filter(|it| it.when != RestartWhen::Never && !matches!(self.role, Role::Step(_)))
    }

    fn spawn(&self, env: &Environment) -> io::Result<Process> {
        let command = env.command(&self.spec.args, &self.spec.dir, &[&self.spec.env[..], &self.inputs].concat());
        let process = Process::spawn(env, &command, &self.span)?.logged(env.logs.writer(self.span.clone()));
        let Some(stop) = &self.spec.stop else { return Ok(process) };
        let mut command = Command { argv: stop.command.clone(), ..command };
        command.env.insert("CAREEN_PID".to_owned(), Some(process.pid().to_string()));
        Ok(process.stopped_by(Stop {
            command: Some(command).filter(|command| !command.argv.is_empty()),
            signal: Signal::Other(stop.signal),
            timeout: stop.timeout.map_or(env.settings.stop_timeout, |timeout| timeout.0),
        }))
    }
}

impl Worker for Launch {
    type Report = Progress;
    /// The restarts in a row so far.
    type Memory = u32;

    const STOPS_ITSELF: bool = true;

    fn backoff(&self) -> Option<Backoff> {
        self.policy().map(|_| Backoff::from_millis(250, 30_000))
    }

    async fn run(&self, restarts: &mut u32, cx: &WorkerContext<Progress>) -> Result<(), Failure> {
        let log = |level, text: String| cx.env.logs.message(&self.span, level, &text);
        let process = self.refusal.clone().map_or(Ok(()), Err).and_then(|()| {
            log(Level::Info, format!("Running cmd: {}", self.spec.display()));
            self.spawn(&cx.env).map_err(|error| format!("failed to start: {error}"))
        });
        let Ok(process) = process.map_err(|cause| cx.report(Progress::Refused(cause))) else { return Ok(()) };
        cx.report(Progress::Started(process.pid()));

        let (started, limit) =
            (Instant::now(), self.policy().and_then(|it| it.max_restarts).unwrap_or(DEFAULT_RESTARTS));
        // The number of the restart that the policy asks for, whether or not that is within the limit.
        let next = Cell::new(None);
        let exited = |exit: Exit| {
            let is_wanted = self.policy().is_some_and(|it| it.when == RestartWhen::Always || exit.code() != 0);
            next.set(is_wanted.then(|| if started.elapsed() < HEALTHY_RUN { *restarts + 1 } else { 1 }));
            cx.report(Progress::Exited { exit, will_restart: next.get().is_some_and(|number| number <= limit) });
        };
        let finished = process.finish(cx, exited).await;
        match (self.role, finished.exit) {
            _ if finished.was_stopped => return Ok(()),
            (Role::Step(_), _) => cx.env.effects.watcher.fence().await,
            (Role::Server, Exit::Code(code)) => log(Level::Error, format!("Server exited with exit code {code}")),
            (Role::Server, signal) => log(Level::Error, format!("Server exited with {signal}")),
            (Role::Other, Exit::Code(0)) => {}
            (Role::Other, exit) => log(Level::Error, self.failure(exit)),
        }
        match next.get() {
            Some(number) if number <= limit => {
                *restarts = number;
                log(Level::Info, format!("Restarting ({number} of {limit})"));
                return Err(RESTARTING.into());
            }
            Some(_) => log(Level::Error, format!("Giving up after {limit} restarts in a row")),
            None => {}
        }
        cx.report(Progress::Finished);
        Ok(())
    }
}

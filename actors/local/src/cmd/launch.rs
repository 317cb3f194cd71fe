//! One run of a Cmd's process.

use std::fmt::Display;

use careen_api::CmdSpec;
use careen_effects::process::Exit;
use careen_logs::{Level, Span};
use careen_runtime::{Failure, Process, Worker, WorkerContext};
use careen_state::RunId;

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
    Exited(Exit),
    /// The whole group is gone, and all that it wrote, to the log or to watched files, has been taken in.
    Finished,
}

impl Launch {
    pub fn failure(&self, reason: impl Display) -> String {
        format!("Command {:?} failed: {reason}", self.spec.display())
    }
}

impl Worker for Launch {
    type Report = Progress;
    type Memory = ();

    const STOPS_ITSELF: bool = true;

    async fn run(&self, (): &mut (), cx: &WorkerContext<Progress>) -> Result<(), Failure> {
        if let Some(refusal) = &self.refusal {
            return Err(refusal.clone().into());
        }
        let (env, spec) = (&cx.env, &self.spec);
        let log = |level, text: String| env.logs.message(&self.span, level, &text);
        log(Level::Info, format!("Running cmd: {}", spec.display()));
        let command = env.command(&spec.args, &spec.dir, &[&spec.env[..], &self.inputs].concat());
        let process = Process::spawn(env, &command, &self.span).map_err(|error| format!("failed to start: {error}"))?;
        cx.report(Progress::Started(process.pid()));
        let process = process.logged(env.logs.writer(self.span.clone()));
        let finished = process.finish(cx, |exit| cx.report(Progress::Exited(exit))).await;
        match (self.role, finished.exit) {
            _ if finished.was_stopped => {}
            (Role::Step(_), _) => env.effects.watcher.fence().await,
            (Role::Server, Exit::Code(code)) => log(Level::Error, format!("Server exited with exit code {code}")),
            (Role::Server, signal) => log(Level::Error, format!("Server exited with {signal}")),
            (Role::Other, Exit::Code(0)) => {}
            (Role::Other, exit) => log(Level::Error, self.failure(exit)),
        }
        cx.report(Progress::Finished);
        Ok(())
    }
}

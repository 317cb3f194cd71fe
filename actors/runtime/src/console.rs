//! The output of a step, and the commands that it runs.

use std::sync::Arc;

use careen_effects::Effects;
use careen_effects::process::{ChildEvent, Command, EnvChanges, Exit, Processes, Signal};
use careen_logs::{Hub, Level, Span, Writer};
use careen_state::Grant;
use futures::StreamExt;

use crate::Environment;

/// Where a piece of work tells of its progress.
#[derive(Clone)]
pub struct Console {
    logs: Hub,
    span: Span,
    indent: &'static str,
    processes: Arc<dyn Processes>,
    env: EnvChanges,
}

impl Console {
    /// Logs to `span`, and gives commands `env` under their own.
    pub fn new(effects: &Effects, logs: &Hub, span: Span, env: EnvChanges) -> Self {
        Self { logs: logs.clone(), span, indent: "", processes: Arc::clone(&effects.processes), env }
    }

    /// Logs a line or more.
    pub fn log(&self, level: Level, text: &str) {
        let lines: Vec<_> = text.lines().map(|line| format!("{}{line}", self.indent)).collect();
        self.logs.message(&self.span, level, &lines.join("\n"));
    }

    /// Logs progress.
    pub fn say(&self, text: &str) {
        self.log(Level::Info, text);
    }

    /// For a stream of output.
    pub fn writer(&self) -> Writer {
        self.logs.writer(self.span.clone()).prefixed(self.indent)
    }

    /// Runs a command and logs its output. With [`Command::split_output`], its standard output is returned instead.
    /// What it leaves running is killed, as it is itself if this is dropped.
    pub async fn run(&self, mut command: Command) -> Result<Vec<u8>, String> {
        command.env = self.env.clone().into_iter().chain(command.env).collect();
        let failed = |cause: &dyn std::fmt::Display| {
            format!("Command {:?} failed: {cause}", careen_api::display_command(&command.argv))
        };
        let mut child = self.processes.spawn(&command).map_err(|error| failed(&error))?;
        let (mut writer, mut captured, mut exit) = (self.writer(), Vec::new(), None);
        while let Some(event) = child.events.next().await {
            match event {
                ChildEvent::Stdout(bytes) if command.split_output => captured.extend_from_slice(&bytes),
                ChildEvent::Stdout(bytes) | ChildEvent::Stderr(bytes) => writer.write(&bytes),
                ChildEvent::Exited(how) => {
                    exit = Some(how);
                    child.group.signal(Signal::Kill);
                }
            }
            writer.ready().await;
        }
        match exit.unwrap_or(Exit::Signal(9)) {
            Exit::Code(0) => Ok(captured),
            exit => Err(failed(&exit)),
        }
    }

    /// `NAME=value` entries as changes to an environment.
    pub fn variables(entries: &[String]) -> EnvChanges {
        entries
            .iter()
            .filter_map(|entry| entry.split_once('='))
            .map(|(name, value)| (name.into(), Some(value.into())))
            .collect()
    }
}

impl Environment {
    /// A console for work outside a run.
    pub fn console(&self, span: Span) -> Console {
        Console::new(&self.effects, &self.logs, span, self.child_env())
    }

    /// Logs the heading of a step, and gives the console for what follows it.
    pub fn begin_step(&self, grant: &Grant, title: &str) -> Console {
        let gap = if grant.step > 0 { "\n" } else { "" };
        self.logs.message(&grant.span, Level::Info, &format!("{gap}STEP {}/{} — {title}", grant.step + 1, grant.steps));
        Console { indent: "     ", ..self.console(grant.span.clone()) }
    }
}

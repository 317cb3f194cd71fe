use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::shape::{shape, words};
use crate::{DisableSource, DisableStatus, MicroTime, RestartOnSpec, StartOnSpec};

shape! {
    /// A process on this machine.
    CmdSpec {
        /// The program and its arguments.
        args?: Vec<String>,
        dir?: String,
        /// `NAME=value` pairs, added to the engine's environment.
        env?: Vec<String>,
        readiness_probe?: Option<Probe>,
        restart_on?: Option<RestartOnSpec>,
        start_on?: Option<StartOnSpec>,
        disable_source?: Option<DisableSource>,
    }

    /// How a process is doing.
    CmdStatus {
        #[serde(flatten)]
        state: Option<CmdState>,
        /// Whether it runs, and passes its probe if it has one.
        ready?: bool,
        disable_status?: Option<DisableStatus>,
    }

    /// Something has not started yet.
    StateWaiting { reason?: String }

    /// A process runs.
    CmdStateRunning { pid: i32, started_at: MicroTime }

    /// A process has ended, or could not start.
    CmdStateTerminated { pid: i32, exit_code: i32, started_at: MicroTime, finished_at: MicroTime, reason?: String }

    /// A repeated check of readiness, with one action. A number that is 0 takes its default.
    Probe {
        exec?: Option<ExecAction>,
        http_get?: Option<HTTPGetAction>,
        tcp_socket?: Option<TCPSocketAction>,
        initial_delay_seconds?: i32,
        /// Defaults to 1.
        timeout_seconds?: i32,
        /// Defaults to 10, and to much less until the first success.
        period_seconds?: i32,
        /// Defaults to 1.
        success_threshold?: i32,
        /// Defaults to 3.
        failure_threshold?: i32,
    }

    /// Passes if the command exits with 0.
    ExecAction { command?: Vec<String> }

    /// Passes on a status from 200 to 399.
    HTTPGetAction { path?: String, port: i32, host?: String, scheme?: URIScheme, http_headers?: Vec<HTTPHeader> }

    /// A header of a probe's request.
    HTTPHeader { name: String, value: String }

    /// Passes if the port takes a connection.
    TCPSocketAction { port: i32, host?: String }
}

words! {
    /// The protocol of an HTTP probe.
    URIScheme { Unset = "", Http = "HTTP", Https = "HTTPS" }
}

/// Where a process is in its life.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum CmdState {
    /// Not started.
    Waiting(StateWaiting),
    /// Started.
    Running(CmdStateRunning),
    /// Ended.
    Terminated(CmdStateTerminated),
}

impl CmdSpec {
    /// The command as a person would type it.
    pub fn display(&self) -> String {
        display_command(&self.args)
    }
}

/// A command as a person would type it: a shell's script alone, or else the arguments, quoted if they have spaces.
pub fn display_command(args: &[String]) -> String {
    match args {
        [shell, flag, script] if shell == "sh" && flag == "-c" && !script.contains('\n') => script.clone(),
        _ => {
            let quote = |arg: &String| if arg.contains(' ') { format!("{arg:?}") } else { arg.clone() };
            args.iter().map(quote).collect::<Vec<_>>().join(" ")
        }
    }
}

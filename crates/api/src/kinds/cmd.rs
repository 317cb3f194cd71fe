use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::shape::{shape, words};
use crate::{DisableSource, DisableStatus, GoDuration, MicroTime, RestartOnSpec, StartOnSpec};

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
        /// Starts it again when it ends by itself. Tilt does not have this.
        restart_policy?: Option<RestartPolicy>,
        /// How to stop it. Tilt does not have this.
        stop?: Option<StopSpec>,
    }

    /// When a process that has ended is started again. The waits double from 250 ms to 30 s.
    RestartPolicy {
        when: RestartWhen,
        /// How often in a row; a run of a minute or more starts the count anew. Defaults to 10.
        max_restarts?: Option<u32>,
    }

    /// How to stop a process.
    StopSpec {
        /// Runs first, with the process's folder and environment, and its id in `CAREEN_PID`.
        command?: Vec<String>,
        /// Goes to all that is left of its group then.
        signal?: StopSignal,
        /// How long both may take before the group is killed. Defaults to the engine's.
        timeout?: Option<GoDuration>,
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
    /// Which ends of a process are followed by another start.
    RestartWhen { Never = "never", OnFailure = "on-failure", Always = "always" }

    /// A signal that asks a process to end.
    StopSignal { Term = "TERM", Int = "INT", Hup = "HUP", Quit = "QUIT", Usr1 = "USR1", Usr2 = "USR2", Kill = "KILL" }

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

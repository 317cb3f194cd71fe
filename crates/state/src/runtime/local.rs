use careen_api::{Cmd, CmdState};

use super::Runtime;

pub(super) fn runtime(server: Option<&Cmd>) -> Runtime {
    let Some(server) = server else { return Runtime::Waiting("waiting-for-stop".to_owned()) };
    match &server.status.state {
        Some(CmdState::Waiting(waiting)) if !waiting.reason.is_empty() => Runtime::Waiting(waiting.reason.clone()),
        None | Some(CmdState::Waiting(_)) => Runtime::Waiting("starting".to_owned()),
        Some(CmdState::Running(process)) => Runtime::Running {
            started: process.started_at,
            ready: server.status.ready,
            is_probed: server.spec.readiness_probe.is_some(),
        },
        Some(CmdState::Terminated(process)) => Runtime::Failed {
            started: process.started_at,
            finished: Some(process.finished_at),
            error: match process.pid {
                0 => process.reason.clone(),
                pid => format!("Process {pid} exited with status {}", process.exit_code),
            },
            may_recover: false,
        },
    }
}

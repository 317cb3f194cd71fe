use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::shape::{shape, words};
use crate::{GoDuration, MicroTime, Time};

shape! {
    /// One run of the engine, and when it is over.
    SessionSpec { tiltfile_path: String, exit_condition: ExitCondition, ci?: Option<SessionCISpec> }

    /// The limits of a run that ends by itself.
    SessionCISpec {
        /// How long after a deploy a failing pod is tolerated.
        k8s_grace_period?: Option<GoDuration>,
        /// For the whole run; 0 for none. Defaults to 30 minutes.
        timeout?: Option<GoDuration>,
        /// For a running server to become ready; 0 for none. Defaults to 5 minutes.
        readiness_timeout?: Option<GoDuration>,
    }

    /// How a run is going.
    SessionStatus { pid: i64, start_time: MicroTime, targets: Vec<Target>, done: bool, error?: String }

    /// Something that has to finish, or to be ready, for a run to succeed.
    Target {
        name: String,
        r#type: TargetType,
        resources: Vec<String>,
        state: TargetStates,
    }

    /// Holds a target's state, which is missing while nothing is asked of it.
    TargetStates {
        #[serde(flatten)]
        current: Option<TargetState>,
    }

    /// A target has not started.
    TargetStateWaiting { wait_reason: String }

    /// A target runs.
    TargetStateActive { start_time: MicroTime, ready: bool, last_ready_time: Option<MicroTime> }

    /// A target has ended.
    TargetStateTerminated {
        start_time: MicroTime,
        finish_time: Option<MicroTime>,
        error?: String,
        grace_status?: TargetGraceStatus,
    }

    /// What a dashboard shows of the run as a whole.
    UISessionSpec {}

    /// See [`UISessionSpec`].
    UISessionStatus {
        running_tilt_build: TiltBuild,
        fatal_error?: String,
        tilt_start_time: Option<Time>,
        /// The main Tiltfile's path.
        tiltfile_key?: String,
    }

    /// The version of Tilt that the engine implements.
    TiltBuild { version?: String, date?: String }
}

words! {
    /// When a run is over: when the user says so, or when all is ready or anything has failed.
    ExitCondition { Manual = "manual", Ci = "ci" }

    /// Whether a target has to finish, or to be ready.
    TargetType { Job = "job", Server = "server" }

    /// Whether a failure is still within its grace period.
    TargetGraceStatus { NotApplicable = "", Tolerated = "Tolerated", Exceeded = "Exceeded" }
}

/// Where a target is in its life.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum TargetState {
    /// Not started.
    Waiting(TargetStateWaiting),
    /// Started.
    Active(TargetStateActive),
    /// Ended.
    Terminated(TargetStateTerminated),
    /// Turned off.
    Disabled {},
}

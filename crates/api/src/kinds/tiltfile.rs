//! Tiltfiles and their extensions.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::shape::shape;
use crate::{MicroTime, RestartOnSpec, StateWaiting, StopOnSpec, Time};

shape! {
    /// A Tiltfile to load.
    TiltfileSpec {
        path: String,
        labels?: BTreeMap<String, String>,
        restart_on?: Option<RestartOnSpec>,
        args?: Vec<String>,
        stop_on?: Option<StopOnSpec>,
    }

    /// How loading is going.
    TiltfileStatus {
        #[serde(flatten)]
        state: Option<TiltfileState>,
    }

    /// A load runs.
    TiltfileStateRunning { reasons?: Vec<String>, started_at: MicroTime }

    /// A load has ended.
    TiltfileStateTerminated {
        reasons?: Vec<String>,
        error?: String,
        started_at: MicroTime,
        finished_at: MicroTime,
        warning_count?: i32,
    }

    /// A folder of an extension repository, whose Tiltfile is loaded.
    ExtensionSpec { repo_name: String, repo_path: String, args?: Vec<String> }

    /// Where an extension is on disk.
    ExtensionStatus { error?: String, path?: String }

    /// A git repository, or a folder, of extensions.
    ExtensionRepoSpec { url: String, r#ref?: String, load_host?: String, git_subpath?: String }

    /// Where a repository of extensions is on disk.
    ExtensionRepoStatus {
        error?: String,
        last_fetched_at: Option<Time>,
        path?: String,
        checkout_ref?: String,
        stale_reason?: String,
    }
}

/// Where a load is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum TiltfileState {
    /// Not started.
    Waiting(StateWaiting),
    /// Started.
    Running(TiltfileStateRunning),
    /// Ended.
    Terminated(TiltfileStateTerminated),
}

//! What is shown of a resource.

use crate::shape::{shape, words};
use crate::{ConditionStatus, DisableSource, DisableState, MicroTime, Time};

shape! {
    /// A resource, as people and scripts see it. It is derived from the store and cannot be written.
    UIResourceSpec {}

    /// How a resource is doing.
    UIResourceStatus {
        last_deploy_time: Option<MicroTime>,
        trigger_mode?: i32,
        /// The latest updates, newest first.
        build_history?: Vec<UIBuildTerminated>,
        current_build?: Option<UIBuildRunning>,
        pending_build_since: Option<MicroTime>,
        has_pending_changes?: bool,
        endpoint_links?: Vec<UIResourceLink>,
        k8s_resource_info?: Option<UIResourceKubernetes>,
        compose_resource_info?: Option<UIResourceCompose>,
        local_resource_info?: Option<UIResourceLocal>,
        runtime_status: RuntimeStatus,
        update_status: UpdateStatus,
        specs?: Vec<UIResourceTargetSpec>,
        /// Whether a trigger waits its turn.
        queued?: bool,
        order?: i32,
        disable_status: DisableResourceStatus,
        waiting?: Option<UIResourceStateWaiting>,
        conditions?: Vec<UIResourceCondition>,
    }

    /// Whether a resource is disabled.
    DisableResourceStatus { enabled_count: i32, disabled_count: i32, state: DisableState, sources: Vec<DisableSource> }

    /// An address to show.
    UIResourceLink { url?: String, name?: String }

    /// A part of a resource.
    UIResourceTargetSpec {
        id?: String,
        /// `image`, `k8s`, `docker-compose` or `local`.
        r#type?: String,
        has_live_update?: bool,
    }

    /// An update that runs.
    UIBuildRunning {
        start_time: MicroTime,
        #[serde(rename = "spanID")]
        span_id?: String,
    }

    /// An update that has ended.
    UIBuildTerminated {
        error?: String,
        warnings?: Vec<String>,
        start_time: MicroTime,
        finish_time: MicroTime,
        #[serde(rename = "spanID")]
        span_id?: String,
    }

    /// The newest pod of a Kubernetes resource.
    UIResourceKubernetes {
        pod_name?: String,
        pod_creation_time: Option<Time>,
        pod_update_start_time: Option<Time>,
        pod_status?: String,
        pod_status_message?: String,
        all_containers_ready?: bool,
        pod_restarts?: i32,
        #[serde(rename = "spanID")]
        span_id?: String,
        display_names?: Vec<String>,
    }

    /// The container of a Compose resource.
    UIResourceCompose { health_status?: String }

    /// The server of a local resource.
    UIResourceLocal { pid?: i64 }

    /// Why an update has not started, and what it waits for.
    UIResourceStateWaiting { reason: String, on?: Vec<UIResourceStateWaitingOnRef> }

    /// An object that an update waits for.
    UIResourceStateWaitingOnRef { group: String, api_version: String, kind: String, name: String }

    /// `UpToDate` or `Ready`, for scripts to wait on.
    UIResourceCondition {
        r#type: String,
        status: ConditionStatus,
        last_transition_time: MicroTime,
        reason?: String,
        message?: String,
    }
}

words! {
    /// How what a resource runs is doing.
    RuntimeStatus {
        None = "none",
        Unknown = "unknown",
        Pending = "pending",
        Ok = "ok",
        Error = "error",
        NotApplicable = "not_applicable",
    }

    /// How a resource's updates are doing.
    UpdateStatus {
        None = "none",
        Pending = "pending",
        InProgress = "in_progress",
        Ok = "ok",
        Error = "error",
        NotApplicable = "not_applicable",
    }
}

use crate::MicroTime;
use crate::shape::{shape, words};

shape! {
    /// Copies changed files into running containers.
    LiveUpdateSpec {
        /// What the local paths here are relative to.
        base_path: String,
        selector: LiveUpdateSelector,
        sources?: Vec<LiveUpdateSource>,
        /// A change of these needs a full build.
        stop_paths?: Vec<String>,
        syncs?: Vec<LiveUpdateSync>,
        execs?: Vec<LiveUpdateExec>,
        restart?: LiveUpdateRestartStrategy,
        initial_sync?: Option<LiveUpdateInitialSync>,
    }

    /// Asks for every synced file to be copied when a container starts.
    LiveUpdateInitialSync {}

    /// A watch of files, and the image that they are built into.
    LiveUpdateSource { file_watch?: String, image_map?: String }

    /// Which containers to update.
    LiveUpdateSelector {
        kubernetes?: Option<LiveUpdateKubernetesSelector>,
        docker_compose?: Option<LiveUpdateDockerComposeSelector>,
    }

    /// Containers of discovered pods, by one of `image`, `container_name` and `image_map_name`.
    LiveUpdateKubernetesSelector {
        discovery_name: String,
        apply_name?: String,
        image?: String,
        container_name?: String,
        image_map_name?: String,
    }

    /// The container of a Compose service.
    LiveUpdateDockerComposeSelector { service: String }

    /// Where a local path goes in the container.
    LiveUpdateSync { local_path: String, container_path: String }

    /// A command to run in the container after a sync, or only after one of `trigger_paths`.
    LiveUpdateExec { args: Vec<String>, trigger_paths: Vec<String>, echo_off: bool }

    /// How live updates are going.
    LiveUpdateStatus { containers?: Vec<LiveUpdateContainerStatus>, failed?: Option<LiveUpdateStateFailed> }

    /// How live updates of one container are going.
    LiveUpdateContainerStatus {
        container_name: String,
        #[serde(rename = "containerID")]
        container_id?: String,
        pod_name: String,
        namespace: String,
        last_file_time_synced: Option<MicroTime>,
        last_exec_error?: String,
        waiting?: Option<LiveUpdateContainerStateWaiting>,
    }

    /// Only a full build can bring the containers up to date.
    LiveUpdateStateFailed { reason?: String, message?: String, last_transition_time: Option<MicroTime> }

    /// A container cannot be updated yet.
    LiveUpdateContainerStateWaiting { reason?: String, message?: String }
}

words! {
    /// Whether a container is restarted after a live update.
    LiveUpdateRestartStrategy { Unset = "", None = "none", Always = "always" }
}

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::shape::{shape, words};
use crate::{IgnoreDef, MicroTime, StateWaiting};

shape! {
    /// An image built from a Dockerfile.
    DockerImageSpec {
        r#ref: String,
        dockerfile_contents?: String,
        context?: String,
        context_ignores?: Vec<IgnoreDef>,
        /// Build arguments, as `NAME=value`.
        args?: Vec<String>,
        target?: String,
        ssh_agent_configs?: Vec<String>,
        secrets?: Vec<String>,
        network?: String,
        pull?: bool,
        cache_from?: Vec<String>,
        platform?: String,
        extra_tags?: Vec<String>,
        /// The images that it is built on.
        image_maps?: Vec<String>,
        cluster?: String,
        cluster_needs?: ClusterImageNeeds,
        extra_hosts?: Vec<String>,
    }

    /// How the build of a Dockerfile is going.
    DockerImageStatus {
        r#ref?: String,
        #[serde(flatten)]
        state: Option<ImageState>,
        stage_statuses?: Vec<DockerImageStageStatus>,
    }

    /// One step of a build.
    DockerImageStageStatus {
        name: String,
        cached?: bool,
        started_at?: Option<MicroTime>,
        finished_at?: Option<MicroTime>,
        error?: String,
    }

    /// An image built by the user's own command.
    CmdImageSpec {
        r#ref: String,
        args?: Vec<String>,
        dir?: String,
        env?: Vec<String>,
        image_maps?: Vec<String>,
        output_mode?: CmdImageOutputMode,
        output_tag?: String,
        outputs_image_ref_to?: String,
        cluster?: String,
        cluster_needs?: ClusterImageNeeds,
    }

    /// How a build by command is going.
    CmdImageStatus {
        r#ref?: String,
        #[serde(flatten)]
        state: Option<ImageState>,
    }

    /// A build runs.
    ImageStateBuilding { reason?: String, started_at: MicroTime }

    /// A build has ended.
    ImageStateCompleted { reason?: String, error?: String, started_at: MicroTime, finished_at: MicroTime }

    /// Says which references a built image replaces.
    ImageMapSpec {
        selector: String,
        match_exact?: bool,
        match_in_env_vars?: bool,
        override_command?: Option<ImageMapOverrideCommand>,
        override_args?: Option<ImageMapOverrideArgs>,
    }

    /// The command of the containers that run an image.
    ImageMapOverrideCommand { command: Vec<String> }

    /// The arguments of the containers that run an image.
    ImageMapOverrideArgs { args: Vec<String> }

    /// The image last built, by its names on this machine and in the cluster.
    ImageMapStatus {
        image?: String,
        image_from_local?: String,
        image_from_cluster?: String,
        build_start_time?: Option<MicroTime>,
    }
}

words! {
    /// Whether the cluster runs an image, or it is only the base of another.
    ClusterImageNeeds { Unset = "", Push = "push", Base = "base-image" }

    /// Where a command leaves the image that it builds.
    CmdImageOutputMode {
        Unset = "",
        LocalDocker = "local-docker",
        LocalDockerAndRemote = "local-docker-and-remote",
        Remote = "remote",
    }
}

/// Where a build is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ImageState {
    /// Not started.
    Waiting(StateWaiting),
    /// Started.
    Building(ImageStateBuilding),
    /// Ended.
    Completed(ImageStateCompleted),
}

//! `docker` and `docker-prune`.

use std::os::unix::process::CommandExt;

use anyhow::Context;
use careen_engine::logs::{Filter, Level};
use careen_engine::{Engine, block_on};
use clap::Args;

use super::{TiltfileFlags, foreground};
use crate::output::print;

#[derive(Args)]
pub struct Docker {
    /// The arguments for `docker`, after `--`
    args: Vec<String>,
}

#[derive(Args)]
pub struct DockerPrune {
    #[command(flatten)]
    tiltfile: TiltfileFlags,
}

impl Docker {
    pub fn run(self) -> anyhow::Result<()> {
        let env = block_on(Engine::builder().start()?.docker_env())?;
        let error = std::process::Command::new("docker").args(self.args).envs(env).env("DOCKER_BUILDKIT", "1").exec();
        Err(error).context("cannot run docker")
    }
}

impl DockerPrune {
    pub fn run(self, level: Level) -> anyhow::Result<()> {
        let builder = self.tiltfile.builder("docker-prune", level);
        let count = foreground::run(builder, Filter::default(), std::io::stdout(), async |engine| {
            Ok(engine.prune_images(self.tiltfile.project(engine).await?).await?)
        })?;
        Ok(print(format!("Old builds removed: {count}\n"))?)
    }
}

//! The commands that run an engine of their own.

mod detach;
mod docker;
mod down;
mod foreground;
mod heap;
mod interactive;
mod shim;
mod tiltfile_result;
mod up;

use careen_engine::api::{KubernetesClusterConnection, Project};
use careen_engine::logs::Level;
use careen_engine::{Builder, Engine};
use clap::Args;

pub use self::docker::{Docker, DockerPrune};
pub use self::down::Down;
pub use self::foreground::Signals;
pub use self::tiltfile_result::TiltfileResult;
pub use self::up::{Ci, Up};

/// Which Tiltfile to run, and where.
#[derive(Args)]
struct TiltfileFlags {
    /// Path to the Tiltfile
    #[arg(short, long, default_value = "Tiltfile")]
    file: String,
    /// Kubernetes context to use instead of the current one
    #[arg(long)]
    context: Option<String>,
    /// Namespace for Kubernetes objects that name none
    #[arg(long)]
    namespace: Option<String>,
    /// The resources to run, or the Tiltfile's own arguments (put `--` before any that start with a dash)
    args: Vec<String>,
}

impl TiltfileFlags {
    async fn project(&self, engine: &Engine) -> anyhow::Result<Project> {
        engine.evaluate(&self.file, &self.args).await?.result.map_err(anyhow::Error::msg)
    }

    fn builder(&self, subcommand: &str, level: Level) -> Builder {
        let [context, namespace] = [&self.context, &self.namespace].map(|name| name.clone().unwrap_or_default());
        let builder = Engine::builder().subcommand(subcommand).log_level(level);
        let builder = builder.kubernetes(KubernetesClusterConnection { context, namespace });
        match shim::path_with_tilt() {
            Ok(path) => builder.env("PATH", path),
            Err(error) => {
                eprintln!("WARNING: commands that call `tilt` will not reach Careen: {error:#}");
                builder
            }
        }
    }
}

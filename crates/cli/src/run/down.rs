//! `down`.

use careen_engine::logs::{Filter, Level};
use clap::Args;

use super::{TiltfileFlags, foreground};

#[derive(Args)]
pub struct Down {
    #[command(flatten)]
    tiltfile: TiltfileFlags,
    /// Delete the Tiltfile's namespaces too
    #[arg(long)]
    delete_namespaces: bool,
    /// Delete Compose's volumes too
    #[arg(long)]
    delete_volumes: bool,
}

impl Down {
    pub fn run(self, level: Level) -> anyhow::Result<()> {
        foreground::run(self.tiltfile.builder("down", level), Filter::default(), std::io::stdout(), async |engine| {
            let project = self.tiltfile.project(engine).await?;
            Ok(engine.down(project, self.delete_namespaces, self.delete_volumes).await?)
        })
    }
}

//! `up` and `ci`.

use std::io::{self, Write};

use anyhow::{Context, bail};
use careen_engine::api::{GoDuration, SessionCISpec};
use careen_engine::logs::{Filter, Level, Retention, Source};
use careen_engine::{Builder, Engine, Error};
use clap::{Args, ValueEnum};

use super::{TiltfileFlags, foreground};

#[derive(Args)]
pub struct Up {
    #[command(flatten)]
    flags: RunFlags,
    /// Print the log as a plain stream
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    stream: Option<bool>,
    /// Accepted for Tilt's sake; does nothing
    #[arg(long, alias = "hud", hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    legacy: Option<bool>,
    /// With `image`, a change always builds an image and is never synced into a container
    #[arg(long, default_value = "auto", value_parser = ["auto", "image", "container", "exec"])]
    update_mode: String,
}

#[derive(Args)]
pub struct Ci {
    #[command(flatten)]
    flags: RunFlags,
    /// Fail if the run takes longer; 0 for no limit
    #[arg(long, default_value = "30m")]
    timeout: GoDuration,
}

#[derive(Args)]
struct RunFlags {
    #[command(flatten)]
    tiltfile: TiltfileFlags,
    /// Where the web port and port forwards listen
    #[arg(long, env = "TILT_HOST", default_value = "localhost")]
    host: String,
    /// The web port, by which other commands find this run; 0 for none
    #[arg(long, env = "TILT_PORT", default_value_t = 10350)]
    port: u16,
    /// Print only these resources' lines
    #[arg(long, value_delimiter = ',', value_name = "RESOURCES")]
    log_resource: Vec<String>,
    /// Print only lines of this level and above
    #[arg(long)]
    log_level: Option<LeastLevel>,
    /// Print only the lines of updates, or of what runs
    #[arg(long, default_value = "all")]
    log_source: Sources,
    /// How long files must be quiet before a change counts
    #[arg(long, env = "CAREEN_DEBOUNCE", default_value = "15ms")]
    debounce: GoDuration,
    /// How long a process may take to stop before it is killed
    #[arg(long, env = "CAREEN_STOP_TIMEOUT", default_value = "30s")]
    stop_timeout: GoDuration,
    /// How much old log to keep on disk, in MiB
    #[arg(long, env = "CAREEN_LOG_LIMIT", default_value_t = 2048, value_name = "MIB")]
    log_limit: u32,
    /// Accepted for Tilt's sake; does nothing
    #[arg(long, hide = true)]
    web_mode: Option<String>,
    /// Accepted for Tilt's sake; does nothing
    #[arg(long, hide = true)]
    webdev_port: Option<u16>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LeastLevel {
    Warn,
    Error,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Sources {
    All,
    Build,
    Runtime,
}

pub fn log_filter(resources: Vec<String>, level: Option<LeastLevel>, sources: Sources) -> Filter {
    let least = match level {
        None => Level::Debug,
        Some(LeastLevel::Warn) => Level::Warn,
        Some(LeastLevel::Error) => Level::Error,
    };
    let source = match sources {
        Sources::All => None,
        Sources::Build => Some(Source::Build),
        Sources::Runtime => Some(Source::Runtime),
    };
    Filter { least, resources, source, since: None }
}

impl Up {
    pub fn run(self, level: Level) -> anyhow::Result<()> {
        let builder = self.flags.builder("up", level).live_update(self.update_mode != "image");
        self.flags.run(builder, async |engine| {
            engine.stopping().await;
            Ok(())
        })
    }
}

impl Ci {
    pub fn run(self, level: Level) -> anyhow::Result<()> {
        let limits = SessionCISpec { timeout: Some(self.timeout), ..SessionCISpec::default() };
        let builder = self.flags.builder("ci", level).ci(limits);
        self.flags.run(builder, async |engine| match engine.outcome().await {
            Err(Error::Stopped) => bail!("stopped before all resources were ready"),
            outcome => Ok(outcome?),
        })?;
        writeln!(io::stdout(), "SUCCESS. All workloads are healthy.").context("cannot write to standard output")
    }
}

impl RunFlags {
    fn builder(&self, subcommand: &str, level: Level) -> Builder {
        self.tiltfile
            .builder(subcommand, level)
            .tiltfile(&self.tiltfile.file)
            .args(&self.tiltfile.args)
            .host(&self.host)
            .env("TILT_HOST", &self.host)
            .env("TILT_PORT", self.port.to_string())
            .debounce(self.debounce.0)
            .stop_timeout(self.stop_timeout.0)
            .log_retention(Retention { disk: u64::from(self.log_limit) << 20, ..Retention::default() })
    }

    fn run(self, builder: Builder, body: impl AsyncFnOnce(&Engine) -> anyhow::Result<()>) -> anyhow::Result<()> {
        writeln!(io::stdout(), "Careen started\n{}", crate::version())?;
        foreground::run(builder, log_filter(self.log_resource, self.log_level, self.log_source), io::stdout(), body)
    }
}

//! `up` and `ci`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, bail};
use careen_engine::api::{GoDuration, SessionCISpec, UIResource, names};
use careen_engine::logs::{Filter, Level, Retention, Source};
use careen_engine::{Builder, Engine, Error};
use careen_server::{Directory, Options, Server};
use clap::{Args, ValueEnum};
use tokio::sync::oneshot;

use super::{TiltfileFlags, foreground, heap, interactive};
use crate::client::{Instance, or_default};
use crate::terminal;

const DEBOUNCE: &str = "15ms";
const STOP_TIMEOUT: &str = "30s";
const LOG_LIMIT: &str = "2048";

#[derive(Args)]
pub struct Up {
    #[command(flatten)]
    flags: RunFlags,
    /// Print the log as a plain stream, as it is off a terminal, instead of showing the dashboard
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    stream: Option<bool>,
    /// Accepted for Tilt's sake; does nothing
    #[arg(long, alias = "hud", hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    legacy: Option<bool>,
    /// With `image`, a change always builds an image and is never synced into a container
    #[arg(long, default_value = "auto", value_parser = ["auto", "image", "container", "exec"])]
    update_mode: String,
    /// Run in the background, and return once the Tiltfile has loaded
    #[arg(long)]
    detach: bool,
    /// Return only once all is ready, or fail with the cause
    #[arg(long, requires = "detach")]
    wait: bool,
    /// Set on the process that `--detach` starts
    #[arg(long, hide = true)]
    detached: bool,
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
    #[command(flatten)]
    instance: Instance,
    /// Save a snapshot in this file at the end
    #[arg(long, value_name = "FILE")]
    output_snapshot_on_exit: Option<PathBuf>,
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
    #[arg(long, env = "CAREEN_DEBOUNCE", default_value = DEBOUNCE, value_parser = or_default::<GoDuration>(DEBOUNCE))]
    debounce: GoDuration,
    /// How long a process may take to stop before it is killed
    #[arg(long, env = "CAREEN_STOP_TIMEOUT", default_value = STOP_TIMEOUT, value_parser = or_default::<GoDuration>(STOP_TIMEOUT))]
    stop_timeout: GoDuration,
    /// How much old log to keep on disk, in MiB
    #[arg(long, env = "CAREEN_LOG_LIMIT", default_value = LOG_LIMIT, value_parser = or_default::<u32>(LOG_LIMIT), value_name = "MIB")]
    log_limit: u32,
    /// Accepted for Tilt's sake; does nothing
    #[arg(long, hide = true)]
    web_mode: Option<String>,
    /// Accepted for Tilt's sake; does nothing
    #[arg(long, hide = true)]
    webdev_port: Option<u16>,
}

#[derive(Clone, Copy, ValueEnum)]
enum LeastLevel {
    Warn,
    Error,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Sources {
    All,
    Build,
    Runtime,
}

fn log_filter(resources: Vec<String>, level: Option<LeastLevel>, sources: Sources) -> Filter {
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
        if self.detach && !self.detached {
            return crate::block_on(super::detach::detach(&self.flags.instance, self.wait));
        }
        let builder = self.flags.builder("up", level).live_update(self.update_mode != "image");
        let wants_stream =
            self.stream == Some(true) || self.flags.filters_stream() || std::env::var_os(crate::TRACE).is_some();
        self.flags.run(builder, !wants_stream && terminal::is_available(), async |engine| {
            tokio::select! {
                () = engine.stopping() => Ok(()),
                never = heap::keep_trim(engine) => never,
            }
        })
    }
}

impl Ci {
    pub fn run(self, level: Level) -> anyhow::Result<()> {
        let limits = SessionCISpec { timeout: Some(self.timeout), ..SessionCISpec::default() };
        let builder = self.flags.builder("ci", level).ci(limits);
        self.flags.run(builder, false, async |engine| match engine.outcome().await {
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
            .host(&self.instance.host)
            .env("TILT_HOST", &self.instance.host)
            .env("TILT_PORT", self.instance.port.to_string())
            .debounce(self.debounce.0)
            .stop_timeout(self.stop_timeout.0)
            .log_retention(Retention { disk: u64::from(self.log_limit) << 20, ..Retention::default() })
    }

    fn filters_stream(&self) -> bool {
        !self.log_resource.is_empty() || self.log_level.is_some() || self.log_source != Sources::All
    }

    fn run(
        self,
        builder: Builder,
        shows_dashboard: bool,
        body: impl AsyncFnOnce(&Engine) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let Instance { host, port } = self.instance;
        let needs_token = !std::env::var("TILT_DISABLE_HUD_AUTH").is_ok_and(|value| value == "1" || value == "true");
        let options = Options { host, port, needs_token, directory: Directory::from_env()? };
        let bound = Server::bind(options)?;
        let url = bound.url();
        let place = url.as_ref().map_or("without a web port".to_owned(), |url| format!("on {url}"));
        writeln!(io::stdout(), "Careen started {place}\n{}", crate::version())?;
        let filter = log_filter(self.log_resource.clone(), self.log_level, self.log_source);
        let (serving, served) = oneshot::channel();
        let show = move |engine: &Engine, reader| {
            if shows_dashboard {
                // A dashboard reads only what is in view, and holds no writer up.
                drop(reader);
                interactive::show(engine, url, served);
            } else {
                foreground::stream(engine, reader, filter, io::stdout());
            }
        };
        let _guard = terminal::PanicGuard;
        foreground::run_showing(builder, show, async |engine| {
            let server = bound.serve(engine.clone())?;
            drop(serving.send(server.entry().clone()));
            let work = async {
                let result = body(engine).await;
                let snapshot = match self.output_snapshot_on_exit {
                    Some(path) => {
                        let snapshot = careen_server::snapshot::snapshot(engine).await;
                        snapshot.map_err(Into::into).and_then(|snapshot| crate::control::save(&snapshot, &path))
                    }
                    None => Ok(()),
                };
                engine.shutdown().await;
                result.and(snapshot)
            };
            tokio::join!(work, check_log_resources(engine, &self.log_resource)).0
        })
    }
}

/// Warns of a name that the first good load does not have. It is no error, since a later load may add it.
async fn check_log_resources(engine: &Engine, resources: &[String]) {
    let has_loaded = |it: &UIResource| it.status.build_history.iter().any(|load| load.error.is_empty());
    if resources.is_empty() || engine.wait_for(names::TILTFILE, has_loaded).await.is_err() {
        return;
    }
    for name in resources {
        if let Err(Error::NotFound(error)) = engine.check_resource(name).await {
            let _ = writeln!(io::stderr(), "WARNING: --log-resource: {error}");
        }
    }
}

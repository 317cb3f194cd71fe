//! The `careen` command.

mod run;

use std::process::ExitCode;

use careen_engine::api::TILT_VERSION;
use careen_engine::logs::Level;
use clap::{Args, Parser, Subcommand};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// Runs the processes, containers and Kubernetes workloads of a Tiltfile, and keeps them current as files change.
#[derive(Parser)]
#[command(name = "careen", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    verbosity: Verbosity,
}

#[derive(Args, Clone, Copy)]
struct Verbosity {
    /// Log everything
    #[arg(short, long, global = true)]
    debug: bool,
    /// Log more
    #[arg(short, long, global = true)]
    verbose: bool,
    /// Accepted for Tilt's sake; does nothing
    #[arg(long, global = true, hide = true)]
    klog: Option<u8>,
}

#[derive(Subcommand)]
enum Command {
    /// Start the Tiltfile's resources, and keep them current until you stop it
    Up(run::Up),
    /// Start the resources, and exit once all are ready or one has failed
    Ci(run::Ci),
    /// Delete what `up` left in the cluster and in Docker
    Down(run::Down),
    /// Print the version of Tilt that this implements, and then its own
    Version,
    /// Commands whose output may change
    #[command(subcommand)]
    Alpha(Alpha),
}

#[derive(Subcommand)]
enum Alpha {
    /// Run the Tiltfile and print what it asks for, as JSON; exits with 5 if it fails
    TiltfileResult(run::TiltfileResult),
}

impl Verbosity {
    fn level(self) -> Level {
        match self {
            Self { debug: true, .. } => Level::Debug,
            Self { verbose: true, .. } => Level::Verbose,
            _ => Level::Info,
        }
    }
}

/// Extensions parse the start of this as Tilt's version.
fn version() -> String {
    format!("v{TILT_VERSION}, built as Careen {}", env!("CARGO_PKG_VERSION"))
}

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return ExitCode::from(u8::from(error.use_stderr()));
        }
    };
    execute(cli).unwrap_or_else(|error| {
        eprintln!("Error: {error:#}");
        ExitCode::FAILURE
    })
}

fn execute(Cli { command, verbosity }: Cli) -> anyhow::Result<ExitCode> {
    if let Ok(targets) = std::env::var("CAREEN_TRACE") {
        let layer = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
        tracing_subscriber::registry().with(layer).with(targets.parse::<Targets>()?).init();
    }
    match command {
        Command::Up(up) => up.run(verbosity.level())?,
        Command::Ci(ci) => ci.run(verbosity.level())?,
        Command::Down(down) => down.run(verbosity.level())?,
        Command::Version => println!("{}", version()),
        Command::Alpha(Alpha::TiltfileResult(result)) => return result.run(verbosity.level()),
    }
    Ok(ExitCode::SUCCESS)
}

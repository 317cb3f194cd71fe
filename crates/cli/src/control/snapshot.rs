//! `snapshot` and `dump`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use careen_engine::api::{API_VERSION, UIResource};
use careen_server::snapshot::FORMAT;
use clap::{Args, Subcommand, ValueEnum};
use reqwest::Method;
use serde::Deserialize;
use serde_json::Value;

use crate::client::{Client, Instance};
use crate::output::{self, print};

#[derive(Args)]
pub struct Snapshot {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Save a snapshot
    Create {
        /// Where to save it; standard output if there is none
        file: Option<PathBuf>,
    },
    /// Print a snapshot's log and resources
    View {
        /// A snapshot of Careen's or Tilt's
        file: PathBuf,
        /// Accepted for Tilt's sake; no browser is opened either way
        #[arg(long, hide = true)]
        no_open: bool,
    },
}

pub fn save(snapshot: &Value, path: &Path) -> anyhow::Result<()> {
    fs::write(path, format!("{snapshot}\n")).with_context(|| format!("cannot save the snapshot in {}", path.display()))
}

impl Snapshot {
    pub async fn run(self, instance: &Instance) -> anyhow::Result<()> {
        match self.action {
            Action::View { file, .. } => view(&file).with_context(|| file.display().to_string()),
            Action::Create { file } => {
                let client = instance.connect()?;
                let snapshot = client.json(client.request(Method::GET, "api/snapshot/now")).await?;
                file.map_or_else(|| Ok(print(format!("{snapshot}\n"))?), |file| save(&snapshot, &file))
            }
        }
    }
}

fn view(file: &Path) -> anyhow::Result<()> {
    let snapshot: Value = serde_json::from_str(fs::read_to_string(file)?.trim_start_matches('\u{feff}'))?;
    ensure!(snapshot["careenFormat"].as_u64() <= Some(FORMAT), "a newer Careen made this snapshot");
    let view = snapshot.get("view").context("this is not a snapshot")?;
    let mut resources = Vec::<UIResource>::deserialize(&view["uiResources"])?;
    resources.sort_by_key(|resource| resource.status.order);
    let mut log = careen_server::snapshot::render_log(view);
    log.extend_from_slice(format!("\n{}", super::status::table(resources)).as_bytes());
    Ok(print(log)?)
}

#[derive(Args)]
pub struct Dump {
    /// What to print
    what: Part,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// Every object
    Engine,
    /// What a dashboard is sent
    Webview,
    /// The end of the log
    Logstore,
    /// The kinds' schemas
    Openapi,
}

impl Dump {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        let (path, pointer) = match self.what {
            Part::Engine => ("api/dump/engine".to_owned(), ""),
            Part::Webview => ("api/view".to_owned(), ""),
            Part::Logstore => ("api/view".to_owned(), "/logList"),
            Part::Openapi => (format!("openapi/v3/apis/{API_VERSION}"), ""),
        };
        Ok(print(output::json(&client.json(client.request(Method::GET, &path)).await?.pointer(pointer)))?)
    }
}

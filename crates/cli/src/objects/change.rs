//! `apply`, `patch`, `edit` and `delete`.

use std::path::PathBuf;
use std::{env, fs, process};

use anyhow::{Context, ensure};
use careen_engine::api::Key;
use careen_formats::kubernetes::Object;
use careen_formats::yaml;
use clap::Args;
use reqwest::{Method, RequestBuilder};
use serde_json::Value;

use super::selection::{Files, Selection};
use crate::client::{Client, found, whole};
use crate::output::{self, Format, print};

/// The flags of every command that writes.
#[derive(Args)]
pub struct Writing {
    /// Print the object, as json, yaml, name or jsonpath=TEMPLATE
    #[arg(short, long, value_name = "FORMAT", global = true)]
    output: Option<Format>,
    /// Check the change, but do not make it
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "server", value_parser = ["none", "client", "server"])]
    dry_run: Option<String>,
    /// Whether a field that the kind does not have is an error
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "strict", default_value = "strict", value_parser = ["strict", "true", "ignore", "false"])]
    validate: String,
}

impl Writing {
    fn is_dry(&self) -> bool {
        self.dry_run.as_ref().is_some_and(|mode| mode != "none")
    }

    async fn send(&self, client: &Client, request: RequestBuilder) -> anyhow::Result<Value> {
        let validation = if matches!(&*self.validate, "strict" | "true") { "Strict" } else { "Ignore" };
        client
            .json(request.query(&[("fieldValidation", validation), ("dryRun", if self.is_dry() { "All" } else { "" })]))
            .await
    }

    fn report(&self, object: &Value, done: &str) -> anyhow::Result<()> {
        output::report(
            object,
            &format!("{done}{}", if self.is_dry() { " (dry run)" } else { "" }),
            self.output.as_ref(),
        )
    }

    pub async fn create(&self, client: &Client, object: &Value) -> anyhow::Result<()> {
        let request = client.about(Method::POST, &whole(output::key(object)?.kind), None).json(object);
        self.report(&self.send(client, request).await?, "created")
    }

    async fn patch(
        &self,
        client: &Client,
        key: &Key,
        part: Option<&str>,
        r#type: &str,
        patch: &Value,
    ) -> anyhow::Result<Value> {
        let request = client.about(Method::PATCH, key, part).header("content-type", format!("application/{type}"));
        self.send(client, request.body(patch.to_string())).await
    }
}

/// kubectl's flags that can change nothing here: fields have no managers, and an object goes at once, with all it owns.
#[derive(Args)]
struct Moot {
    #[arg(long, aliases = ["now", "force", "force-conflicts"], hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    wait: Vec<bool>,
    #[arg(long, alias = "grace-period", hide = true, allow_hyphen_values = true)]
    field_manager: Vec<String>,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, value_parser = ["background", "foreground", "true"])]
    cascade: Vec<String>,
}

const MERGE: &str = "merge-patch+json";

fn object(json: Value) -> anyhow::Result<Object> {
    Object::new(json).map_err(anyhow::Error::msg)
}

#[derive(Args)]
pub struct Apply {
    #[command(flatten)]
    files: Files,
    /// Replace the whole spec, instead of keeping the fields that others have set
    #[arg(long)]
    server_side: bool,
    /// Apply the status instead, as to click a button
    #[arg(long, value_parser = ["status"], requires = "server_side")]
    subresource: Option<String>,
    #[command(flatten)]
    moot: Moot,
    #[command(flatten)]
    writing: Writing,
}

impl Apply {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        let writing = &self.writing;
        for json in self.files.read()? {
            let key = output::key(&json)?;
            ensure!(!key.name.is_empty(), "a {} has no metadata.name", key.kind.as_str());
            let wanted = object(json.clone())?.recorded();
            if self.server_side {
                writing.report(
                    &writing.patch(client, &key, self.subresource.as_deref(), "apply-patch+yaml", &json).await?,
                    "serverside-applied",
                )?;
                continue;
            }
            let Some(stored) = found(client.get(&key).await)? else {
                writing.create(client, wanted.value()).await?;
                continue;
            };
            let live = object(stored.clone())?;
            match live.patch_to(&wanted.merged_into(&live)) {
                Some(patch) => {
                    writing.report(&writing.patch(client, &key, None, MERGE, &patch).await?, "configured")?
                }
                None => writing.report(&stored, "unchanged")?,
            }
        }
        Ok(())
    }
}

#[derive(Args)]
pub struct Patch {
    #[command(flatten)]
    selection: Selection,
    /// The patch, in JSON or YAML
    #[arg(short, long, required_unless_present = "patch_file", conflicts_with = "patch_file")]
    patch: Option<String>,
    /// A file with the patch
    #[arg(long)]
    patch_file: Option<PathBuf>,
    /// `json` for a list of operations; the others are the fields to set
    #[arg(long, default_value = "strategic", value_parser = ["json", "merge", "strategic"])]
    r#type: String,
    /// Patch the status instead
    #[arg(long, value_parser = ["status"])]
    subresource: Option<String>,
    #[command(flatten)]
    writing: Writing,
}

impl Patch {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        let text = match &self.patch_file {
            Some(path) => fs::read_to_string(path).with_context(|| path.display().to_string())?,
            None => self.patch.clone().unwrap_or_default(),
        };
        let patch = yaml::parse(&text).context("the patch")?;
        let r#type = if self.r#type == "json" { "json-patch+json" } else { MERGE };
        for before in self.selection.fetch(client, &self.selection.deliberate_keys(false)?, false).await? {
            let after =
                self.writing.patch(client, &output::key(&before)?, self.subresource.as_deref(), r#type, &patch).await?;
            self.writing.report(&after, if after == before { "patched (no change)" } else { "patched" })?;
        }
        Ok(())
    }
}

#[derive(Args)]
pub struct Edit {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    writing: Writing,
}

/// Lets the user edit `text`, and calls `then` with the result. If that fails, the file is kept for them.
pub async fn in_editor(
    text: &str,
    suffix: &str,
    then: impl AsyncFnOnce(String) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let editor = ["TILT_EDITOR", "KUBE_EDITOR", "EDITOR"].into_iter().find_map(|name| env::var(name).ok());
    let file = tempfile::Builder::new().prefix("careen-edit-").suffix(suffix).tempfile()?;
    fs::write(&file, text)?;
    let script = format!("{} \"$1\"", editor.as_deref().unwrap_or("vi"));
    let status = process::Command::new("sh").args(["-c", &script, "sh"]).arg(file.path()).status()?;
    ensure!(status.success(), "the editor ended with {status}");
    let result = then(fs::read_to_string(&file)?).await;
    if result.is_err() {
        eprintln!("Your edit is kept in {}", file.keep()?.1.display());
    }
    result
}

impl Edit {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        let stored = self.selection.fetch(client, &self.selection.keys()?, false).await?;
        let save = async |text: String| {
            let edited = yaml::parse_stream(&text)?;
            ensure!(edited.len() == stored.len(), "objects cannot be added or removed here");
            for (before, after) in stored.iter().zip(edited) {
                match object(before.clone())?.patch_to(&object(after)?) {
                    None => self.writing.report(before, "skipped")?,
                    Some(patch) => {
                        self.writing.report(
                            &self.writing.patch(client, &output::key(before)?, None, MERGE, &patch).await?,
                            "edited",
                        )?;
                    }
                }
            }
            Ok(())
        };
        in_editor(&yaml::to_stream(&stored), ".yaml", save).await
    }
}

#[derive(Args)]
pub struct Delete {
    #[command(flatten)]
    selection: Selection,
    /// Delete all objects of the kind
    #[arg(long)]
    all: bool,
    /// Succeed for an object that does not exist
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", default_value_t = false, action = clap::ArgAction::Set)]
    ignore_not_found: bool,
    /// How long to wait; an object is gone at once
    #[arg(long, hide = true)]
    timeout: Option<String>,
    #[command(flatten)]
    moot: Moot,
    #[command(flatten)]
    writing: Writing,
}

impl Delete {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        let keys = self.selection.deliberate_keys(self.all)?;
        for object in self.selection.fetch(client, &keys, self.ignore_not_found).await? {
            let key = output::key(&object)?;
            found(self.writing.send(client, client.about(Method::DELETE, &key, None)).await)?;
            match self.writing.output {
                None if !self.writing.is_dry() => {
                    print(format!("{}.tilt.dev {:?} deleted\n", key.kind.singular(), key.name))?
                }
                _ => self.writing.report(&object, "deleted")?,
            }
        }
        Ok(())
    }
}

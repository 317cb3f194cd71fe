//! A project in a temporary folder.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use careen_api::{Project, Resource};
use careen_effects::kubernetes::Context;
use careen_tiltfile::{Outcome, Request, STACK_SIZE};
use serde_json::Value;
use tempfile::TempDir;

use crate::host::Recorder;

pub struct Folder {
    _guard: TempDir,
    pub root: String,
    pub request: Request,
    pub context: Option<Context>,
}

impl Folder {
    pub fn new() -> Self {
        let guard = TempDir::new().expect("a temporary folder");
        let root = format!("{}/My Café", guard.path().canonicalize().expect("its real path").display());
        let search = format!("{root}/bin:{}", std::env::var("PATH").expect("a PATH"));
        let env = [
            ("PATH".into(), search),
            ("HOME".into(), root.clone()),
            ("TILT_HOST".into(), "localhost".into()),
            ("XDG_DATA_HOME".into(), format!("{root}/data")),
        ];
        let request =
            Request { path: "Tiltfile".into(), cwd: root.as_str().into(), env: env.into(), ..Request::default() };
        Self { _guard: guard, root, request, context: None }
    }

    pub fn args(mut self, args: &str) -> Self {
        self.request.args = args.split_whitespace().map(String::from).collect();
        self
    }

    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.request.cwd.join(name);
        fs::create_dir_all(path.parent().expect("a folder")).and_then(|()| fs::write(path, content)).expect("a file");
        self
    }

    /// Puts a shell script first on the `PATH`.
    pub fn program(&self, name: &str, script: &str) -> &Self {
        self.file(&format!("bin/{name}.text"), format!("#!/bin/sh\n{script}\n"));
        // A file that this process had open for writing could be held busy by another test's fork.
        let path = self.request.cwd.join("bin").join(name);
        assert!(
            std::process::Command::new("cp")
                .arg(path.with_extension("text"))
                .arg(&path)
                .status()
                .is_ok_and(|it| it.success())
        );
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).expect("a mode");
        self
    }

    pub fn reload(&self) -> Loaded {
        let load = || {
            let host =
                Recorder { env: self.request.env.clone(), context: self.context.clone(), log: Default::default() };
            let outcome = careen_tiltfile::load(self.request.clone(), &host);
            Loaded { outcome, log: host.log.take().replace(&self.root, "~"), root: self.root.clone() }
        };
        let builder = std::thread::Builder::new().stack_size(STACK_SIZE);
        std::thread::scope(|scope| builder.spawn_scoped(scope, load).expect("a thread").join().expect("no panic"))
    }

    pub fn load(&self, tiltfile: &str) -> Loaded {
        self.file("Tiltfile", tiltfile).reload()
    }
}

pub fn load(tiltfile: &str) -> Loaded {
    Folder::new().load(tiltfile)
}

/// In all that it gives, the project's folder is written `~`.
pub struct Loaded {
    pub outcome: Outcome,
    pub log: String,
    root: String,
}

impl Loaded {
    #[track_caller]
    pub fn project(&self) -> &Project {
        self.outcome.result.as_ref().unwrap_or_else(|error| panic!("{error}"))
    }

    #[track_caller]
    pub fn printed(&self) -> &str {
        self.project();
        self.log.trim_end()
    }

    #[track_caller]
    pub fn error(&self) -> String {
        self.outcome.result.as_ref().expect_err("the load should fail").to_string().replace(&self.root, "~")
    }

    #[track_caller]
    pub fn fails_with(&self, expected: &str) {
        assert!(self.error().contains(expected), "want {expected:?} in:\n{}", self.error());
    }

    #[track_caller]
    pub fn names(&self) -> Vec<&str> {
        self.project().resources.iter().map(|resource| resource.name.as_str()).collect()
    }

    #[track_caller]
    pub fn resource(&self, name: &str) -> &Resource {
        self.project().resources.iter().find(|resource| resource.name == name).expect("the resource")
    }

    /// The object called `Kind/name`, or null.
    #[track_caller]
    pub fn object(&self, key: &str) -> Value {
        let object = self.project().objects.iter().find(|object| object.key().to_string() == key);
        serde_json::from_str(&serde_json::json!(object).to_string().replace(&self.root, "~")).expect("JSON")
    }

    #[track_caller]
    pub fn spec(&self, key: &str) -> Value {
        self.object(key)["spec"].take()
    }

    pub fn watched(&self) -> Vec<String> {
        self.outcome
            .files
            .paths
            .iter()
            .map(|path| path.to_string_lossy().replace(&format!("{}/", self.root), ""))
            .collect()
    }
}

/// A Deployment whose pods have the label `app: <name>`.
pub fn deployment(name: &str, image: &str) -> String {
    format!(
        "---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: {name}}}\nspec:\n  template:\n    \
         metadata: {{labels: {{app: {name}}}}}\n    spec:\n      containers: [{{name: main, image: '{image}'}}]\n"
    )
}

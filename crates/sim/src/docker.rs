//! A Docker engine and a registry. There is no engine until [`World::start_docker`].
//!
//! A build runs its `RUN` lines in the toy [`shell`](crate::shell), and its image's id is a hash of its inputs. The
//! engine runs no containers.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use careen_effects::clock::Clock;
use careen_effects::clusters::Exec;
use careen_effects::docker::{Build, BuildContext, BuildEvent, Connector, Container, Engine, Error, Image, Info, Step};
use careen_effects::files::Files;
use careen_effects::process::{ChildEvent, Command};
use careen_formats::image::Reference;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use jiff::Timestamp;

use crate::World;
use crate::shell::Shell;

#[derive(Default)]
pub struct Docker {
    is_up: bool,
    /// When each image was built, by id.
    images: BTreeMap<String, Timestamp>,
    /// Ids by name.
    names: BTreeMap<String, String>,
    registry: BTreeSet<String>,
}

impl World {
    /// Starts the Docker engine, or starts it again. It has `busybox`.
    pub fn start_docker(&self) {
        self.note("docker starts");
        let docker = &mut self.lock().docker;
        docker.is_up = true;
        docker.names.insert("busybox".into(), "sha256:busybox".into());
    }

    /// Stops the Docker engine.
    pub fn stop_docker(&self) {
        self.note("docker stops");
        self.lock().docker.is_up = false;
    }

    /// The names that the engine has images for.
    pub fn image_names(&self) -> Vec<String> {
        self.lock().docker.names.keys().cloned().collect()
    }

    /// What is in the registry.
    pub fn pushed_images(&self) -> Vec<String> {
        self.lock().docker.registry.iter().cloned().collect()
    }

    /// Runs a script that is no process of this machine, and gives `print` each line.
    pub(crate) async fn run_script(&self, script: &str, mut print: impl FnMut(String)) -> i32 {
        let (output, mut events) = futures::channel::mpsc::channel(1);
        let mut shell =
            Shell { world: self.clone(), pid: 0, command: Command::default(), output, linger: Arc::default() };
        let collect = async {
            let mut text = String::new();
            while let Some(ChildEvent::Stdout(bytes)) = events.next().await {
                text.push_str(&String::from_utf8_lossy(&bytes));
                while let Some(end) = text.find('\n') {
                    print(text.drain(..=end).collect());
                }
            }
        };
        futures::future::join(async move { shell.run(script).await }, collect).await.0
    }

    async fn ask_docker<T>(&self, ask: impl FnOnce(&mut Docker) -> T) -> Result<T, Error> {
        self.delay().await;
        let docker = &mut self.lock().docker;
        docker.is_up.then(|| ask(docker)).ok_or_else(|| Error("cannot reach Docker. Is it running?".to_owned()))
    }

    fn hash_files(&self, context: &BuildContext, dir: &Path, hasher: &mut DefaultHasher) {
        for (path, is_dir) in self.list(dir).unwrap_or_default() {
            if is_dir {
                self.hash_files(context, &path, hasher);
            } else if !context.ignores.iter().any(|rules| rules.matches(&path)) {
                (&path, self.read(&path).ok()).hash(hasher);
            }
        }
    }
}

/// What running a command in a simulated container comes to.
pub fn no_shell() -> Exec {
    Exec {
        stdin: tokio::sync::mpsc::channel(1).0,
        events: stream::iter([Err("\"sh\": executable file not found".to_owned())]).boxed(),
    }
}

#[async_trait]
impl Connector for World {
    async fn connect(&self, _: &BTreeMap<String, String>) -> Result<Arc<dyn Engine>, Error> {
        self.ask_docker(|_| ()).await?;
        Ok(Arc::new(Client(
            self.clone(),
            Info { host: "unix:///docker.sock".into(), version: "28.0.0".into(), arch: "arm64".into() },
        )))
    }
}

#[derive(Clone)]
struct Client(World, Info);

impl Client {
    async fn run_build(&self, build: Build, events: &mut Vec<BuildEvent>) -> Result<(), Error> {
        let fingerprint = self.fingerprint(&build.context, None).await?;
        self.0.note(format_args!("build {}", build.context.dir.display()));
        for (name, script) in build.dockerfile.lines().filter_map(|line| Some((line, line.strip_prefix("RUN ")?))) {
            events.push(BuildEvent::Step(Step { id: name.into(), name: name.into(), ..Step::default() }));
            let code = self.0.run_script(script, |line| events.push(BuildEvent::Output(line.into()))).await;
            if code != 0 {
                return Err(Error(format!("{name:?} did not complete: exit code: {code}")));
            }
        }
        let mut hasher = DefaultHasher::new();
        (&fingerprint, &build.dockerfile, &build.args).hash(&mut hasher);
        let (id, now) = (format!("sha256:{:016x}", hasher.finish()), self.0.now());
        self.0.ask_docker(|docker| *docker.images.entry(id.clone()).or_insert(now)).await?;
        events.push(BuildEvent::Built(id));
        Ok(())
    }
}

#[async_trait]
impl Engine for Client {
    fn info(&self) -> &Info {
        &self.1
    }

    async fn check(&self) -> Result<(), Error> {
        self.0.ask_docker(|_| ()).await
    }

    async fn image_id(&self, image: &str) -> Result<Option<String>, Error> {
        self.0.ask_docker(|docker| docker.names.get(image).cloned()).await
    }

    async fn registry_digest(&self, image: &Reference) -> Result<String, Error> {
        self.0
            .ask_docker(|docker| docker.registry.get(&image.to_string()).cloned())
            .await?
            .ok_or_else(|| Error("manifest unknown".into()))
    }

    /// Simulated files have no times, so no fingerprint is withheld.
    async fn fingerprint(&self, context: &BuildContext, _: Option<Timestamp>) -> Result<Option<String>, Error> {
        self.check().await?;
        let mut hasher = DefaultHasher::new();
        self.0.hash_files(context, &context.dir, &mut hasher);
        Ok(Some(hasher.finish().to_string()))
    }

    fn build(&self, build: &Build) -> BoxStream<'static, Result<BuildEvent, Error>> {
        let (client, build) = (self.clone(), build.clone());
        let all = async move {
            let mut events = Vec::new();
            let failure = client.run_build(build, &mut events).await.err();
            stream::iter(events.into_iter().map(Ok).chain(failure.map(Err)))
        };
        stream::once(all).flatten().boxed()
    }

    async fn tag(&self, image: &str, name: &Reference) -> Result<(), Error> {
        self.0
            .ask_docker(|docker| {
                drop(
                    docker
                        .names
                        .insert(name.to_string(), docker.names.get(image).map_or(image, String::as_str).to_owned()),
                )
            })
            .await
    }

    async fn images(&self, _: (&str, &str)) -> Result<Vec<Image>, Error> {
        let names = |docker: &Docker, id| {
            docker.names.iter().filter(|(_, other)| **other == id).filter_map(|(name, _)| name.parse().ok()).collect()
        };
        self.0
            .ask_docker(|docker| {
                docker.images.iter().map(|(id, &created)| Image { names: names(docker, id.clone()), created }).collect()
            })
            .await
    }

    async fn untag(&self, name: &Reference) -> Result<(), Error> {
        self.0.ask_docker(|docker| drop(docker.names.remove(&name.to_string()))).await
    }

    fn push(&self, image: &Reference) -> BoxStream<'static, Result<String, Error>> {
        let (world, image) = (self.0.clone(), image.to_string());
        stream::once(async move {
            world.note(format_args!("push {image}"));
            world.ask_docker(|docker| docker.registry.insert(image)).await.map(|_| "Pushed".to_owned())
        })
        .boxed()
    }

    fn watch(&self, _: &BTreeMap<String, String>) -> BoxStream<'static, Result<Vec<Container>, Error>> {
        stream::iter([Ok(Vec::new())]).chain(stream::pending()).boxed()
    }

    fn logs(&self, container: &str, _: Option<Timestamp>) -> BoxStream<'static, Result<Bytes, Error>> {
        stream::iter([Err(Error(format!("No such container: {container}")))]).boxed()
    }

    fn exec(&self, _: &str, _: &[String]) -> Exec {
        no_shell()
    }

    /// No container has a shell, so nothing is ever copied into one.
    async fn mark_synced(&self, _: &str) -> Result<(), Error> {
        Ok(())
    }

    async fn is_synced(&self, _: &str) -> Result<bool, Error> {
        Ok(false)
    }

    async fn restart(&self, container: &str) -> Result<(), Error> {
        Err(Error(format!("No such container: {container}")))
    }

    async fn remove(&self, _: &str) -> Result<(), Error> {
        self.check().await
    }
}

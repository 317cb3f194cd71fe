//! Building an image with BuildKit.

use std::collections::HashMap;
use std::io::Write;
use std::time::Duration;

use bollard::Docker;
use bollard::grpc::SshAgentSource;
use bollard::grpc::build::{ImageBuildSessionProviders, SecretSource};
use bollard::moby::buildkit::v1::Vertex;
use bollard::models::BuildInfoAux;
use bollard::query_parameters::{BuildImageOptions, BuilderVersion};
use careen_effects::docker::{Build, BuildEvent, Error, Secret, Step};
use careen_effects::offload::Sender;
use futures::StreamExt;
use tempfile::NamedTempFile;

use crate::context::{Dockerfile, pack};
use crate::engine::Daemon;

impl Daemon {
    /// The engine stops the build when its connection closes, as it does when this is dropped.
    pub async fn build(&self, build: Build, events: Sender<BuildEvent, Error>) -> Result<(), Error> {
        let (providers, _secret_files) =
            providers(&build).map_err(|error| Error(format!("cannot pass on a secret: {error}")))?;
        let credentials =
            futures::future::join_all(build.registries.iter().map(|registry| self.config.credentials(registry))).await;
        let credentials: HashMap<_, _> = credentials.into_iter().flatten().collect();
        let dockerfile = Dockerfile::new(&build.context, build.dockerfile);
        let options = BuildImageOptions {
            dockerfile: dockerfile.name.into(),
            buildargs: Some(build.args.into_iter().collect()),
            labels: Some(build.labels.into_iter().collect()),
            target: build.target,
            platform: build.platform,
            networkmode: Some(build.network).filter(|network| !network.is_empty()),
            pull: build.pull.then(|| "true".into()),
            cachefrom: Some(build.cache_from),
            version: BuilderVersion::BuilderBuildKit,
            session: Some(format!("careen-{:032x}", fastrand::u128(..))),
            ..Default::default()
        };
        let client = with_extra_hosts(self.client.clone(), &build.extra_hosts);
        let (mut chunks, packed) = pack(build.context, Some(dockerfile));
        let archive = bollard::body_stream(futures::stream::poll_fn(move |cx| chunks.poll_recv(cx)));
        let follow = async {
            let mut id = None;
            let mut progress =
                client.build_image_with_session_providers(options, Some(credentials), Some(archive), providers);
            while let Some(update) = progress.next().await {
                match update.map_err(|error| self.explain(error))?.aux {
                    Some(BuildInfoAux::Default(image)) => id = image.id.or(id),
                    Some(BuildInfoAux::BuildKit(status)) => {
                        let (ended, begun): (Vec<_>, Vec<_>) =
                            status.vertexes.into_iter().filter_map(step).partition(|step| step.took.is_some());
                        let output = status.logs.into_iter().map(|log| BuildEvent::Output(log.msg.into()));
                        for event in begun
                            .into_iter()
                            .map(BuildEvent::Step)
                            .chain(output)
                            .chain(ended.into_iter().map(BuildEvent::Step))
                        {
                            events.send(event).await;
                        }
                    }
                    None => {}
                }
            }
            id.ok_or_else(|| Error("Docker ended the build without making an image; did it stop?".into()))
        };
        // An unreadable file cuts the archive short, and is the real cause of what the engine then says. But the
        // archive is also cut when the engine has refused it.
        let packed = async {
            packed.await.map(Some).or_else(|error| if error.0.ends_with("broken pipe") { Ok(None) } else { Err(error) })
        };
        let (fingerprint, id) = tokio::try_join!(biased; packed, follow)?;
        let fingerprint = fingerprint.ok_or_else(|| Error("Docker did not read the whole build context".into()))?;
        events.send(BuildEvent::Built { id, fingerprint }).await;
        Ok(())
    }
}

/// bollard reads secrets from files or from this process's environment, so a value goes into a private file.
fn providers(build: &Build) -> std::io::Result<(ImageBuildSessionProviders, Vec<NamedTempFile>)> {
    let (mut providers, mut files) = (ImageBuildSessionProviders::default(), Vec::new());
    for (id, secret) in &build.secrets {
        let path = match secret {
            Secret::File(path) => {
                std::fs::metadata(path)
                    .map_err(|error| std::io::Error::other(format!("{}: {error}", path.display())))?;
                path.clone()
            }
            Secret::Value(value) => {
                let file = files.push_mut(NamedTempFile::new()?);
                file.write_all(value.as_bytes())?;
                file.path().to_owned()
            }
        };
        providers = providers.set_secret(id, &SecretSource::File(path));
    }
    for (id, socket) in &build.ssh {
        providers = providers.set_ssh_agent(Some(id), &SshAgentSource::Socket(socket.clone()));
    }
    Ok((providers, files))
}

/// The engine takes `extrahosts` once for each host, which bollard's options cannot say.
fn with_extra_hosts(client: Docker, hosts: &[String]) -> Docker {
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(hosts.iter().map(|host| ("extrahosts", host)))
        .finish();
    client.with_request_modifier(move |mut request| {
        if request.uri().path().ends_with("/build")
            && let Ok(uri) = format!("{}&{query}", request.uri()).parse()
        {
            *request.uri_mut() = uri;
        }
        request
    })
}

fn step(vertex: Vertex) -> Option<Step> {
    let started = vertex.started?;
    let nanos = |seconds: i64, nanos: i32| i128::from(seconds) * 1_000_000_000 + i128::from(nanos);
    let took = vertex.completed.map(|ended| nanos(ended.seconds, ended.nanos) - nanos(started.seconds, started.nanos));
    let took = took.map(|took| Duration::from_nanos(took.try_into().unwrap_or(0)));
    Some(Step { id: vertex.digest, name: vertex.name, cached: vertex.cached, took, error: vertex.error })
}

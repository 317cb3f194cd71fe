//! The cluster's API, over a link that can break or go silent.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use careen_effects::clusters::Exec;
use careen_effects::kubernetes::{
    ApiError, Applied, ApplyMode, CarryError, Client, ContainerRef, Context, Health, LogRequest, ObjectRef, Tunnels,
    WatchEvent, Watched,
};
use careen_effects::sockets;
use careen_formats::kubernetes::Object;
use futures::stream::{BoxStream, once, try_unfold};
use futures::{StreamExt, TryStreamExt};
use serde_json::json;
use tokio::io::AsyncWriteExt;

use super::Cluster;
use crate::World;

#[derive(Clone)]
pub struct Link {
    pub world: World,
    pub context: Context,
    pub number: u64,
}

impl Link {
    /// Makes a request, and returns what a stream needs to notice a reset.
    async fn open(&self) -> Result<u64, ApiError> {
        self.world.delay().await;
        let answer =
            |cluster: &Cluster| (self.number > cluster.silenced).then(|| cluster.is_up.then_some(cluster.resets));
        self.world
            .until_cluster(answer)
            .await
            .ok_or_else(|| ApiError::unanswered("cannot reach the cluster: connection refused"))
    }

    /// Waits on an open connection until `pick` finds something.
    async fn receive<T>(&self, opened: u64, mut pick: impl FnMut(&Cluster) -> Option<T>) -> Result<T, ApiError> {
        self.world.delay().await;
        let next = |cluster: &Cluster| match cluster.resets == opened {
            _ if self.number <= cluster.silenced => None,
            true => pick(cluster).map(Ok),
            false => Some(Err(ApiError::unanswered("connection reset"))),
        };
        self.world.until_cluster(next).await
    }

    fn complete(&self, reference: &ObjectRef) -> ObjectRef {
        let namespace = match (&*reference.kind, &*reference.namespace) {
            ("Namespace", _) => "",
            (_, "") => &self.context.namespace,
            (_, given) => given,
        };
        ObjectRef { namespace: namespace.to_owned(), ..reference.clone() }
    }
}

/// Counts a watch for as long as it lives.
struct Counted(World);

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.lock().cluster.watches -= 1;
    }
}

#[async_trait]
impl Client for Link {
    fn context(&self) -> &Context {
        &self.context
    }

    fn cluster(&self) -> &str {
        &self.context.name
    }

    async fn check(&self) -> Result<Health, ApiError> {
        self.open().await?;
        Ok(Health { version: "v1.34.0".into(), time: Some(self.world.cluster_time()) })
    }

    async fn node(&self) -> Result<Option<Object>, ApiError> {
        self.open().await?;
        Ok(Object::new(
            json!({"apiVersion": "v1", "kind": "Node", "metadata": {"labels": {"kubernetes.io/arch": "arm64"}}}),
        )
        .ok())
    }

    async fn get(&self, object: &ObjectRef) -> Result<Option<Object>, ApiError> {
        self.open().await?;
        Ok(self.world.find(&self.complete(object)))
    }

    async fn apply(&self, object: &Object, _: ApplyMode) -> Result<Applied, ApiError> {
        self.open().await?;
        let (reference, mut object) = (self.complete(&object.into()), object.clone());
        object.set_namespace(&reference.namespace);
        let refuse =
            |message: &str| ApiError { code: Some(422), message: format!("{reference} is invalid: {message}") };
        let old = self.world.find(&reference);
        let is_changed = old.as_ref().is_none_or(|old| old.value()["spec"] != object.value()["spec"]);
        let mut value = object.into_value();
        if let Some(old) = old {
            if is_changed && matches!(old.kind(), "Job" | "Pod" | "PersistentVolumeClaim") {
                return Err(refuse("spec: field is immutable"));
            }
            value["status"] = old.value()["status"].clone();
        }
        let object = self.world.store(value).ok_or_else(|| refuse("it is no object"))?;
        self.world.note(format_args!("apply {reference}"));
        if is_changed {
            self.world.roll_out(&object);
        }
        Ok(Applied { object, warnings: Vec::new() })
    }

    async fn delete(&self, object: &ObjectRef) -> Result<(), ApiError> {
        self.open().await?;
        self.world.delete_from_cluster(&self.complete(object));
        Ok(())
    }

    async fn mark_synced(&self, pod: &ObjectRef, image: &str) -> Result<(), ApiError> {
        let mut pod = self.get(pod).await?.ok_or(ApiError { code: Some(404), message: "no such pod".into() })?;
        pod.annotate("synced", image);
        self.world.store(pod.into_value());
        Ok(())
    }

    async fn synced_pods(&self, namespace: &str) -> Result<Vec<(Object, String)>, ApiError> {
        self.open().await?;
        let pods = self.world.cluster_objects("Pod").into_iter().filter(|pod| pod.namespace() == namespace);
        Ok(pods.filter_map(|pod| pod.annotation("synced").map(str::to_owned).map(|image| (pod, image))).collect())
    }

    fn watch(&self, kind: Watched, namespace: &str) -> BoxStream<'static, Result<WatchEvent, ApiError>> {
        let (link, namespace) = (self.clone(), namespace.to_owned());
        let is_watched = move |object: &Object| {
            format!("{}s", object.kind()) == format!("{kind:?}") && object.namespace() == namespace
        };
        once(async move {
            let opened = link.open().await?;
            let (listed, place) = link.world.change_cluster(|cluster| {
                cluster.watches += 1;
                (cluster.objects.values().filter(|object| is_watched(object)).cloned().collect(), cluster.history.len())
            });
            let state = (Counted(link.world.clone()), link, is_watched, place);
            let changes = try_unfold(state, move |(counted, link, is_watched, place)| async move {
                let matters = |(_, event): &(usize, &WatchEvent)| matches!(event, WatchEvent::Changed(it) | WatchEvent::Deleted(it) if is_watched(it));
                let next = |cluster: &Cluster| (place..).zip(&cluster.history[place..]).find(matters).map(|(at, event)| (at, event.clone()));
                let (at, event) = link.receive(opened, next).await?;
                Ok(Some((event, (counted, link, is_watched, at + 1))))
            });
            Ok::<_, ApiError>(once(async { Ok(WatchEvent::Listed(listed)) }).chain(changes))
        })
        .try_flatten()
        .boxed()
    }

    fn logs(&self, request: &LogRequest) -> BoxStream<'static, Result<Bytes, ApiError>> {
        let (link, LogRequest { container, since, previous }) = (self.clone(), request.clone());
        once(async move {
            let opened = link.open().await?;
            let pod = link.world.find(&ObjectRef::new("v1", "Pod", &container.namespace, &container.pod));
            let key = (pod.map(|pod| pod.uid().to_owned()).unwrap_or_default(), container.name);
            let runs = link.world.lock().cluster.logs.get(&key).map_or(0, Vec::len);
            let run = runs
                .checked_sub(1 + usize::from(previous))
                .ok_or(ApiError { code: Some(400), message: "no such run".into() })?;
            Ok::<_, ApiError>(try_unfold((link, key, 0), move |(link, key, place)| async move {
                // A break can come in the middle of a line.
                let most = link.world.lock().random.usize(1..2000);
                let next = |cluster: &Cluster| {
                    let run = &cluster.logs[&key][run];
                    let text = run.text_since(since);
                    let chunk = Bytes::copy_from_slice(&text.as_bytes()[place..text.len().min(place + most)]);
                    (!chunk.is_empty() || run.has_ended).then_some(chunk)
                };
                let chunk = link.receive(opened, next).await?;
                let place = place + chunk.len();
                Ok((!chunk.is_empty()).then_some((chunk, (link, key, place))))
            }))
        })
        .try_flatten()
        .boxed()
    }

    fn tunnels(&self, namespace: &str, pod: &str) -> Arc<dyn Tunnels> {
        Arc::new(PodTunnels(self.clone(), ObjectRef::new("v1", "Pod", namespace, pod)))
    }

    fn exec(&self, _: &ContainerRef, _: &[String]) -> Exec {
        crate::docker::no_shell()
    }
}

struct PodTunnels(Link, ObjectRef);

#[async_trait]
impl Tunnels for PodTunnels {
    async fn carry(&self, _port: u16, client: Box<dyn sockets::Client>) -> Result<(), CarryError> {
        let Self(link, pod) = self;
        let opened = match link.open().await {
            Ok(opened) if link.world.find(pod).is_some() => opened,
            other => {
                return Err(CarryError {
                    message: other.err().map_or("pod not found".into(), |error| error.message),
                    client: Some(client),
                });
            }
        };
        let serve = async {
            let (mut from, mut to) = tokio::io::split(client.attach()?);
            to.write_all(format!("{}\n", pod.name).as_bytes()).await?;
            tokio::io::copy(&mut from, &mut to).await?;
            to.shutdown().await
        };
        tokio::select! {
            biased;
            _ = serve => Ok(()),
            _ = link.receive(opened, |cluster| (!cluster.objects.contains_key(pod)).then_some(())) => {
                Err(CarryError { message: "lost the connection to the pod".into(), client: None })
            }
        }
    }
}

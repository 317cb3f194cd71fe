//! The cluster's API.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use careen_api::KubernetesClusterConnection;
use careen_effects::clusters::Exec;
use careen_effects::kubernetes::{
    self, ApiError, Applied, ApplyMode, CarryError, Connector, ContainerRef, Context, Error, Health, LogRequest,
    ObjectRef, Tunnels, WatchEvent, Watched,
};
use careen_effects::sockets;
use careen_formats::kubernetes::Object;
use futures::stream::{BoxStream, once, try_unfold};
use futures::{StreamExt, TryStreamExt};
use serde_json::json;
use tokio::io::AsyncWriteExt;

use super::objects::complete;
use crate::link::{Connection, Line, Remote};
use crate::{Inner, World, containers};

#[async_trait]
impl Connector for World {
    fn context(&self, overrides: &KubernetesClusterConnection) -> Result<Context, Error> {
        if !self.lock().cluster.is_configured {
            return Err(Error("there is no cluster".to_owned()));
        }
        let namespace = if overrides.namespace.is_empty() { "default" } else { &overrides.namespace }.to_owned();
        let (name, product, config_path) = ("kind-sim".into(), "kind".into(), "/kubeconfig".into());
        Ok(Context { name, namespace, product, is_local: true, config_path })
    }

    async fn connect(&self, overrides: &KubernetesClusterConnection) -> Result<Arc<dyn kubernetes::Client>, Error> {
        Ok(Arc::new(Client { context: self.context(overrides)?, line: Line::new(self, Remote::Cluster) }))
    }
}

struct Client {
    context: Context,
    line: Line,
}

fn no_pod(name: &str) -> ApiError {
    ApiError { code: Some(404), message: format!("pods {name:?} not found") }
}

impl Client {
    /// Makes a request about a container's current run, or its previous one.
    fn open(
        &self,
        verb: &str,
        container: &ContainerRef,
        previous: bool,
    ) -> impl Future<Output = Result<(Connection, Arc<str>), ApiError>> + use<> {
        let (line, ContainerRef { namespace, pod, name }) = (self.line.clone(), container.clone());
        let request = format!("{verb} {pod}/{name}");
        async move {
            let over = line.open(&request).await?;
            let found = line.world.find(&ObjectRef::new("v1", "Pod", &namespace, &pod)).ok_or_else(|| no_pod(&pod));
            let id = found.and_then(|pod| {
                let inner = line.world.lock();
                let runs = inner.cluster.runs.get(&(pod.uid().to_owned(), name));
                let id = runs.and_then(|runs| if previous { &runs.previous } else { &runs.current }.clone());
                id.ok_or(ApiError { code: Some(400), message: "the container has no such run".into() })
            });
            id.map(|id| (over, id)).inspect_err(|_| line.world.refuse(request))
        }
    }
}

#[async_trait]
impl kubernetes::Client for Client {
    fn context(&self) -> &Context {
        &self.context
    }

    fn cluster(&self) -> &str {
        &self.context.name
    }

    async fn check(&self) -> Result<Health, ApiError> {
        let time = self.line.call("version", |world| world.cluster_time().parse().ok()).await?;
        Ok(Health { version: "v1.34.0".into(), time })
    }

    async fn node(&self) -> Result<Option<Object>, ApiError> {
        let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"labels": {"kubernetes.io/arch": "arm64"}}});
        self.line.call("get nodes", |_| Object::new(node).ok()).await
    }

    async fn get(&self, object: &ObjectRef) -> Result<Option<Object>, ApiError> {
        self.line.call(format!("get {object}"), |world| world.find(&complete(object, &self.context.namespace))).await
    }

    async fn apply(&self, object: &Object, _: ApplyMode) -> Result<Applied, ApiError> {
        let request = format!("apply {}", ObjectRef::from(object));
        let object = self.line.call(request, |world| world.apply(object, &self.context.namespace)).await??;
        Ok(Applied { object, warnings: Vec::new() })
    }

    async fn delete(&self, object: &ObjectRef) -> Result<(), ApiError> {
        let delete = |world: &World| world.delete_gracefully(&complete(object, &self.context.namespace));
        self.line.call(format!("delete {object}"), delete).await
    }

    async fn mark_synced(&self, pod: &ObjectRef, image: &str) -> Result<(), ApiError> {
        let mark = |world: &World| {
            let found = world.find(&complete(pod, &self.context.namespace)).ok_or_else(|| no_pod(&pod.name))?;
            world.lock().cluster.synced.insert(found.uid().to_owned(), image.to_owned());
            Ok(())
        };
        self.line.call(format!("label {pod}"), mark).await?
    }

    async fn synced_pods(&self, namespace: &str) -> Result<Vec<(Object, String)>, ApiError> {
        let list = |world: &World| {
            let cluster = &world.lock().cluster;
            let pods = cluster.objects.values().filter(|pod| pod.namespace() == namespace);
            pods.filter_map(|pod| cluster.synced.get(pod.uid()).map(|image| (pod.clone(), image.clone()))).collect()
        };
        self.line.call("get pods", list).await
    }

    fn watch(&self, kind: Watched, namespace: &str) -> BoxStream<'static, Result<WatchEvent, ApiError>> {
        let kind = match kind {
            Watched::Pods => "Pod",
            Watched::Events => "Event",
            Watched::Jobs => "Job",
        };
        let (line, namespace) = (self.line.clone(), namespace.to_owned());
        let open = async move {
            let over = line.open(format!("watch {kind}s in {namespace}")).await?;
            let (watch, listed) = {
                let cluster = &line.world.lock().cluster;
                let watch = Watch { over, kind, namespace, place: cluster.history.len(), expiries: cluster.expiries };
                let listed = cluster.objects.values().filter(|object| watch.sees(object)).cloned().collect();
                (watch, listed)
            };
            watch.over.deliver().await?;
            Ok::<_, ApiError>(once(async { Ok(WatchEvent::Listed(listed)) }).chain(try_unfold(watch, Watch::next)))
        };
        once(open).try_flatten().boxed()
    }

    fn logs(&self, request: &LogRequest) -> BoxStream<'static, Result<Bytes, ApiError>> {
        if let code @ Some(_) = self.line.world.lock().cluster.log_refusal {
            let line = self.line.clone();
            let answer = move |_: &_| match code {
                Some(200) => Ok(Bytes::from("no logs\n")),
                _ => Err(ApiError { code, message: "no logs".into() }),
            };
            return once(async move { line.call("logs", answer).await? }).boxed();
        }
        let (open, since) = (self.open("logs", &request.container, request.previous), request.since);
        let answered = || futures::stream::iter([Ok(Bytes::new())]);
        once(open).map_ok(move |(over, id)| answered().chain(containers::logs(over, id, since))).try_flatten().boxed()
    }

    fn rotated_logs(&self, request: &LogRequest) -> BoxStream<'static, Result<Bytes, ApiError>> {
        let (open, since) = (self.open("rotated logs", &request.container, request.previous), request.since);
        let serve = move |(over, id): (Connection, _)| {
            let refusal = over.line.world.lock().cluster.rotated_log_refusal;
            std::future::ready(match refusal {
                None => Ok(containers::rotated_logs(over, id, since)),
                code => Err(ApiError { code, message: "no files".into() }),
            })
        };
        once(open).and_then(serve).try_flatten().boxed()
    }

    fn tunnels(&self, namespace: &str, pod: &str) -> Arc<dyn Tunnels> {
        Arc::new(PodTunnels(self.line.clone(), ObjectRef::new("v1", "Pod", namespace, pod)))
    }

    fn exec(&self, container: &ContainerRef, argv: &[String]) -> Exec {
        containers::exec(self.open("exec", container, false), argv)
    }
}

struct Watch {
    over: Connection,
    kind: &'static str,
    namespace: String,
    /// How much of the cluster's history it has been through.
    place: usize,
    expiries: u64,
}

impl Watch {
    fn sees(&self, object: &Object) -> bool {
        object.kind() == self.kind && object.namespace() == self.namespace
    }

    async fn next(self) -> Result<Option<(WatchEvent, Self)>, ApiError> {
        let news = |Inner { cluster, .. }: &mut Inner| {
            if cluster.expiries != self.expiries {
                return Some(Err(ApiError::unanswered("too old resource version")));
            }
            let matters = |(_, event): &(usize, &WatchEvent)| matches!(event, WatchEvent::Changed(it) | WatchEvent::Deleted(it) if self.sees(it));
            let found = (self.place..).zip(&cluster.history[self.place..]).find(matters);
            let is_stalled = cluster.are_watches_stalled || (cluster.are_pod_watches_stalled && self.kind == "Pod");
            found.filter(|_| !is_stalled).map(|(at, event)| Ok((at, event.clone())))
        };
        let (at, event) = self.over.receive(self.kind, news).await??;
        Ok(Some((event, Self { place: at + 1, ..self })))
    }
}

struct PodTunnels(Line, ObjectRef);

#[async_trait]
impl Tunnels for PodTunnels {
    async fn carry(&self, _port: u16, client: Box<dyn sockets::Client>) -> Result<(), CarryError> {
        let Self(line, pod) = self;
        let over = match line.open(format!("port-forward {pod}")).await {
            Ok(over) if line.world.find(pod).is_some_and(|pod| line.world.runs_anything(&pod)) => over,
            other => {
                let message = other.err().map_or_else(|| format!("{pod} is not running"), |error| error.message);
                return Err(CarryError { message, client: Some(client) });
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
            _ = over.receive("Pod", |inner| (!inner.cluster.objects.contains_key(pod)).then_some(())) => {
                Err(CarryError { message: "lost the connection to the pod".into(), client: None })
            }
        }
    }
}

//! Kubernetes clusters.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use careen_api::KubernetesClusterConnection;
use careen_formats::kubernetes::Object;
use futures::stream::BoxStream;
use jiff::Timestamp;

use crate::clusters::Exec;
use crate::sockets;

/// Finds and connects to clusters.
#[async_trait]
pub trait Connector: Send + Sync {
    /// The context that `overrides` select, read without connecting. Once found, it stays the same.
    fn context(&self, overrides: &KubernetesClusterConnection) -> Result<Context, Error>;

    /// A client for that context, with the address and credentials that the kubeconfig has now. It shares no
    /// connection with an earlier one.
    async fn connect(&self, overrides: &KubernetesClusterConnection) -> Result<Arc<dyn Client>, Error>;
}

/// A context of the user's kubeconfig.
#[derive(Clone, Debug, PartialEq)]
pub struct Context {
    /// Its name.
    pub name: String,
    /// Its default namespace.
    pub namespace: String,
    /// What runs the cluster, such as `kind`.
    pub product: String,
    /// Whether it looks like a cluster for development.
    pub is_local: bool,
    /// A copy of the kubeconfig that is pinned to this context.
    pub config_path: PathBuf,
}

/// Why a cluster could not be used.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

/// One cluster's API. No call has a time limit of its own, and dropping it cancels it.
#[async_trait]
pub trait Client: Send + Sync {
    /// The context that it was made for.
    fn context(&self) -> &Context;

    /// The cluster's name in the kubeconfig.
    fn cluster(&self) -> &str;

    /// Asks for the version, always over the same connection: if open connections have gone silent, so does this.
    async fn check(&self) -> Result<Health, ApiError>;

    /// One of the nodes, if there are any.
    async fn node(&self) -> Result<Option<Object>, ApiError>;

    /// The object, or `None` if it or its kind does not exist.
    async fn get(&self, object: &ObjectRef) -> Result<Option<Object>, ApiError>;

    /// Creates the object, or makes it match.
    async fn apply(&self, object: &Object, mode: ApplyMode) -> Result<Applied, ApiError>;

    /// Starts to delete the object and what it owns. It is no error if it does not exist.
    async fn delete(&self, object: &ObjectRef) -> Result<(), ApiError>;

    /// Marks a pod as holding files that `image` lacks. The mark lasts as long as the pod.
    async fn mark_synced(&self, pod: &ObjectRef, image: &str) -> Result<(), ApiError>;

    /// The pods of a namespace that are so marked, each with that image.
    async fn synced_pods(&self, namespace: &str) -> Result<Vec<(Object, String)>, ApiError>;

    /// All that is in a namespace now, and then each change. The server may end it at any time.
    fn watch(&self, kind: Watched, namespace: &str) -> BoxStream<'static, Result<WatchEvent, ApiError>>;

    /// A container's output, each line after its timestamp. It ends when the container does. An empty chunk says that
    /// the node has answered.
    fn logs(&self, request: &LogRequest) -> BoxStream<'static, Result<Bytes, ApiError>>;

    /// The part of that output which the node has rotated out of the reach of [`logs`](Self::logs), and still keeps.
    /// By default there is none.
    fn rotated_logs(&self, _request: &LogRequest) -> BoxStream<'static, Result<Bytes, ApiError>> {
        Box::pin(futures::stream::empty())
    }

    /// Gets ready to forward connections to a pod, without connecting to anything in it.
    fn tunnels(&self, namespace: &str, pod: &str) -> Arc<dyn Tunnels>;

    /// Runs a command in a container.
    fn exec(&self, container: &ContainerRef, argv: &[String]) -> Exec;
}

/// A request that failed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    /// The HTTP status, or `None` if the cluster did not answer.
    pub code: Option<u16>,
    /// The cause.
    pub message: String,
}

impl ApiError {
    /// A failure to get an answer.
    pub fn unanswered(message: impl Into<String>) -> Self {
        Self { code: None, message: message.into() }
    }

    /// Whether the cluster understood the request and turned it down, so that asking again would not help.
    pub fn is_refusal(&self) -> bool {
        self.code.is_some_and(|code| (400..500).contains(&code) && !matches!(code, 401 | 408 | 409 | 410 | 429))
    }
}

/// The answer to [`Client::check`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Health {
    /// Empty if this user may not know it.
    pub version: String,
    /// The server's clock, to the second.
    pub time: Option<Timestamp>,
}

/// Names an object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectRef {
    /// Such as `apps/v1`.
    pub api_version: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// Empty for the context's. Ignored for kinds that have none.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl ObjectRef {
    /// From its parts.
    pub fn new(api_version: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self { api_version: api_version.into(), kind: kind.into(), namespace: namespace.into(), name: name.into() }
    }
}

impl From<&Object> for ObjectRef {
    fn from(object: &Object) -> Self {
        Self::new(object.api_version(), object.kind(), object.namespace(), object.name())
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

/// Who merges an object with the one in the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApplyMode {
    /// We do, as `kubectl apply` does.
    ClientSide,
    /// The cluster does, and we take over the fields that others had set.
    ServerSide,
}

/// The result of [`Client::apply`].
#[derive(Clone, Debug, PartialEq)]
pub struct Applied {
    /// The object as it now is.
    pub object: Object,
    /// What the cluster warned of, such as a misspelt field.
    pub warnings: Vec<String>,
}

/// The kinds that are watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Watched {
    /// `v1` Pods.
    Pods,
    /// `v1` Events.
    Events,
    /// `batch/v1` Jobs.
    Jobs,
}

/// What a watch says.
#[derive(Clone, Debug, PartialEq)]
pub enum WatchEvent {
    /// All that exists. It comes first, and once.
    Listed(Vec<Object>),
    /// This was added or changed.
    Changed(Object),
    /// This is gone.
    Deleted(Object),
}

/// Names a container.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ContainerRef {
    /// The pod's namespace.
    pub namespace: String,
    /// The pod's name.
    pub pod: String,
    /// The container's name in the pod.
    pub name: String,
}

/// Which output to read.
#[derive(Clone, Debug, PartialEq)]
pub struct LogRequest {
    /// Whose.
    pub container: ContainerRef,
    /// From the start of this second on, by the cluster's clock.
    pub since: Option<Timestamp>,
    /// Whether to read the run before the container's last restart.
    pub previous: bool,
}

/// The way to one pod's ports.
#[async_trait]
pub trait Tunnels: Send + Sync {
    /// Joins `client` to a port until both have finished. Whatever becomes of it affects no other client.
    async fn carry(&self, port: u16, client: Box<dyn sockets::Client>) -> Result<(), CarryError>;
}

/// A forwarded connection that failed on the cluster's side.
pub struct CarryError {
    /// The cause.
    pub message: String,
    /// The client, as if new, if nothing of it reached the pod.
    pub client: Option<Box<dyn sockets::Client>>,
}

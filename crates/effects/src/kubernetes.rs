//! Kubernetes clusters.

use std::path::PathBuf;

use careen_api::KubernetesClusterConnection;

/// Finds and connects to clusters.
pub trait Connector: Send + Sync {
    /// The context that `overrides` select, read without connecting.
    fn context(&self, overrides: &KubernetesClusterConnection) -> Result<Context, Error>;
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

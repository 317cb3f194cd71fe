//! Careen's adapter to real Kubernetes clusters.
//!
//! kube supplies the kubeconfig, TLS and credentials. Objects travel as plain JSON, and port forwards and commands
//! over a small SPDY client of our own. All of it runs on a thread that starts with the first connection.

mod api;
mod apply;
mod client;
mod exec;
mod forward;
mod kubeconfig;
mod logs;
mod spdy;
mod transport;
mod watch;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use careen_api::KubernetesClusterConnection;
use careen_effects::kubernetes::{self, Context, Error};
use careen_effects::offload::Offload;

use crate::kubeconfig::Kubeconfigs;

/// Connects to the clusters of the user's kubeconfig. It does nothing until it is asked.
pub struct Connector {
    configs: Arc<Kubeconfigs>,
    offload: Arc<Offload>,
}

impl Connector {
    /// `env` says where the kubeconfig is, through `KUBECONFIG` or `HOME`.
    pub fn new(env: &BTreeMap<String, String>) -> Self {
        Self { configs: Arc::new(Kubeconfigs::new(env)), offload: Arc::new(Offload::new("careen-kubernetes")) }
    }
}

#[async_trait]
impl kubernetes::Connector for Connector {
    fn context(&self, overrides: &KubernetesClusterConnection) -> Result<Context, Error> {
        self.configs.context(overrides)
    }

    async fn connect(&self, overrides: &KubernetesClusterConnection) -> Result<Arc<dyn kubernetes::Client>, Error> {
        let (configs, overrides) = (Arc::clone(&self.configs), overrides.clone());
        // Credential plugins are run in place, and may wait for the user.
        let connect = move || {
            let (context, cluster, config) = configs.refresh(&overrides)?;
            let read = Arc::new(move || configs.refresh(&overrides).map(|(.., config)| config));
            let api = api::Api::new(transport::Transport::new(config, read)?, &context.namespace);
            Ok((context, cluster, Arc::new(api)))
        };
        let connected = self.offload.run(async { tokio::task::spawn_blocking(connect).await }).await;
        let (context, cluster, api) = connected.map_err(|error| Error(error.to_string()))??;
        Ok(Arc::new(client::Client { context, cluster, api, offload: Arc::clone(&self.offload) }))
    }
}

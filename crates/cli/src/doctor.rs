//! `doctor`.

use std::collections::BTreeMap;
use std::env::consts::{ARCH, OS};
use std::time::Duration;

use careen_engine::Engine;
use careen_engine::api::KubernetesClusterConnection;
use careen_engine::effects::Effects;
use clap::Args;

use crate::output::print;

const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Args)]
pub struct Doctor {
    /// Kubernetes context to use instead of the current one
    #[arg(long)]
    context: Option<String>,
}

impl Doctor {
    pub async fn run(self) -> anyhow::Result<()> {
        let effects = Engine::builder().real_effects();
        let connection =
            KubernetesClusterConnection { context: self.context.unwrap_or_default(), namespace: String::new() };
        let (docker, kubernetes) = tokio::join!(section(docker(&effects)), section(kubernetes(&effects, &connection)));
        let version = crate::version();
        Ok(print(format!(
            "Careen: {version}\nSystem: {OS}-{ARCH}\n---\nDocker\n{docker}---\nKubernetes\n{kubernetes}"
        ))?)
    }
}

type Facts = anyhow::Result<Vec<(&'static str, String)>>;

async fn section(facts: impl Future<Output = Facts>) -> String {
    let facts =
        tokio::time::timeout(PATIENCE, facts).await.unwrap_or_else(|_| anyhow::bail!("no answer within {PATIENCE:?}"));
    let facts = facts.unwrap_or_else(|error| vec![("Error", error.to_string())]);
    facts.iter().map(|(name, value)| format!("- {name}: {value}\n")).collect()
}

async fn docker(effects: &Effects) -> Facts {
    let info = effects.docker.connect(&BTreeMap::new()).await?.info().clone();
    Ok(vec![("Host", info.host), ("Server Version", info.version), ("Architecture", info.arch)])
}

async fn kubernetes(effects: &Effects, connection: &KubernetesClusterConnection) -> Facts {
    let client = effects.kubernetes.connect(connection).await?;
    let (context, health) = (client.context().clone(), client.check().await);
    Ok(vec![
        ("Env", context.product),
        ("Context", context.name),
        ("Cluster Name", client.cluster().to_owned()),
        ("Namespace", context.namespace),
        health.map_or_else(|error| ("Error", error.to_string()), |health| ("Version", health.version)),
    ])
}

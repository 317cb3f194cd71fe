//! `alpha shell`.

use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, bail};
use careen_engine::api::{ClusterSpec, DockerComposeServiceSpec, KubernetesDiscoverySpec, UIResourceSpec};
use clap::Args;

use crate::client::Client;

const BEST_SHELL: [&str; 3] = ["sh", "-c", "if command -v bash >/dev/null; then exec bash; else exec sh; fi"];

#[derive(Args)]
pub struct Shell {
    /// The resource
    resource: String,
    /// The container, if its pod has several
    #[arg(short, long)]
    container: Option<String>,
}

impl Shell {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        let name = &self.resource;
        let status = client.get_as::<UIResourceSpec>(name).await?.status;
        let interactive = if std::io::IsTerminal::is_terminal(&std::io::stdin()) { "-it" } else { "-i" };
        let mut command;
        if let Some(info) = status.k8s_resource_info {
            let discovery = client.get_as::<KubernetesDiscoverySpec>(name).await?;
            let pod = discovery.status.pods.iter().find(|pod| pod.name == info.pod_name);
            let pod = pod.with_context(|| format!("{name} has no pod yet"))?;
            let cluster = client.get_as::<ClusterSpec>(&discovery.spec.cluster).await?.status.connection;
            let cluster = cluster.and_then(|it| it.kubernetes).context("the cluster is not connected")?;
            command = Command::new("kubectl");
            command.args([
                "--kubeconfig",
                &cluster.config_path,
                "--namespace",
                &pod.namespace,
                "exec",
                interactive,
                &pod.name,
            ]);
            command.args(self.container.map(|container| format!("--container={container}"))).arg("--");
        } else if status.compose_resource_info.is_some() && self.container.is_none() {
            let id = client.get_as::<DockerComposeServiceSpec>(name).await?.status.container_id;
            command = Command::new("docker");
            command
                .args(["exec", interactive])
                .arg(Some(id).filter(|id| !id.is_empty()).context("it has no container yet")?);
        } else {
            bail!("{name} does not run in a pod");
        }
        let error = command.args(BEST_SHELL).exec();
        Err(error).context(format!("cannot run {}", command.get_program().display()))
    }
}

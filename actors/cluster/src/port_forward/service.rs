//! Finding the pod and the port that a Service's port leads to.

use std::time::Duration;

use careen_effects::clusters::Kubernetes;
use careen_effects::kubernetes::ObjectRef;
use careen_formats::kubernetes::Object;
use careen_runtime::{Backoff, Failure, Worker, WorkerContext};
use serde_json::Value;

use crate::watch::Namespace;

/// Services seldom change, so they are read now and then instead of watched.
const REREAD: Duration = Duration::from_secs(5);

#[derive(PartialEq)]
pub(super) struct Lookup {
    pub connection: Kubernetes,
    pub service: ObjectRef,
}

impl Worker for Lookup {
    type Report = Box<Object>;
    type Memory = ();

    fn backoff(&self) -> Option<Backoff> {
        Some(Backoff::from_millis(200, 5000))
    }

    async fn run(&self, (): &mut (), cx: &WorkerContext<Box<Object>>) -> Result<(), Failure> {
        loop {
            let service = self.connection.client.get(&self.service).await?;
            cx.report(Box::new(service.ok_or_else(|| format!("there is no Service {}", self.service.name))?));
            tokio::time::sleep(REREAD).await;
        }
    }
}

/// The newest ready pod behind `port` of the Service, and its own port. A port that the Service lacks stands for its
/// only one.
pub(super) fn backend(service: &Object, port: i32, namespace: &Namespace) -> Result<(String, u16), String> {
    let name = service.name();
    let ports = service.value()["spec"]["ports"].as_array().map_or(&[][..], Vec::as_slice);
    let entry = ports.iter().find(|entry| entry["port"] == port || ports.len() == 1);
    let target = &entry.ok_or_else(|| format!("the Service {name} has no port {port}"))?["targetPort"];

    let pods = namespace.pods();
    let serving = pods.iter().map(|pod| &pod.object).filter(|pod| {
        service.selects(&pod.labels())
            && pod.condition("Ready").is_some()
            && pod.text("/metadata/deletionTimestamp").is_empty()
    });
    let pod = serving.max_by_key(|pod| pod.text("/metadata/creationTimestamp"));
    let pod = pod.ok_or_else(|| format!("the Service {name} has no ready pod"))?;

    let mut declared = pod.containers().filter_map(|container| container["ports"].as_array()).flatten();
    let named = declared.find(|declared| declared["name"] == *target).map(|declared| &declared["containerPort"]);
    let number = Value::as_u64(named.unwrap_or(target)).and_then(|number| number.try_into().ok());
    Ok((pod.name().to_owned(), number.ok_or_else(|| format!("the pod {} has no port {target}", pod.name()))?))
}

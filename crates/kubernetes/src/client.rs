//! The bridge from the actors' thread to the API.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use careen_effects::clusters::Exec;
use careen_effects::kubernetes::{
    self, ApiError, Applied, ApplyMode, ContainerRef, Context, Health, LogRequest, ObjectRef, WatchEvent, Watched,
};
use careen_effects::offload::Offload;
use careen_formats::kubernetes::Object;
use futures::stream::BoxStream;

use crate::api::Api;
use crate::forward::Tunnels;

pub(crate) struct Client {
    pub context: Context,
    pub cluster: String,
    pub api: Arc<Api>,
    pub offload: Arc<Offload>,
}

#[async_trait]
impl kubernetes::Client for Client {
    fn context(&self) -> &Context {
        &self.context
    }

    fn cluster(&self) -> &str {
        &self.cluster
    }

    async fn check(&self) -> Result<Health, ApiError> {
        let api = Arc::clone(&self.api);
        self.offload.run(async move { api.check().await }).await
    }

    async fn node(&self) -> Result<Option<Object>, ApiError> {
        let api = Arc::clone(&self.api);
        self.offload.run(async move { Ok(api.page("/api/v1/nodes?limit=1", "v1", "Node").await?.items.pop()) }).await
    }

    async fn get(&self, object: &ObjectRef) -> Result<Option<Object>, ApiError> {
        let (api, object) = (Arc::clone(&self.api), object.clone());
        self.offload.run(async move { api.get(&object).await }).await
    }

    async fn apply(&self, object: &Object, mode: ApplyMode) -> Result<Applied, ApiError> {
        let (api, object) = (Arc::clone(&self.api), object.clone());
        self.offload.run(async move { api.apply(&object, mode).await }).await
    }

    async fn delete(&self, object: &ObjectRef) -> Result<(), ApiError> {
        let (api, object) = (Arc::clone(&self.api), object.clone());
        self.offload.run(async move { api.delete(&object).await }).await
    }

    async fn mark_synced(&self, pod: &ObjectRef, image: &str) -> Result<(), ApiError> {
        let (api, pod, image) = (Arc::clone(&self.api), pod.clone(), image.to_owned());
        self.offload.run(async move { api.mark_synced(&pod, &image).await }).await
    }

    async fn synced_pods(&self, namespace: &str) -> Result<Vec<(Object, String)>, ApiError> {
        let (api, namespace) = (Arc::clone(&self.api), namespace.to_owned());
        self.offload.run(async move { api.synced_pods(&namespace).await }).await
    }

    fn watch(&self, kind: Watched, namespace: &str) -> BoxStream<'static, Result<WatchEvent, ApiError>> {
        let (api, namespace) = (Arc::clone(&self.api), namespace.to_owned());
        self.offload.stream(|events| async move { api.watch(kind, &namespace, events).await })
    }

    fn logs(&self, request: &LogRequest) -> BoxStream<'static, Result<Bytes, ApiError>> {
        let (api, request) = (Arc::clone(&self.api), request.clone());
        self.offload.stream(|chunks| async move { api.logs(&request, chunks).await })
    }

    fn rotated_logs(&self, request: &LogRequest) -> BoxStream<'static, Result<Bytes, ApiError>> {
        let (api, request) = (Arc::clone(&self.api), request.clone());
        self.offload.stream(|chunks| async move { api.rotated_logs(&request, chunks).await })
    }

    fn tunnels(&self, namespace: &str, pod: &str) -> Arc<dyn kubernetes::Tunnels> {
        Arc::new(Tunnels::new(Arc::clone(&self.api), Arc::clone(&self.offload), namespace, pod))
    }

    fn exec(&self, container: &ContainerRef, argv: &[String]) -> Exec {
        let (api, container, argv) = (Arc::clone(&self.api), container.clone(), argv.to_vec());
        let (stdin, input) = tokio::sync::mpsc::channel(4);
        Exec {
            stdin,
            events: self.offload.stream(|events| async move { api.exec(&container, &argv, input, events).await }),
        }
    }
}

//! A machine without a cluster.

use std::sync::Arc;

use async_trait::async_trait;
use careen_api::KubernetesClusterConnection;
use careen_effects::kubernetes::{Client, Connector, Context, Error};

use crate::World;

#[async_trait]
impl Connector for World {
    fn context(&self, _: &KubernetesClusterConnection) -> Result<Context, Error> {
        Err(Error("there is no cluster".to_owned()))
    }

    async fn connect(&self, _: &KubernetesClusterConnection) -> Result<Arc<dyn Client>, Error> {
        Err(Error("there is no cluster".to_owned()))
    }
}

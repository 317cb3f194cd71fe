//! A machine without Docker.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use careen_effects::docker::{Connector, Engine, Error};

use crate::World;

#[async_trait]
impl Connector for World {
    async fn connect(&self, _: &BTreeMap<String, String>) -> Result<Arc<dyn Engine>, Error> {
        Err(Error("there is no Docker engine".to_owned()))
    }
}

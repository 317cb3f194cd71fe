//! The REST API: where each kind lives, and reading, deleting and watching objects.

use std::collections::BTreeMap;

use bytes::Bytes;
use careen_effects::kubernetes::{ApiError, Health, ObjectRef};
use careen_formats::kubernetes::Object;
use http::{Request, header};
use http_body_util::BodyExt;
use kube::client::Body;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::transport::{Sentinel, Transport};

pub(crate) struct Api {
    pub transport: Transport,
    namespace: String,
    /// By API version and kind.
    kinds: Mutex<BTreeMap<(String, String), Resource>>,
}

#[derive(Clone)]
struct Resource {
    plural: String,
    namespaced: bool,
}

/// Where an object is, or would be.
pub(crate) struct Location {
    pub collection: String,
    pub path: String,
    pub namespace: Option<String>,
}

/// Makes text safe as one segment of a path, or as a value in a query.
pub(crate) fn escape(text: &str) -> impl std::fmt::Display {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, RESERVED)
}

pub(crate) fn pod_path(namespace: &str, pod: &str) -> String {
    format!("/api/v1/namespaces/{}/pods/{}", escape(namespace), escape(pod))
}

pub(crate) fn object(mut value: Value) -> Result<Object, ApiError> {
    if let Some(Value::Object(metadata)) = value.get_mut("metadata") {
        metadata.remove("managedFields");
    }
    Object::new(value).map_err(|error| ApiError::unanswered(format!("the cluster's answer is no object: {error}")))
}

pub(crate) fn unless_missing<T>(result: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    result.map(Some).or_else(|error| if error.code == Some(404) { Ok(None) } else { Err(error) })
}

impl Api {
    pub fn new(transport: Transport, namespace: &str) -> Self {
        Self { transport, namespace: namespace.to_owned(), kinds: Mutex::default() }
    }

    pub async fn read(&self, path: &str) -> Result<Value, ApiError> {
        self.transport.json(self.transport.send(Request::get(path).body(Vec::new())).await?).await
    }

    pub async fn check(&self) -> Result<Health, ApiError> {
        let response = self.transport.exchange(Request::get("/version").extension(Sentinel).body(Vec::new())).await?;
        let date =
            response.headers().get(header::DATE).and_then(|date| jiff::fmt::rfc2822::parse(date.to_str().ok()?).ok());
        let version = match response.status().as_u16() {
            200 => self.transport.json(response).await?["gitVersion"].as_str().unwrap_or_default().to_owned(),
            code => {
                let refusal = self.transport.refusal(response).await;
                matches!(code, 403 | 404 | 429).then(String::new).ok_or(refusal)?
            }
        };
        Ok(Health { version, time: date.map(|date| date.timestamp()) })
    }

    /// Only the API version that is asked for is discovered, and again whenever it lacks the kind.
    pub async fn locate(&self, object: &ObjectRef) -> Result<Location, ApiError> {
        let base = match object.api_version.split_once('/') {
            Some((group, version)) => format!("/apis/{}/{}", escape(group), escape(version)),
            None => format!("/api/{}", escape(&object.api_version)),
        };
        let key = (object.api_version.clone(), object.kind.clone());
        let mut kinds = self.kinds.lock().await;
        if !kinds.contains_key(&key) {
            let listing = unless_missing(self.read(&base).await)?.unwrap_or_default();
            for resource in listing["resources"].as_array().into_iter().flatten() {
                if let (Some(plural), Some(kind)) =
                    (resource["name"].as_str().filter(|name| !name.contains('/')), resource["kind"].as_str())
                {
                    let found = Resource { plural: plural.to_owned(), namespaced: resource["namespaced"] == true };
                    kinds.insert((key.0.clone(), kind.to_owned()), found);
                }
            }
        }
        let resource = kinds.get(&key).ok_or_else(|| ApiError {
            code: Some(404),
            message: format!(
                "no matches for kind {:?} in version {:?}; is its CustomResourceDefinition installed?",
                key.1, key.0
            ),
        })?;
        let namespace = resource.namespaced.then_some(if object.namespace.is_empty() {
            &self.namespace
        } else {
            &object.namespace
        });
        let scope = namespace.map_or_default(|namespace| format!("/namespaces/{}", escape(namespace)));
        let collection = format!("{base}{scope}/{}", resource.plural);
        Ok(Location {
            path: format!("{collection}/{}", escape(&object.name)),
            collection,
            namespace: namespace.cloned(),
        })
    }

    /// A CustomResourceDefinition can be deleted, and made again with another scope or plural.
    pub async fn forget_kind(&self, object: &Object) {
        self.kinds.lock().await.remove(&(object.api_version().to_owned(), object.kind().to_owned()));
    }

    pub async fn get(&self, reference: &ObjectRef) -> Result<Option<Object>, ApiError> {
        // Without a name, the path would be that of the whole collection.
        if reference.name.is_empty() {
            return Ok(None);
        }
        unless_missing(async { object(self.read(&self.locate(reference).await?.path).await?) }.await)
    }

    pub async fn delete(&self, reference: &ObjectRef) -> Result<(), ApiError> {
        if reference.name.is_empty() {
            return Ok(());
        }
        let delete = async {
            let options = json!({"apiVersion": "v1", "kind": "DeleteOptions", "propagationPolicy": "Background"});
            let request =
                Request::delete(self.locate(reference).await?.path).header(header::CONTENT_TYPE, "application/json");
            self.transport.json(self.transport.send(request.body(options.to_string().into())).await?).await
        };
        unless_missing(delete.await).map(drop)
    }

    pub async fn open(&self, path: &str) -> Result<Body, ApiError> {
        Ok(self.transport.send(Request::get(path).body(Vec::new())).await?.into_body())
    }

    pub async fn chunk(&self, body: &mut Body) -> Result<Option<Bytes>, ApiError> {
        let frame = body.frame().await.transpose().map_err(|error| self.transport.broken(&error))?;
        Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
    }
}

//! What the server tells clients of itself.

use axum::routing::get;
use axum::{Json, Router};
use careen_engine::Engine;
use careen_engine::api::{API_VERSION, KindName, TILT_VERSION};
use serde_json::{Map, Value, json};

use super::patch;

/// What can be done with objects of any kind.
pub const VERBS: [&str; 8] = ["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"];

pub fn routes() -> Router<Engine> {
    let document = format!("/openapi/v3/apis/{API_VERSION}");
    let index = json!({"paths": {format!("apis/{API_VERSION}"): {"serverRelativeURL": document}}});
    let version = json!({"major": "1", "minor": "34", "gitVersion": format!("v1.34.0+tilt-{TILT_VERSION}")});
    Router::new()
        .route("/version", get(Json(version)))
        .route("/healthz", get("ok"))
        .route("/livez", get("ok"))
        .route("/readyz", get("ok"))
        .route("/apis", get(async || Json(json!({"apiVersion": "v1", "kind": "APIGroupList", "groups": [group()]}))))
        .route("/apis/tilt.dev", get(async || Json(group())))
        .route(&format!("/apis/{API_VERSION}"), get(async || Json(resources())))
        .route("/openapi/v3", get(Json(index)))
        .route(&document, get(async || Json(openapi())))
}

fn group() -> Value {
    let version = json!({"groupVersion": API_VERSION, "version": "v1alpha1"});
    json!({"apiVersion": "v1", "kind": "APIGroup", "name": "tilt.dev", "versions": [version], "preferredVersion": version})
}

fn resources() -> Value {
    let resources = KindName::ALL.iter().flat_map(|kind| {
        let whole = json!({
            "name": kind.plural(), "singularName": kind.singular(), "shortNames": kind.short_names(),
            "kind": kind.as_str(), "namespaced": false, "verbs": VERBS,
        });
        let status = json!({
            "name": kind.plural() + "/status", "singularName": "",
            "kind": kind.as_str(), "namespaced": false, "verbs": ["get", "patch", "update"],
        });
        [whole].into_iter().chain((*kind != KindName::ConfigMap).then_some(status))
    });
    json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": API_VERSION, "resources": resources.collect::<Value>()})
}

/// The schemas, and as much of the paths as kubectl reads: from `patch` it learns that the server checks fields.
fn openapi() -> Value {
    let (mut paths, mut schemas) = (Map::new(), Map::new());
    for kind in KindName::ALL {
        let (name, schema) = (format!("dev.tilt.v1alpha1.{}", kind.as_str()), kind.schema());
        let parameter =
            |name, place| json!({"name": name, "in": place, "required": place == "path", "schema": {"type": "string"}});
        let content = json!({"application/json": {"schema": {"$ref": format!("#/components/schemas/{name}")}}});
        let get = json!({
            "parameters": [parameter("name", "path")],
            "responses": {"200": {"description": "OK", "content": content}},
            "x-kubernetes-group-version-kind": schema["x-kubernetes-group-version-kind"][0],
        });
        let mut patch = get.clone();
        patch["parameters"] =
            json!([parameter("name", "path"), parameter("fieldValidation", "query"), parameter("dryRun", "query")]);
        patch["requestBody"] = json!({"content": {patch::MERGE: {"schema": {}}, patch::JSON: {"schema": {}}}});
        paths.insert(format!("/apis/{API_VERSION}/{}/{{name}}", kind.plural()), json!({"get": get, "patch": patch}));
        schemas.insert(name, schema);
    }
    json!({"openapi": "3.0.0", "info": {"title": "Careen", "version": "v1alpha1"}, "paths": paths, "components": {"schemas": schemas}})
}

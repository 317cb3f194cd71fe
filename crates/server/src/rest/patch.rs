//! The kinds of patch that kubectl sends.

use axum::http::StatusCode;
use careen_formats::yaml;
use serde_json::Value;

use crate::problem::Problem;

pub const JSON: &str = "application/json-patch+json";
pub const MERGE: &str = "application/merge-patch+json";
const STRATEGIC: &str = "application/strategic-merge-patch+json";
const APPLY: &str = "application/apply-patch+yaml";

pub enum Patch {
    Operations(json_patch::Patch),
    Merge(Value),
    /// Server-side apply. There are no field managers: the spec is the last one applied.
    Apply(Value),
}

impl Patch {
    pub fn parse(content_type: &str, body: &str) -> Result<Self, Problem> {
        match content_type.split(';').next().unwrap_or_default() {
            JSON => serde_json::from_str(body).map(Self::Operations).map_err(Problem::bad_request),
            // No list in a spec has a merge key, so a strategic merge is a plain one.
            MERGE | STRATEGIC => serde_json::from_str(body).map(Self::Merge).map_err(Problem::bad_request),
            APPLY => yaml::parse(body).map(Self::Apply).map_err(Problem::bad_request),
            other => Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, format!("{other:?} is not a kind of patch"))),
        }
    }

    pub fn apply(&self, mut object: Value) -> Result<Value, Problem> {
        match self {
            Self::Operations(operations) => json_patch::patch(&mut object, operations)
                .map_err(|error| Problem::new(StatusCode::UNPROCESSABLE_ENTITY, error))?,
            Self::Merge(patch) => json_patch::merge(&mut object, patch),
            Self::Apply(applied) => {
                object.as_object_mut().into_iter().for_each(|it| it.retain(|key, _| key != "spec" && key != "data"));
                json_patch::merge(&mut object, applied);
            }
        }
        Ok(object)
    }
}

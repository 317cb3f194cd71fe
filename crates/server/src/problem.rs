//! Errors, as Kubernetes' `Status` objects.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use careen_engine::Error;
use careen_engine::api::{FieldError, Key};
use serde_json::{Value, json};

pub struct Problem {
    code: StatusCode,
    reason: String,
    message: String,
    details: Value,
}

impl Problem {
    pub fn new(code: StatusCode, message: impl ToString) -> Self {
        let reason = match code {
            StatusCode::UNPROCESSABLE_ENTITY => "Invalid",
            StatusCode::PAYLOAD_TOO_LARGE => "RequestEntityTooLarge",
            StatusCode::GONE => "Expired",
            _ => code.canonical_reason().unwrap_or_default(),
        };
        Self { code, reason: reason.replace(' ', ""), message: message.to_string(), details: json!({}) }
    }

    pub fn bad_request(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_found(key: &Key) -> Self {
        Self::about(key, StatusCode::NOT_FOUND, "not found")
    }

    pub fn already_exists(key: &Key) -> Self {
        Self { reason: "AlreadyExists".to_owned(), ..Self::about(key, StatusCode::CONFLICT, "already exists") }
    }

    pub fn conflict(key: &Key) -> Self {
        Self::about(
            key,
            StatusCode::CONFLICT,
            "has been modified; apply your changes to the latest version and try again",
        )
    }

    pub fn invalid(key: &Key, error: &FieldError) -> Self {
        let kind = key.kind.as_str();
        let cause = json!({"reason": "FieldValueInvalid", "field": error.field, "message": error.problem});
        Self {
            details: json!({"name": key.name, "group": "tilt.dev", "kind": kind, "causes": [cause]}),
            ..Self::new(StatusCode::UNPROCESSABLE_ENTITY, format!("{kind}.tilt.dev {:?} is invalid: {error}", key.name))
        }
    }

    fn about(key: &Key, code: StatusCode, what: &str) -> Self {
        let plural = key.kind.plural();
        let message = format!("{plural}.tilt.dev {:?} {what}", key.name);
        Self { details: json!({"name": key.name, "group": "tilt.dev", "kind": plural}), ..Self::new(code, message) }
    }

    pub fn status(&self) -> Value {
        json!({
            "apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Failure",
            "code": self.code.as_u16(), "reason": self.reason, "message": self.message, "details": self.details,
        })
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match &error {
            Error::Invalid { key, problem } => Self::invalid(key, problem),
            Error::NotFound(_) => Self::new(StatusCode::NOT_FOUND, error),
            Error::Failed(_) => Self::new(StatusCode::CONFLICT, error),
            _ => Self::new(StatusCode::SERVICE_UNAVAILABLE, error),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.code, Json(self.status())).into_response()
    }
}

//! Kubernetes objects, held as the JSON that the user wrote, so that no field is lost or defaulted.

mod images;
mod json_path;
mod merge;
mod object;
mod selector;

pub use images::{ImageError, Injection, Locator};
pub use json_path::{JsonPath, JsonPathError};
pub use merge::LAST_APPLIED;
pub use object::{Object, parse, to_yaml};
pub use selector::{ObjectSelector, SelectorError};

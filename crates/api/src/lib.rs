//! The object kinds of `tilt.dev/v1alpha1`, and their validation.
//!
//! Field names and JSON shapes are Tilt's, because scripts read them. A [`Project`] is what one load of a Tiltfile
//! asks for: objects, and the [`Resource`]s that group them.

mod kind;
mod kinds;
pub mod names;
mod object;
mod project;
mod shape;
mod time;
mod validation;
mod wire;

pub use kind::*;
pub use kinds::*;
pub use object::{Metadata, Object, OwnerReference};
pub use project::*;
pub use time::{GoDuration, MicroTime, Time};
pub use validation::{FieldError, Validate};

/// The group and version of every kind.
pub const API_VERSION: &str = "tilt.dev/v1alpha1";

/// The release of Tilt whose behaviour Careen implements.
pub const TILT_VERSION: &str = "0.37.6";

use std::io;

use careen_api::{FieldError, Key};

/// Why an engine could not do what was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The engine's thread or runtime could not be made.
    #[error("cannot start the engine: {0}")]
    Start(#[from] io::Error),
    /// An object was refused, and nothing was changed.
    #[error("{key} is invalid: {problem}")]
    Invalid {
        /// The object.
        key: Key,
        /// What is wrong with it.
        problem: FieldError,
    },
    /// There is no such object or resource.
    #[error("{0}")]
    NotFound(String),
    /// What was waited for has failed, or cannot happen.
    #[error("{0}")]
    Failed(String),
    /// The engine was stopped first.
    #[error("the engine has stopped")]
    Stopped,
}

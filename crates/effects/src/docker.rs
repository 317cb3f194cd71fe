//! Docker engines.

/// Connects to Docker engines.
pub trait Connector: Send + Sync {}

//! The traits through which Careen's actors reach the outside world.
//!
//! Each has a real adapter and a simulated one. They are cut at the level of meaning (spawn, watch, apply), and hold
//! no retries or decisions: those belong to the actors, where a simulation sees them.

pub mod clock;
pub mod clusters;
pub mod compose;
pub mod docker;
pub mod files;
pub mod kubernetes;
pub mod offload;
pub mod process;
pub mod sockets;
pub mod threads;
pub mod watch;

use std::sync::Arc;

/// One world for an engine to run in.
#[derive(Clone)]
pub struct Effects {
    /// Wall time and randomness.
    pub clock: Arc<dyn clock::Clock>,
    /// Child processes.
    pub processes: Arc<dyn process::Processes>,
    /// Reading files.
    pub files: Arc<dyn files::Files>,
    /// Learning that files changed.
    pub watcher: Arc<dyn watch::Watcher>,
    /// TCP and HTTP.
    pub sockets: Arc<dyn sockets::Sockets>,
    /// Work that blocks.
    pub threads: Arc<dyn threads::Threads>,
    /// Kubernetes clusters.
    pub kubernetes: Arc<dyn kubernetes::Connector>,
    /// Docker engines.
    pub docker: Arc<dyn docker::Connector>,
}

//! The actors for local processes and file watches.

mod cmd;
mod file_watch;

use careen_runtime::Registry;

/// Adds the controllers of Cmd and FileWatch.
pub fn register(registry: &mut Registry) {
    registry.add::<cmd::CmdController>();
    registry.add::<file_watch::FileWatchController>();
}

use crate::shape::shape;
use crate::{DisableSource, DisableStatus, MicroTime};

shape! {
    /// Files and folders to watch.
    FileWatchSpec { watched_paths: Vec<String>, ignores?: Vec<IgnoreDef>, disable_source?: Option<DisableSource> }

    /// Patterns in the syntax of `.dockerignore`. With none, all of `base_path` is ignored.
    IgnoreDef { base_path: String, patterns?: Vec<String> }

    /// What a watch has seen.
    FileWatchStatus {
        /// Since when no change is missed.
        monitor_start_time: Option<MicroTime>,
        last_event_time: Option<MicroTime>,
        /// The latest events, oldest first.
        file_events?: Vec<FileEvent>,
        error?: String,
        disable_status?: Option<DisableStatus>,
    }

    /// Files that changed together.
    FileEvent { time: MicroTime, seen_files: Vec<String> }
}

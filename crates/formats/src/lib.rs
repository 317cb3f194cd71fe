//! Readers and writers of the formats that Docker and Kubernetes define. Nothing here does I/O.

pub mod dockerfile;
pub mod ignore;
pub mod image;
pub mod kubernetes;
pub mod lines;
pub mod node_log;
pub mod path;
pub mod timestamped;
pub mod yaml;

/// Editors on Windows start files with a byte-order mark, which no format here counts as content.
fn without_bom(text: &str) -> &str {
    text.trim_prefix('\u{feff}')
}

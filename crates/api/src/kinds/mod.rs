//! The spec and the status of each kind.

mod cluster;
mod cmd;
mod compose;
mod control;
mod discovery;
mod file_watch;
mod image;
mod kubernetes;
mod live_update;
mod resource;
mod session;
mod tiltfile;
mod ui;

pub use cluster::*;
pub use cmd::*;
pub use compose::*;
pub use control::*;
pub use discovery::*;
pub use file_watch::*;
pub use image::*;
pub use kubernetes::*;
pub use live_update::*;
pub use resource::*;
pub use session::*;
pub use tiltfile::*;
pub use ui::*;

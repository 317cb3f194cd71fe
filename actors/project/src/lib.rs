//! The actors for the Tiltfile, the session and buttons.

mod session;
mod tiltfile;
mod toggle;

use careen_runtime::Registry;

pub use tiltfile::{Evaluation, IN_TILTFILE, evaluate};

/// Adds the controllers of Tiltfile, Session and ToggleButton.
pub fn register(registry: &mut Registry) {
    registry.add::<tiltfile::TiltfileController>();
    registry.add::<session::SessionController>();
    registry.add::<toggle::ToggleController>();
}

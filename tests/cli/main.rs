//! The real binary, with local resources only.

#[path = "../support/mod.rs"]
mod support;

mod ci;
mod files;
mod processes;
mod reload;

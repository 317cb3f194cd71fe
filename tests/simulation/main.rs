//! The production actors, on paused time, in a seeded world.

#![allow(clippy::unwrap_used)]

mod cmd;
mod determinism;
mod file_watch;
mod scenario;
mod scheduler;
mod session;

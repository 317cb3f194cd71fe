//! Tiltfiles, loaded from real folders.

mod bad_input;
mod compose;
mod config;
mod extensions;
mod folder;
mod host;
mod images;
mod kubernetes;
mod language;
mod local;
mod reference;
mod render;

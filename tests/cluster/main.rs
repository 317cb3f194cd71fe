//! The real binary against a real cluster and Docker engine. Run these with `tests/cluster/run`.

#[path = "../support/mod.rs"]
mod support;

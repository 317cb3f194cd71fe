//! The formats, through their public functions.
#![allow(clippy::unwrap_used)]

mod ignore;
mod images;
mod kubernetes;
mod node_log;
mod timestamped;
mod yaml;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 1000, ..Config::default() }
}

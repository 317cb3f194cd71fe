//! Wall time and randomness. Durations and timers come from tokio, whose clock a simulation pauses.

use jiff::Timestamp;

/// What differs from one run to the next, even when nothing else does.
pub trait Clock: Send + Sync {
    /// The time to show. It can jump, so nothing is decided by it.
    fn now(&self) -> Timestamp;

    /// A fresh random number, to seed jitter and identifiers.
    fn seed(&self) -> u64;
}

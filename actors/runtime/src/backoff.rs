use std::time::Duration;

/// Waits that double from `first` to `longest`, each shortened at random by up to a tenth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backoff {
    /// The wait after one failure.
    pub first: Duration,
    /// The wait that is never exceeded.
    pub longest: Duration,
}

impl Backoff {
    /// Waits from `first` to `longest` milliseconds.
    pub const fn from_millis(first: u64, longest: u64) -> Self {
        Self { first: Duration::from_millis(first), longest: Duration::from_millis(longest) }
    }

    /// The wait after `failures` failures in a row, of which there is at least one.
    pub fn wait(self, failures: u32, seed: u64) -> Duration {
        let doubled = self.first.saturating_mul(2u32.saturating_pow(failures.saturating_sub(1)));
        doubled.min(self.longest).mul_f64(1.0 - fastrand::Rng::with_seed(seed).f64() / 10.0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn waits_grow_within_their_bounds(first in 1..1000u64, more in 0..60_000u64, failures in 1..100u32, seed: u64) {
            let backoff = Backoff::from_millis(first, first + more);
            let wait = backoff.wait(failures, seed);
            prop_assert!(wait >= backoff.first.mul_f64(0.9) && wait <= backoff.longest);
            prop_assert!(backoff.wait(failures + 1, seed) >= wait);
        }
    }
}

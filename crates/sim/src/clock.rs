//! Wall time that keeps in step with tokio's paused clock.

use std::time::Duration;

use careen_effects::clock;
use jiff::{SignedDuration, Timestamp};
use mock_instant::thread_local::{MockClock, SystemTime};
use tokio::time::Instant;

use crate::World;

/// 2030-01-01, since the Unix epoch.
const FIRST_DAY: Duration = Duration::from_secs(1_893_456_000);

pub struct Clock {
    started: Option<Instant>,
    elapsed: Duration,
    /// The wall time at the start, as it reads after the jumps so far.
    origin: Duration,
}

impl Default for Clock {
    fn default() -> Self {
        Self { started: None, elapsed: Duration::ZERO, origin: FIRST_DAY }
    }
}

impl Clock {
    /// Time stands still for the Tiltfile's thread, which has no runtime and works only while the actors wait for it.
    pub fn elapsed(&mut self) -> Duration {
        if tokio::runtime::Handle::try_current().is_ok() {
            self.elapsed = self.started.get_or_insert_with(Instant::now).elapsed();
        }
        self.elapsed
    }
}

impl World {
    /// The simulated time since the world was first used.
    pub fn elapsed(&self) -> Duration {
        self.lock().clock.elapsed()
    }

    /// Sets the wall clock forward or back, as a laptop's is after sleep. Timers are not affected.
    pub fn jump_clock(&self, by: SignedDuration) {
        self.note(format_args!("clock jumps by {by:#}"));
        let origin = &mut self.lock().clock.origin;
        *origin = if by.is_negative() { origin.saturating_sub(by.unsigned_abs()) } else { *origin + by.unsigned_abs() };
    }
}

impl clock::Clock for World {
    fn now(&self) -> Timestamp {
        let clock = &mut self.lock().clock;
        MockClock::set_system_time(clock.origin + clock.elapsed());
        Timestamp::UNIX_EPOCH + SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
    }

    fn seed(&self) -> u64 {
        self.lock().random.u64(..)
    }
}

//! Gives freed memory back to the system.
//!
//! By itself, glibc gives back only the top of a heap. A long run would keep every page that a burst of work ever used.

use std::sync::Arc;
use std::time::Duration;

use careen_engine::Engine;
use tokio::sync::Notify;

/// Until then, more work of the same kind reuses the pages.
const DELAY: Duration = Duration::from_secs(10);

/// Trims the heap a while after each turn of the store, so an idle engine is not woken.
pub async fn keep_trim(engine: &Engine) -> ! {
    let changed = Arc::new(Notify::new());
    let bell = Arc::clone(&changed);
    engine.observe(Box::new(move |_, _| {
        bell.notify_one();
        true
    }));
    loop {
        changed.notified().await;
        tokio::time::sleep(DELAY).await;
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        #[expect(unsafe_code, reason = "the standard library has no such call")]
        // SAFETY: it takes the allocator's locks, and touches only what is free.
        unsafe {
            nix::libc::malloc_trim(0);
        }
    }
}

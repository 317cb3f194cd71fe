//! Signalling a process group, and knowing when it is gone.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use careen_api::StopSignal;
use careen_effects::process::{self, Signal};
use nix::errno::Errno;
use nix::sys::signal::{self as os, killpg};
use nix::unistd::Pid;

use super::watchdog::Ticket;

/// Holds the group's id only until the group is gone, since the system then reuses it.
pub struct Group(Mutex<Option<(Pid, Ticket)>>);

impl Group {
    pub fn new(id: i32, ticket: Ticket) -> Self {
        Self(Mutex::new((id > 0).then(|| (Pid::from_raw(id), ticket))))
    }

    pub fn is_gone(&self) -> bool {
        let mut group = self.lock();
        group.take_if(|(id, _)| killpg(*id, None) == Err(Errno::ESRCH) || !has_living(*id));
        group.is_none()
    }

    /// Takes the group from its owner.
    pub fn adopt(&self) -> Owner {
        Owner(Arc::new(Self(Mutex::new(self.lock().take()))))
    }

    fn lock(&self) -> MutexGuard<'_, Option<(Pid, Ticket)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Kills the group when it is dropped.
pub struct Owner(pub Arc<Group>);

impl Owner {
    /// Holds the group for as long as it lasts.
    pub async fn keep(self) {
        while !self.0.is_gone() {
            tokio::time::sleep(std::time::Duration::from_secs(2)).await;
        }
    }
}

impl process::Group for Owner {
    fn signal(&self, signal: Signal) {
        let signal = match signal {
            Signal::Terminate | Signal::Other(StopSignal::Term) => os::SIGTERM,
            Signal::Kill | Signal::Other(StopSignal::Kill) => os::SIGKILL,
            Signal::Other(StopSignal::Int) => os::SIGINT,
            Signal::Other(StopSignal::Hup) => os::SIGHUP,
            Signal::Other(StopSignal::Quit) => os::SIGQUIT,
            Signal::Other(StopSignal::Usr1) => os::SIGUSR1,
            Signal::Other(StopSignal::Usr2) => os::SIGUSR2,
        };
        // A process that is suspended, as one is after reading the terminal, acts on a signal only once it goes on.
        if let Some((id, _)) = &*self.0.lock()
            && let Err(error) = killpg(*id, signal).and_then(|()| killpg(*id, os::SIGCONT))
        {
            tracing::debug!(%error, ?id, "could not signal a process group");
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        process::Group::signal(self, Signal::Kill);
    }
}

/// Whether any member is more than a zombie. The first process of a container often never reaps those.
#[cfg(target_os = "linux")]
fn has_living(group: Pid) -> bool {
    let Ok(entries) = std::fs::read_dir("/proc") else { return true };
    let pids = entries.flatten().filter_map(|entry| entry.file_name().to_str()?.parse::<i32>().ok());
    let members = pids.filter(|&pid| nix::unistd::getpgid(Some(Pid::from_raw(pid))) == Ok(group));
    let mut stats = members.filter_map(|pid| std::fs::read(format!("/proc/{pid}/stat")).ok());
    stats.any(|stat| {
        // After the name comes the state; the 18th field from there counts threads.
        let stat = String::from_utf8_lossy(&stat);
        let fields: Vec<_> = stat.rsplit(')').next().unwrap_or_default().split_whitespace().take(18).collect();
        matches!(fields[..], [state, .., threads] if state != "Z" || threads != "1")
    })
}

#[cfg(not(target_os = "linux"))]
fn has_living(_: Pid) -> bool {
    true
}

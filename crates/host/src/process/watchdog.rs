//! A small shell that outlives this process, and ends the process groups that it leaves behind.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Reads `TICKET GROUP` to guard a group and `TICKET` to forget it. Its input ends when this process does. A child
/// that was started in the last instant, and not yet announced, is found by the next ticket in its environment.
const SCRIPT: &str = r#"
trap '' HUP INT TERM
next=1
while read -r ticket group; do
    if [ -n "$group" ]; then eval "group_$ticket=$group"; next=$((ticket + 1)); else unset "group_$ticket"; fi
done
sleep 0.05
for file in $(grep -lzxF "CAREEN_TICKET=$$.$next" /proc/[0-9]*/environ); do
    group=${file#/proc/}; eval "group_0${group%/*}=${group%/*}"
done
signal() {
    left=
    for line in $(set); do
        case $line in group_*=*) eval "group=\$${line%%=*}"; kill -s "$1" -- "-$group" && left=yes ;; esac
    done
    [ -n "$left" ]
}
signal TERM && signal CONT || exit 0
for _ in 1 2 3 4 5 6 7 8 9 10; do sleep 0.2; signal 0 || exit 0; done
signal KILL
"#;

#[derive(Default)]
pub struct Watchdog(Mutex<Inner>);

#[derive(Default)]
struct Inner {
    shell: Option<Child>,
    tickets: u64,
}

/// Keeps a group guarded until it is dropped.
pub struct Ticket {
    watchdog: Arc<Watchdog>,
    number: u64,
}

impl Watchdog {
    /// Starts a child, and guards its group.
    pub fn spawn(
        self: &Arc<Self>,
        command: &mut tokio::process::Command,
    ) -> io::Result<(tokio::process::Child, Ticket)> {
        let mut inner = self.lock();
        let number = inner.tickets + 1;
        let shell = match &mut inner.shell {
            Some(shell) => shell,
            none => none.insert(start_shell()?),
        };
        let child = command.env("CAREEN_TICKET", format!("{}.{number}", shell.id())).spawn()?;
        inner.tickets = number;
        inner.tell(&format!("{number} {}\n", child.id().unwrap_or_default()));
        Ok((child, Ticket { watchdog: Arc::clone(self), number }))
    }

    fn lock(&self) -> MutexGuard<'_, Inner> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn start_shell() -> io::Result<Child> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", SCRIPT, "careen-watchdog"]).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    shell.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}

impl Inner {
    fn tell(&mut self, line: &str) {
        if let Some(Err(error)) =
            self.shell.as_mut().and_then(|it| it.stdin.as_mut()).map(|it| it.write_all(line.as_bytes()))
        {
            tracing::warn!(%error, "the watchdog is gone");
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.watchdog.lock().tell(&format!("{}\n", self.number));
    }
}

/// Every ticket is gone by now, so the shell has nothing left to do.
impl Drop for Inner {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.shell.as_mut().map(|shell| shell.kill().and_then(|()| shell.wait())) {
            tracing::debug!(%error, "could not reap the watchdog");
        }
    }
}

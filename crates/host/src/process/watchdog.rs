//! A small shell that outlives this process, and ends the process groups that it leaves behind.

use std::io::{self, Write};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Reads `TICKET GROUP` to guard a group and `TICKET` to forget it. Its input ends when this process does.
const SCRIPT: &str = r#"
trap '' HUP INT TERM
while read -r ticket group; do
    if [ -n "$group" ]; then eval "group_$ticket=$group"; else unset "group_$ticket"; fi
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
    /// Has the child enrol itself before it runs, so that there is no moment at which it could be left behind.
    #[allow(unsafe_code)]
    pub fn guard(self: &Arc<Self>, command: &mut Command) -> io::Result<Ticket> {
        let mut inner = self.lock();
        let shell = match &mut inner.shell {
            Some(shell) => shell,
            none => none.insert(start_shell()?),
        };
        let input = shell.stdin.as_ref().ok_or(io::ErrorKind::BrokenPipe)?.as_raw_fd();
        let is_listening = shell.try_wait()?.is_none();
        inner.tickets += 1;
        let number = inner.tickets;
        let enrol = move || {
            let mut line = io::Cursor::new([0; 48]);
            writeln!(line, "{number} {}", std::process::id())?;
            // SAFETY: the ticket keeps the descriptor open until the child has been started.
            let input = unsafe { BorrowedFd::borrow_raw(input) };
            rustix::io::write(input, &line.get_ref()[..line.position() as usize])?;
            Ok(())
        };
        if is_listening {
            // SAFETY: `enrol` neither allocates nor locks, and its system calls are async-signal-safe.
            unsafe { command.pre_exec(enrol) };
        }
        Ok(Ticket { watchdog: Arc::clone(self), number })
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

impl Drop for Ticket {
    fn drop(&mut self) {
        if let Some(input) = self.watchdog.lock().shell.as_mut().and_then(|shell| shell.stdin.as_mut())
            && let Err(error) = input.write_all(format!("{}\n", self.number).as_bytes())
        {
            tracing::warn!(%error, "the watchdog is gone");
        }
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.shell.as_mut().map(Child::wait) {
            tracing::debug!(%error, "could not reap the watchdog");
        }
    }
}

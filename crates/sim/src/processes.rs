//! Processes, each a task that runs the toy shell.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, OnceLock};

use careen_effects::process::{self, Child, ChildEvent, Command, Exit, Group, Signal};
use futures::StreamExt;
use futures::channel::mpsc;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::World;
use crate::shell::{self, Shell};

#[derive(Default)]
pub struct Processes {
    latest: i32,
    running: BTreeMap<i32, (String, UnboundedSender<Signal>)>,
}

impl World {
    /// The scripts of the processes that run, oldest first.
    pub fn running(&self) -> Vec<String> {
        self.lock().processes.running.values().map(|(script, _)| script.clone()).collect()
    }

    /// Kills the processes whose script contains `text`.
    pub fn crash(&self, text: &str) {
        for (_, signals) in self.lock().processes.running.values().filter(|(script, _)| script.contains(text)) {
            let _ = signals.send(Signal::Kill);
        }
    }
}

impl process::Processes for World {
    fn spawn(&self, command: &Command) -> io::Result<Child> {
        let script = shell::script(&command.argv)?;
        let ((signal, signals), (output, events)) = (unbounded_channel(), mpsc::channel(1));
        let pid = {
            let processes = &mut self.lock().processes;
            processes.latest += 1;
            processes.running.insert(processes.latest, (script.clone(), signal.clone()));
            processes.latest
        };
        self.note(format_args!("start {pid}: {script}"));
        let shell =
            Shell { world: self.clone(), pid, command: command.clone(), output, linger: Arc::new(OnceLock::new()) };
        tokio::spawn(live(shell, script, signals));
        Ok(Child { pid, events: events.boxed(), group: Box::new(Signals { world: self.clone(), pid, signal }) })
    }
}

async fn live(mut shell: Shell, script: String, mut signals: UnboundedReceiver<Signal>) {
    let (world, pid, linger) = (shell.world.clone(), shell.pid, Arc::clone(&shell.linger));
    let signalled = async {
        if signals.recv().await.is_none_or(|signal| signal == Signal::Kill) {
            return Exit::Signal(9);
        }
        let stop = async {
            tokio::time::sleep(linger.get().copied().unwrap_or_default()).await;
            world.delay().await;
        };
        tokio::select! {
            biased;
            () = async { while signals.recv().await.is_some_and(|signal| signal != Signal::Kill) {} } => Exit::Signal(9),
            () = stop => Exit::Signal(15),
        }
    };
    let exit = tokio::select! {
        biased;
        exit = signalled => exit,
        code = shell.run(&script) => Exit::Code(code),
    };
    world.lock().processes.running.remove(&pid);
    world.lock().ports.release(pid);
    world.note(format_args!("end {pid}: {exit}"));
    shell.send(ChildEvent::Exited(exit)).await;
}

struct Signals {
    world: World,
    pid: i32,
    signal: UnboundedSender<Signal>,
}

impl Group for Signals {
    fn signal(&self, signal: Signal) {
        if self.world.lock().processes.running.contains_key(&self.pid) && self.signal.send(signal).is_ok() {
            self.world.note(format_args!("signal {}: {signal:?}", self.pid));
        }
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        self.signal(Signal::Kill);
    }
}

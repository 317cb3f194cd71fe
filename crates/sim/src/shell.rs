//! The toy shell that simulated processes run.
//!
//! A script is commands between `;` or `&&`, and ends at the first that fails. `$NAME` as a word is a variable.
//!
//! | Command | Effect |
//! |---|---|
//! | `echo WORDS`, `echo WORDS > FILE`, `cat FILE`, `seq N` | As in a real shell |
//! | `true`, `false`, `exit N`, `test -f FILE`, `sleep SECONDS` | As in a real shell |
//! | `listen PORT` | Holds the port until the process ends, and answers probes; fails if it is taken |
//! | `linger SECONDS` | From here on, the process takes this long to stop when it is asked to |

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use careen_effects::files::Files;
use careen_effects::process::{ChildEvent, Command};
use futures::SinkExt;
use futures::channel::mpsc::Sender;

use crate::World;

const PROGRAMS: [&str; 9] = ["cat", "echo", "false", "linger", "listen", "seq", "sleep", "test", "true"];

pub(crate) struct Shell {
    pub world: World,
    pub pid: i32,
    pub command: Command,
    pub output: Sender<ChildEvent>,
    pub linger: Arc<OnceLock<Duration>>,
}

/// The script that a command stands for.
pub(crate) fn script(argv: &[String]) -> io::Result<String> {
    match argv {
        [shell, flag, script] if shell == "sh" && flag == "-c" => Ok(script.clone()),
        [program, ..] if PROGRAMS.contains(&program.as_str()) => Ok(argv.join(" ")),
        _ => Err(io::Error::new(io::ErrorKind::NotFound, format!("{:?} is not a program", argv.join(" ")))),
    }
}

impl Shell {
    pub async fn run(&mut self, script: &str) -> i32 {
        for line in script.split("&&").flat_map(|part| part.split(';')) {
            self.world.delay().await;
            let expand = |word: String| match word.strip_prefix('$') {
                Some(name) => self.command.env.get(name).cloned().flatten().unwrap_or_default(),
                None => word,
            };
            let words: Vec<_> = shlex::split(line).unwrap_or_default().into_iter().map(expand).collect();
            match &words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
                ["exit", code] => return code.parse().unwrap_or(2),
                words if self.step(words).await.is_none() => return 1,
                _ => {}
            }
        }
        0
    }

    async fn step(&mut self, words: &[&str]) -> Option<()> {
        let seconds = |text: &str| Duration::try_from_secs_f64(text.parse().ok()?).ok();
        let dir = self.command.dir.clone();
        match *words {
            ["true"] => {}
            ["false"] => return None,
            ["echo", ref text @ .., ">", file] => self.world.write(dir.join(file), text.join(" ") + "\n"),
            ["echo", ref text @ ..] => self.print((text.join(" ") + "\n").as_bytes()).await,
            ["cat", file] => self.print(&self.world.read(&dir.join(file)).ok()?).await,
            ["seq", last] => {
                self.print((1..=last.parse().ok()?).map(|n: u32| format!("{n}\n")).collect::<String>().as_bytes()).await
            }
            ["test", "-f", file] => drop(self.world.read(&dir.join(file)).ok()?),
            ["sleep", time] => tokio::time::sleep(seconds(time)?).await,
            ["linger", time] => self.linger.set(seconds(time)?).ok()?,
            ["listen", port] => self.world.lock().ports.hold(port.parse().ok()?, self.pid).ok()?,
            _ => {
                self.print(format!("sh: {}: not found\n", words.join(" ")).as_bytes()).await;
                return None;
            }
        }
        Some(())
    }

    /// Output arrives in pieces that pay no heed to lines or characters.
    async fn print(&mut self, mut text: &[u8]) {
        while !text.is_empty() {
            let length = self.world.lock().random.usize(1..=text.len().min(4096));
            self.send(ChildEvent::Stdout(text[..length].to_vec().into())).await;
            text = &text[length..];
        }
    }

    pub async fn send(&mut self, event: ChildEvent) {
        let _ = self.output.send(event).await;
    }
}

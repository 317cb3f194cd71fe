//! Child processes, each the leader of a process group.

mod events;
mod group;
mod watchdog;

use std::io::{self, PipeWriter};
use std::process::Stdio;
use std::sync::Arc;

use careen_effects::process::{self, Child, Command};
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe::Receiver;

use self::group::{Group, Owner};
use self::watchdog::Watchdog;

/// Starts programs on this machine. Their process groups end even if this process is killed.
#[derive(Default)]
pub struct Processes {
    watchdog: Arc<Watchdog>,
}

impl process::Processes for Processes {
    fn spawn(&self, command: &Command) -> io::Result<Child> {
        let (program, args) = command.argv.split_first().ok_or_else(|| io::Error::other("the command is empty"))?;
        let mut builder = tokio::process::Command::new(program);
        builder.args(args).process_group(0);
        if !command.dir.as_os_str().is_empty() {
            builder.current_dir(&command.dir).env("PWD", &command.dir);
        }
        for (name, value) in &command.env {
            match value {
                Some(value) => builder.env(name, value),
                None => builder.env_remove(name),
            };
        }
        let (stdout, writer) = pipe()?;
        let (stderr, error_writer) = if command.split_output {
            pipe().map(|(read, write)| (Some(read), write))?
        } else {
            (None, writer.try_clone()?)
        };
        builder.stdout(writer).stderr(error_writer);
        builder.stdin(if command.stdin.is_some() { Stdio::piped() } else { Stdio::null() });

        let ticket = self.watchdog.guard(builder.as_std_mut())?;
        let mut leader = builder.spawn().map_err(|error| explain(error, program, command))?;
        if let Some((mut stdin, input)) = leader.stdin.take().zip(command.stdin.clone()) {
            // A program need not read all of its input.
            tokio::spawn(async move { stdin.write_all(&input).await });
        }
        let pid = leader.id().unwrap_or_default().cast_signed();
        let group = Arc::new(Group::new(pid, ticket));
        let events = events::stream(leader, Arc::clone(&group), stdout, stderr, command.may_leave_others);
        Ok(Child { pid, events, group: Box::new(Owner(group)) })
    }
}

fn pipe() -> io::Result<(Receiver, PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    Ok((Receiver::from_owned_fd(reader.into())?, writer))
}

/// The system gives one error for a missing program and a missing folder.
fn explain(error: io::Error, program: &str, command: &Command) -> io::Error {
    let cause = match error.kind() {
        _ if !command.dir.as_os_str().is_empty() && !command.dir.is_dir() => {
            format!("its folder {} does not exist", command.dir.display())
        }
        io::ErrorKind::NotFound if !program.contains('/') => {
            format!("{program:?} is not on the PATH; is it installed?")
        }
        _ => format!("{program}: {error}"),
    };
    io::Error::new(error.kind(), cause)
}

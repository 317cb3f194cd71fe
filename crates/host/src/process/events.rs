//! A child's output and its end, as one stream.

use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use careen_effects::process::{ChildEvent, Exit};
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use tokio::net::unix::pipe::Receiver;
use tokio::time::{Instant, sleep_until};

use super::group::Group;

/// Nothing signals the end of a group, so one that outlives its leader is looked at, ever less often.
const FIRST_LOOK: Duration = Duration::from_millis(1);
const SLOWEST_LOOK: Duration = Duration::from_millis(200);

pub fn stream(
    leader: tokio::process::Child,
    group: Arc<Group>,
    stdout: Receiver,
    stderr: Option<Receiver>,
    may_leave_others: bool,
) -> BoxStream<'static, ChildEvent> {
    let (stdout, stderr) = (Pipe(Some(stdout)), Pipe(stderr));
    let events = Events {
        leader: Some(leader),
        group,
        stdout,
        stderr,
        may_leave_others,
        look_at: Instant::now(),
        look_after: FIRST_LOOK,
    };
    stream::unfold(events, |mut events| async { Some((events.next().await?, events)) }).boxed()
}

struct Events {
    leader: Option<tokio::process::Child>,
    group: Arc<Group>,
    stdout: Pipe,
    stderr: Pipe,
    may_leave_others: bool,
    look_at: Instant,
    look_after: Duration,
}

impl Events {
    async fn next(&mut self) -> Option<ChildEvent> {
        loop {
            if self.leader.is_none() && Instant::now() >= self.look_at {
                if self.group.is_gone() {
                    return self
                        .stdout
                        .rest()
                        .map(ChildEvent::Stdout)
                        .or_else(|| self.stderr.rest().map(ChildEvent::Stderr));
                }
                if self.may_leave_others && self.stdout.0.is_none() && self.stderr.0.is_none() {
                    tokio::spawn(self.group.adopt().keep());
                    return None;
                }
                self.look_at = Instant::now() + self.look_after;
                self.look_after = SLOWEST_LOOK.min(self.look_after * 2);
            }
            let output = tokio::select! {
                output = self.stdout.read(), if self.stdout.0.is_some() => output.map(ChildEvent::Stdout),
                output = self.stderr.read(), if self.stderr.0.is_some() => output.map(ChildEvent::Stderr),
                exit = wait(&mut self.leader, self.look_at) => match exit {
                    Some(exit) => return Some(ChildEvent::Exited(exit)),
                    None => continue,
                },
            };
            if output.is_some() {
                return output;
            }
            // A pipe closes when its last writer ends.
            (self.look_at, self.look_after) = (Instant::now(), FIRST_LOOK);
        }
    }
}

/// Waits for the leader or, once that has ended, until `look_at`.
async fn wait(leader: &mut Option<tokio::process::Child>, look_at: Instant) -> Option<Exit> {
    let Some(child) = leader else {
        sleep_until(look_at).await;
        return None;
    };
    let status = child.wait().await.ok();
    *leader = None;
    let signal = status.and_then(|status| status.signal()).map(Exit::Signal);
    signal.or(Some(Exit::Code(status.and_then(|status| status.code()).unwrap_or(-1))))
}

/// Empty once it is closed.
struct Pipe(Option<Receiver>);

impl Pipe {
    async fn read(&mut self) -> Option<Bytes> {
        let pipe = self.0.as_ref()?;
        // The buffer is made only once there is something to read, so that a quiet server holds none.
        while pipe.readable().await.is_ok() {
            tokio::task::consume_budget().await;
            let mut buffer = Vec::with_capacity(unread(pipe).max(1));
            match pipe.try_read_buf(&mut buffer) {
                Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {}
                Ok(1..) => return Some(buffer.into()),
                _ => break,
            }
        }
        self.0 = None;
        None
    }

    /// What the group left in the pipe. A daemon that has left the group may write on, and must not fail for it.
    fn rest(&mut self) -> Option<Bytes> {
        let mut pipe = self.0.take()?;
        let mut rest = vec![0; unread(&pipe).max(1)];
        let length = rustix::io::read(&pipe, &mut rest);
        if length != Ok(0) {
            tokio::spawn(async move { tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await });
        }
        rest.truncate(length.unwrap_or(0));
        (!rest.is_empty()).then(|| rest.into())
    }
}

fn unread(pipe: &Receiver) -> usize {
    rustix::io::ioctl_fionread(pipe).unwrap_or(0) as usize
}

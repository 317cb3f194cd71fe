//! The worker that follows one container through its restarts.

use std::time::Duration;

use careen_api::Container;
use careen_effects::clusters::Kubernetes;
use careen_effects::kubernetes::{ApiError, ContainerRef};
use careen_formats::timestamped::Cursor;
use careen_logs::{Level, Span, Writer};
use careen_runtime::{Backoff, Failure, Latest, Worker, WorkerContext};
use jiff::Timestamp;
use tokio::time::timeout;

use super::read::{End, Reader};

/// How long after a stream has ended the pod's status may take to say that its container did.
const STATUS_LAG: Duration = Duration::from_secs(1);

/// One run of a container, as the pod's status has it.
#[derive(Clone, PartialEq)]
pub(crate) struct Run {
    id: String,
    restarts: i32,
    is_running: bool,
}

impl Run {
    /// `None` until the container has first started. While it waits to restart, its last run is the one.
    pub(super) fn of(container: &Container) -> Option<Self> {
        let run = Self {
            id: container.id.clone(),
            restarts: container.restarts,
            is_running: container.state.running.is_some(),
        };
        (!run.id.is_empty()).then_some(run)
    }

    pub(super) fn is_running(&self) -> bool {
        self.is_running
    }

    pub(super) fn has_restarted_by(&self, now: &Container) -> bool {
        now.restarts > self.restarts
    }
}

/// How far the output has been read. One cursor serves all runs, as they follow each other in time.
#[derive(Default)]
pub(super) struct Place {
    pub cursor: Cursor,
    /// The runs before the one with this many restarts have been read to their ends.
    pub read_before: i32,
    /// What that was when lines last came.
    pub last_heard: Option<i32>,
    /// Whether the last stream reached its end. The next may then be of another run.
    pub has_ended: bool,
}

impl Place {
    /// Tells, once, that a whole run may be out of reach by now. While a container waits to restart, a node serves only
    /// its last run.
    fn passes_over_a_run(&mut self, now: &Run) -> bool {
        let oldest_served = now.restarts - i32::from(now.is_running);
        self.last_heard.take_if(|heard| self.read_before.max(*heard + 1) < oldest_served).is_some()
    }
}

#[derive(PartialEq)]
pub(crate) enum Progress {
    Streaming,
    /// This run's output has ended, and is all in the log. The pod's status may not know yet.
    Read(Run),
}

#[derive(PartialEq)]
pub(super) struct Follow {
    pub connection: Kubernetes,
    pub container: ContainerRef,
    pub since: Option<Timestamp>,
    pub prefix: String,
    pub span: Span,
    pub run: Latest<Option<Run>>,
    pub place: Latest<Place>,
}

impl Worker for Follow {
    type Report = Progress;
    type Memory = Option<Writer>;

    fn backoff(&self) -> Option<Backoff> {
        Some(Backoff::from_millis(200, 5000))
    }

    async fn run(&self, writer: &mut Option<Writer>, cx: &WorkerContext<Progress>) -> Result<(), Failure> {
        let writer = writer.get_or_insert_with(|| cx.env.logs.writer(self.span.clone()).prefixed(&self.prefix));
        loop {
            let run = self.run.until(Option::clone).await;
            let seen = Some(run.clone());
            if self.place.update(|place| place.passes_over_a_run(&run)) {
                self.mark_gap(cx);
            }
            if self.place.update(|place| place.read_before) < run.restarts {
                self.read_ended(None, writer, cx).await?;
            }
            self.place.update(|place| place.read_before = run.restarts);
            if run.is_running && (Reader { follow: self, run: Some(&run), writer, cx }).read().await? == End::Reached {
                self.place.update(|place| place.cursor.take_complaint()).map_or(Ok(()), Err)?;
                self.place.update(|place| place.has_ended = true);
                cx.report(Progress::Read(run));
                timeout(STATUS_LAG, self.run.other_than(&seen)).await.ok();
                continue;
            }
            if !run.is_running && self.read_ended(Some(&run), writer, cx).await? {
                self.place.update(|place| place.read_before += 1);
                cx.report(Progress::Read(run));
            }
            self.run.other_than(&seen).await;
        }
    }
}

impl Follow {
    /// A node keeps only a few files of a log, and only for a container's last two runs.
    pub fn mark_gap(&self, cx: &WorkerContext<Progress>) {
        let text = format!("Lines of {} may be missing here: its node serves only newer ones", self.container.pod);
        cx.env.logs.message(&self.span, Level::Warn, &text);
    }

    /// Reads a run that has ended, if the node still has it and the user may. Its last line is whole even without a newline.
    async fn read_ended(
        &self,
        run: Option<&Run>,
        writer: &mut Writer,
        cx: &WorkerContext<Progress>,
    ) -> Result<bool, ApiError> {
        let is_read = match (Reader { follow: self, run, writer, cx }).read().await {
            Err(error) if matches!(error.code, Some(400 | 404)) => true,
            Err(error) if error.is_refusal() => {
                let text = format!("Cannot read the logs of {}: {error}", self.container.pod);
                cx.env.logs.message(&self.span, Level::Warn, &text);
                true
            }
            other => other? == End::Reached,
        };
        let mut text = Vec::new();
        self.place.update(|place| {
            place.cursor.finish(&mut text);
            place.cursor.take_complaint();
            place.has_ended = true;
        });
        writer.write(&text);
        Ok(is_read)
    }
}

//! Reading one run of a container, from wherever the last stream of it broke off.

use std::mem::{replace, take};
use std::time::Duration;

use careen_api::Container;
use careen_effects::kubernetes::{ApiError, ContainerRef, LogRequest, ObjectRef};
use careen_logs::Writer;
use careen_runtime::WorkerContext;
use futures::TryStreamExt;
use jiff::Timestamp;
use tokio::time::{sleep, timeout};

use super::follow::{Follow, Progress, Run};

/// How long a node may take to answer, and how long after that its silence shows that the stream works.
const OPENING: Duration = Duration::from_secs(5);
const QUIET: Duration = Duration::from_millis(1200);

/// A run that is younger than this has hardly had time to fill a file. Not asking after those spares a shared cluster a
/// request to a node for each container, which most of its users may not make.
const FRESH: Duration = Duration::from_secs(3);

/// A node's rotated files hold up its newer lines for this many tries, each of which may be silent for this long.
const MOST_TRIES: u8 = 3;
const FETCHING: Duration = Duration::from_secs(10);
const BETWEEN_TRIES: Duration = Duration::from_millis(400);

/// Reads one run, or with `None` the one before the pod's current one.
pub(super) struct Reader<'a> {
    pub follow: &'a Follow,
    pub run: Option<&'a Run>,
    pub writer: &'a mut Writer,
    pub cx: &'a WorkerContext<Progress>,
}

/// Why a stream was left.
#[derive(PartialEq)]
pub(super) enum End {
    /// The server ended it.
    Reached,
    /// It may be of a later run, so nothing was read.
    Superseded,
    /// Older lines were found, and it may repeat them.
    Overtaken,
}

/// What may lie between the lines that have been read and a new stream. A node serves only the newest file of a log.
#[derive(Clone, Copy, PartialEq)]
enum Gap {
    None,
    /// There may be older files, or not.
    Possible,
    /// Unless something repeats the last lines read, some are missing.
    Likely,
}

impl Reader<'_> {
    pub async fn read(&mut self) -> Result<End, ApiError> {
        loop {
            match self.stream().await? {
                End::Overtaken => {}
                end => return Ok(end),
            }
        }
    }

    async fn stream(&mut self) -> Result<End, ApiError> {
        let Follow { connection, place, .. } = self.follow;
        let mut chunks = connection.client.logs(&self.resume());
        let (mut is_reported, mut unconfirmed, mut patience) = (false, self.run, OPENING);
        let (has_ended, is_known) =
            place.update(|place| (take(&mut place.has_ended), place.last_heard == Some(place.read_before)));
        let mut gap = if is_known && !has_ended { Gap::Likely } else { Gap::Possible };
        loop {
            let next =
                if is_reported { Ok(chunks.try_next().await) } else { timeout(patience, chunks.try_next()).await };
            patience = QUIET;
            if matches!(&next, Ok(Ok(Some(chunk))) if chunk.is_empty()) {
                continue;
            }
            let (is_quiet, chunk) = (next.is_err(), next.unwrap_or(Ok(Some(Default::default())))?);
            if let Some(run) = unconfirmed {
                match self.status().await? {
                    Some(now) if run.has_restarted_by(&now) => return Ok(End::Superseded),
                    Some(now) if !is_known && !connection.client.context().is_local && self.is_fresh(&now) => {
                        gap = Gap::None
                    }
                    _ => {}
                }
                unconfirmed = is_quiet.then_some(run);
            }
            // Silence from a run that has ended shows only that the node is stuck.
            let is_idle = is_quiet && self.is_running();
            if gap != Gap::None && self.bridge(&mut gap, chunk.as_deref(), is_idle).await? {
                return Ok(End::Overtaken);
            }
            let Some(chunk) = chunk else { return Ok(End::Reached) };
            let text = self.take_in(&chunk);
            if (!text.is_empty() || is_idle) && !replace(&mut is_reported, true) {
                self.cx.report(Progress::Streaming);
            }
            self.writer.write(&text);
            self.writer.ready().await;
        }
    }

    /// Looks at a stream's next chunk, or its end. If that does not go on from the last lines read, this reads the
    /// rotated files, and tells whether they had news.
    async fn bridge(&mut self, gap: &mut Gap, chunk: Option<&[u8]>, is_idle: bool) -> Result<bool, ApiError> {
        let place = &self.follow.place;
        let (before, mut text) = (place.update(|place| place.cursor.clone()), Vec::new());
        let mut trial = before.clone();
        trial.feed(chunk.unwrap_or_default(), &mut text);
        if trial.overlaps() {
            *gap = Gap::None;
        } else if !text.is_empty() || chunk.is_none() || is_idle {
            if self.read_rotated(gap).await? {
                return Ok(true);
            }
            place.update(|place| place.cursor = before);
            // After a complaint, a container that runs is asked again.
            let is_last = chunk.is_none() && (!self.is_running() || trial.take_complaint().is_none());
            if !text.is_empty() || is_last {
                self.mark(replace(gap, Gap::None));
            }
        }
        Ok(false)
    }

    /// Tells whether there was anything new. A node that will not serve its files leaves the gap as it is.
    async fn read_rotated(&mut self, gap: &mut Gap) -> Result<bool, ApiError> {
        let Follow { connection, place, .. } = self.follow;
        let (mut chunks, mut tries, mut has_news) = (connection.client.rotated_logs(&self.resume()), 1, false);
        let unless_joined = |gap| if place.update(|place| place.cursor.overlaps()) { Gap::Possible } else { gap };
        loop {
            let next = timeout(FETCHING, chunks.try_next()).await;
            let text = match next.unwrap_or_else(|_| Err(ApiError::unanswered("the node does not serve its files"))) {
                Ok(Some(chunk)) => self.take_in(&chunk),
                Ok(None) => break,
                Err(error) if error.is_refusal() || tries == MOST_TRIES => return Ok(has_news),
                Err(_) => {
                    sleep(BETWEEN_TRIES).await;
                    // The newer lines are kept, since their pod may go. Only a broken link starts it all anew.
                    self.status().await?;
                    (chunks, tries) = (connection.client.rotated_logs(&self.resume()), tries + 1);
                    continue;
                }
            };
            if !text.is_empty() && !replace(&mut has_news, true) {
                self.mark(unless_joined(*gap));
            }
            self.writer.write(&text);
            self.writer.ready().await;
        }
        // A file may end in the middle of a line.
        let mut rest = Vec::new();
        place.update(|place| place.cursor.finish(&mut rest));
        self.writer.write(&rest);
        *gap = unless_joined(*gap);
        Ok(has_news || !rest.is_empty())
    }

    fn is_running(&self) -> bool {
        self.run.is_some_and(Run::is_running)
    }

    fn mark(&self, gap: Gap) {
        if gap == Gap::Likely {
            self.follow.mark_gap(self.cx);
        }
    }

    /// What is new in a chunk.
    fn take_in(&self, chunk: &[u8]) -> Vec<u8> {
        let mut text = Vec::new();
        self.follow.place.update(|place| {
            place.cursor.feed(chunk, &mut text);
            if !text.is_empty() {
                place.last_heard = Some(place.read_before);
            }
        });
        text
    }

    fn resume(&self) -> LogRequest {
        let since = self.follow.place.update(|place| place.cursor.resume()).max(self.start());
        LogRequest { container: self.follow.container.clone(), since, previous: self.run.is_none() }
    }

    /// From when on lines are wanted, by the cluster's clock.
    fn start(&self) -> Option<Timestamp> {
        self.follow.since?.checked_add(self.follow.connection.skew).ok()
    }

    fn is_fresh(&self, Container { state, .. }: &Container) -> bool {
        let started =
            state.running.as_ref().map(|it| it.started_at).or(state.terminated.as_ref().map(|it| it.started_at));
        let now = self.cx.env.steady_time().checked_add(self.follow.connection.skew).ok();
        let from = started.map(|time| time.0).max(self.start());
        from.zip(now).is_some_and(|(from, now)| from + FRESH > now)
    }

    /// The container as it is now. The watch may be behind, and a request for one run then gets the next.
    async fn status(&self) -> Result<Option<Container>, ApiError> {
        let ContainerRef { namespace, pod, name } = &self.follow.container;
        let pod = self.follow.connection.client.get(&ObjectRef::new("v1", "Pod", namespace, pod)).await;
        let pod = pod.or_else(|error| if error.is_refusal() { Ok(None) } else { Err(error) })?;
        let (init, main) = pod.as_ref().map_or_default(crate::discovery::containers);
        Ok(init.into_iter().chain(main).find(|container| container.name == *name))
    }
}

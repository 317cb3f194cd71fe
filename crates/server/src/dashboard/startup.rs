//! When each resource first ran and first was ready, which its status soon forgets.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use careen_engine::api::{AnyObject, ConditionStatus, MicroTime, UIResource, UIResourceSpec};
use careen_engine::{Change, Engine};
use futures::{StreamExt, stream};
use serde::Serialize;

/// A status holds its last updates, so looking this seldom is enough, and costs the engine next to nothing.
const PACE: Duration = Duration::from_millis(500);

#[derive(Clone, Default, Serialize)]
pub struct Startup {
    started: Option<MicroTime>,
    finished: Option<MicroTime>,
    failed: bool,
    ready: Option<MicroTime>,
}

#[derive(Clone, Default)]
pub struct Startups(Arc<Mutex<BTreeMap<String, Startup>>>);

impl Startups {
    /// Takes note of every resource until the engine stops, whether or not a page is open.
    pub async fn record(self, engine: Engine) -> Option<()> {
        let watch = engine.watch::<UIResourceSpec>().await.ok()?;
        let changes = stream::unfold(watch, |mut watch| async move { Some((watch.next().await?, watch)) });
        let mut rounds = changes.boxed().ready_chunks(super::state::LARGEST_BATCH);
        loop {
            for change in rounds.next().await? {
                if let Change::Added(AnyObject::UIResource(it)) | Change::Modified(AnyObject::UIResource(it)) = change {
                    self.note(&it);
                }
            }
            tokio::time::sleep(PACE).await;
        }
    }

    /// What is known of a resource's start, with what its status adds to that.
    pub fn note(&self, resource: &UIResource) -> Startup {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (known, status) = (all.entry(resource.name().to_owned()).or_default(), &resource.status);
        if known.finished.is_none() {
            let oldest = status.build_history.last();
            known.started = oldest.map(|it| it.start_time).or(status.current_build.as_ref().map(|it| it.start_time));
            known.finished = oldest.map(|it| it.finish_time);
            known.failed = oldest.is_some_and(|it| !it.error.is_empty());
        }
        let ready = status.conditions.iter().find(|it| it.r#type == "Ready" && it.status == ConditionStatus::True);
        known.ready = known.ready.or(ready.map(|it| it.last_transition_time));
        known.clone()
    }
}

//! The state's socket: all that a page shows but the log, and then only what changes.

use std::time::Duration;

use axum::extract::ws::WebSocket;
use careen_engine::api::{AnyObject, KindName, names};
use careen_engine::logs::Hub;
use careen_engine::{Change, Engine};
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::Startups;
use crate::snapshot::{LISTS, dependencies, scrubbed};

pub const LARGEST_BATCH: usize = 4096;

/// The least time between messages. Changes merge meanwhile.
const PACE: Duration = Duration::from_millis(15);

/// The first message, in which `objects` are all that there are.
pub fn greeting(objects: Vec<Value>, dependencies: &Value, saved_at: Option<&Value>) -> Value {
    json!({"version": env!("CARGO_PKG_VERSION"), "savedAt": saved_at, "changed": objects, "dependencies": dependencies})
}

/// An object as a page gets it. The buttons that every resource has are left out, since the page has its own.
pub fn shown(object: &AnyObject, logs: &Hub, startups: &Startups) -> Option<Value> {
    let button_type = object.metadata().annotations.get(names::annotation::BUTTON_TYPE);
    if button_type.is_some_and(|it| it == "StopBuild" || it == "DisableToggle") {
        return None;
    }
    let mut json = scrubbed(object, logs);
    if let AnyObject::UIResource(resource) = object {
        json["startup"] = json!(startups.note(resource));
    }
    Some(json)
}

pub async fn follow(socket: &mut WebSocket, engine: Engine, startups: Startups) -> Option<()> {
    let show = |object: &AnyObject| shown(object, engine.logs(), &startups);
    let (mut objects, mut changes) = (Vec::new(), stream::SelectAll::new());
    for kind in LISTS.map(|(_, kind)| kind).into_iter().chain([KindName::UISession]) {
        let (all, revision) = engine.list_any(kind).await.ok()?;
        objects.extend(all.iter().filter_map(show));
        let watch = engine.watch_any(kind, Some(revision)).await.ok()?;
        changes.push(stream::unfold(watch, |mut watch| async move { Some((watch.next().await?, watch)) }).boxed());
    }
    let mut rounds = changes.ready_chunks(LARGEST_BATCH);
    let mut message = greeting(objects, &dependencies(&engine).await.ok()?, None);
    loop {
        socket.send(message.to_string().into()).await.ok()?;
        tokio::time::sleep(PACE).await;
        let round = loop {
            tokio::select! {
                received = socket.recv() => drop(received?.ok()?),
                round = rounds.next() => break round?,
            }
        };
        let (mut changed, mut has_reloaded) = (Vec::new(), false);
        for change in &round {
            let (Change::Added(object) | Change::Modified(object) | Change::Deleted(object)) = change;
            has_reloaded |= object.metadata().name == names::TILTFILE || matches!(change, Change::Added(_));
            changed.extend(show(object).map(|mut json| {
                json["deleted"] = matches!(change, Change::Deleted(_)).into();
                json
            }));
        }
        message = json!({"changed": changed});
        if has_reloaded {
            message["dependencies"] = dependencies(&engine).await.ok()?;
        }
    }
}

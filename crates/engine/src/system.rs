//! The actor system of one engine.

use std::rc::Rc;
use std::sync::Arc;
use std::thread::JoinHandle;

use careen_runtime::{Environment, Registry, StoreHandle};
use futures::StreamExt;
use futures::channel::{mpsc, oneshot};
use futures::future::LocalBoxFuture;
use tokio::runtime::Runtime;

use crate::{Builder, Engine, Error};

/// Work that needs the actors' thread but belongs to no object. It is dropped when the engine stops.
pub type Job = Box<dyn FnOnce(Rc<Environment>) -> LocalBoxFuture<'static, ()> + Send>;

/// Stops an engine's thread, and waits for it, when it is dropped.
pub struct Thread {
    keep_running: Option<oneshot::Sender<()>>,
    handle: Option<JoinHandle<()>>,
}

impl Drop for Thread {
    fn drop(&mut self) {
        self.keep_running = None;
        drop(self.handle.take().map(JoinHandle::join));
    }
}

pub fn spawn(builder: Builder) -> Result<Engine, Error> {
    let (keep_running, dropped) = oneshot::channel();
    let (send, started) = std::sync::mpsc::channel();
    let serve = move || {
        let body = async |engine| {
            drop(send.send(Ok(engine)));
            let _ = dropped.await;
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        if let Err(error) = runtime.map_err(Error::from).and_then(|runtime| run(builder, runtime, body)) {
            drop(send.send(Err(error)));
        }
    };
    let handle = std::thread::Builder::new().name("careen-engine".to_owned()).spawn(serve)?;
    let thread = Thread { keep_running: Some(keep_running), handle: Some(handle) };
    let engine: Engine = started.recv().map_err(|_| Error::Stopped)??;
    Ok(Engine { _thread: Some(Arc::new(thread)), ..engine })
}

pub fn run<T>(builder: Builder, runtime: Runtime, body: impl AsyncFnOnce(Engine) -> T) -> Result<T, Error> {
    let runtime = std::cell::Cell::new(Some(runtime));
    let system = actix::System::with_tokio_rt(|| runtime.take().expect("actix asks for one runtime"));
    system.block_on(async {
        let (env, actions) = builder.finish()?;
        let (env, (jobs, queued)) = (Rc::new(env), mpsc::unbounded::<Job>());
        let store = StoreHandle::start(Rc::clone(&env), registry());
        actions.into_iter().for_each(|action| store.dispatch(action));
        let engine = Engine { store, logs: env.logs.clone(), jobs, _thread: None };
        let serve = async {
            tokio::select! {
                biased;
                () = engine.stopping() => {}
                () = queued.for_each_concurrent(None, |job| job(Rc::clone(&env))) => {}
            }
            engine.stopped().await;
        };
        let main = async {
            let result = body(engine.clone()).await;
            engine.stop();
            result
        };
        Ok(futures::future::join(main, serve).await.0)
    })
}

fn registry() -> Registry {
    let mut registry = Registry::default();
    careen_cluster::register(&mut registry);
    careen_container::register(&mut registry);
    careen_local::register(&mut registry);
    careen_project::register(&mut registry);
    registry
}

//! The actor that owns the state.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use actix::{Actor, Addr, AsyncContext, Handler, Message};
use careen_api::Key;
use careen_state::{Action, Moment, State, Turn};
use tokio::time::Instant;

use crate::object::Waker;
use crate::{Environment, Registry};

/// Is shown the state at once and after each turn, until it returns `false`. It runs on the actors' thread, so it must
/// be quick.
pub type Observer = Box<dyn FnMut(&State, &Turn) -> bool + Send>;

/// Derives actions from the state, and says what to do once they are reduced.
pub type Transaction = Box<dyn FnOnce(&State) -> (Vec<Action>, Box<dyn FnOnce(&State)>) + Send>;

/// Reaches the store from any thread. Once the engine has ended, what is sent is dropped.
#[derive(Clone, PartialEq)]
pub struct StoreHandle(Addr<Store>);

impl StoreHandle {
    /// Starts a store in the current actix system.
    pub fn start(env: Rc<Environment>, registry: Registry) -> Self {
        let state = State::new(registry.kinds(), env.settings.dir.clone(), env.effects.clock.seed());
        Self(Store::create(|context| Store {
            link: Link {
                store: Self(context.address()),
                state: Rc::new(RefCell::new(state)),
                readers: Rc::default(),
                env,
                epoch: Instant::now(),
            },
            registry,
            actors: BTreeMap::new(),
            observers: Vec::new(),
        }))
    }

    /// Queues an action. Actions and observers from one thread are taken in order.
    pub fn dispatch(&self, action: Action) {
        self.0.do_send(Request::Dispatch(action));
    }

    /// Queues a transaction. Nothing else happens during it.
    pub fn transact(&self, transaction: Transaction) {
        self.0.do_send(Request::Transact(transaction));
    }

    /// Adds an observer.
    pub fn observe(&self, observer: Observer) {
        self.0.do_send(Request::Observe(observer));
    }

    /// Has the state outlive the store, and never be freed.
    pub fn leak(&self) {
        self.0.do_send(Request::Leak);
    }
}

/// An object actor's side of the store. Only the store writes to `state`.
#[derive(Clone)]
pub(crate) struct Link {
    pub store: StoreHandle,
    pub state: Rc<RefCell<State>>,
    /// For each object, the actors that read it in their last reconcile.
    pub readers: Rc<RefCell<BTreeMap<Key, BTreeSet<Key>>>>,
    pub env: Rc<Environment>,
    /// What [`Moment::elapsed`] counts from.
    pub epoch: Instant,
}

struct Store {
    link: Link,
    registry: Registry,
    actors: BTreeMap<Key, Waker>,
    observers: Vec<Observer>,
}

enum Request {
    Dispatch(Action),
    Transact(Transaction),
    Observe(Observer),
    Leak,
}

impl Message for Request {
    type Result = ();
}

impl Actor for Store {
    type Context = actix::Context<Self>;
}

impl Handler<Request> for Store {
    type Result = ();

    fn handle(&mut self, request: Request, _: &mut Self::Context) {
        match request {
            Request::Dispatch(action) => self.turn(action),
            Request::Transact(transaction) => {
                let (actions, then) = transaction(&self.link.state.borrow());
                actions.into_iter().for_each(|action| self.turn(action));
                then(&self.link.state.borrow());
            }
            Request::Observe(mut observer) => {
                if observer(&self.link.state.borrow(), &Turn::default()) {
                    self.observers.push(observer);
                }
            }
            Request::Leak => std::mem::forget(Rc::clone(&self.link.state)),
        }
    }
}

impl Store {
    fn turn(&mut self, action: Action) {
        tracing::trace!(action = action.name(), "reducing");
        if let Action::Released(key) = &action {
            self.actors.remove(key);
        }
        let Link { state, env, readers, epoch, .. } = &self.link;
        let now = Moment { wall: env.effects.clock.now(), elapsed: epoch.elapsed() };
        let turn = state.borrow_mut().reduce(now, action);

        for message in &turn.log {
            env.logs.message(&message.span, message.level, &message.text);
        }
        for key in &turn.wake {
            if let Some(actor) = self.actors.get(key) {
                actor.wake();
            } else if let Some(actor) = self.registry.spawn(key, &self.link) {
                self.actors.insert(key.clone(), actor);
            }
        }
        let readers = readers.borrow();
        let woken = turn.changed.iter().filter_map(|key| readers.get(key)).flatten();
        woken.filter_map(|reader| self.actors.get(reader)).for_each(Waker::wake);
        let state = state.borrow();
        self.observers.retain_mut(|observer| observer(&state, &turn));
    }
}

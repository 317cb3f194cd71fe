//! The workers of one object.

use std::any::Any;
use std::collections::BTreeMap;
use std::rc::Rc;

use actix::Addr;

use crate::supervisor::{Supervisor, Urgency};

/// Numbers each worker that an object starts, so that a late word from an earlier one is known for what it is.
pub(crate) type Attempt = u64;

/// Starts a worker under a number.
pub(crate) type Start = Box<dyn FnOnce(Attempt) -> Addr<Supervisor>>;

#[derive(Default)]
pub(crate) struct Workers {
    slots: BTreeMap<String, Slot>,
    attempts: Attempt,
}

#[derive(Default)]
struct Slot {
    /// The worker that the controller asks for, which may be waiting, running or done.
    wanted: Option<Rc<dyn Any>>,
    /// Set until the wanted worker has started.
    start: Option<Start>,
    running: Option<Running>,
    declared: bool,
}

struct Running {
    attempt: Attempt,
    supervisor: Addr<Supervisor>,
    urgency: Urgency,
}

impl Running {
    fn hurry(&mut self, urgency: Urgency) {
        if self.urgency < urgency {
            self.urgency = urgency;
            self.supervisor.do_send(urgency);
        }
    }
}

impl Workers {
    /// Asks for `worker` under `key`, until the next [`settle`](Self::settle) at least.
    pub fn declare<W: PartialEq + 'static>(&mut self, key: &str, worker: W, starter: impl FnOnce(Rc<W>) -> Start) {
        let slot = self.slots.entry(key.to_owned()).or_default();
        slot.declared = true;
        if slot.wanted.as_ref().and_then(|wanted| wanted.downcast_ref()) != Some(&worker) {
            let worker = Rc::new(worker);
            slot.wanted = Some(worker.clone());
            slot.start = Some(starter(worker));
            slot.running.iter_mut().for_each(|running| running.hurry(Urgency::Stop));
        }
    }

    /// Stops the workers that were not declared since the last call, and starts those whose place is free.
    pub fn settle(&mut self, stop_with: Urgency) {
        self.slots.retain(|_, slot| {
            if !std::mem::take(&mut slot.declared) {
                (slot.wanted, slot.start) = (None, None);
                slot.running.iter_mut().for_each(|running| running.hurry(stop_with));
            }
            if let Some(start) = slot.start.take_if(|_| slot.running.is_none()) {
                self.attempts += 1;
                slot.running =
                    Some(Running { attempt: self.attempts, supervisor: start(self.attempts), urgency: Urgency::Run });
            }
            slot.wanted.is_some() || slot.running.is_some()
        });
    }

    /// Forgets what was declared since the last [`settle`](Self::settle).
    pub fn retract(&mut self) {
        self.slots.values_mut().for_each(|slot| slot.declared = false);
    }

    /// Notes that a worker is gone.
    pub fn ended(&mut self, attempt: Attempt) {
        for slot in self.slots.values_mut() {
            slot.running.take_if(|running| running.attempt == attempt);
        }
    }

    /// Whether that worker is running and still wanted.
    pub fn is_current(&self, attempt: Attempt) -> bool {
        self.running().any(|running| running.attempt == attempt && running.urgency == Urgency::Run)
    }

    pub fn is_busy(&self, key: &str) -> bool {
        self.slots.get(key).is_some_and(|slot| slot.running.is_some())
    }

    pub fn any_stopping(&self) -> bool {
        self.running().any(|running| running.urgency != Urgency::Run)
    }

    pub fn is_idle(&self) -> bool {
        self.running().next().is_none()
    }

    fn running(&self) -> impl Iterator<Item = &Running> {
        self.slots.values().filter_map(|slot| slot.running.as_ref())
    }
}

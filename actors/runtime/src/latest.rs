use std::cell::RefCell;
use std::rc::Rc;

use tokio::sync::Notify;

/// A value that can be awaited. It lets a controller steer a worker without restarting it: clones share the value,
/// and are equal to each other whatever it is.
#[derive(Debug, Default)]
pub struct Latest<T>(Rc<(RefCell<T>, Notify)>);

impl<T> Latest<T> {
    /// Holds `value`.
    pub fn new(value: T) -> Self {
        Self(Rc::new((RefCell::new(value), Notify::new())))
    }

    /// Waits until `pick` finds something in the value. Cancelling this loses nothing.
    pub async fn until<U>(&self, mut pick: impl FnMut(&T) -> Option<U>) -> U {
        loop {
            let changed = self.0.1.notified();
            if let Some(found) = pick(&self.0.0.borrow()) {
                return found;
            }
            changed.await;
        }
    }

    /// Changes the value in place, and wakes all who wait.
    pub fn update<U>(&self, change: impl FnOnce(&mut T) -> U) -> U {
        let result = change(&mut self.0.0.borrow_mut());
        self.0.1.notify_waiters();
        result
    }
}

impl<T: Clone + PartialEq> Latest<T> {
    /// The value now.
    pub fn get(&self) -> T {
        self.0.0.borrow().clone()
    }

    /// Replaces the value, and wakes all who wait if it differs.
    pub fn set(&self, value: T) {
        if *self.0.0.borrow() != value {
            self.update(|current| *current = value);
        }
    }

    /// Waits until the value differs from `seen`.
    pub async fn other_than(&self, seen: &T) -> T {
        self.until(|value| (value != seen).then(|| value.clone())).await
    }
}

impl<T> Clone for Latest<T> {
    fn clone(&self) -> Self {
        Self(Rc::clone(&self.0))
    }
}

impl<T> PartialEq for Latest<T> {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

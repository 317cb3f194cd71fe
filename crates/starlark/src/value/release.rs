//! Frees values of any depth in bounded stack.

use std::any::Any;
use std::cell::{Cell, RefCell};

const MAX_DEPTH: usize = 64;

thread_local! {
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    static POSTPONED: RefCell<Vec<Box<dyn Any>>> = const { RefCell::new(Vec::new()) };
}

/// Drops the contents of a container. Those that lie too deep wait for the outermost call.
pub(crate) fn release<T: 'static>(contents: T) {
    let depth = DEPTH.get();
    if depth == MAX_DEPTH {
        return POSTPONED.with_borrow_mut(|postponed| postponed.push(Box::new(contents)));
    }
    DEPTH.set(depth + 1);
    drop(contents);
    while depth == 0 && POSTPONED.with_borrow_mut(Vec::pop).is_some() {}
    DEPTH.set(depth);
}

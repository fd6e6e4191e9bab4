//! Work is queued on devices, and the outermost program call of a thread waits for it.

use super::{Device, Shared};
use crate::error::{Error, Result};
use crate::report::{self, Cause, Origin};
use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::sync::{Arc, Weak};
use std::time::Instant;

thread_local! {
    static IS_IN_CALL: Cell<bool> = const { Cell::new(false) };
    static USED: RefCell<Vec<Used>> = const { RefCell::new(Vec::new()) };
}

/// A device that may have work of this thread's call queued.
struct Used {
    device: Weak<Shared>,
    /// The latest graph that was queued on it.
    origin: Option<Arc<Origin>>,
}

/// While it lives, this thread is in a call of a program. Dropping the outermost waits too, as after `?` or a panic.
pub struct ProgramCall {
    is_outermost: bool,
    on_this_thread: PhantomData<*const ()>,
}

impl ProgramCall {
    /// Begins a call.
    #[inline]
    pub fn enter() -> ProgramCall {
        ProgramCall { is_outermost: !IS_IN_CALL.replace(true), on_this_thread: PhantomData }
    }

    /// What the call returns: its `outcome`, unless that is a success and the work that it waits for fails.
    #[inline]
    pub fn leave<T, E: From<Error>>(&self, outcome: Result<T, E>) -> Result<T, E> {
        if self.is_outermost && outcome.is_ok() {
            wait()?;
        }
        outcome
    }
}

impl Drop for ProgramCall {
    #[inline]
    fn drop(&mut self) {
        if self.is_outermost {
            abandon();
        }
    }
}

/// Stands in a branch that is never taken, so that a body which cannot end does not make the code after it dead.
pub fn never<T>() -> T {
    unreachable!("the branch is never taken")
}

pub(super) fn is_in_call() -> bool {
    IS_IN_CALL.get()
}

/// Has the outermost call wait for `device`, on which the graph from `origin` is about to be queued.
pub(crate) fn uses(device: &Device, origin: Option<&Arc<Origin>>) {
    if device.engine().queues() {
        USED.with_borrow_mut(|all| {
            let is_same = |used: &&mut Used| used.device.as_ptr() == Arc::as_ptr(&device.shared);
            match all.iter_mut().find(is_same) {
                Some(used) => used.origin = origin.cloned().or(used.origin.take()),
                None => all.push(Used { device: Arc::downgrade(&device.shared), origin: origin.cloned() }),
            }
        });
    }
}

fn abandon() {
    IS_IN_CALL.set(false);
    // The call already has an error to give, or a panic.
    if let Err(error) = wait() {
        tracing::error!(%error, "queued work failed");
    }
}

fn wait() -> Result<()> {
    let mut outcome = Ok(());
    while let Some(Used { device, origin }) = USED.with_borrow_mut(Vec::pop) {
        // A device that was dropped has waited by itself.
        let Some(device) = device.upgrade() else { continue };
        let (start, executor) = (Instant::now(), &device.executor);
        let finished = report::blaming((None, None, Cause::Return), || executor.engine.finish());
        outcome = outcome.and(finished.map_err(|failure| match &origin {
            Some(origin) => executor.error_in(&origin.program, failure.late()),
            None => executor.error("a grid could not be copied", failure.late()),
        }));
        if let Some(origin) = origin {
            let mut latest = device.last_report.lock().unwrap();
            report::add_wait(&origin, executor.engine.name(), start.elapsed(), latest.as_mut());
        }
    }
    outcome
}

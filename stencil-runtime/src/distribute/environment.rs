//! Starts and ends MPI, and keeps every call to it within its level of threading.
//!
//! The level belongs to the process, so this holds across devices: under `Serialized` their threads take turns, and
//! below that only the thread that started MPI may call it.

use crate::error::{Error, Result};
use mpi::{Threading, environment, ffi};
use std::sync::mpsc::{self, Sender};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// Held for each call, unless the level is `Multiple`.
static TURN: Mutex<()> = Mutex::new(());
/// Held, unless the level is `Multiple`, by the one thread that may make calls that wait for other ranks.
static WAITER: Mutex<()> = Mutex::new(());

/// A panic leaves nothing half done in what these mutexes guard, or else it ends the job.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The thread that has started MPI. It waits to end it, since no other may, and a program's own may end early.
pub(super) struct Environment {
    end: Sender<()>,
    thread: JoinHandle<()>,
}

impl Environment {
    /// `None` if the program has started MPI itself.
    pub fn start() -> Result<Option<Environment>> {
        let ((tell, started), (end, ended)) = (mpsc::channel(), mpsc::channel());
        let keep = move || {
            let universe = mpi::initialize_with_threading(Threading::Multiple);
            let _ = tell.send(universe.is_some());
            if universe.is_some() && ended.recv().is_err() {
                std::mem::forget(universe);
            }
        };
        // MPI's start expects the stack of a main thread.
        let thread = thread::Builder::new().name("stencil-mpi".into()).stack_size(8 << 20).spawn(keep);
        let thread = thread.map_err(|cause| Error::Distribution(format!("MPI could not be started: {cause}")))?;
        Ok((started.recv() == Ok(true)).then_some(Environment { end, thread }))
    }

    /// Finalises MPI. If an environment is only dropped, the launcher takes the process's exit for a crash.
    pub fn end(self) {
        let _ = self.end.send(());
        let _ = self.thread.join();
    }
}

/// Whether this thread may call MPI now.
pub(super) fn verify() -> Result<()> {
    if environment::is_finalized() {
        return Err(Error::Distribution("MPI has been finalised, and cannot be started again".into()));
    }
    let (level, mut is_main) = (environment::threading_support(), 0);
    // SAFETY: any thread may ask, and it writes one flag.
    unsafe { ffi::MPI_Is_thread_main(&mut is_main) };
    if level >= Threading::Serialized || is_main != 0 {
        return Ok(());
    }
    Err(Error::Distribution(format!(
        "MPI's thread level is `{level:?}`, so only the thread that started it may use a distributed device\n\
         help: start it with `mpi::initialize_with_threading(Threading::Multiple)`, or on this thread"
    )))
}

fn takes_turns() -> bool {
    environment::threading_support() < Threading::Multiple
}

/// Makes `calls` to MPI that wait for no other rank.
pub(super) fn in_turn<R>(calls: impl FnOnce() -> R) -> R {
    let _turn = takes_turns().then(|| lock(&TURN));
    calls()
}

/// Makes `calls` that do wait for the other ranks. `all` tells whether something is true on every one.
///
/// Where threads take turns, the ranks first agree on whose it is. Otherwise two could each wait for a thread of the
/// other that cannot get its turn.
pub(super) fn together<R>(all: impl Fn(bool) -> bool, calls: impl FnOnce() -> R) -> R {
    loop {
        let waiter = takes_turns().then(|| WAITER.try_lock());
        if all(!matches!(waiter, Some(Err(TryLockError::WouldBlock)))) {
            return in_turn(calls);
        }
        drop(waiter);
        thread::sleep(Duration::from_micros(fastrand::u64(..2000)));
    }
}

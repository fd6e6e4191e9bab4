//! Lets the process exit while threads in the background are inside a driver or a compiler.
//!
//! Those libraries free their state in exit handlers, which would crash such a thread. So a handler of ours runs first. It
//! cancels the work, and waits briefly for the threads to come out. Not every compiler can be interrupted; if one is still
//! at work then, the process ends without the handlers of shared libraries.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::time::{Duration, Instant};
use std::{process, thread};

const PATIENCE: Duration = Duration::from_millis(250);

static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
/// The threads that may be inside such a library.
static BUSY: AtomicUsize = AtomicUsize::new(0);
/// The process that has those threads, or zero. A forked child has the count, but none of them.
static PROCESS: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static ON_THREAD_END: GetAhead = const { GetAhead };
}

/// `exit` drops its own thread's variables before it runs any handler. That is the last moment to get ahead of those which
/// a compile under way has registered.
struct GetAhead;

impl Drop for GetAhead {
    fn drop(&mut self) {
        if BUSY.load(SeqCst) > 0 {
            get_ahead();
        }
    }
}

pub(super) fn has_begun() -> bool {
    HAS_BEGUN.load(SeqCst)
}

/// Counts a thread while it lives.
pub(super) struct Busy(());

impl Busy {
    /// `None` once the exit has begun.
    pub fn new() -> Option<Busy> {
        if PROCESS.swap(process::id(), SeqCst) == 0 {
            get_ahead();
        }
        if !super::is_this_thread() {
            let _ = ON_THREAD_END.try_with(|_| {});
        }
        BUSY.fetch_add(1, SeqCst);
        Some(Busy(())).filter(|_| !has_begun())
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        BUSY.fetch_sub(1, SeqCst);
    }
}

/// Leaves a [`Busy`] thread out of the count while it lives. If the exit begins meanwhile, the thread never goes on.
pub(super) struct Idle(());

impl Idle {
    pub fn new() -> Idle {
        BUSY.fetch_sub(1, SeqCst);
        Idle(())
    }
}

impl Drop for Idle {
    fn drop(&mut self) {
        let busy = Busy::new();
        while busy.is_none() {
            thread::park();
        }
        std::mem::forget(busy);
    }
}

/// Cancels all work, and tells whether the threads have left the libraries within `patience`.
fn clear_the_libraries(patience: Duration) -> bool {
    if PROCESS.load(SeqCst) != process::id() || HAS_BEGUN.swap(true, SeqCst) {
        return true;
    }
    let start = Instant::now();
    while BUSY.load(SeqCst) > 0 {
        if start.elapsed() > patience {
            return false;
        }
        thread::sleep(Duration::from_micros(200));
    }
    true
}

/// Registers our handler again. The latest runs first, and compilers register theirs as they go.
pub(super) fn get_ahead() {
    if PROCESS.load(SeqCst) != 0 && !has_begun() {
        register();
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn register() {
    use std::ffi::{c_int, c_void};

    unsafe extern "C" {
        /// Stands for the executable, or for the shared library that this crate is linked into.
        static __dso_handle: *mut c_void;
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
        fn __cxa_finalize(owner: *mut c_void);
    }

    extern "C" fn handler(status: c_int, _: *mut c_void) {
        if !clear_the_libraries(PATIENCE) {
            // SAFETY: this is what `exit` would do, for the program's own handlers and C's streams alone. An executable
            // at a fixed address has a null handle, which would mean all handlers.
            unsafe {
                if __dso_handle.is_null() {
                    while BUSY.load(SeqCst) > 0 {
                        thread::sleep(Duration::from_millis(1));
                    }
                    return;
                }
                __cxa_finalize(__dso_handle);
                libc::fflush(std::ptr::null_mut());
                libc::_exit(status);
            }
        }
    }

    // SAFETY: the function lives as long as the process: glibc does not unload a library whose threads' variables have
    // been given destructors.
    unsafe { on_exit(handler, std::ptr::null_mut()) };
}

/// Elsewhere a handler is not told the status, so it cannot end the process itself.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn register() {
    unsafe extern "C" {
        fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
    }

    extern "C" fn handler() {
        clear_the_libraries(PATIENCE * 1000);
    }

    // SAFETY: the function takes nothing, and lives as long as the process.
    unsafe { atexit(handler) };
}

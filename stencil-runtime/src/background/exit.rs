//! Lets the process exit while threads in the background are inside a driver or a compiler.
//!
//! Those libraries free their state in exit handlers, which would crash such a thread. So a handler of ours runs first. It
//! cancels the work, and waits for the threads to come out. Not every compiler can be interrupted, but ending the process
//! under one would skip the handlers in which other libraries, such as HDF5, flush their files.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::time::{Duration, Instant};
use std::{process, thread};

/// A compiler that takes longer has hung.
const PATIENCE: Duration = Duration::from_secs(120);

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
        // The end of any other thread need not be that of the process.
        #[cfg(target_os = "linux")]
        if rustix::thread::gettid() == rustix::process::getpid() {
            return clear_the_libraries();
        }
        if BUSY.load(SeqCst) > 0 {
            get_ahead();
        }
    }
}

ctor::declarative::ctor! {
    /// The main thread may leave all calls to others.
    // SAFETY: it only registers a destructor, which needs nothing of Rust's runtime.
    #[ctor(unsafe)]
    fn watch_the_main_thread() {
        watch_this_thread();
    }
}

fn watch_this_thread() {
    let _ = ON_THREAD_END.try_with(|_| {});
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
            watch_this_thread();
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

/// Cancels all work, and waits for the threads to leave the libraries.
extern "C" fn clear_the_libraries() {
    if PROCESS.load(SeqCst) == process::id() && !HAS_BEGUN.swap(true, SeqCst) {
        let start = Instant::now();
        while BUSY.load(SeqCst) > 0 && start.elapsed() < PATIENCE {
            thread::sleep(Duration::from_micros(200));
        }
    }
}

/// Registers our handler again. The latest runs first, and compilers register theirs as they go.
pub(super) fn get_ahead() {
    unsafe extern "C" {
        fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
    }

    if PROCESS.load(SeqCst) != 0 && !has_begun() {
        // SAFETY: the function takes nothing, and is called before the code that holds it is unloaded.
        unsafe { atexit(clear_the_libraries) };
    }
}

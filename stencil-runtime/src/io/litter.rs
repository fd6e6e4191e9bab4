//! Deletes unfinished files when the process ends without unwinding: by Ctrl-C, a batch system's signal, or `exit`.
//!
//! A signal is caught only while there are such files, and only if it would have ended the process, which it then does.

use libc::{c_char, c_int, sighandler_t};
use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{mem, process, ptr};

const SIGNALS: [c_int; 6] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGXCPU, libc::SIGXFSZ];

/// A handler can neither lock nor allocate, so the paths are in a fixed table. Linux lets a process open no more files
/// by default.
static PATHS: [AtomicPtr<c_char>; 1024] = [const { AtomicPtr::new(ptr::null_mut()) }; _];
/// Once it is set, no path is freed.
static IS_ENDING: AtomicBool = AtomicBool::new(false);
/// How many paths there are.
static COUNT: Mutex<usize> = Mutex::new(0);
/// A forked child has a copy of the paths, but they are not its files.
static OWNER: OnceLock<u32> = OnceLock::new();

/// While this lives, a path is deleted if the process ends.
pub(crate) struct Litter(Option<(&'static AtomicPtr<c_char>, CString)>);

impl Litter {
    /// `path` is absolute.
    pub fn new(path: &Path) -> Litter {
        OWNER.get_or_init(|| {
            // SAFETY: the function takes nothing, and lives as long as the process.
            unsafe { libc::atexit(delete_all) };
            process::id()
        });
        let mut count = COUNT.lock().unwrap_or_else(PoisonError::into_inner);
        let free = PATHS.iter().find(|slot| slot.load(SeqCst).is_null());
        let entry = free.zip(CString::new(path.as_os_str().as_bytes()).ok());
        entry.iter().for_each(|(slot, path)| slot.store(path.as_ptr().cast_mut(), SeqCst));
        *count += 1;
        if *count == 1 {
            SIGNALS.into_iter().for_each(|signal| exchange_handler(signal, libc::SIG_DFL, own_handler()));
        }
        Litter(entry)
    }
}

impl Drop for Litter {
    fn drop(&mut self) {
        let mut count = COUNT.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((slot, path)) = self.0.take() {
            slot.store(ptr::null_mut(), SeqCst);
            if IS_ENDING.load(SeqCst) {
                mem::forget(path);
            }
        }
        *count -= 1;
        if *count == 0 {
            SIGNALS.into_iter().for_each(|signal| exchange_handler(signal, own_handler(), libc::SIG_DFL));
        }
    }
}

fn own_handler() -> sighandler_t {
    on_signal as extern "C" fn(c_int) as sighandler_t
}

fn handler_of(signal: c_int) -> sighandler_t {
    // SAFETY: zeros are a valid `sigaction`, and with no new one the call only reads.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction
    }
}

/// Sets the `new` handler, if `signal` has the `old` one.
fn exchange_handler(signal: c_int, old: sighandler_t, new: sighandler_t) {
    if handler_of(signal) == old {
        // SAFETY: the handler is the default, or `on_signal`, which calls only what a handler may.
        unsafe { libc::signal(signal, new) };
    }
}

extern "C" fn on_signal(signal: c_int) {
    // Otherwise the program has meanwhile set a handler that calls the one before it, and it means to go on.
    if [own_handler(), libc::SIG_DFL].contains(&handler_of(signal)) {
        delete_all();
        exchange_handler(signal, own_handler(), libc::SIG_DFL);
        // SAFETY: it has no preconditions.
        unsafe { libc::raise(signal) };
    }
}

extern "C" fn delete_all() {
    IS_ENDING.store(true, SeqCst);
    if OWNER.get() == Some(&process::id()) {
        for path in PATHS.iter().map(|slot| slot.load(SeqCst)).filter(|path| !path.is_null()) {
            // SAFETY: it was in the table after `IS_ENDING` was set, so it is a C string that is never freed.
            unsafe { libc::unlink(path) };
        }
    }
}

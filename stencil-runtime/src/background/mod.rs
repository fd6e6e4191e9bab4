//! Threads that plan and compile while the user's go on. Nothing joins them: their work is cancelled when its device is
//! dropped, or when the process [exits](exit).

mod exit;

use std::cell::RefCell;
use std::panic::resume_unwind;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, LazyLock};
use std::thread;

/// That of a main thread, since compilers recurse deeply.
const STACK_BYTES: usize = 8 << 20;

pub(crate) static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(2, usize::from));

thread_local! {
    /// Whom this thread works for, if it is in the background.
    static OWNER: RefCell<Option<Owner>> = const { RefCell::new(None) };
}

/// Starts work in the background, and can cancel all of it.
#[derive(Clone, Default)]
pub(crate) struct Owner(Arc<AtomicBool>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Urgency {
    /// A call may be waiting for it.
    Needed,
    /// It only makes later steps faster, so it gets less of a busy core.
    Optional,
}

impl Owner {
    /// Tells whether a thread could be started.
    pub fn spawn(&self, urgency: Urgency, work: impl FnOnce() + Send + 'static) -> bool {
        let (owner, Some(busy)) = (self.clone(), exit::Busy::new()) else { return false };
        let work = move || {
            let _busy = busy;
            OWNER.set(Some(owner));
            if urgency == Urgency::Optional {
                lower_priority();
            }
            work();
        };
        builder().spawn(work).is_ok()
    }

    pub fn cancel(&self) {
        self.0.store(true, Relaxed);
    }
}

fn builder() -> thread::Builder {
    thread::Builder::new().name("stencil-compile".into()).stack_size(STACK_BYTES)
}

/// Of this thread, and of those that it starts. Only Linux gives each thread its own. It falls to less than half
/// and no further, since the thread may hold a driver's lock that a call waits for.
fn lower_priority() {
    #[cfg(target_os = "linux")]
    // SAFETY: it has no preconditions.
    unsafe {
        libc::nice(4);
    }
}

pub(crate) fn is_this_thread() -> bool {
    OWNER.try_with(|owner| owner.borrow().is_some()).unwrap_or(false)
}

/// Whether nobody wants the work of this thread any more. That is never so on a user's.
pub(crate) fn is_cancelled() -> bool {
    let is_over = |owner: &Owner| owner.0.load(Relaxed) || exit::has_begun();
    OWNER.try_with(|owner| owner.borrow().as_ref().is_some_and(is_over)).unwrap_or(false)
}

/// Does `work` that calls no driver or compiler of a device, so that an exit need not wait for it.
pub(crate) fn without_drivers<R>(work: impl FnOnce() -> R) -> R {
    let _idle = is_this_thread().then(exit::Idle::new);
    work()
}

/// Is called after a device's compiler has run.
#[cfg(any(feature = "cuda", feature = "opencl"))]
pub(crate) fn note_compile() {
    exit::get_ahead();
}

/// `work` on each of `inputs`, on threads of their own. The caller may hold locks, so a thread of a shared
/// pool could take up another of the user's calls while it waits, and wait for those locks.
pub(crate) fn in_parallel<I: Sync, O: Send>(inputs: &[I], work: impl Fn(&I) -> O + Sync) -> Vec<O> {
    let next = AtomicUsize::new(0);
    let positions = || std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&at| at < inputs.len());
    let share = || positions().map(|at| (at, work(&inputs[at]))).collect::<Vec<_>>();
    let mut outputs = thread::scope(|scope| {
        let helpers = (1..inputs.len().min(*CORES)).filter_map(|_| {
            let owner = OWNER.try_with(|owner| owner.borrow().clone()).ok()?;
            let busy = if owner.is_some() { Some(exit::Busy::new()?) } else { None };
            let help = move || {
                let _busy = busy;
                OWNER.set(owner);
                share()
            };
            builder().spawn_scoped(scope, help).ok()
        });
        let (helpers, mut outputs) = (Vec::from_iter(helpers), share());
        let ended = without_drivers(|| Vec::from_iter(helpers.into_iter().map(|helper| helper.join())));
        outputs.extend(ended.into_iter().flat_map(|own| own.unwrap_or_else(|panic| resume_unwind(panic))));
        outputs
    });
    outputs.sort_by_key(|(at, _)| *at);
    outputs.into_iter().map(|(_, output)| output).collect()
}

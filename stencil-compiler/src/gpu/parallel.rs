//! Spreads planning over the host's cores. Its results do not depend on how many there are.

use std::panic::resume_unwind;
use std::sync::LazyLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

/// The threads that may still be started, by all callers together.
static SPARE: LazyLock<AtomicUsize> =
    LazyLock::new(|| AtomicUsize::new(thread::available_parallelism().map_or(0, |cores| cores.get() - 1)));

/// That of a main thread: graphs are walked by recursion.
const STACK_BYTES: usize = 8 << 20;

/// The right to one of those threads.
struct Seat;

impl Seat {
    fn take() -> Option<Seat> {
        SPARE.fetch_update(Relaxed, Relaxed, |spare| spare.checked_sub(1)).ok().map(|_| Seat)
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        SPARE.fetch_add(1, Relaxed);
    }
}

/// `work` on each of `inputs`, in their order. Calls may nest: the caller works too, and only spare cores help it.
pub(super) fn map<I: Sync, O: Send>(inputs: &[I], work: impl Fn(&I) -> O + Sync) -> Vec<O> {
    let next = AtomicUsize::new(0);
    let take = || Some(next.fetch_add(1, Relaxed)).filter(|&position| position < inputs.len());
    let output = |position: usize| (position, work(&inputs[position]));
    let mut outputs = thread::scope(|scope| {
        let (mut own, mut helpers) = (Vec::new(), Vec::new());
        while let Some(position) = take() {
            for seat in (next.load(Relaxed)..inputs.len()).skip(helpers.len()).map_while(|_| Seat::take()) {
                let help = move || (std::iter::from_fn(take).map(output).collect::<Vec<_>>(), seat).0;
                helpers.extend(thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, help));
            }
            own.push(output(position));
        }
        own.extend(helpers.into_iter().flat_map(|helper| helper.join().unwrap_or_else(|panic| resume_unwind(panic))));
        own
    });
    outputs.sort_by_key(|(position, _)| *position);
    outputs.into_iter().map(|(_, output)| output).collect()
}

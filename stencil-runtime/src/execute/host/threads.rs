//! Shares numbered tasks among the threads of rayon's current pool.

use crate::report;
use rayon::prelude::*;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// Does `count` tasks, and gives their results in order.
///
/// Thread `n` begins with the `n`th share of the numbers, and then helps the others. So from call to call a thread
/// mostly meets the same cells, which are in its own cache and in the memory that is nearest to it.
pub(crate) fn share_out<R: Send>(count: usize, task: impl Fn(usize) -> R + Sync) -> Vec<R> {
    let threads = if count > 1 { rayon::current_num_threads() } else { 1 };
    if threads == 1 {
        return (0..count).map(task).collect();
    }
    let first_of = |share: usize| (share * count).div_ceil(threads);
    let next: Vec<AtomicUsize> = (0..threads).map(|share| first_of(share).into()).collect();
    let work = |_| {
        let (own, mut results) = (rayon::current_thread_index().unwrap_or(0), Vec::new());
        for share in (own..own + threads).map(|share| share % threads) {
            let take = |number: usize| (number < first_of(share + 1)).then_some(number + 1);
            while let Ok(number) = next[share].fetch_update(Relaxed, Relaxed, take) {
                results.push((number, task(number)));
            }
        }
        results
    };
    let mut results: Vec<(usize, R)> =
        report::apart(|| (0..threads.min(count)).into_par_iter().flat_map_iter(work).collect());
    results.sort_unstable_by_key(|&(number, _)| number);
    results.into_iter().map(|(_, result)| result).collect()
}

//! Streaming stores, and whether they pay.
//!
//! They save reading the lines that a pass overwrites, which is a gain where the threads saturate the memory. But they
//! go through a workspace, which is a loss where they do not. So the first large passes of a stage are timed both ways.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Instant;
use stencil_ir::Version;

/// How updates reach their buffers. The results are the same.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stores {
    Cached,
    /// Through a workspace, and from there past the caches.
    Streaming,
}

/// The first two also pay for the first touch of the buffers that they write.
const TRIALS: [Stores; 6] =
    [Stores::Cached, Stores::Streaming, Stores::Cached, Stores::Streaming, Stores::Cached, Stores::Streaming];

/// What a device has found for each stage, by the id of its graph and a version that it makes.
#[derive(Default)]
pub(super) struct StoreTrials(Mutex<HashMap<(u64, Version), Record>>);

/// The seconds for each cell in each trial so far.
#[derive(Default)]
struct Record(Vec<(Stores, f64)>);

impl Record {
    fn next(&self) -> Stores {
        let fastest = || self.0.iter().min_by(|a, b| a.1.total_cmp(&b.1)).expect("the trials are done").0;
        TRIALS.get(self.0.len()).copied().unwrap_or_else(fastest)
    }
}

impl StoreTrials {
    /// Runs a pass over `cells` cells in the way that is to be tried next, or else in the faster.
    pub fn run(&self, key: (u64, Version), cells: usize, pass: impl FnOnce(Stores)) {
        let stores = self.0.lock().unwrap().entry(key).or_default().next();
        let start = Instant::now();
        pass(stores);
        if let Some(Record(trials)) = self.0.lock().unwrap().get_mut(&key)
            && trials.len() < TRIALS.len()
        {
            trials.push((stores, start.elapsed().as_secs_f64() / cells as f64));
        }
    }
}

/// Copies `bytes` between each pair of addresses, with whole cache lines written straight to memory where the processor
/// can do that.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
pub(super) unsafe fn stream(rows: impl Iterator<Item = (*const u8, *mut u8)>, bytes: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the three parts make up the row, and the middle one is aligned. The fence comes before any other use.
    unsafe {
        use crate::execute::host::memory::CACHE_LINE;
        use std::arch::x86_64::{__m128i, _mm_loadu_si128, _mm_sfence, _mm_stream_si128};
        for (from, to) in rows {
            let head = (to.addr().wrapping_neg() % CACHE_LINE).min(bytes);
            let tail = bytes - (bytes - head) % CACHE_LINE;
            to.copy_from_nonoverlapping(from, head);
            for at in (head..tail).step_by(size_of::<__m128i>()) {
                _mm_stream_si128(to.add(at).cast(), _mm_loadu_si128(from.add(at).cast()));
            }
            to.add(tail).copy_from_nonoverlapping(from.add(tail), bytes - tail);
        }
        _mm_sfence();
    }
    #[cfg(not(target_arch = "x86_64"))]
    // SAFETY: the caller's promise.
    rows.for_each(|(from, to)| unsafe { to.copy_from_nonoverlapping(from, bytes) });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_are_tried_and_the_faster_is_kept() {
        for faster in [Stores::Cached, Stores::Streaming] {
            let mut record = Record::default();
            for trial in 0..TRIALS.len() {
                let stores = record.next();
                record.0.push((stores, if trial < 2 { 9.0 } else { 1.0 + f64::from(stores != faster) }));
            }
            assert_eq!(record.next(), faster);
        }
    }

    #[test]
    fn a_streamed_row_of_any_alignment_arrives_whole_and_alone() {
        let from: Vec<u8> = (1..=200).collect();
        for (start, bytes) in (0..64).flat_map(|start| [0, 1, 63, 64, 130, 200].map(|bytes| (start, bytes))) {
            let (mut to, mut expected) = (vec![0; 300], vec![0; 300]);
            // SAFETY: both have room for the row.
            unsafe { stream([(from.as_ptr(), to[start..].as_mut_ptr())].into_iter(), bytes) };
            expected[start..][..bytes].copy_from_slice(&from[..bytes]);
            assert_eq!(to, expected);
        }
    }
}

//! Times and sizes, from a clock that other work disturbs.

use std::cell::Cell;
use std::time::Duration;

use crate::error::Failure;

/// Long enough for the host's clock, and short enough for a call to make way for forty measurements.
const SHORTEST_RUN: Duration = Duration::from_micros(250);
/// A disturbance only ever makes a run longer, so the best of these counts.
const RUNS: usize = 3;
/// An idle device starts and ends a kernel far sooner. One that is shared first finishes another's time slice.
const LONGEST_START: Duration = Duration::from_micros(500);
/// Runs on an idle device differ by far less than this factor, and the delays of a busy host on top.
const WIDEST_SPREAD: f64 = 1.2;
const JITTER: Duration = Duration::from_micros(150);

/// Times loops, and notes the signs of other work.
#[derive(Default)]
pub(super) struct Stopwatch {
    timings: Cell<u32>,
    disturbed: Cell<u32>,
}

impl Stopwatch {
    /// The seconds of one repeat of `run`, which takes a number of repeats and tells how long they took. What it costs
    /// to start and to wait is left out.
    pub fn seconds_per_repeat(&self, mut run: impl FnMut(u32) -> Result<Duration, Failure>) -> Result<f64, Failure> {
        let mut extremes = |repeats: u32, enough: Duration| {
            let (mut best, mut worst) = (Duration::MAX, Duration::ZERO);
            for _ in 0..RUNS {
                if best >= enough {
                    let time = run(repeats)?;
                    (best, worst) = (best.min(time), worst.max(time));
                }
            }
            Ok::<_, Failure>((best, worst))
        };
        let (overhead, _) = extremes(0, Duration::ZERO)?;
        let enough = SHORTEST_RUN.max(2 * overhead);
        let mut repeats: u32 = 1;
        loop {
            let (time, worst) = extremes(repeats, enough)?;
            if time >= enough {
                let is_disturbed = overhead > LONGEST_START || worst > time.mul_f64(WIDEST_SPREAD) + JITTER;
                self.timings.update(|count| count + 1);
                self.disturbed.update(|count| count + u32::from(is_disturbed));
                return Ok((time - overhead).as_secs_f64() / f64::from(repeats));
            }
            let growth = (1.25 * enough.div_duration_f64(time)).clamp(2.0, 32.0) as u32;
            repeats =
                repeats.checked_mul(growth).ok_or_else(|| Failure::Other("a microbenchmark takes no time".into()))?;
        }
    }

    /// Whether more of its timings were disturbed than the host alone explains.
    pub fn was_disturbed(&self) -> bool {
        4 * self.disturbed.get() > self.timings.get()
    }
}

/// The largest size that `fits`, to within a twentieth or a `unit`. It is a multiple of that, below `too_large`.
pub(super) fn capacity(
    unit: usize,
    too_large: usize,
    mut fits: impl FnMut(usize) -> Result<bool, Failure>,
) -> Result<usize, Failure> {
    let (mut low, mut high) = (1, too_large / unit);
    while high > low + 1 && 20 * high > 21 * low {
        let middle = (low * high).isqrt().max(low + 1);
        if fits(middle * unit)? { low = middle } else { high = middle }
    }
    Ok(low * unit)
}

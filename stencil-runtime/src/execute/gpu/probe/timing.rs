//! Times and sizes, from a clock that other work disturbs.

use std::time::{Duration, Instant};

use crate::error::Failure;

/// Long enough for the host's clock, and short enough for a hundred measurements.
const SHORTEST_RUN: Duration = Duration::from_millis(2);

/// A disturbance only ever makes a run longer, so the best of these counts.
const RUNS: usize = 3;

/// The seconds of one repeat of `run`, which takes a number of repeats and waits for them. What it costs to start and
/// to wait is left out.
pub(super) fn seconds_per_repeat(mut run: impl FnMut(u32) -> Result<(), Failure>) -> Result<f64, Failure> {
    let mut best = |repeats: u32, enough: Duration| {
        let mut best = Duration::MAX;
        for _ in 0..RUNS {
            if best >= enough {
                let start = Instant::now();
                run(repeats)?;
                best = best.min(start.elapsed());
            }
        }
        Ok::<_, Failure>(best)
    };
    let overhead = best(0, Duration::ZERO)?;
    let enough = SHORTEST_RUN.max(2 * overhead);
    let mut repeats: u32 = 1;
    loop {
        let time = best(repeats, enough)?;
        if time >= enough {
            return Ok((time - overhead).as_secs_f64() / f64::from(repeats));
        }
        let growth = (1.25 * enough.div_duration_f64(time)).clamp(2.0, 32.0) as u32;
        repeats = repeats.checked_mul(growth).ok_or_else(|| Failure::Other("a microbenchmark takes no time".into()))?;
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

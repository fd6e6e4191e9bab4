//! Loops, branches, arithmetic and calls that the runtime runs in Rust's place.

mod calls;
mod loops;
pub mod random;
mod rust;
mod totals;

use stencil_runtime::{Device, Report, Result, testing};

/// What `work` gives, and how often it waits for `device`.
fn with_waits<T>(device: &Device, work: impl FnOnce() -> Result<T>) -> Result<(T, u64)> {
    let before = testing::waits(device);
    work().map(|outcome| (outcome, testing::waits(device) - before))
}

/// The runs and the steps of each segment of `work`.
fn runs_and_steps(work: impl FnOnce() -> Result<()>) -> Result<Vec<[u64; 2]>> {
    let (outcome, report) = Report::of(work);
    outcome.map(|()| report.segments().iter().map(|segment| [segment.runs(), segment.steps()]).collect())
}

//! Pauses a loop that somebody [watches](Progress::watch), about once in each interval.
//!
//! The pauses are set by counts of steps, not by the clock, so that a device can run up to one unattended and all ranks
//! make the same. The *stride* from one to the next grows from one step until it fills the interval. It is a power of two
//! and seldom changes, since a GPU plans for each number of steps.

use crate::device::lent::{Lent, whole_call};
use crate::device::{AnyGrid, Device, digest};
use crate::error::{Error, Result};
use crate::execute::executable::Executable;
use crate::report::{self, Cause, Progress, Taken};
use std::ops::Range;
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use stencil_ir::Value;

/// A stride is at most this many times the one before.
const GROWTH: u64 = 8;
const LONGEST_STRIDE: u64 = 1 << 30;

/// The pauses of one run of a loop. There are none if nobody watches, or inside a loop that has its own.
pub(super) struct Pace<'a> {
    watcher: Taken,
    program: &'a str,
    total: Option<u64>,
    /// Under which the watcher keeps its stride for the next run.
    key: Option<u64>,
    stride: u64,
    /// The steps done and the time at the latest pause.
    since: Option<(u64, Instant)>,
}

/// How far a [`Pace`] has got.
#[derive(Clone, Copy)]
pub(super) struct Bookmark {
    stride: u64,
    since: Option<(u64, Instant)>,
}

impl<'a> Pace<'a> {
    /// That of a loop of `program` that has a `total` of steps.
    #[inline]
    pub fn of_loop(program: &'a str, total: Option<u64>) -> Pace<'a> {
        let mut watcher = Taken::new();
        let since = watcher.with(|_| (0, Instant::now()));
        Pace { watcher, program, total, key: None, stride: 1, since }
    }

    /// Goes on with a loop that was left while Rust ran a part of it.
    pub fn resume(&mut self, Bookmark { stride, since }: Bookmark) {
        (self.stride, self.since) = (stride, self.since.and(since).or(self.since));
    }

    pub fn bookmark(&self) -> Bookmark {
        Bookmark { stride: self.stride, since: self.since }
    }

    pub fn set_total(&mut self, total: Option<u64>) {
        self.total = total;
    }

    /// The steps done at the next pause; `u64::MAX` if there is none.
    #[inline]
    pub fn due(&self) -> u64 {
        self.since.map_or(u64::MAX, |(done, _)| done.saturating_add(self.stride).min(self.total.unwrap_or(u64::MAX)))
    }

    /// Is called when so many steps have been queued on `device`, and pauses if that is [due](Pace::due).
    #[inline]
    pub fn between(&mut self, device: &Device, done: u64) -> Result<()> {
        match self.since {
            Some(since) if done >= self.due() => self.pause(device, done, since),
            _ => Ok(()),
        }
    }

    fn pause(&mut self, device: &Device, done: u64, (before, since): (u64, Instant)) -> Result<()> {
        let Pace { program, total, key, stride, .. } = *self;
        let least = |own: u64| device.ranks().map_or(own, |ranks| ranks.least(own as usize) as u64);
        let finish = || {
            let finished = report::blaming((Some(program), None, Cause::Progress), || device.engine().finish());
            let finished = finished.map_err(|failure| device.executor().error_in(program, failure.late()));
            device.agree(("pause", done), finished)
        };
        let stride = self.watcher.with(|watcher| {
            let mut stride = stride;
            // A short loop that is run again and again must not wait for the device each time.
            if Some(done) != total {
                finish()?;
                stride = least(next_stride(stride, (done - before, since.elapsed()), watcher.interval));
                watcher.strides.extend(key.map(|key| (key, stride)));
            }
            if least((watcher.called.elapsed() < watcher.interval / 2).into()) == 1 {
                return Ok(stride);
            }
            if Some(done) == total {
                finish()?;
            }
            let flow = (watcher.callback)(Progress { program, done, total });
            watcher.called = Instant::now();
            match least(flow.is_continue().into()) {
                0 => Err(Error::Stopped { program: program.to_owned(), steps: done }),
                _ => Ok(stride),
            }
        });
        (self.stride, self.since) = (stride.expect("a loop that pauses is watched")?, Some((done, Instant::now())));
        Ok(())
    }
}

/// What follows `stride`, if so many steps took such a time.
fn next_stride(stride: u64, (steps, time): (u64, Duration), interval: Duration) -> u64 {
    let fitting = steps as f64 * interval.div_duration_f64(time.max(Duration::from_nanos(1)));
    if (0.7..2.2).contains(&(fitting / stride as f64)) {
        return stride;
    }
    1 << (fitting as u64).clamp(1, (GROWTH * stride).min(LONGEST_STRIDE)).ilog2()
}

/// Has `run` queue the `steps` of a graph's time loop: all at once, or from pause to pause. Without grids, it runs on the
/// `host`.
#[inline]
pub(super) fn with_pauses<'l>(
    (executable, host): (&Executable, &LazyLock<Device>),
    (lent, hosts): (&mut [Lent<'l>], &[Value]),
    steps: Range<i64>,
    mut run: impl FnMut(&mut [Lent<'l>], Range<i64>) -> Result<()>,
) -> Result<()> {
    let total = if steps.is_empty() { 0 } else { steps.end.abs_diff(steps.start) };
    let mut pace = Pace::of_loop(&executable.artifact.written.program, Some(total));
    if total < 2 || pace.since.is_none() {
        return run(lent, steps);
    }
    let device = lent.iter().find_map(Lent::grid).map_or(&**host, AnyGrid::device).clone();
    let call = whole_call(&executable.artifact.written, lent, hosts, steps.clone());
    // A mistake at a late step must be found before the first has changed a cell.
    executable.check(&call)?;
    let key = digest((executable.id, &call.layouts));
    (pace.key, pace.stride) = (Some(key), pace.watcher.with(|it| it.strides.get(&key).copied()).flatten().unwrap_or(1));

    let mut done = 0;
    while done < total {
        let [first, end] = [done, pace.due()].map(|count| steps.start.wrapping_add_unsigned(count));
        run(lent, first..end).map_err(|error| match error {
            // Cells have been written, which a lack of memory does not allow.
            Error::OutOfMemory(message) if done > 0 => Error::Device(message),
            other => other,
        })?;
        done = pace.due();
        pace.between(&device, done)?;
    }
    Ok(())
}

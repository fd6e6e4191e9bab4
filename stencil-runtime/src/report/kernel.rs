//! The launches, time and traffic of one kernel.

use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// A timed launch cannot be replayed with its neighbours, so each is this many times as late as the one before.
const SPACING: u64 = 16;

/// The time of a launch by its device's clock, once that has ended.
type Reading = Box<dyn Fn() -> Option<Duration> + Send + Sync>;

/// The times of a few launches of a kernel, which nobody waits for.
#[derive(Default)]
pub(crate) struct Samples {
    turns: AtomicU64,
    /// Those to come that are timed in any case.
    wanted: AtomicU64,
    /// Each with the launches that it covers.
    readings: Mutex<Vec<(Reading, u32)>>,
}

#[cfg_attr(not(feature = "gpu"), expect(dead_code, reason = "only GPUs take samples"))]
impl Samples {
    /// Counts a turn of the kernel, and tells whether to time it: the first, which is often slow, the second, and ever fewer.
    pub fn is_due(&self) -> bool {
        let earlier = self.turns.fetch_add(1, Relaxed);
        let is_wanted = self.wanted.try_update(Relaxed, Relaxed, |wanted| wanted.checked_sub(1)).is_ok();
        is_wanted || earlier == 0 || SPACING.pow(earlier.ilog(SPACING)) == earlier
    }

    /// Has so many of its next turns timed.
    pub fn want(&self, turns: u64) {
        self.wanted.store(turns, Relaxed);
    }

    pub fn add(&self, reading: impl Fn() -> Option<Duration> + Send + Sync + 'static, launches: u32) {
        self.readings.lock().unwrap().push((Box::new(reading), launches));
    }

    /// The times of so many of its latest turns, as far as they have ended.
    pub fn latest(&self, turns: usize) -> Vec<Duration> {
        self.readings.lock().unwrap().iter().rev().take(turns).filter_map(|(reading, _)| reading()).collect()
    }

    /// Of one launch.
    fn median(&self) -> Option<Duration> {
        let readings = self.readings.lock().unwrap();
        let mut times =
            Vec::from_iter(readings.iter().filter_map(|(reading, launches)| reading()?.checked_div(*launches)));
        times.sort();
        times.get(times.len().checked_sub(1)? / 2).copied()
    }
}

#[derive(Clone)]
pub(crate) enum Timing {
    /// Of all launches.
    Measured(Duration),
    #[cfg_attr(not(feature = "gpu"), expect(dead_code, reason = "only GPUs take samples"))]
    Sampled(Arc<Samples>),
}

/// A row of a segment's [table](super::SegmentReport::table).
#[derive(Clone)]
pub struct KernelReport {
    pub(crate) description: Arc<str>,
    pub(crate) launches: u64,
    pub(crate) bytes: u64,
    pub(crate) timing: Timing,
}

impl KernelReport {
    pub(super) const HEADING: &str = " launches       time      GB/s  kernel";

    /// Adds its figures to those of the same kernel in `table`.
    pub(crate) fn add_to(&self, table: &mut Vec<KernelReport>) {
        for row in table.iter_mut() {
            match (&mut row.timing, &self.timing) {
                (Timing::Measured(sum), Timing::Measured(time)) if row.description == self.description => *sum += *time,
                (Timing::Sampled(own), Timing::Sampled(other)) if Arc::ptr_eq(own, other) => {}
                _ => continue,
            }
            row.launches += self.launches;
            row.bytes = row.bytes.saturating_add(self.bytes);
            return;
        }
        table.extend((self.launches > 0).then(|| self.clone()));
    }

    /// Its lines in the source and what it does, in words for people.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// How often it was launched.
    pub fn launches(&self) -> u64 {
        self.launches
    }

    /// The time of all launches. A GPU times a few of them, and this takes their median for each; `None` until one has ended.
    pub fn time(&self) -> Option<Duration> {
        match &self.timing {
            Timing::Measured(time) => Some(*time),
            Timing::Sampled(samples) => Some(samples.median()?.mul_f64(self.launches as f64)),
        }
    }

    /// Its part of [`SegmentReport::bytes`](super::SegmentReport::bytes).
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// [`KernelReport::bytes`] for each second of [`KernelReport::time`].
    pub fn bandwidth(&self) -> Option<f64> {
        self.time().map(|time| super::bandwidth(self.bytes, time))
    }
}

impl fmt::Display for KernelReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:9} ", self.launches)?;
        match self.time().zip(self.bandwidth()) {
            Some((time, bandwidth)) => write!(f, "{time:>10.2?} {:9.1}", bandwidth / 1e9)?,
            None => write!(f, "{:>10} {:>9}", "-", "-")?,
        }
        write!(f, "  {}", self.description)
    }
}

/// The same as `Display`.
impl fmt::Debug for KernelReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

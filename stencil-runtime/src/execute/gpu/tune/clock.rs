//! The tuner's budget, and a bar that shows on a terminal how much of it is spent.

use indicatif::{ProgressBar, ProgressStyle};
use std::time::{Duration, Instant};

pub(super) struct Clock {
    start: Instant,
    budget: Duration,
    bar: ProgressBar,
}

impl Clock {
    pub fn new(program: &str, start: Instant, budget: Duration) -> Clock {
        let style = ProgressStyle::with_template("tuning `{prefix}` {wide_bar} {msg}").expect("the template is valid");
        let bar = ProgressBar::new(1000).with_style(style).with_prefix(program.to_owned());
        bar.tick();
        Clock { start, budget, bar }
    }

    /// The share of the budget that is spent after `further` time.
    pub fn spent(&self, further: Duration) -> f64 {
        (self.start.elapsed() + further).div_duration_f64(self.budget)
    }

    /// Shows the progress, from the `seconds` of all plans so far.
    pub fn show(&self, seconds: impl ExactSizeIterator<Item = f64> + Clone) {
        let gain = seconds.clone().next().unwrap_or(0.0) / seconds.clone().fold(f64::INFINITY, f64::min);
        self.bar.set_message(format!("{} plans, {gain:.2} times as fast", seconds.len()));
        self.bar.set_position((1000.0 * self.spent(Duration::ZERO)) as u64);
    }
}

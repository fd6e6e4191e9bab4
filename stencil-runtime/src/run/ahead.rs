//! Lets the host run ahead of conditions that the device tests.
//!
//! The host takes each such condition to be false, and notes what it would need to go back there. Now and then it asks
//! the device whether one has held. If so, the device has done nothing since, and the host goes back.

use super::code::{Code, Label};
use super::variables::{Known, Variables};
use crate::device::Device;
use crate::device::held::{Held, Mark};
use crate::device::lent::Lent;
use crate::error::Result;
use crate::report::{self, Cause};
use std::sync::atomic::Ordering::Relaxed;
use stencil_ir::Value;
use stencil_ir::script::Variable;

/// The host passes so many stops before it first asks. One that is passed in vain costs an eighth of a wait.
const LEAST_STOPS: usize = 4;

/// After that it passes one for each so many that did not hold, which bounds the share of launches that do nothing.
const PASSED_PER_STOP: usize = 4;

/// If as many held as last time, it passes at least so many on the way there.
const LEAST_EXPECTED_STOPS: usize = 16;

/// With this many, a wait is as nothing beside the work.
const MOST_STOPS: usize = 1024;

/// A stop that the host has passed.
struct Passed {
    /// Where the script goes on if it held.
    label: Label,
    /// That of its condition.
    line: Option<u32>,
    known: Known,
    buffers: Mark,
}

pub(super) struct Ahead {
    pub held: Held,
    open: Vec<Passed>,
    /// The stops before those, since the script began or the device last stopped.
    settled: usize,
}

/// The script's count of stops, and its value at the one that held.
fn counts(code: &Code) -> [Variable; 2] {
    [2, 1].map(|from_end| Variable(code.script.variables.len() - from_end))
}

impl Ahead {
    pub fn new(device: &Device, code: &Code, variables: &mut Variables) -> Ahead {
        counts(code).into_iter().for_each(|count| variables.set(count, Value::I64(0)));
        Ahead { held: Held::new(device), open: Vec::new(), settled: 0 }
    }

    /// Whether the device may have stopped.
    pub fn is_unsure(&self) -> bool {
        !self.open.is_empty()
    }

    /// Whether it is time to ask.
    pub fn is_due(&self, code: &Code) -> bool {
        let stops = match (code.passed.load(Relaxed)).checked_sub(self.settled) {
            Some(left @ 1..) => left.min(self.settled.max(LEAST_EXPECTED_STOPS)),
            _ => (self.settled / PASSED_PER_STOP).max(LEAST_STOPS),
        };
        self.open.len() >= stops.min(MOST_STOPS)
    }

    /// Ends a run of the script. The next expects as many stops to pass, if none held after the last that were counted.
    pub fn end(&self, code: &Code) {
        code.passed.fetch_max(self.settled, Relaxed);
    }

    pub fn pass(&mut self, (label, line): (Label, Option<u32>), variables: &Variables, lent: &mut [Lent<'_>]) {
        self.open.push(Passed { label, line, known: variables.known.clone(), buffers: Held::mark(lent) });
    }

    /// Waits for the device. If it has stopped, this puts all back as it was there, and gives where to go on.
    pub fn settle(&mut self, code: &Code, variables: &mut Variables, lent: &mut [Lent<'_>]) -> Result<Option<Label>> {
        let ([count, stop], mut open) = (counts(code), std::mem::take(&mut self.open));
        let blame = (Some(&*code.script.program), open.last().and_then(|latest| latest.line), Cause::Condition);
        report::blaming(blame, || variables.fetch(stop))?;
        let Some(position) = (variables.get(stop).as_i64() as usize).checked_sub(self.settled + 1) else {
            self.settled += open.len();
            return Ok(None);
        };
        let Passed { label, known, buffers, .. } = open.swap_remove(position);
        code.passed.store(std::mem::take(&mut self.settled) + position + 1, Relaxed);
        self.held.rewind(lent, &buffers);
        variables.known = known;
        [count, stop].into_iter().for_each(|variable| variables.set(variable, Value::I64(0)));
        Ok(Some(label))
    }
}

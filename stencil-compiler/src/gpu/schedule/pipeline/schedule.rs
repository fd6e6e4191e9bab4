//! Gives each step the delay at which the fewest registers wait between rows.
//!
//! A sum over a box is thereby accumulated as its rows arrive, in 2R registers for each cell and time
//! level, and a grid that is needed only at the end is loaded only then.

use super::retime::Retiming;
use super::{Pipeline, Use};
use serde::{Deserialize, Serialize};

/// When a step is handed to the neighbouring threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Timing {
    /// On the iteration that computes it.
    Prompt,
    /// On a later iteration if that costs no registers, so that the time levels exchange all at once.
    Deferred,
    /// On a later iteration at any cost if it passes through shared memory, so that one barrier serves all.
    Lagged,
}

/// Prices for each register and iteration, far enough apart to be met in this order.
const HOLDING_A_PLANE: i64 = 1024;
const HOLDING: i64 = 256;
const EXCHANGING_AGAIN: i64 = 128;
const EXCHANGING_PROMPTLY: i64 = 8;
const HOLDING_FOR_THE_BORDER: i64 = 1;

impl Pipeline {
    /// Times the pipeline for a kernel whose threads exchange values. Loads come first.
    pub fn timed_for_exchange(mut self, timing: Timing) -> Pipeline {
        let times = self.problem(timing).earliest();
        self.steps.iter_mut().zip(times).for_each(|(step, time)| step.delay = time);
        self.carry_borders()
    }

    /// Times the pipeline for a kernel whose threads load their neighbours. The outputs have no delay,
    /// and all else runs as shortly before them as it can.
    pub fn timed_for_reloading(mut self) -> Pipeline {
        // A thread has no part in how planes are computed.
        let (mut own, is_needed) = (self.clone(), self.needed_by(self.ends(), &self.computed));
        let others = (0..self.steps.len()).filter(|&step| !is_needed[step]).chain(self.computed.iter().copied());
        others.for_each(|step| own.steps[step].operands.clear());
        let mut problem = own.problem(Timing::Prompt);
        let first = self.ends().next().expect("it computes something");
        let planes = self.computed.iter().map(|&step| (self.computed[0], step));
        for (one, other) in self.ends().map(|output| (first, output)).chain(planes) {
            problem.order(one, other, 0);
            problem.order(other, one, 0);
        }
        let times = problem.latest();
        self.steps.iter_mut().zip(&times).for_each(|(step, time)| step.delay = time - times[first]);
        self
    }

    /// Its first events are the steps.
    fn problem(&self, timing: Timing) -> Retiming {
        let mut problem = Retiming::default();
        self.steps.iter().for_each(|_| _ = problem.event());
        let mut uses: Vec<Vec<(usize, Use, bool)>> = vec![Vec::new(); self.steps.len()];
        for (user, step) in self.steps.iter().enumerate() {
            for (position, &operand) in step.operands.iter().enumerate() {
                if !self.steps[operand.step].is_direct() {
                    let in_interior = position < step.interior_operands().len();
                    // A row that is loaded is in shared memory from the start.
                    let lags = timing == Timing::Lagged && in_interior && !self.steps[operand.step].is_load();
                    let lag = i32::from(lags && self.axes.z.is_some() && self.axes.across_warps(operand.shift) != 0);
                    problem.order(operand.step, user, operand.shift.z + lag);
                    uses[operand.step].push((user, operand, in_interior));
                }
            }
        }

        for ((made, step), uses) in self.steps.iter().enumerate().zip(&uses).filter(|(_, uses)| !uses.is_empty()) {
            let words = step.words() as i64;
            // An event that no chosen use comes after. A use of row `+1` is one iteration earlier for `made`.
            let mut last_use = |chosen: &dyn Fn(Use, bool) -> bool| {
                let last = problem.event();
                problem.order(made, last, 0);
                for &(user, operand, _) in uses.iter().filter(|&&(_, operand, inside)| chosen(operand, inside)) {
                    problem.order(user, last, -operand.shift.z);
                }
                last
            };
            // A version that only passes through to the border has no running sum to be carried in.
            let passes_through = step.is_load() && uses.iter().all(|&(.., in_interior)| !in_interior);
            let in_interior = last_use(&|_, in_interior| in_interior || passes_through);
            let anywhere = last_use(&|_, _| true);
            let sideways = last_use(&|operand, in_interior| in_interior && operand.shift.is_sideways());
            problem.charge(made, in_interior, HOLDING * words);
            problem.charge(made, anywhere, HOLDING_FOR_THE_BORDER * words);
            if self.computed.contains(&made) {
                problem.charge(made, sideways, HOLDING_A_PLANE * words);
            }

            let exchanges =
                || uses.iter().filter(|(_, operand, in_interior)| *in_interior && operand.shift.is_sideways());
            if exchanges().next().is_some() {
                let first = problem.event();
                problem.order(made, first, 0);
                for &(user, operand, _) in exchanges() {
                    problem.order(first, user, operand.shift.z);
                }
                problem.charge(first, sideways, EXCHANGING_AGAIN * words);
                if timing == Timing::Deferred {
                    let settled = problem.event();
                    problem.order(made, settled, 1);
                    problem.order(first, settled, 0);
                    problem.charge(first, settled, EXCHANGING_PROMPTLY * words);
                }
            }
        }
        problem
    }
}

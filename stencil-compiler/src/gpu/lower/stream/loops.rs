//! The two loops of a block that walks, and which iterations each takes.
//!
//! ```text
//! twice { masked iterations;  those in the interior, if any are left }
//! ```
//!
//! A block that *speculates* has no branch for the doubtful quotients of its interior. It votes instead, and then fills
//! its pipeline again from before the rows in doubt, in the masked loop, which has those branches. Its stores may be
//! repeated, since it reads none of them.

use super::iteration::{Iteration, Site};
use super::{Moment, Streamer, Visit};
use crate::gpu::kernel::{Operand, Scope, Statement};
use crate::gpu::lower::builder::{Builder, Slot};
use crate::gpu::schedule::{Area, Pipeline};
use std::collections::{HashMap, HashSet};
use stencil_ir::{Arithmetic, Op, Type};

/// After so many doubts a block stays in the masked loop: its cells may be such that all rows have some.
const MOST_DOUBTS: i32 = 3;

/// The iteration that a `pipeline` starts at, to have this `row` right. It is a multiple of the `period`.
pub(super) fn first_iteration(code: &mut Builder, pipeline: &Pipeline, row: Operand, period: i32) -> Operand {
    let first = code.add(row, -pipeline.extra_iterations()[0]);
    if period > 1 { code.compare(Op::And, first, -period) } else { first }
}

impl Streamer<'_> {
    /// Takes all iterations, with one copy of each loop.
    pub(super) fn alternate(&mut self, [masked, interior]: [&Iteration; 2]) {
        let (start, rounds) = (self.iterations[0], if self.speculates { MOST_DOUBTS + 1 } else { 2 });
        let (unroll, code) = (self.unroll(), &mut self.context.code);
        let (next, first_row, is_empty) = (code.slot(start), code.slot(self.chunk[0]), code.slot(true.into()));
        let round = code.open_loop(Type::I32, [0, rounds, 1].map(Operand::from), 1);
        let is_early = code.compare(Op::Lt, round, rounds - 1);
        let (mut may_enter, mut careful) = (is_early, 0.into());
        if self.speculates {
            let (starts, is_first) = (code.get(is_empty), code.compare(Op::Eq, round, 0));
            may_enter = code.all([is_early, starts]);
            // A pipeline that is not full yet divides zeros. The trip that had doubts comes after that.
            let filling: i32 = self.pipeline.extra_iterations().iter().sum();
            careful = code.select(is_first, filling.into(), (filling + unroll + self.period - 1).into());
            self.chunk[0] = code.get(first_row);
            self.iterations[0] = first_iteration(code, self.pipeline, self.chunk[0], self.period);
            self.refill(starts, next);
        }
        let (from, [entry, exit]) = (self.context.code.get(next), self.interior_iterations(may_enter, careful));
        self.masked_loop(masked, [from, entry]);
        let limit = self.context.code.slot(exit);
        self.interior_loop(interior, entry, limit);

        // What only the border needs has gone stale, and should not take registers in the interior.
        let (in_interior, code) = (HashSet::<Site>::from_iter(interior.held()), &mut self.context.code);
        for (site, &slot) in self.state.slots.iter().filter(|(site, _)| !in_interior.contains(site)) {
            code.set(slot, Operand::Constant(self.pipeline.steps[site.step].ty.of(0)));
        }
        code.set(next, exit);
        if self.speculates {
            let doubted = code.get(limit);
            let has_doubts = code.compare(Op::Lt, doubted, exit);
            let earliest = code.add(doubted, -self.pipeline.extra_iterations()[1]);
            let earliest = code.compare(Op::Max, earliest, self.chunk[0]);
            let row = code.select(has_doubts, earliest, self.chunk[0]);
            code.set(first_row, row);
            code.set(is_empty, has_doubts);
        }
        code.close();
    }

    /// If the pipeline `starts`, fetches its first rows and makes its first iteration the `next`.
    fn refill(&mut self, starts: Operand, next: Slot) {
        self.context.code.open_if(starts);
        // Rows from before may still be on their way to these slots, or be read from them.
        self.context.code.push(Statement::Await(0));
        self.context.code.push(Statement::Barrier(Scope::Warp));
        self.start_fetching();
        self.context.code.set(next, self.iterations[0]);
        self.context.code.close();
    }

    /// The iterations in one trip of the interior's loop.
    pub(super) fn unroll(&self) -> i32 {
        if self.pipeline.axes.z.is_some() { (self.plan.unroll as i32 / self.period).max(1) * self.period } else { 1 }
    }

    /// The iterations on which every cell that is touched, or will be affected, lies in the interior, if the block
    /// `may_enter` that after so many `careful` ones. They are whole trips, counted from the first iteration. If there
    /// are none, the range is empty and after the last iteration.
    fn interior_iterations(&mut self, may_enter: Operand, careful: Operand) -> [Operand; 2] {
        let (axes, [start, end]) = (self.pipeline.axes, self.iterations);
        let [width, height] = self.tile.size();
        let batches = |axis: usize| self.pipeline.steps.iter().map(move |step| step.batch[axis]);
        let of_batch = |axis| (axis, [batches(axis).min(), batches(axis).max()].map(Option::unwrap_or_default));
        let spans = [(axes.x, [0, width - 1])].into_iter().chain(axes.y.map(|y| (y, [0, height - 1])));
        let mut tests = vec![may_enter];
        for (axis, ends) in Vec::from_iter(spans.chain(axes.batch().map(of_batch))) {
            for distance in ends {
                let index = self.context.code.add(self.corner[axis], distance);
                tests.push(self.context.in_area(Area::Interior, axis, index));
            }
        }
        let mut iterations = [start, end];
        if let Some(z) = axes.z {
            let delay = self.pipeline.steps.iter().map(|step| step.delay).max().unwrap_or(0);
            let reach = self.pipeline.rows_needed().iter().flatten().fold(0, |reach, &rows| rows.max(reach));
            let [first, last] = self.context.bounds(Area::Interior, z);
            let (unroll, code) = (self.unroll(), &mut self.context.code);
            let [first, last] = [code.add(first, delay), code.add(last, -2 * reach - self.plan.ahead as i32)];
            // Nothing is fetched or stored past the last iteration, so a trip may go there unless it would divide zeros.
            let past = if self.speculates { 0 } else { unroll - 1 };
            let (early, wanted) = (code.index(Op::Sub, first, start), code.add(end, past));
            let early = code.compare(Op::Max, early, careful);
            let early = code.add(early, unroll - 1);
            let early = code.index(Op::Div, early, unroll);
            let (from, to) = (code.mul_add(early, unroll, start), code.compare(Op::Min, wanted, last));
            let space = code.index(Op::Sub, to, from);
            let trips = code.index(Op::Div, space, unroll);
            iterations = [from, code.mul_add(trips, unroll, from)];
            tests.push(code.compare(Op::Lt, iterations[0], iterations[1]));
        }
        let has_interior = self.context.code.all(tests);
        iterations.map(|iteration| self.context.code.select(has_interior, iteration, end))
    }

    pub(super) fn masked_loop(&mut self, iteration: &Iteration, [from, to]: [Operand; 2]) {
        let first = self.context.code.open_loop(Type::I32, [from, to, self.period.into()], 1);
        for parity in 0..self.period {
            let now = Moment { z: self.context.code.add(first, parity), turn: None };
            self.iterate(iteration, Visit { now, parity, masked: true, values: HashMap::new() });
        }
        self.context.code.close();
        self.settle_halos(iteration);
    }

    /// It lowers its `limit` to the first trip that has doubts.
    fn interior_loop(&mut self, iteration: &Iteration, from: Operand, limit: Slot) {
        // A loop that the device's compiler unrolls has a remainder. NVIDIA's then doubts that the lanes
        // stay together, and guards each shuffle with copies, which costs a fifth of the speed.
        let (unroll, period, code) = (self.unroll(), self.period, &mut self.context.code);
        let trip = code.open_loop(Type::I32, [from, limit.as_end(), unroll.into()], 1);
        let inner = [0, unroll, period].map(Operand::from);
        let within = (unroll > period).then(|| code.open_loop(Type::I32, inner, (unroll / period) as u32));
        let doubt = self.speculates.then(|| code.slot(false.into()));
        for parity in 0..period {
            let turn = self.context.code.add(within.unwrap_or(0.into()), parity);
            let now = Moment { z: self.context.code.add(trip, turn), turn: Some(turn) };
            self.iterate(iteration, Visit { now, parity, masked: false, values: HashMap::new() });
        }
        let code = &mut self.context.code;
        if let Some(doubt) = doubt {
            let (has_doubts, old) = (code.vote(doubt), code.get(limit));
            let new = code.apply(Op::Select, &[has_doubts, trip, old]);
            code.set(limit, new);
        }
        within.inspect(|_| code.close());
        code.close();
        self.settle_halos(iteration);
    }
}

//! Chooses the values that a marching block computes once, into planes of shared memory.
//!
//! In `let g = n * d(u); v = g[j - 1] + g[j + 1];` each `g` would otherwise be computed by two threads.

use super::{Pipeline, Shift, Use, Work};
use std::collections::BTreeSet;
use stencil_ir::Type;

/// A value of so few operations is computed again about as fast as it is stored and loaded.
const CHEAP: u32 = 3;
/// More would leave no room for a useful tile.
const MOST_COMPUTED: usize = 16;

impl Pipeline {
    /// The pipeline, not timed yet, with the last dear steps that a cell needs at several places as its
    /// [computed](Pipeline::computed) ones. It has none if all those places lie along the stream.
    pub fn with_computed_planes(mut self) -> Pipeline {
        let (is_cheap, mut places) = (self.cheap_steps(CHEAP), vec![BTreeSet::new(); self.steps.len()]);
        self.ends().for_each(|end| _ = places[end].insert(Shift::default()));
        let (mut computed, mut is_worth_it) = (Vec::new(), false);
        for (position, step) in self.steps.iter().enumerate().rev() {
            let own = std::mem::take(&mut places[position]);
            if matches!(step.work, Work::Apply(_)) && step.ty != Type::Bool && !is_cheap[position] && own.len() > 1 {
                is_worth_it |= own.iter().zip(own.iter().skip(1)).any(|(&a, &b)| (a - b).is_sideways());
                computed.push(position);
            } else {
                let operands = own.into_iter().flat_map(|place| step.operands_at(place));
                operands.for_each(|used| _ = places[used.step].insert(used.shift));
            }
        }
        if is_worth_it && computed.len() <= MOST_COMPUTED && self.axes.z.is_some() {
            self.centre_on_cells(&computed);
            self.computed = computed;
        }
        self
    }

    /// Moves each of `steps` over the median of the cells that it is made from. Those of one cell then have most in
    /// common, and most of their loads are aligned.
    fn centre_on_cells(&mut self, steps: &[usize]) {
        let mut moves = vec![Shift::default(); self.steps.len()];
        for &step in steps {
            let mut needed = BTreeSet::from([Use::from(step)]);
            let mut loads = Vec::new();
            while let Some(Use { step, shift }) = needed.pop_last() {
                needed.extend(self.steps[step].operands_at(shift));
                loads.extend(self.steps[step].is_load().then_some([shift.z, shift.y, shift.x]));
            }
            let middle = loads.len() / 2;
            let [z, y, x] = [0, 1, 2].map(|axis| loads.select_nth_unstable_by_key(middle, |at| at[axis]).1[axis]);
            moves[step] = Shift { z, y, x };
        }
        for (step, &own) in self.steps.iter_mut().zip(&moves) {
            step.operands.iter_mut().for_each(|operand| operand.shift = operand.shift - own + moves[operand.step]);
        }
    }

    /// For each step, whether `ends` need it, where the `leaves` need nothing.
    pub fn needed_by(&self, ends: impl Iterator<Item = usize>, leaves: &[usize]) -> Vec<bool> {
        let mut is_needed = vec![false; self.steps.len()];
        ends.for_each(|end| is_needed[end] = true);
        for (position, step) in self.steps.iter().enumerate().rev() {
            if is_needed[position] && !leaves.contains(&position) {
                step.operands.iter().for_each(|operand| is_needed[operand.step] = true);
            }
        }
        is_needed
    }
}

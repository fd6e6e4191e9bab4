//! Where a value that several cells share lives on its way from one to another.
//!
//! Between a thread's own cells it stays in a register. It reaches a later row in a queue of registers,
//! another lane by a shuffle, and another warp through shared memory; or it is computed again there. If it has long to
//! wait for a later row, it may do so in a ring in shared memory.

use super::{Hull, Pipeline, Shift, Step, Use, Work, hull};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

/// For each home, the operations that a shared value must exceed to get it, counted from the grids.
/// A cheaper value is computed again, from operands that take that way instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Homes {
    /// A queue along the stream, which takes a register for each row that it spans.
    pub queue: u32,
    /// A shuffle.
    pub shuffle: u32,
    /// Shared memory, which takes a barrier.
    pub shared: u32,
    /// Not operations, but iterations: a value that is not used for so many waits in a ring. Zero stands for no limit.
    pub ring: u32,
}

impl Homes {
    /// Those that suit most pipelines.
    pub const USUAL: Homes = Homes { queue: 0, shuffle: 0, shared: 12, ring: 0 };
}

impl fmt::Display for Homes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}/{}", self.queue, self.shuffle, self.shared, self.ring)
    }
}

impl Step {
    /// Whether it gives the same value wherever it is computed.
    fn is_movable(&self) -> bool {
        matches!(self.work, Work::Apply(_) | Work::Gather(_))
    }
}

impl Pipeline {
    /// For each step, whether it is computed from versions in at most `limit` operations.
    pub fn cheap_steps(&self, limit: u32) -> Vec<bool> {
        let mut costs: Vec<u32> = Vec::new();
        for step in &self.steps {
            let operands = step.operands.iter().map(|operand| costs[operand.step]);
            costs.push(if matches!(step.work, Work::Apply(_)) { operands.fold(1, u32::saturating_add) } else { 0 });
        }
        costs.into_iter().map(|cost| (1..=limit).contains(&cost)).collect()
    }

    /// For each step, the lags at which `homes` has it taken from a ring, each with the registers that this spares.
    pub fn long_waits(&self, homes: Homes) -> Vec<BTreeMap<i32, i32>> {
        // Whether each lag is needed far from the borders.
        let mut lags = vec![BTreeMap::<i32, bool>::new(); self.steps.len()];
        for user in self.steps.iter().filter(|_| homes.ring > 0) {
            for (number, &used) in user.operands.iter().enumerate().filter(|(_, it)| !self.steps[it.step].is_direct()) {
                *lags[used.step].entry(self.lag(user, used)).or_default() |= number < user.interior_operands().len();
            }
        }
        let of_step = |lags: BTreeMap<i32, bool>| {
            let (mut waits, mut last, mut last_inside) = (BTreeMap::new(), 0, 0);
            for (&lag, &is_inside) in lags.range(1..) {
                // What only a border needs must not keep the interior's values in registers.
                let next_inside = lags.range(lag..).find(|(_, is_inside)| **is_inside);
                let gap = next_inside.map_or(lag - last, |(next, _)| next - last_inside);
                waits.extend((gap.unsigned_abs() >= homes.ring).then_some((lag, lag - last)));
                (last, last_inside) = (lag, if is_inside { lag } else { last_inside });
            }
            waits
        };
        lags.into_iter().map(of_step).collect()
    }

    /// The pipeline, not timed yet, in which each row computes for itself what `homes` gives no queue.
    pub fn with_homes(self, homes: Homes) -> Pipeline {
        if homes.queue == 0 {
            return self;
        }
        let is_cheap = self.cheap_steps(homes.queue);
        self.repeated(|step, shift| Shift { z: if is_cheap[step] { shift.z } else { 0 }, ..Shift::default() })
    }

    /// The pipeline in which no cell takes anything but versions from another.
    pub(super) fn unshared(self) -> Pipeline {
        let is_movable: Vec<bool> = self.steps.iter().map(Step::is_movable).collect();
        self.repeated(|step, shift| if is_movable[step] { shift } else { Shift::default() })
    }

    /// Gives a step one copy for each `part` of the shifts at which it is used.
    fn repeated(self, part: impl Fn(usize, Shift) -> Shift) -> Pipeline {
        let mut places: Vec<BTreeSet<Shift>> = vec![BTreeSet::new(); self.steps.len()];
        self.ends().for_each(|end| _ = places[end].insert(Shift::default()));
        for (position, step) in self.steps.iter().enumerate().rev() {
            for place in places[position].clone() {
                for operand in &step.operands {
                    places[operand.step].insert(part(operand.step, operand.shift + place));
                }
            }
        }
        let (mut steps, mut copies) = (Vec::new(), BTreeMap::new());
        for (position, (step, places)) in self.steps.iter().zip(places).enumerate() {
            for place in places {
                let moved = |operand: &Use| {
                    let own = part(operand.step, operand.shift + place);
                    Use { step: copies[&(operand.step, own)], shift: operand.shift + place - own }
                };
                steps.push(Step { operands: step.operands.iter().map(moved).collect(), ..*step });
                copies.insert((position, place), steps.len() - 1);
            }
        }
        let copy = |step: usize| copies[&(step, Shift::default())];
        let outputs = self.outputs.iter().map(|&(version, step)| (version, copy(step))).collect();
        Pipeline { steps, outputs, terms: self.terms.iter().copied().map(copy).collect(), ..self }
    }

    /// Moves each operation to the middle one of the places where it is used. Interning put it at its
    /// first operand, from where a running sum would have to be handed to another thread. One that is
    /// handed on anyway stays over the cells that it is made from, or it would widen the halo.
    pub(super) fn centre_on_users(&mut self) {
        let spans = self.spans();
        let mut places: Vec<BTreeMap<(i32, i32), Shift>> = vec![BTreeMap::new(); self.steps.len()];
        let mut moves = vec![Shift::default(); self.steps.len()];
        for (position, step) in self.steps.iter_mut().enumerate().rev() {
            let middle = places[position].values().nth(places[position].len() / 2);
            if let (Work::Apply(_), Some(&middle)) = (step.work, middle) {
                moves[position] = match spans[position] {
                    Some([low, high]) if places[position].len() > 1 => {
                        Shift { y: middle.y.clamp(-high.y, -low.y), x: middle.x.clamp(-high.x, -low.x), ..middle }
                    }
                    _ => middle,
                };
            }
            for Use { step: operand, shift } in &mut step.operands {
                *shift = *shift + moves[position];
                places[*operand].insert((shift.y, shift.x), *shift);
            }
        }
        for operand in self.steps.iter_mut().flat_map(|step| &mut step.operands) {
            operand.shift = operand.shift - moves[operand.step];
        }
    }

    /// For each step, the hull of the versions' cells that it is computed from, if any.
    fn spans(&self) -> Vec<Option<Hull>> {
        let mut spans: Vec<Option<Hull>> = Vec::new();
        for step in &self.steps {
            let operands =
                step.operands.iter().filter_map(|operand| Some(spans[operand.step]?.map(|end| end + operand.shift)));
            spans.push(match step.work {
                Work::Apply(_) => hull(operands.flatten()),
                _ => (!step.is_direct()).then_some([Shift::default(); 2]),
            });
        }
        spans
    }
}

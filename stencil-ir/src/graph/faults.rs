//! Checks that only the device can make, since they depend on cells.
//!
//! `v = u[k[i]]` gains, roughly, `flag = flag.min(if k[i] is outside u { code } else { NO_FAULT })`.
//!
//! Each cell that fails a check offers a code, and an ordinary reduction leaves the least in one *flag*. From its top
//! bit down, a code has the step, the check and an index, so every engine tells of the same first failure.
//! Engines keep computed subscripts inside their grids and divide by zero safely, so the segment runs to its end.

use super::{Builder, Element, Graph, GridId, Reduction, Span, Stage, Target};
use crate::boundary::Rule;
use crate::number::{Op, Reducer, Type, Value};
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;

const INDEX_BITS: i64 = 33;
const FAULT_BITS: i64 = 10;
const LAST_STEP: i64 = (1 << (63 - FAULT_BITS - INDEX_BITS)) - 2;

/// The indices that a code tells apart: every `i32` and `u32`. The two ends stand for those beyond too.
const INDICES: RangeInclusive<i64> = -(3 << 30)..=(5 << 30) - 1;

/// How many checks a segment may have.
pub const MAX_FAULTS: usize = 1 << FAULT_BITS;

/// The flag while no check has failed.
pub const NO_FAULT: i64 = i64::MAX;

/// A way in which a cell can fail.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    /// The line in the user's source.
    pub line: u32,
    /// What is wrong.
    pub cause: Cause,
}

/// What is wrong at a [`Fault`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// A grid is read outside along this axis.
    Outside(GridId, usize),
    /// The divisor with this text is zero.
    ZeroDivisor(String),
    /// An assertion with this message does not hold.
    Assertion(String),
}

impl Builder {
    /// The code of `fault` with an `i64` index where all the `conditions` hold, and else [`NO_FAULT`]. Each condition
    /// guards the later ones.
    pub fn code(&mut self, fault: Fault, index: Element, conditions: &[Element]) -> Element {
        let faults = &mut self.graph.faults;
        let number = faults.iter().position(|known| *known == fault).unwrap_or(faults.len());
        faults.extend((number == faults.len()).then_some(fault));
        let index = self.nodes().with_constant(Op::Min, index, *INDICES.end());
        let index = self.nodes().with_constant(Op::Max, index, *INDICES.start());
        let code = self.nodes().with_constant(Op::Add, index, ((number as i64) << INDEX_BITS) - INDICES.start());
        let none = self.nodes().constant(Value::I64(NO_FAULT));
        conditions.iter().rfold(code, |code, &condition| self.nodes().apply(Op::Select, &[condition, code, none]))
    }

    /// Whether the rules of `grid` give no value at `index` along `axis`.
    pub fn is_outside(&mut self, grid: GridId, axis: usize, index: Element) -> Element {
        let (rules, nodes) = (self.graph.grids[grid.0].rules[axis], self.nodes());
        let extent = nodes.extent(grid, axis);
        let (last, is_empty) = (nodes.with_constant(Op::Sub, extent, 1), nodes.with_constant(Op::Eq, extent, 0));
        let beyond = [nodes.negated(index), nodes.apply(Op::Sub, &[index, last])];
        let is_past = [nodes.with_constant(Op::Lt, index, 0), nodes.apply(Op::Lt, &[last, index])];
        let sides = [0, 1].map(|side| {
            let is_uncovered = match rules[side] {
                Rule::None => return is_past[side],
                Rule::Constant(_) => return nodes.constant(Value::Bool(false)),
                // Its image must not pass the other side.
                rule if rule.bounces() && rules[1 - side] == Rule::None => {
                    let images = if rule.is_mirror() { nodes.with_constant(Op::Max, last, 1) } else { extent };
                    let distance = beyond[side];
                    let tests = [nodes.apply(Op::Lt, &[images, distance]), nodes.with_constant(Op::Lt, distance, 0)];
                    let is_far = nodes.apply(Op::Or, &tests);
                    nodes.apply(Op::Or, &[is_far, is_empty])
                }
                _ => is_empty,
            };
            nodes.apply(Op::And, &[is_past[side], is_uncovered])
        });
        nodes.apply(Op::Or, &sides)
    }

    /// Leaves the least of the `codes` over `region` in the flag.
    pub fn raise(&mut self, region: &[Span], codes: Element) {
        let flag = self.graph.flag.unwrap_or_else(|| self.grid("the flag", Type::I64, vec![[Rule::None; 2]]));
        self.graph.flag = Some(flag);
        let [start, end] = [0, 1].map(|n| self.nodes().constant(Value::I64(n)).node);
        let once = [Span { start, end }];
        self.reduce(if region.is_empty() { &once } else { region }, flag, &[Target::At(start)], Reducer::Min, codes);
    }
}

impl Graph {
    /// The fault of a flag, and the indices that it may have been at: one, or all from some size on.
    pub(crate) fn fault(&self, flag: i64) -> Option<(&Fault, RangeInclusive<i64>)> {
        let fault = self.faults.get((flag >> INDEX_BITS) as usize % MAX_FAULTS).filter(|_| flag != NO_FAULT)?;
        let indices = match flag % (1 << INDEX_BITS) + INDICES.start() {
            index if index == *INDICES.start() => i64::MIN..=index,
            index if index == *INDICES.end() => index..=i64::MAX,
            index => index..=index,
        };
        Some((fault, indices))
    }

    /// Gives the flag of a time loop a code's step, counted from the host's `i64` at position `first`.
    pub fn count_steps_in_codes(&mut self, first: usize) {
        let (flag, nodes) = (self.flag, &mut self.nodes);
        let reductions = self.stages.iter_mut().filter_map(Stage::forall_mut).flat_map(|forall| &mut forall.reductions);
        for Reduction { value: code, .. } in reductions.filter(|it| Some(it.version.grid) == flag) {
            let [last, bits] = [LAST_STEP, FAULT_BITS + INDEX_BITS].map(|n| nodes.constant(Value::I64(n)));
            let ends = [nodes.counter(), nodes.host(first, Type::I64)];
            let steps = [(Op::Min, last), (Op::Shl, bits), (Op::Or, *code)].into_iter();
            *code = steps.fold(nodes.apply(Op::Sub, &ends), |number, (op, other)| nodes.apply(op, &[number, other]));
        }
    }
}

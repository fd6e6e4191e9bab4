//! Checks that only the device can make, since they depend on cells.
//!
//! `v = u[k[i]]` gains, roughly, `flag = flag.min(if k[i] is outside u { code } else { NO_FAULT })`.
//!
//! Each cell that fails a check offers a code, and an ordinary reduction leaves the least in one *flag*. From its top
//! bit down, a code has the step, the check and an index, so every engine tells of the same first failure.
//! Engines keep computed subscripts inside their grids and divide by zero safely, so the segment runs to its end.

use super::{Element, Graph, GridId, Reduction, Stage};
use crate::number::{Op, Type, Value};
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

impl Graph {
    /// The code of `fault` at an `i64` index.
    pub fn code(&mut self, fault: Fault, index: Element) -> Element {
        let faults = &mut self.faults;
        let number = faults.iter().position(|known| *known == fault).unwrap_or(faults.len());
        faults.extend((number == faults.len()).then_some(fault));
        let index = self.nodes.with_constant(Op::Min, index, *INDICES.end());
        let index = self.nodes.with_constant(Op::Max, index, *INDICES.start());
        self.nodes.with_constant(Op::Add, index, ((number as i64) << INDEX_BITS) - INDICES.start())
    }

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

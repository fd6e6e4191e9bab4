//! A function as a list of plain operations, which any [`Arithmetic`] can compute or emit.

use super::arithmetic::Arithmetic;
use super::op::Op;
use super::value::{Type, Value};

/// One number of a [`Routine`].
#[derive(Clone, Debug)]
pub(super) enum Step {
    Argument(usize),
    Constant(Value),
    /// On the numbers of earlier steps.
    Apply(Op, Vec<usize>),
}

/// Operations with no branch, which give `N` numbers.
#[derive(Debug)]
pub struct Routine<const N: usize> {
    steps: Vec<(Step, Type)>,
    results: [usize; N],
}

impl<const N: usize> Routine<N> {
    /// Those of `all` that the `results` need.
    pub(super) fn new(all: Vec<(Step, Type)>, results: [usize; N]) -> Routine<N> {
        let mut is_needed = vec![false; all.len()];
        results.iter().for_each(|&result| is_needed[result] = true);
        for (position, (step, _)) in all.iter().enumerate().rev() {
            if let (Step::Apply(_, operands), true) = (step, is_needed[position]) {
                operands.iter().for_each(|&operand| is_needed[operand] = true);
            }
        }
        let (mut steps, mut positions) = (Vec::new(), Vec::new());
        for ((mut step, ty), is_needed) in all.into_iter().zip(is_needed) {
            positions.push(steps.len());
            if let Step::Apply(_, operands) = &mut step {
                operands.iter_mut().for_each(|operand| *operand = positions[*operand]);
            }
            steps.extend(is_needed.then_some((step, ty)));
        }
        Routine { steps, results: results.map(|result| positions[result]) }
    }

    /// The results for these `arguments`.
    pub fn run<A: Arithmetic>(&self, arithmetic: &mut A, arguments: &[A::Number]) -> [A::Number; N] {
        let mut numbers: Vec<A::Number> = Vec::with_capacity(self.steps.len());
        for (step, _) in &self.steps {
            numbers.push(match step {
                Step::Argument(position) => arguments[*position],
                Step::Constant(value) => arithmetic.constant(*value),
                Step::Apply(op, operands) => {
                    let padded = [0, 1, 2].map(|position| numbers[*operands.get(position).unwrap_or(&0)]);
                    arithmetic.apply(*op, &padded[..operands.len()])
                }
            });
        }
        self.results.map(|result| numbers[result])
    }

    /// Each operation, with the widest type among its operands and its result.
    pub fn operations(&self) -> impl Iterator<Item = (Op, Type)> {
        self.steps.iter().filter_map(|(step, ty)| match step {
            Step::Apply(op, operands) => Some((*op, self.steps[operands[operands.len() - 1]].1.max(*ty))),
            _ => None,
        })
    }
}

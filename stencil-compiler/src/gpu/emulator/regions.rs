//! Runs a block by regions: each thread in turn goes alone from one barrier or shuffle to the next.

use super::{Fault, Machine};
use crate::gpu::kernel::{Expression, Operand, Statement, Variable};
use std::ptr;
use stencil_ir::Op;

/// A body that a thread is in.
struct Frame<'k> {
    /// What is left of it.
    rest: &'k [Statement],
    /// The loop whose body it is, and how many iterations have begun.
    iterations: Option<(&'k Statement, usize)>,
}

impl Frame<'_> {
    fn is_at(&self, other: &Frame<'_>) -> bool {
        ptr::eq(self.rest, other.rest)
            && self.iterations.map(|(_, iterations)| iterations) == other.iterations.map(|(_, iterations)| iterations)
    }
}

impl<'k> Machine<'k> {
    pub(super) fn run_by_regions(&mut self, everyone: &[usize]) -> Result<(), Fault> {
        let mut stacks =
            Vec::from_iter(everyone.iter().map(|_| vec![Frame { rest: &self.kernel.body, iterations: None }]));
        loop {
            let mut meeting = None;
            for (thread, stack) in stacks.iter_mut().enumerate() {
                meeting = self.run_alone(stack, thread)?;
            }
            // All must wait at one statement, in the same iteration of each loop around it; or all be done.
            let agree = |pair: &[Vec<Frame<'_>>]| {
                pair[0].len() == pair[1].len() && pair[0].iter().zip(&pair[1]).all(|(a, b)| a.is_at(b))
            };
            if !stacks.windows(2).all(agree) {
                return Err(Fault::Divergence);
            }
            let Some(statement) = meeting else { return Ok(()) };
            self.statement(statement, everyone)?;
        }
    }

    /// Gives the statement at which `thread` has to wait for the others, unless it is done.
    fn run_alone(&mut self, stack: &mut Vec<Frame<'k>>, thread: usize) -> Result<Option<&'k Statement>, Fault> {
        while let Some(frame) = stack.last_mut() {
            let Some(statement) = frame.rest.split_off_first() else {
                if let Some((statement, iterations)) = stack.pop().and_then(|done| done.iterations) {
                    stack.extend(self.next_iteration(statement, iterations, thread)?);
                }
                continue;
            };
            match statement {
                Statement::Barrier(_) | Statement::Shuffle(_) | Statement::Vote(..) => return Ok(Some(statement)),
                Statement::If { condition, then, otherwise } => {
                    let rest = if self.value(*condition, thread).is_true() { then } else { otherwise };
                    stack.push(Frame { rest, iterations: None });
                }
                Statement::For { .. } => stack.extend(self.next_iteration(statement, 0, thread)?),
                _ => self.private_statement(statement, thread)?,
            }
        }
        Ok(None)
    }

    /// The body of the loop `of`, if it takes another iteration after the `done` ones.
    fn next_iteration(&mut self, of: &'k Statement, done: usize, thread: usize) -> Result<Option<Frame<'k>>, Fault> {
        let &Statement::For { counter, from, to, step, ref body, .. } = of else { unreachable!("it is a loop") };
        let next = if done == 0 { first_count(from) } else { next_count(counter, step) };
        let count = self.evaluate(&next, thread)?;
        self.set(counter, thread, count);
        let goes_on = count.as_i64() < self.value(to, thread).as_i64();
        Ok(goes_on.then_some(Frame { rest: body, iterations: Some((of, done + 1)) }))
    }
}

pub(super) fn first_count(from: Operand) -> Expression {
    Expression::Apply(Op::Group, vec![from])
}

pub(super) fn next_count(counter: Variable, step: Operand) -> Expression {
    Expression::Index(Op::Add, [Operand::Variable(counter), step])
}

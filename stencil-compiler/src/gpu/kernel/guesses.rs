//! Replaces an operation by a quick guess with no branch, and does the operation after all where that is in doubt.
//!
//! ```text
//! p = f(a); q = f(b);   ->   p = guess(a); q = guess(b);  if either is in doubt { p = f(a); q = f(b); }
//! ```
//!
//! A device's compiler overlaps no work across a branch, so a few results share one. In a body with a
//! [vote](Statement::Vote) they have none, and only tell that of their doubts.

use super::{Expression, Kernel, Operand, Statement, Variable};
use std::collections::{HashSet, VecDeque};
use stencil_ir::{Arithmetic, Op, Type, Value};

const MOST_FOR_A_BRANCH: usize = 8;
/// The statements after the first of those that are searched for the others.
const LOOKAHEAD: usize = 300;

/// Appends operations of a kernel to a body.
pub(super) struct Appender<'a> {
    pub kernel: &'a mut Kernel,
    pub body: &'a mut Vec<Statement>,
}

impl Appender<'_> {
    /// Defines `variable` as a copy of `value`.
    pub fn name(&mut self, variable: Variable, value: Operand) {
        self.body.push(Statement::Define(variable, Expression::Apply(Op::Group, vec![value])));
    }
}

impl Arithmetic for Appender<'_> {
    type Number = Operand;

    fn constant(&mut self, value: Value) -> Operand {
        Operand::Constant(value)
    }

    fn apply(&mut self, op: Op, operands: &[Operand]) -> Operand {
        let ty = self.kernel.result_type(op, operands);
        self.kernel.define(self.body, ty, Expression::Apply(op, operands.to_vec()))
    }

    fn type_of(&self, operand: Operand) -> Type {
        self.kernel.type_of(operand)
    }
}

/// Writes the guess for an operation, if it has one, and gives that and whether it is right.
type Guess<'a> = dyn FnMut(&mut Appender<'_>, Op, &[Operand]) -> Option<[Operand; 2]> + 'a;

/// Writes a kernel's bodies anew, one after another.
struct Writer<'a, 'g> {
    kernel: &'a mut Kernel,
    may_guess: fn(Op) -> bool,
    guess: &'a mut Guess<'g>,
    written: Vec<Statement>,
    /// The results since the last branch: each with what it stands for, and whether it is right.
    unchecked: Vec<(Variable, Expression, Operand)>,
}

impl Kernel {
    /// Offers `guess` each operation for which `may_guess` holds.
    pub(super) fn use_guesses(&mut self, may_guess: fn(Op) -> bool, guess: &mut Guess<'_>) {
        self.remove_dead_code();
        let mut body = std::mem::take(&mut self.body);
        Writer { kernel: self, may_guess, guess, written: Vec::new(), unchecked: Vec::new() }.rewrite(&mut body, None);
        self.body = body;
    }
}

impl Writer<'_, '_> {
    fn appender(&mut self) -> Appender<'_> {
        Appender { kernel: self.kernel, body: &mut self.written }
    }

    /// A body around it may vote on a `doubt`.
    fn rewrite(&mut self, body: &mut Vec<Statement>, doubt: Option<Variable>) {
        let doubt = doubt.or_else(|| {
            body.iter().find_map(|statement| match *statement {
                Statement::Vote(_, Operand::Variable(own)) => Some(own),
                _ => None,
            })
        });
        body.iter_mut().flat_map(Statement::bodies_mut).for_each(|inner| self.rewrite(inner, doubt));
        let mut open = VecDeque::from(std::mem::take(body));
        while let Some(statement) = open.pop_front() {
            match (self.write(statement), doubt) {
                (None, _) => {}
                (Some(_), Some(doubt)) => self.add_doubt(doubt),
                (Some(first), None) => {
                    self.look_ahead(first, &mut open);
                    self.check();
                }
            }
        }
        *body = std::mem::take(&mut self.written);
    }

    /// Gives the variable, if `statement` has become a result that is still to be checked.
    fn write(&mut self, statement: Statement) -> Option<Variable> {
        if let Statement::Define(variable, exact @ Expression::Apply(op, operands)) = &statement
            && (self.may_guess)(*op)
            && let Some([result, is_right]) =
                (self.guess)(&mut Appender { kernel: self.kernel, body: &mut self.written }, *op, operands)
        {
            self.written.push(Statement::Declare(*variable, result));
            self.unchecked.push((*variable, exact.clone(), is_right));
            return Some(*variable);
        }
        self.written.push(statement);
        None
    }

    /// Takes from `open` what leads to the next guesses and needs none, if there are any nearby.
    fn look_ahead(&mut self, first: Variable, open: &mut VecDeque<Statement>) {
        let mut unknown = HashSet::from([first]);
        let (mut free, mut waiting) = (Vec::new(), 0);
        let (mut position, mut searched) = (0, 0);
        while position < open.len() && searched < LOOKAHEAD && self.unchecked.len() < MOST_FOR_A_BRANCH {
            let statement = &mut open[position];
            let is_unknown =
                |operand: &&mut Operand| matches!(operand, Operand::Variable(variable) if unknown.contains(variable));
            let has_to_wait = statement.operands_mut().iter().any(is_unknown);
            match statement {
                Statement::Define(variable, _) if has_to_wait => _ = unknown.insert(*variable),
                Statement::Define(_, Expression::Apply(op, _)) if (self.may_guess)(*op) => {
                    free.push(position);
                    for (taken, place) in free.drain(..).enumerate() {
                        unknown.extend(self.write(open.remove(place - taken).expect("it has been seen")));
                    }
                    (position, searched) = (waiting, searched + 1);
                    continue;
                }
                Statement::Define(..) | Statement::Load { .. } | Statement::Shuffle(_) if !has_to_wait => {
                    free.push(position);
                }
                _ => return,
            }
            (position, searched, waiting) = (position + 1, searched + 1, waiting + usize::from(has_to_wait));
        }
    }

    fn add_doubt(&mut self, doubt: Variable) {
        let (.., is_right) = self.unchecked.pop().expect("there is a result");
        let own = self.appender().apply(Op::Not, &[is_right]);
        let any = self.appender().apply(Op::Or, &[Operand::Variable(doubt), own]);
        self.written.push(Statement::Assign(doubt, any));
    }

    fn check(&mut self) {
        let (mut is_right, mut otherwise) = (None, Vec::new());
        for (result, operation, is_this_right) in std::mem::take(&mut self.unchecked) {
            is_right =
                Some(is_right.map_or(is_this_right, |all| self.appender().apply(Op::And, &[all, is_this_right])));
            let ty = self.kernel.variables[result.0];
            // In line, these would take a third of a loop's code and of its compile.
            let operation = match operation {
                Expression::Apply(op @ (Op::Div | Op::Sqrt), operands) => {
                    self.kernel.require_subroutine(op, ty, operands.len());
                    Expression::Rare(op, operands)
                }
                other => other,
            };
            let exact = self.kernel.define(&mut otherwise, ty, operation);
            otherwise.push(Statement::Assign(result, exact));
        }
        let condition = self.appender().apply(Op::Not, &[is_right.expect("there is a result")]);
        self.written.push(Statement::If { condition, then: otherwise, otherwise: Vec::new() });
    }
}

//! Spares a kernel the branch that a device takes in each division and square root.
//!
//! ```text
//! q = a / b;   ->   q = multiply-adds on a and 1 / b;  if q is in doubt { q = a / b; }
//! ```
//!
//! The host knows the reciprocal ([`divisor`]), or the device estimates it ([`estimate`]). A device's compiler overlaps
//! no work across a branch, so a few results share one.

use super::{Dialect, Expression, Kernel, Operand, Statement, Variable};
use std::collections::{HashSet, VecDeque};
use stencil_ir::divisor::ReciprocalPart;
use stencil_ir::estimate::Estimate;
use stencil_ir::{Arithmetic, Op, Type, Value, divisor, estimate};

const MOST_FOR_A_BRANCH: usize = 8;
/// The statements after the first of those that are searched for the others.
const LOOKAHEAD: usize = 300;

/// Writes a kernel's bodies anew, one after another.
struct Writer<'a> {
    kernel: &'a mut Kernel,
    reciprocals: &'a mut HostReciprocals<'a>,
    written: Vec<Statement>,
    has_estimates: bool,
    /// The results since the last branch: each with what it stands for, and whether it is right.
    unchecked: Vec<(Variable, Expression, Operand)>,
}

impl Arithmetic for Writer<'_> {
    type Number = Operand;

    fn constant(&mut self, value: Value) -> Operand {
        Operand::Constant(value)
    }

    fn apply(&mut self, op: Op, operands: &[Operand]) -> Operand {
        let ty = self.kernel.result_type(op, operands);
        self.kernel.define(&mut self.written, ty, Expression::Apply(op, operands.to_vec()))
    }

    fn type_of(&self, operand: Operand) -> Type {
        self.kernel.type_of(operand)
    }
}

/// Given a parameter that is a divisor, adds those for its [`ReciprocalPart::ALL`] if the host can work them out.
type HostReciprocals<'a> = dyn FnMut(&mut Kernel, usize) -> Option<[Operand; 3]> + 'a;

impl Kernel {
    pub(crate) fn use_reciprocals(&mut self, dialect: Dialect, reciprocals: &mut HostReciprocals<'_>) {
        self.remove_dead_code();
        let mut body = std::mem::take(&mut self.body);
        let (has_estimates, written, unchecked) = (dialect.has_estimates(), Vec::new(), Vec::new());
        let reciprocals = &mut |kernel: &mut Kernel, divisor| reciprocals(kernel, divisor);
        Writer { kernel: self, reciprocals, written, has_estimates, unchecked }.rewrite(&mut body);
        self.body = body;
    }
}

impl Writer<'_> {
    fn rewrite(&mut self, body: &mut Vec<Statement>) {
        body.iter_mut().flat_map(Statement::bodies_mut).for_each(|inner| self.rewrite(inner));
        let mut open = VecDeque::from(std::mem::take(body));
        while let Some(statement) = open.pop_front() {
            if let Some(first) = self.write(statement) {
                self.look_ahead(first, &mut open);
                self.check();
            }
        }
        *body = std::mem::take(&mut self.written);
    }

    /// Gives the variable, if `statement` has become a result that is still to be checked.
    fn write(&mut self, statement: Statement) -> Option<Variable> {
        if let Statement::Define(variable, exact @ Expression::Apply(op, operands)) = &statement
            && let Some([result, is_right]) = self.without_branch(*op, operands)
        {
            self.written.push(Statement::Declare(*variable, result));
            self.unchecked.push((*variable, exact.clone(), is_right));
            return Some(*variable);
        }
        self.written.push(statement);
        None
    }

    /// The result of an operation that would branch, and whether it is right.
    fn without_branch(&mut self, op: Op, operands: &[Operand]) -> Option<[Operand; 2]> {
        let is_power_of_two = |value: Value| value.as_f64().to_bits().trailing_zeros() + 1 >= f64::MANTISSA_DIGITS;
        match (op, operands) {
            _ if !self.type_of(operands[0]).is_float() => None,
            // Compilers themselves multiply by its reciprocal.
            (Op::Div, &[_, Operand::Constant(divisor)]) if is_power_of_two(divisor) => None,
            (Op::Div, &[dividend, divisor]) => match self.reciprocals(divisor) {
                Some(reciprocals) => Some(divisor::quotient(self, [dividend, divisor], reciprocals)),
                None => self.has_estimates.then(|| estimate::quotient(self, [dividend, divisor], Self::estimate)),
            },
            (Op::Sqrt, &[square]) => self.has_estimates.then(|| estimate::root(self, square, Self::estimate)),
            _ => None,
        }
    }

    /// Those of a divisor that the host knows.
    fn reciprocals(&mut self, divisor: Operand) -> Option<[Operand; 3]> {
        match divisor {
            Operand::Constant(value) => Some(ReciprocalPart::ALL.map(|part| Operand::Constant(part.of(value)))),
            Operand::Parameter(position) => (self.reciprocals)(self.kernel, position),
            Operand::Variable(_) => None,
        }
    }

    fn estimate(&mut self, estimate: Estimate, of: Operand) -> Operand {
        self.kernel.define(&mut self.written, self.kernel.type_of(of), Expression::Estimate(estimate, of))
    }

    /// Takes from `open` what leads to the next quotients and needs none, if there are any nearby.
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
                Statement::Define(_, Expression::Apply(Op::Div | Op::Sqrt, _)) => {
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

    fn check(&mut self) {
        let (mut is_right, mut otherwise) = (None, Vec::new());
        for (quotient, operation, is_this_right) in std::mem::take(&mut self.unchecked) {
            is_right = Some(is_right.map_or(is_this_right, |all| self.apply(Op::And, &[all, is_this_right])));
            let exact = self.kernel.define(&mut otherwise, self.kernel.variables[quotient.0], operation);
            otherwise.push(Statement::Assign(quotient, exact));
        }
        let condition = self.apply(Op::Not, &[is_right.expect("there is a quotient")]);
        self.written.push(Statement::If { condition, then: otherwise, otherwise: Vec::new() });
    }
}

//! Spares a kernel the branch that a device takes in each division and square root.
//!
//! Each becomes a few multiply-adds, from a reciprocal that the host knows ([`divisor`]) or that the device estimates
//! ([`estimate`]), and a branch that does the operation after all if those are in doubt. A device's compiler overlaps no
//! work across a branch, so a few results share one.

use super::{Dialect, Expression, Kernel, Operand, Statement, Variable};
use std::collections::{HashSet, VecDeque};
use stencil_ir::divisor::ReciprocalPart;
use stencil_ir::estimate::Estimate;
use stencil_ir::{Arithmetic, Op, Type, Value, divisor, estimate};

const MOST_FOR_A_BRANCH: usize = 8;
/// The statements after the first of those that are searched for the others.
const SLAB: usize = 300;

/// Writes one block anew.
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
        let types: Vec<Type> = operands.iter().map(|&operand| self.type_of(operand)).collect();
        let variable = self.kernel.variable(op.result(&types).expect("the operands suit it"));
        self.written.push(Statement::Define(variable, Expression::Apply(op, operands.to_vec())));
        Operand::Variable(variable)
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
        self.replace_quotients(&mut body, dialect.has_estimates(), reciprocals);
        self.body = body;
    }

    fn replace_quotients(
        &mut self,
        block: &mut Vec<Statement>,
        has_estimates: bool,
        reciprocals: &mut HostReciprocals<'_>,
    ) {
        block
            .iter_mut()
            .flat_map(Statement::blocks_mut)
            .for_each(|inner| self.replace_quotients(inner, has_estimates, reciprocals));
        let mut open = VecDeque::from(std::mem::take(block));
        let mut writer = Writer {
            kernel: self,
            reciprocals: &mut |kernel, divisor| reciprocals(kernel, divisor),
            written: Vec::new(),
            has_estimates,
            unchecked: Vec::new(),
        };
        while let Some(statement) = open.pop_front() {
            if let Some(first) = writer.write(statement) {
                writer.look_ahead(first, &mut open);
                writer.check();
            }
        }
        *block = writer.written;
    }
}

impl Writer<'_> {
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
        let variable = self.kernel.variable(self.type_of(of));
        self.written.push(Statement::Define(variable, Expression::Estimate(estimate, of)));
        Operand::Variable(variable)
    }

    /// Takes from `open` what leads to the next quotients and needs none, if there are any nearby.
    fn look_ahead(&mut self, first: Variable, open: &mut VecDeque<Statement>) {
        let mut unknown = HashSet::from([first]);
        let (mut free, mut waiting) = (Vec::new(), 0);
        let (mut position, mut searched) = (0, 0);
        while position < open.len() && searched < SLAB && self.unchecked.len() < MOST_FOR_A_BRANCH {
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
            let exact = self.kernel.variable(self.kernel.variables[quotient.0]);
            otherwise.push(Statement::Define(exact, operation));
            otherwise.push(Statement::Assign(quotient, Operand::Variable(exact)));
        }
        let condition = self.apply(Op::Not, &[is_right.expect("there is a quotient")]);
        self.written.push(Statement::If { condition, then: otherwise, otherwise: Vec::new() });
    }
}

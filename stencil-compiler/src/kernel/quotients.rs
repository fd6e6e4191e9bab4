//! Spares a kernel its divisions by constants and by the host's numbers.
//!
//! Each becomes a [`divisor::quotient`], and a branch that divides after all if that is in doubt. A device's compiler
//! overlaps no work across a branch, so a few quotients share one.

use super::{Expression, Kernel, Meaning, Operand, Parameter, Quantity, Statement, Variable};
use crate::number::divisor::{self, Aid};
use crate::number::{Arithmetic, Op, Type, Value};
use std::collections::{HashSet, VecDeque};

pub(crate) const QUOTIENTS_FOR_A_BRANCH: usize = 4;
/// The statements after the first of those that are searched for the others.
const WINDOW: usize = 96;

/// Writes one block anew.
struct Writer<'a> {
    kernel: &'a mut Kernel,
    written: Vec<Statement>,
    /// The quotients since the last branch: each with its operands, and whether it is right.
    unchecked: Vec<(Variable, Vec<Operand>, Operand)>,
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

impl Kernel {
    pub(crate) fn with_reciprocals(mut self) -> Kernel {
        self.remove_dead_code();
        let mut body = std::mem::take(&mut self.body);
        self.use_reciprocals(&mut body);
        Kernel { body, ..self }
    }

    fn use_reciprocals(&mut self, block: &mut Vec<Statement>) {
        block.iter_mut().flat_map(Statement::blocks_mut).for_each(|inner| self.use_reciprocals(inner));
        let mut open = VecDeque::from(std::mem::take(block));
        let mut writer = Writer { kernel: self, written: Vec::new(), unchecked: Vec::new() };
        while let Some(statement) = open.pop_front() {
            if let Some(first) = writer.write(statement) {
                writer.look_ahead(first, &mut open);
                writer.check();
            }
        }
        *block = writer.written;
    }

    /// Those of a divisor that the host knows. Compilers themselves multiply by the reciprocal of a power of two.
    fn aids(&mut self, divisor: Operand) -> Option<[Operand; 3]> {
        let ty = Some(self.type_of(divisor)).filter(|ty| ty.is_float())?;
        match divisor {
            Operand::Constant(value) if value.as_f64().to_bits().trailing_zeros() + 1 < f64::MANTISSA_DIGITS => {
                Some(Aid::ALL.map(|aid| Operand::Constant(aid.of(value))))
            }
            Operand::Parameter(position) => {
                let Meaning::Number(Quantity::Uniform(node)) = self.parameters[position].meaning else { return None };
                let parameter = |aid| Parameter { meaning: Meaning::Number(Quantity::Aid(node, aid)), ty };
                Some(Aid::ALL.map(|aid| Operand::Parameter(self.parameter(parameter(aid)))))
            }
            _ => None,
        }
    }
}

impl Writer<'_> {
    /// Gives the variable, if `statement` has become a quotient that is still to be checked.
    fn write(&mut self, statement: Statement) -> Option<Variable> {
        if let Statement::Define(variable, Expression::Apply(Op::Div, operands)) = &statement
            && let Some(aids) = self.kernel.aids(operands[1])
        {
            let [quotient, is_right] = divisor::quotient(self, [operands[0], operands[1]], aids);
            self.written.push(Statement::Declare(*variable, quotient));
            self.unchecked.push((*variable, operands.clone(), is_right));
            return Some(*variable);
        }
        self.written.push(statement);
        None
    }

    /// Takes from `open` what leads to the next quotients and needs none, if there are any nearby.
    fn look_ahead(&mut self, first: Variable, open: &mut VecDeque<Statement>) {
        let mut unknown = HashSet::from([first]);
        let (mut free, mut waiting) = (Vec::new(), 0);
        let (mut position, mut searched) = (0, 0);
        while position < open.len() && searched < WINDOW && self.unchecked.len() < QUOTIENTS_FOR_A_BRANCH {
            let statement = &mut open[position];
            let is_unknown =
                |operand: &&mut Operand| matches!(operand, Operand::Variable(variable) if unknown.contains(variable));
            let has_to_wait = statement.operands_mut().iter().any(is_unknown);
            match statement {
                Statement::Define(variable, _) if has_to_wait => _ = unknown.insert(*variable),
                Statement::Define(_, Expression::Apply(Op::Div, _)) => {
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
        for (quotient, operands, is_this_right) in std::mem::take(&mut self.unchecked) {
            is_right = Some(is_right.map_or(is_this_right, |all| self.apply(Op::And, &[all, is_this_right])));
            let exact = self.kernel.variable(self.kernel.variables[quotient.0]);
            otherwise.push(Statement::Define(exact, Expression::Apply(Op::Div, operands)));
            otherwise.push(Statement::Assign(quotient, Operand::Variable(exact)));
        }
        let condition = self.apply(Op::Not, &[is_right.expect("there is a quotient")]);
        self.written.push(Statement::If { condition, then: otherwise, otherwise: Vec::new() });
    }
}

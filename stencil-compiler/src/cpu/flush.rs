//! Makes a loop flush subnormal numbers: one form for a processor that is in its flush mode, and one for any.
//!
//! The mode covers arithmetic, but neither the operations on a float's bits nor what LLVM works out beforehand. So in
//! that form those operations get their operands times one, and LLVM sees no constant:
//!
//! ```text
//! v = (u * 1.0).min(w)   ->   one = opaque(1.0);  v = (u * one).min(w * one)
//! ```

use super::appender::Appender;
use super::loops::{Expression, Function, Statement, Variable};
use std::collections::{HashMap, HashSet};
use stencil_ir::flush::{self, Underflow};
use stencil_ir::{Arithmetic, Op, Subnormals, Type, Value};

/// `function` for the flush mode, and for IEEE arithmetic.
pub(super) fn forms(function: &Function) -> [Function; 2] {
    [true, false].map(|is_in_mode| {
        let plain = Appender::renumbering(function);
        let (values, normal, flushed, unflushed, divisors) = Default::default();
        let mut writer = Writer { plain, is_in_mode, values, normal, flushed, unflushed, divisors };
        function.before.iter().for_each(|statement| writer.copy(statement));
        writer.plain.is_in_body = true;
        function.body.iter().for_each(|statement| writer.copy(statement));
        writer.plain.function
    })
}

/// Writes operations that flush.
struct Writer {
    plain: Appender,
    is_in_mode: bool,
    /// What stands for each variable of the original.
    values: HashMap<Variable, Variable>,
    /// The floats that cannot be subnormal.
    normal: HashSet<Variable>,
    /// What operations have taken for the others.
    flushed: HashMap<Variable, Variable>,
    /// For a change of sign, the same without flushing its operand. In the mode, arithmetic can take that.
    unflushed: HashMap<Variable, Variable>,
    /// The opaque constants that LLVM may see as divisors, so that it multiplies by those that are powers of two.
    divisors: HashMap<Variable, Value>,
}

impl Writer {
    fn copy(&mut self, statement: &Statement) {
        let renamed = |variables: &[Variable]| Vec::from_iter(variables.iter().map(|old| self.values[old]));
        let (old, ty, expression) = match statement {
            Statement::Define(old, ty, expression) => (*old, *ty, expression),
            &Statement::Store(output, value, ty) => {
                return self.plain.push(Statement::Store(output, self.values[&value], ty));
            }
            Statement::Expect(condition) => return self.plain.push(Statement::Expect(self.values[condition])),
        };
        let new = match expression {
            &Expression::Constant(value) => self.constant(value),
            Expression::Apply(op, _, operands) => self.apply(*op, &renamed(operands)),
            Expression::Gather(source, indices) => self.plain.define(ty, Expression::Gather(*source, renamed(indices))),
            leaf => self.plain.define(ty, leaf.clone()),
        };
        self.normal.extend(matches!(expression, Expression::Uniform(_)).then_some(new));
        self.values.insert(old, new);
    }

    fn operand(&mut self, x: Variable) -> Variable {
        if self.normal.contains(&x) || !self.type_of(x).is_float() {
            return x;
        }
        if !self.flushed.contains_key(&x) {
            let flushed = if self.is_in_mode { self.times_one(x) } else { flush::operand(&mut self.plain, x) };
            self.flushed.insert(x, flushed);
        }
        self.flushed[&x]
    }

    fn times_one(&mut self, x: Variable) -> Variable {
        let one = self.plain.literal(self.type_of(x).of(1), true);
        self.plain.apply(Op::Mul, &[x, one])
    }

    fn flushing(&mut self, op: Op, operands: &[Variable]) -> Variable {
        let mut unflushed = Vec::from_iter(operands.iter().map(|x| *self.unflushed.get(x).unwrap_or(x)));
        if self.is_in_mode && matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Fma | Op::Sqrt) {
            if let (Op::Div, Some(&divisor)) = (op, operands.last().and_then(|last| self.divisors.get(last))) {
                unflushed[1] = self.plain.constant(divisor);
            }
            return self.plain.apply(op, &unflushed);
        }
        let taken: Vec<Variable> = operands.iter().map(|&x| self.operand(x)).collect();
        if !self.is_in_mode || matches!(op, Op::Rem | Op::RemEuclid) {
            return flush::result(&mut self.plain, Underflow::Gradual, op, &taken);
        }
        let result = self.plain.apply(op, &taken);
        if matches!(op, Op::Neg | Op::Abs) && taken != unflushed {
            let alike = self.plain.apply(op, &unflushed);
            self.unflushed.insert(result, alike);
        }
        // LLVM may know which few values these have.
        let is_known = op == Op::Signum || !self.type_of(operands[0]).is_float();
        if is_known { self.times_one(result) } else { result }
    }
}

impl Arithmetic for Writer {
    type Number = Variable;

    fn constant(&mut self, value: Value) -> Variable {
        let value = Subnormals::Flush.admit(value);
        let variable = self.plain.literal(value, self.is_in_mode && value.ty().is_float());
        self.normal.insert(variable);
        self.divisors.extend((value.as_f64().abs() != 1.0).then_some((variable, value)));
        variable
    }

    fn apply(&mut self, op: Op, operands: &[Variable]) -> Variable {
        let is_affected = Subnormals::Flush.affects(op, self.type_of(operands[0]));
        let result = if is_affected { self.flushing(op, operands) } else { self.plain.apply(op, operands) };
        let is_normal = |x: &Variable| self.normal.contains(x) || !self.type_of(*x).is_float();
        if is_affected || operands.iter().all(is_normal) {
            self.normal.insert(result);
        }
        result
    }

    fn type_of(&self, variable: Variable) -> Type {
        self.plain.type_of(variable)
    }
}

//! The arithmetic of a device that does the worst with what it lacks, so that a kernel which relies on that shows.

use super::Machine;
use crate::gpu::kernel::{Capabilities, Expression, Operand, Statement, Subroutine};
use stencil_ir::{Op, Subnormals, Type, Value};

impl Machine<'_> {
    pub(super) fn compute(&self, op: Op, operands: &[Value]) -> Value {
        if let Op::Call(_) = op {
            return self.call(op, operands);
        }
        if self.capabilities == Capabilities::ALL {
            return op.evaluate(operands);
        }
        match (op, self.capabilities.underflow(Type::F32).evaluate(op, operands)) {
            // OpenCL allows 2.5 ulps for a quotient, and 3 for a root.
            (Op::Div | Op::Sqrt, Value::F32(x)) if !self.capabilities.rounds_division && x.is_normal() => {
                Value::F32(f32::from_bits(x.to_bits() + x.to_bits() % 5 - 2))
            }
            (_, result) => result,
        }
    }

    pub(super) fn call(&self, op: Op, arguments: &[Value]) -> Value {
        let called = self.kernel.subroutines.iter().find(|it| (it.op, it.ty) == (op, arguments[0].ty()));
        let Subroutine { code, result, .. } = called.expect("other calls have been expanded");
        let mut values = vec![Value::Bool(false); code.variables.len()];
        let value = |values: &[Value], operand: Operand| match operand {
            Operand::Constant(value) => value,
            Operand::Variable(variable) => values[variable.0],
            Operand::Parameter(position) => arguments[position],
        };
        for statement in &code.body {
            let Statement::Define(
                variable,
                expression @ (Expression::Apply(op, operands) | Expression::Flushing(op, operands)),
            ) = statement
            else {
                unreachable!("a subroutine only computes");
            };
            let operands = Vec::from_iter(operands.iter().map(|&operand| value(&values, operand)));
            values[variable.0] = match expression {
                Expression::Flushing(..) => Subnormals::Flush.evaluate(*op, &operands),
                _ => self.compute(*op, &operands),
            };
        }
        value(&values, *result)
    }
}

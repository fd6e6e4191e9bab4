//! Puts routines in the place of operations that a device lacks, with the same bits.
//!
//! A division or a square root that is not correctly rounded is corrected by multiply-adds. Without `f64`, those that
//! give the positions of scattered points become `i64`s with their bits: `x < y` is then a comparison of integers.

use super::guesses::Appender;
use super::{Capabilities, Expression, Kernel, Operand, Statement};
use stencil_ir::divisor::is_power_of_two;
use stencil_ir::substitute::{self, Remainder};
use stencil_ir::{Arithmetic, Op, Type, Value};

impl Kernel {
    /// Leaves only what a device with these `capabilities` does as IEEE 754 says.
    pub(super) fn substitute(&mut self, capabilities: Capabilities) {
        if !capabilities.rounds_division {
            self.correct_divisions();
            self.subroutines.iter_mut().for_each(|subroutine| subroutine.code.correct_divisions());
        }
        if !capabilities.has_f64 {
            self.compute_f64_with_integers();
        }
    }

    fn correct_divisions(&mut self) {
        self.rewrite(|kernel, statement, out| match &statement {
            &Statement::Define(variable, Expression::Apply(op @ (Op::Div | Op::Sqrt), ref operands))
                if kernel.type_of(operands[0]) == Type::F32 =>
            {
                let code = &mut Appender { kernel, body: out };
                let result = match (op, &operands[..]) {
                    (Op::Div, &[x, Operand::Constant(Value::F32(divisor))]) if has_exact_reciprocal(divisor) => {
                        code.apply(Op::Mul, &[x, Operand::Constant(Value::F32(divisor.recip()))])
                    }
                    (Op::Div, _) => substitute::quotient().run(code, operands)[0],
                    _ => substitute::root().run(code, operands)[0],
                };
                code.name(variable, result);
            }
            _ => out.push(statement),
        });
    }

    fn compute_f64_with_integers(&mut self) {
        let original = Kernel {
            body: Vec::new(),
            variables: self.variables.clone(),
            parameters: self.parameters.clone(),
            ..Kernel::default()
        };
        let parameters = self.parameters.iter_mut().map(|parameter| &mut parameter.ty);
        let types = parameters.chain(&mut self.variables).chain(self.shared_arrays.iter_mut().map(|(ty, _)| ty));
        types.filter(|ty| **ty == Type::F64).for_each(|ty| *ty = Type::I64);
        self.rewrite(|kernel, mut statement, out| {
            let first = statement.operands_mut().first().map(|operand| original.type_of(**operand));
            for operand in statement.operands_mut() {
                if let Operand::Constant(value @ Value::F64(_)) = operand {
                    *value = Value::from_bits(Type::I64, value.bits());
                }
            }
            let Statement::Define(variable, Expression::Apply(op, operands)) = &statement else {
                return out.push(statement);
            };
            let code = &mut Appender { kernel, body: out };
            let result = match op {
                Op::BitCast(Type::F64) => operands[0],
                _ if first != Some(Type::F64) => return code.body.push(statement),
                Op::Rem => code.remainder([operands[0], operands[1]]),
                _ => substitute::on_f64_bits(*op).expect("positions need no other operation").run(code, operands)[0],
            };
            code.name(*variable, result);
        });
    }
}

fn has_exact_reciprocal(divisor: f32) -> bool {
    divisor.is_normal() && is_power_of_two(Value::F32(divisor)) && divisor.recip().is_normal()
}

impl Appender<'_> {
    fn remainder(&mut self, [x, y]: [Operand; 2]) -> Operand {
        let Remainder { start, step, finish } = Remainder::of_f64_bits();
        let [first, steps] = start.run(self, &[x, y]);
        let ([rest, counter], mut body) = ([Type::I64; 2].map(|ty| self.kernel.variable(ty)), Vec::new());
        let [next] = step.run(&mut Appender { kernel: self.kernel, body: &mut body }, &[x, y, Operand::Variable(rest)]);
        body.push(Statement::Assign(rest, next));
        let [from, step] = [0, 1].map(|number| Operand::Constant(Value::I64(number)));
        self.body.push(Statement::Declare(rest, first));
        self.body.push(Statement::For { counter, from, to: steps, step, unroll: 1, body });
        finish.run(self, &[x, y, Operand::Variable(rest)])[0]
    }
}

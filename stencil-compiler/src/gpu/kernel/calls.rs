//! Replaces each elementary function by its operations.
//!
//! ```text
//! y = exp(x);   ->   y = the shortcut;  if x is unusual { y = exp(x); }
//! ```
//!
//! The call that stays is of a [`Subroutine`], which is compiled once and takes no registers from the loop.

use super::guesses::Appender;
use super::{Expression, Kernel, Operand, Parameter, ParameterKind, Statement};
use stencil_ir::{Arithmetic, Op, Type};

/// What a kernel's [`Op::Call`] or [`Expression::Rare`] does, to numbers of type `ty`.
#[derive(Clone, Debug)]
pub(crate) struct Subroutine {
    pub op: Op,
    pub ty: Type,
    /// Its parameters are the operands.
    pub code: Kernel,
    pub result: Operand,
}

impl Kernel {
    /// Adds the subroutine for `op` on so many operands, unless it has that.
    pub(super) fn require_subroutine(&mut self, op: Op, ty: Type, operands: usize) {
        if self.subroutines.iter().any(|known| (known.op, known.ty) == (op, ty)) {
            return;
        }
        let parameters = vec![Parameter { kind: ParameterKind::Number, ty }; operands];
        let operands = Vec::from_iter((0..operands).map(Operand::Parameter));
        let (mut kernel, mut body) =
            (Kernel { parameters, subnormals: self.subnormals, ..Kernel::default() }, Vec::new());
        let code = &mut Appender { kernel: &mut kernel, body: &mut body };
        let result = match op {
            Op::Call(function) => function.definition(ty).general.run(code, &operands)[0],
            _ => code.apply(op, &operands),
        };
        self.subroutines.push(Subroutine { op, ty, code: Kernel { body, ..kernel }, result });
    }

    pub(crate) fn expand_calls(&mut self) {
        self.use_guesses(|op| matches!(op, Op::Call(_)), &mut |code, op, operands| {
            let Op::Call(function) = op else { return None };
            Some(function.definition(code.type_of(operands[0])).shortcut.as_ref()?.run(code, operands))
        });
        self.rewrite(|kernel, mut statement, body| {
            if let Statement::Define(variable, Expression::Apply(Op::Call(function), operands)) = &statement {
                let (variable, function, ty) = (*variable, *function, kernel.variables[variable.0]);
                if function.definition(ty).shortcut.is_none() {
                    let result = function.definition(ty).general.run(&mut Appender { kernel, body }, operands);
                    statement = Statement::Define(variable, Expression::Apply(Op::Group, result.into()));
                } else {
                    kernel.require_subroutine(Op::Call(function), ty, operands.len());
                }
            }
            body.push(statement);
        });
    }
}

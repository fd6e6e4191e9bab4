//! Replaces each elementary function by its operations.
//!
//! ```text
//! y = exp(x);   ->   y = the shortcut;  if x is unusual { y = exp(x); }
//! ```
//!
//! The call that stays is of a [`Subroutine`], which is compiled once and takes no registers from the loop.

use super::guesses::Appender;
use super::{Expression, Kernel, Operand, Parameter, ParameterKind, Statement};
use stencil_ir::{Arithmetic, Function, Op, Subnormals, Type};

/// What a kernel's [`Op::Call`] of `function` on numbers of type `ty` does.
#[derive(Clone, Debug)]
pub(crate) struct Subroutine {
    pub function: Function,
    pub ty: Type,
    /// Its parameters are the operands.
    pub code: Kernel,
    pub result: Operand,
}

impl Subroutine {
    fn new(function: Function, ty: Type, subnormals: Subnormals) -> Subroutine {
        let parameters = vec![Parameter { kind: ParameterKind::Number, ty }; function.arity()];
        let operands = Vec::from_iter((0..parameters.len()).map(Operand::Parameter));
        let (mut code, mut body) = (Kernel { parameters, subnormals, ..Kernel::default() }, Vec::new());
        let [result] =
            function.definition(ty).general.run(&mut Appender { kernel: &mut code, body: &mut body }, &operands);
        Subroutine { function, ty, code: Kernel { body, ..code }, result }
    }
}

impl Kernel {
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
                } else if kernel.subroutines.iter().all(|known| (known.function, known.ty) != (function, ty)) {
                    kernel.subroutines.push(Subroutine::new(function, ty, kernel.subnormals));
                }
            }
            body.push(statement);
        });
    }
}

//! Replaces each elementary function of a loop by its operations, which LLVM then vectorises with the rest.
//!
//! A loop with a branch stays scalar. So where the general routine is very long, the loop takes the shortcut and notes
//! whether that was always right. If not, a second loop with the general routine does the work again.

use super::loops::{Expression, Function, Statement, Variable};
use std::collections::HashMap;
use stencil_ir::{Arithmetic, Op, Type, Value};

/// `function` with no calls; and if that takes any shortcut, the same with none.
pub(super) fn expanded(function: &Function) -> impl Iterator<Item = Function> {
    let usual = expand(function, true);
    let general = usual.has_shortcuts().then(|| expand(function, false));
    [usual].into_iter().chain(general)
}

fn expand(function: &Function, takes_shortcuts: bool) -> Function {
    let defined = function.before.iter().chain(&function.body).filter_map(|statement| match statement {
        Statement::Define(variable, ty, _) => Some((variable.0, *ty)),
        _ => None,
    });
    let mut writer = Writer { types: defined.collect(), written: Vec::new() };
    let [before, body] = [&function.before, &function.body].map(|statements| {
        statements.iter().for_each(|statement| writer.copy(statement, takes_shortcuts));
        std::mem::take(&mut writer.written)
    });
    Function { before, body, is_general: !takes_shortcuts, ..function.clone() }
}

struct Writer {
    /// By the variables' numbers, which have no gaps.
    types: HashMap<usize, Type>,
    written: Vec<Statement>,
}

impl Writer {
    fn copy(&mut self, statement: &Statement, takes_shortcuts: bool) {
        let &Statement::Define(variable, ty, Expression::Apply(Op::Call(function), _, ref operands)) = statement else {
            return self.written.push(statement.clone());
        };
        let definition = function.definition(ty);
        let result = match definition.shortcut.as_ref().filter(|_| takes_shortcuts && definition.has_long_detour()) {
            Some(shortcut) => {
                let [result, is_right] = shortcut.run(self, operands);
                self.written.push(Statement::Expect(is_right));
                result
            }
            None => definition.general.run(self, operands)[0],
        };
        self.written.push(Statement::Define(variable, ty, Expression::Apply(Op::Group, ty, vec![result])));
    }

    fn define(&mut self, ty: Type, expression: Expression) -> Variable {
        let variable = Variable(self.types.len());
        self.types.insert(variable.0, ty);
        self.written.push(Statement::Define(variable, ty, expression));
        variable
    }
}

impl Arithmetic for Writer {
    type Number = Variable;

    fn constant(&mut self, value: Value) -> Variable {
        self.define(value.ty(), Expression::Constant(value))
    }

    fn apply(&mut self, op: Op, operands: &[Variable]) -> Variable {
        let types = Vec::from_iter(operands.iter().map(|&operand| self.type_of(operand)));
        self.define(op.result(&types).expect("a routine is valid"), Expression::Apply(op, types[0], operands.to_vec()))
    }

    fn type_of(&self, variable: Variable) -> Type {
        self.types[&variable.0]
    }
}

//! Replaces each elementary function of a loop by its operations, which LLVM then vectorises with the rest.
//!
//! A loop with a branch stays scalar. So where the general routine is very long, the loop takes the shortcut and notes
//! whether that was always right. If not, a second loop with the general routine does the work again.

use super::appender::Appender;
use super::loops::{Expression, Function, Statement};
use stencil_ir::Op;

/// `function` with no calls; and if that takes any shortcut, the same with none.
pub(super) fn expanded(function: &Function) -> impl Iterator<Item = Function> {
    let usual = expand(function, true);
    let general = usual.has_shortcuts().then(|| expand(function, false));
    [usual].into_iter().chain(general)
}

fn expand(function: &Function, takes_shortcuts: bool) -> Function {
    let mut code = Appender::keeping_variables(function);
    function.before.iter().for_each(|statement| copy(&mut code, statement, takes_shortcuts));
    code.is_in_body = true;
    function.body.iter().for_each(|statement| copy(&mut code, statement, takes_shortcuts));
    Function { is_general: !takes_shortcuts, ..code.function }
}

fn copy(code: &mut Appender, statement: &Statement, takes_shortcuts: bool) {
    let &Statement::Define(variable, ty, Expression::Apply(Op::Call(function), _, ref operands)) = statement else {
        return code.push(statement.clone());
    };
    let definition = function.definition(ty);
    let result = match definition.shortcut.as_ref().filter(|_| takes_shortcuts && definition.has_long_detour()) {
        Some(shortcut) => {
            let [result, is_right] = shortcut.run(code, operands);
            code.push(Statement::Expect(is_right));
            result
        }
        None => definition.general.run(code, operands)[0],
    };
    code.push(Statement::Define(variable, ty, Expression::Apply(Op::Group, ty, vec![result])));
}

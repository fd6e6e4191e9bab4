//! What the passes on loop IR write their results with.

use super::loops::{Expression, Function, Statement, Variable};
use std::collections::HashMap;
use stencil_ir::{Arithmetic, Op, Type, Value};

/// Writes a function's statements anew, with operations as they are.
pub(super) struct Appender {
    pub function: Function,
    /// Whether statements go to the loop's body, or before it.
    pub is_in_body: bool,
    /// By the variables' numbers, which have no gaps.
    types: HashMap<usize, Type>,
    /// If each constant is defined once, before the loop: those so far, by whether they are opaque.
    constants: Option<HashMap<(Value, bool), Variable>>,
}

impl Appender {
    /// For a pass that keeps the variables of `original`, and adds more.
    pub fn keeping_variables(original: &Function) -> Appender {
        let defined = original.before.iter().chain(&original.body).filter_map(|statement| match statement {
            Statement::Define(variable, ty, _) => Some((variable.0, *ty)),
            _ => None,
        });
        Appender { types: defined.collect(), constants: None, ..Appender::renumbering(original) }
    }

    /// For a pass that defines every variable again. Equal constants become one.
    pub fn renumbering(original: &Function) -> Appender {
        let function = Function { before: Vec::new(), body: Vec::new(), ..original.clone() };
        Appender { function, is_in_body: false, types: HashMap::new(), constants: Some(HashMap::new()) }
    }

    pub fn push(&mut self, statement: Statement) {
        let is_hoisted = self.constants.is_some()
            && matches!(statement, Statement::Define(_, _, Expression::Constant(_) | Expression::Opaque(_)));
        if self.is_in_body && !is_hoisted { &mut self.function.body } else { &mut self.function.before }
            .push(statement);
    }

    pub fn define(&mut self, ty: Type, expression: Expression) -> Variable {
        let variable = Variable(self.types.len());
        self.types.insert(variable.0, ty);
        self.push(Statement::Define(variable, ty, expression));
        variable
    }

    pub fn literal(&mut self, value: Value, is_opaque: bool) -> Variable {
        if let Some(&known) = self.constants.as_ref().and_then(|constants| constants.get(&(value, is_opaque))) {
            return known;
        }
        let variable =
            self.define(value.ty(), if is_opaque { Expression::Opaque(value) } else { Expression::Constant(value) });
        if let Some(constants) = &mut self.constants {
            constants.insert((value, is_opaque), variable);
        }
        variable
    }
}

impl Arithmetic for Appender {
    type Number = Variable;

    fn constant(&mut self, value: Value) -> Variable {
        self.literal(value, false)
    }

    fn apply(&mut self, op: Op, operands: &[Variable]) -> Variable {
        let types = Vec::from_iter(operands.iter().map(|&operand| self.type_of(operand)));
        self.define(op.result(&types).expect("the types fit"), Expression::Apply(op, types[0], operands.to_vec()))
    }

    fn type_of(&self, variable: Variable) -> Type {
        self.types[&variable.0]
    }
}

//! The tests of a `match`'s patterns.

use super::Lowerer;
use crate::check::ir::{Bound, Expr};
use crate::error::{Fallible, Source};
use stencil_ir::{Element, Op, Reducer, Type, Value};

impl<'a> Lowerer<'a, '_> {
    /// Whether the numbers of `value` are within all the bounds of one of the `cases`.
    pub(super) fn matches(&mut self, value: &'a Expr<'a>, cases: &[Vec<Bound>], at: Source) -> Fallible<Element> {
        let value = self.value(value)?;
        let (numbers, mut any) = (value.leaves(), Vec::new());
        for case in cases {
            self.spend(4 * case.len(), at)?;
            let all = case.iter().flat_map(|bound| self.tests(*numbers[bound.position], bound)).collect();
            any.push(self.joined(Op::And, all));
        }
        Ok(self.joined(Op::Or, any))
    }

    fn joined(&mut self, op: Op, tests: Vec<Element>) -> Element {
        let nodes = self.nodes();
        let joined = tests.into_iter().reduce(|a, b| nodes.apply(op, &[a, b]));
        joined.unwrap_or_else(|| nodes.constant(Value::Bool(op == Op::And)))
    }

    fn tests(&mut self, mut number: Element, &Bound { ty, ends: [low, high], .. }: &Bound) -> Vec<Element> {
        let is_unsigned = self.is_unsigned(ty);
        let nodes = self.nodes();
        let ty = nodes.ty(number.node);
        if ty == Type::Bool {
            return vec![if low == 1 { number } else { nodes.apply(Op::Not, &[number]) }];
        }
        if is_unsigned {
            // No pattern names a `usize` past `i64::MAX`.
            let operands = [nodes.with_constant(Op::Lt, number, 0), nodes.constant(Value::I64(i64::MAX)), number];
            number = nodes.apply(Op::Select, &operands);
        }
        let [least, most] = [Reducer::Max, Reducer::Min].map(|reducer| reducer.identity(ty).as_i64());
        let [low, high] = [low.max(least), high.min(most)];
        if low > high {
            return vec![nodes.constant(Value::Bool(false))];
        }
        if low == high {
            return vec![nodes.with_constant(Op::Eq, number, low)];
        }
        let [from, to] = [low, high].map(|end| nodes.constant(ty.of(end)));
        let tests = [(low > least, [from, number]), (high < most, [number, to])];
        tests.iter().filter(|(is_needed, _)| *is_needed).map(|(_, operands)| nodes.apply(Op::Le, operands)).collect()
    }
}

//! Operators.

use super::{Lowerer, Values};
use crate::check::ir::{Expr, Form, Operator};
use crate::error::{Fallible, Source};
use crate::tree::Tree;
use stencil_ir::{Element, Node, Op, Type};

impl<'a> Lowerer<'a, '_> {
    pub(super) fn apply(&mut self, op: Op, operands: &[Element], at: Source) -> Fallible<Element> {
        let types: Vec<Type> = operands.iter().map(|operand| self.nodes().ty(operand.node)).collect();
        if op.result(&types).is_none() {
            let message = format!("this operation does not take a `{}`", types[0]);
            return self.errors.refuse(at, message, "convert it with `as`");
        }
        Ok(self.nodes().apply(op, operands))
    }

    /// `value`, closed to regrouping.
    pub(super) fn grouped(&mut self, value: &Values, at: Source) -> Fallible<Values> {
        value.try_map(&mut |&element| {
            self.spend(usize::from(matches!(value, Tree::List(_))), at)?;
            match self.nodes()[element.node] {
                // Nothing is regrouped across a choice anyway, and `select` looks into it.
                Node::Apply(Op::Select, _) => Ok(element),
                _ => self.apply(Op::Group, &[element], at),
            }
        })
    }

    pub(super) fn select(
        &mut self,
        condition: Element,
        then: Element,
        otherwise: Element,
        at: Source,
    ) -> Fallible<Element> {
        self.spend(1, at)?;
        let nodes = self.nodes();
        // An `else` that assigns what its `if` did would otherwise test the condition twice.
        let [then, otherwise] = [(then, 1), (otherwise, 2)].map(|(branch, taken)| match nodes[branch.node] {
            Node::Apply(Op::Select, _) if nodes.operands(branch)[0] == condition => nodes.operands(branch)[taken],
            _ => branch,
        });
        self.apply(Op::Select, &[condition, then, otherwise], at)
    }

    pub(super) fn chain(&mut self, first: &'a Expr<'a>, rest: &'a [(Operator<'a>, Expr<'a>)]) -> Fallible<Values> {
        let mut left = self.value(first);
        for (operator, right) in rest {
            left = match (operator.form, left) {
                (Form::Lazy, Ok(Tree::Leaf(left))) => self.lazily(left, *operator, right).map(Tree::Leaf),
                (Form::Lazy, failed) => failed,
                (_, left) => self.value(right).and_then(|value| self.operate(&left?, *operator, &value)),
            };
        }
        left
    }

    pub(super) fn operate(&mut self, left: &Values, operator: Operator, right: &Values) -> Fallible<Values> {
        left.try_zip(right, &mut |&left, &right| self.binary(left, operator, right))
    }

    pub(super) fn binary(&mut self, left: Element, operator: Operator, right: Element) -> Fallible<Element> {
        self.spend(1, operator.source)?;
        self.check_divisor(operator.op, right, operator.right)?;
        let ty = self.nodes().ty(left.node);
        match operator.form {
            Form::Reversed if self.is_unsigned(operator.ty) => Ok(self.unsigned(operator.op, right, left)),
            _ if self.is_unsigned(operator.ty) => Ok(self.unsigned(operator.op, left, right)),
            Form::Reversed => self.apply(operator.op, &[right, left], operator.source),
            Form::Floored if ty.is_integer() && ty.is_signed() => Ok(self.floored(operator.op, left, right)),
            _ => self.apply(operator.op, &[left, right], operator.source),
        }
    }

    /// The quotient that is rounded down, or the remainder that goes with it.
    fn floored(&mut self, op: Op, dividend: Element, divisor: Element) -> Element {
        let euclidean = if op == Op::Div { Op::DivEuclid } else { Op::RemEuclid };
        let is_positive = self.known_integer(divisor).is_some_and(i64::is_positive);
        let nodes = self.nodes();
        if is_positive {
            return nodes.apply(euclidean, &[dividend, divisor]);
        }
        let (sign, size) = (nodes.apply(Op::Signum, &[divisor]), nodes.apply(Op::Abs, &[divisor]));
        let dividend = nodes.apply(Op::Mul, &[sign, dividend]);
        let result = nodes.apply(euclidean, &[dividend, size]);
        if op == Op::Div { result } else { nodes.apply(Op::Mul, &[sign, result]) }
    }
}

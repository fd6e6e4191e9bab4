//! Arithmetic on a `usize` that may be past `i64::MAX`, whose bits an `i64` holds.
//!
//! Sums, products and bit operations are the same with a sign and without. The others are built from signed ones.

use super::Lowerer;
use super::arrays::ends;
use stencil_ir::{Element, Op, Type};

impl Lowerer<'_, '_> {
    /// `a op b` without a sign.
    pub(super) fn unsigned(&mut self, op: Op, a: Element, b: Element) -> Element {
        let [[least, _], [other_least, other_most]] = [a, b].map(|operand| ends(self.nodes(), operand.node));
        let is_small = other_least >= 0;
        let result = match op {
            _ if least >= 0 && is_small => return self.nodes().apply(op, &[a, b]),
            Op::Lt | Op::Le | Op::Min | Op::Max => {
                let operands = [a, b].map(|operand| self.biased(operand));
                let result = self.nodes().apply(op, &operands);
                if matches!(op, Op::Lt | Op::Le) { result } else { self.biased(result) }
            }
            Op::Shr => self.shifted_right(a, b),
            Op::Div | Op::DivEuclid => self.quotient(a, b),
            Op::Rem | Op::RemEuclid => {
                let quotient = self.quotient(a, b);
                self.rest(a, quotient, b)
            }
            _ => return self.nodes().apply(op, &[a, b]),
        };
        // These limits change nothing, but show that a subscript stays inside its array.
        let most = match op {
            Op::Min if is_small => other_most,
            Op::Rem | Op::RemEuclid if other_least > 0 => other_most - 1,
            _ => return result,
        };
        let below = self.nodes().with_constant(Op::Min, result, most as i64);
        self.nodes().with_constant(Op::Max, below, 0)
    }

    /// The `i64` that sorts as `x` does without a sign. It is its own inverse.
    pub(super) fn biased(&mut self, x: Element) -> Element {
        self.nodes().with_constant(Op::Xor, x, i64::MIN)
    }

    pub(super) fn unsigned_to_float(&mut self, x: Element, to: Type) -> Element {
        // Half of it rounds alike if the bit that is lost stays in the last place.
        let one = self.integer(1);
        let parts = [self.shifted_right(x, one), self.nodes().with_constant(Op::And, x, 1)];
        let is_large = self.nodes().with_constant(Op::Lt, x, 0);
        let nodes = self.nodes();
        let half = nodes.apply(Op::Or, &parts);
        let [half, small] = [half, x].map(|integer| nodes.apply(Op::Cast(to), &[integer]));
        let large = nodes.apply(Op::Add, &[half, half]);
        nodes.apply(Op::Select, &[is_large, large, small])
    }

    fn shifted_right(&mut self, x: Element, count: Element) -> Element {
        let sign = self.integer(i64::MIN);
        let [shifted, signs] = [x, sign].map(|bits| self.nodes().apply(Op::Shr, &[bits, count]));
        let copies = self.nodes().with_constant(Op::Shl, signs, 1);
        let kept = self.nodes().apply(Op::Not, &[copies]);
        self.nodes().apply(Op::And, &[shifted, kept])
    }

    /// Estimates it as twice the quotient of `a / 2`, or as zero if `b` is past `i64::MAX`. That is at most one short.
    fn quotient(&mut self, a: Element, b: Element) -> Element {
        let [zero, one] = [0, 1].map(|n| self.integer(n));
        let half = self.shifted_right(a, one);
        let of_half = self.nodes().apply(Op::Div, &[half, b]);
        let is_huge = self.nodes().with_constant(Op::Lt, b, 0);
        let twice = self.nodes().with_constant(Op::Shl, of_half, 1);
        let estimate = self.nodes().apply(Op::Select, &[is_huge, zero, twice]);
        let rest = self.rest(a, estimate, b);
        let is_short = self.unsigned(Op::Le, b, rest);
        let lacking = self.nodes().apply(Op::Cast(Type::I64), &[is_short]);
        self.nodes().apply(Op::Add, &[estimate, lacking])
    }

    fn rest(&mut self, dividend: Element, quotient: Element, divisor: Element) -> Element {
        let product = self.nodes().apply(Op::Mul, &[quotient, divisor]);
        self.nodes().apply(Op::Sub, &[dividend, product])
    }
}

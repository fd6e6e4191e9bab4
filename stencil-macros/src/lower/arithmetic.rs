//! Operators and the methods of numbers.

use super::{Lowerer, Mask};
use crate::check::ir::{Expr, Form, Operator};
use crate::error::{Fallible, Source, all, text};
use crate::method::Method;
use crate::tree::Tree;
use stencil_compiler::graph::{Element, Node, Requirement};
use stencil_compiler::number::{Op, Type, Value};

impl<'a> Lowerer<'a, '_> {
    pub(super) fn apply(&mut self, op: Op, operands: &[Element], at: Source) -> Fallible<Element> {
        let types: Vec<Type> = operands.iter().map(|operand| self.nodes().ty(operand.node)).collect();
        match op.result(&types) {
            Some(_) => Ok(self.nodes().apply(op, operands)),
            None => Err(self.errors.report(at, format!("this operation does not take a `{}`", types[0]))),
        }
    }

    /// `value`, closed to regrouping.
    pub(super) fn grouped(&mut self, value: &Tree<Element>, at: Source) -> Fallible<Tree<Element>> {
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

    pub(super) fn chain(
        &mut self,
        first: &'a Expr<'a>,
        rest: &'a [(Operator<'a>, Expr<'a>)],
    ) -> Fallible<Tree<Element>> {
        let mut left = self.value(first);
        for (operator, right) in rest {
            left = match (operator.form, left) {
                (Form::Lazy, Ok(Tree::Leaf(left))) => self.lazily(left, *operator, right).map(Tree::Leaf),
                (Form::Lazy, failed) => failed,
                (_, left) => self.value(right).and_then(|value| self.operate(&left?, *operator, &value, right.source)),
            };
        }
        left
    }

    fn lazily(&mut self, left: Element, operator: Operator, right: &'a Expr<'a>) -> Fallible<Element> {
        let holds = operator.op == Op::And;
        match self.nodes().as_constant(left.node) {
            Some(known) if known.is_true() == holds => self.number(right),
            Some(_) => Ok(left),
            None => {
                let right = self.under(Mask { condition: left, holds }, |lowerer| lowerer.number(right))?;
                self.apply(operator.op, &[left, right], operator.source)
            }
        }
    }

    pub(super) fn operate(
        &mut self,
        left: &Tree<Element>,
        operator: Operator,
        right: &Tree<Element>,
        right_source: Source,
    ) -> Fallible<Tree<Element>> {
        left.try_zip(right, &mut |&left, &right| {
            self.spend(1, operator.source)?;
            self.check_divisor(operator.op, right, right_source)?;
            let operands = if operator.form == Form::Reversed { [right, left] } else { [left, right] };
            self.apply(operator.op, &operands, operator.source)
        })
    }

    fn check_divisor(&mut self, op: Op, divisor: Element, at: Source) -> Fallible<()> {
        let ty = self.nodes().ty(divisor.node);
        if !matches!(op, Op::Div | Op::Rem | Op::RemEuclid) || !ty.is_integer() {
            return Ok(());
        }
        match self.known_integer(divisor) {
            Some(0) => Err(self.errors.report(at, "this divisor is zero")),
            Some(_) => Ok(()),
            None if self.nodes().is_uniform(divisor.node) => {
                let one = self.nodes().constant(ty.of(1));
                let value = self.where_reached(divisor, one).node;
                self.builder.require(Requirement::NonZero { value, text: text(at) });
                Ok(())
            }
            None => Err(self.errors.advise(
                at,
                "an integer divisor must be a constant or a host value",
                "to divide by what varies from cell to cell, convert to floats",
            )),
        }
    }

    pub(super) fn method(&mut self, method: Method, exprs: &'a [Expr<'a>], at: Source) -> Fallible<Element> {
        let operands = all(exprs.iter().map(|operand| self.number(operand)))?;
        let (x, last) = (operands[0], operands.len() - 1);
        let ty = self.nodes().ty(x.node);
        let mut constant = |number: f64| self.nodes().constant(Value::F64(number).cast(ty));
        let (op, operands) = match method {
            Method::Plain(op) => {
                self.check_divisor(op, operands[last], exprs[last].source)?;
                return self.apply(op, &operands, at);
            }
            Method::Power => return self.power(x, operands[1], exprs[1].source),
            Method::Clamp => return self.clamp(x, operands[1], operands[2], at),
            Method::Recip => (Op::Div, [constant(1.0), x]),
            // In either type, these are the factors of Rust's own methods.
            Method::ToRadians if ty == Type::F32 => (Op::Mul, [x, constant(1f32.to_radians().into())]),
            Method::ToDegrees if ty == Type::F32 => (Op::Mul, [x, constant(1f32.to_degrees().into())]),
            Method::ToRadians => (Op::Mul, [x, constant(1f64.to_radians())]),
            Method::ToDegrees => (Op::Mul, [x, constant(1f64.to_degrees())]),
            Method::Fract => (Op::Sub, [x, self.apply(Op::Trunc, &[x], at)?]),
            Method::IsNan => (Op::Ne, [x, x]),
            Method::IsPositive => (Op::Lt, [constant(0.0), x]),
            Method::IsNegative => (Op::Lt, [x, constant(0.0)]),
            Method::IsFinite | Method::IsInfinite => {
                let infinity = constant(f64::INFINITY);
                (if method == Method::IsFinite { Op::Lt } else { Op::Eq }, [self.apply(Op::Abs, &[x], at)?, infinity])
            }
        };
        self.apply_alone(op, operands, at)
    }

    /// An operation that is not regrouped with those around it.
    fn apply_alone(&mut self, op: Op, operands: [Element; 2], at: Source) -> Fallible<Element> {
        let result = self.apply(op, &operands, at)?;
        self.apply(Op::Group, &[result], at)
    }

    fn power(&mut self, base: Element, exponent: Element, at: Source) -> Fallible<Element> {
        let exponent = self.require_constant(exponent, at, "the exponent")?;
        let ty = self.nodes().ty(base.node);
        if exponent < 0 && ty.is_integer() {
            return Err(self.errors.report(at, "an integer's exponent cannot be negative"));
        }
        let (mut product, mut square, mut bits) = (None, base, exponent.unsigned_abs());
        while bits != 0 {
            if bits & 1 == 1 {
                product = Some(product.map_or(Ok(square), |product| self.apply_alone(Op::Mul, [product, square], at))?);
            }
            bits >>= 1;
            if bits != 0 {
                square = self.apply_alone(Op::Mul, [square, square], at)?;
            }
        }
        let one = self.nodes().constant(ty.of(1));
        let product = product.unwrap_or(one);
        if exponent < 0 { self.apply_alone(Op::Div, [one, product], at) } else { Ok(product) }
    }

    /// Rust's `clamp`, which keeps a NaN and a zero's sign, unlike `min` and `max`.
    fn clamp(&mut self, x: Element, low: Element, high: Element, at: Source) -> Fallible<Element> {
        let ordered = self.apply(Op::Le, &[low, high], at)?;
        let problem = "the bounds of `clamp` are out of order, or NaN";
        match self.nodes().as_constant(ordered.node) {
            Some(ordered) if !ordered.is_true() => return Err(self.errors.report(at, problem)),
            None if self.nodes().is_uniform(ordered.node) => {
                let truth = self.nodes().constant(Value::Bool(true));
                let condition = self.where_reached(ordered, truth).node;
                self.builder.require(Requirement::Holds { condition, message: problem.to_owned() });
            }
            _ => {}
        }
        let is_below = self.apply(Op::Lt, &[x, low], at)?;
        let raised = self.select(is_below, low, x, at)?;
        let is_above = self.apply(Op::Lt, &[high, raised], at)?;
        self.select(is_above, high, raised, at)
    }
}

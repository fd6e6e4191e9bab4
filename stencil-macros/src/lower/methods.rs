//! The methods of numbers.

use super::Lowerer;
use crate::check::{Var, ir::Expr};
use crate::error::{Fallible, Source, all};
use crate::method::Method;
use stencil_ir::{Element, Op, Reducer, Requirement, Type, Value};

impl<'a> Lowerer<'a, '_> {
    pub(super) fn method(&mut self, method: Method, var: Var, exprs: &'a [Expr<'a>], at: Source) -> Fallible<Element> {
        let operands = all(exprs.iter().map(|operand| self.number(operand)))?;
        let (x, last) = (operands[0], operands.len() - 1);
        let (ty, is_unsigned) = (self.nodes().ty(x.node), self.is_unsigned(var));
        let mut constant = |number: f64| self.nodes().constant(Value::F64(number).cast(ty));
        let (op, operands) = match method {
            Method::Plain(op) if is_unsigned && last == 1 => {
                self.check_divisor(op, operands[1], exprs[1].source)?;
                return Ok(self.unsigned(op, x, operands[1]));
            }
            Method::DivEuclid if is_unsigned => return self.method(Method::Plain(Op::Div), var, exprs, at),
            Method::Clamp if is_unsigned => {
                let ordered = self.unsigned(Op::Le, operands[1], operands[2]);
                self.require_ordered(ordered, at)?;
                let raised = self.unsigned(Op::Max, x, operands[1]);
                return Ok(self.unsigned(Op::Min, raised, operands[2]));
            }
            Method::Plain(op) => {
                self.check_divisor(op, operands[last], exprs[last].source)?;
                return self.apply(op, &operands, at);
            }
            Method::Power => return self.power(x, operands[1], exprs[1].source),
            Method::Clamp => return self.clamp(x, operands[1], operands[2], at),
            Method::DivEuclid => return self.div_euclid(x, operands[1], exprs[1].source),
            Method::SaturatingAdd => return self.saturating(Op::Add, x, operands[1], at),
            Method::SaturatingSub => return self.saturating(Op::Sub, x, operands[1], at),
            Method::AbsDiff => (Op::Sub, [Op::Max, Op::Min].map(|op| self.nodes().apply(op, &operands))),
            Method::IsSignPositive | Method::IsSignNegative => {
                let one = constant(1.0);
                let sign = self.apply(Op::Copysign, &[one, x], at)?;
                (if method == Method::IsSignPositive { Op::Eq } else { Op::Ne }, [sign, one])
            }
            Method::SinCos => unreachable!("it gives two numbers"),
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
            let help = "convert to a float, and use `powi`";
            return self.errors.refuse(at, "an integer's exponent cannot be negative", help);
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
        let product = if exponent == 1 { self.nodes().computed(base) } else { product.unwrap_or(one) };
        if exponent < 0 { self.apply_alone(Op::Div, [one, product], at) } else { Ok(product) }
    }

    fn div_euclid(&mut self, x: Element, divisor: Element, at: Source) -> Fallible<Element> {
        let ty = self.nodes().ty(x.node);
        if ty.is_integer() {
            self.check_divisor(Op::DivEuclid, divisor, at)?;
            return self.apply(Op::DivEuclid, &[x, divisor], at);
        }
        let nodes = self.nodes();
        let zero = nodes.constant(ty.of(0));
        let [quotient, rest] = [Op::Div, Op::Rem].map(|op| nodes.apply(op, &[x, divisor]));
        let (whole, step) = (nodes.apply(Op::Trunc, &[quotient]), nodes.apply(Op::Signum, &[divisor]));
        let choice = [nodes.apply(Op::Lt, &[rest, zero]), nodes.apply(Op::Sub, &[whole, step]), whole];
        Ok(nodes.apply(Op::Select, &choice))
    }

    /// Computed in `i64`, which no sum of two narrower integers overflows.
    fn saturating(&mut self, op: Op, a: Element, b: Element, at: Source) -> Fallible<Element> {
        let nodes = self.nodes();
        let ty = nodes.ty(a.node);
        let wide = [a, b].map(|operand| nodes.apply(Op::Cast(Type::I64), &[operand]));
        let mut result = nodes.apply(op, &wide);
        for (op, limit) in [(Op::Min, Reducer::Min.identity(ty)), (Op::Max, Reducer::Max.identity(ty))] {
            let limit = nodes.constant(limit.cast(Type::I64));
            result = nodes.apply(op, &[result, limit]);
        }
        self.apply(Op::Cast(ty), &[result], at)
    }

    fn require_ordered(&mut self, ordered: Element, at: Source) -> Fallible<()> {
        let problem = "the bounds of `clamp` are out of order, or NaN";
        match self.nodes().as_constant(ordered.node) {
            Some(known) if !known.is_true() => return self.errors.refuse(at, problem, "write `x.clamp(low, high)`"),
            None if self.nodes().is_uniform(ordered.node) => {
                let truth = self.nodes().constant(Value::Bool(true));
                let condition = self.where_reached(ordered, truth).node;
                self.builder.require(Requirement::Holds { condition, message: problem.to_owned() });
            }
            _ => {}
        }
        Ok(())
    }

    /// Rust's `clamp`, which keeps a NaN and a zero's sign, unlike `min` and `max`.
    fn clamp(&mut self, x: Element, low: Element, high: Element, at: Source) -> Fallible<Element> {
        let ordered = self.apply(Op::Le, &[low, high], at)?;
        self.require_ordered(ordered, at)?;
        if self.nodes().ty(x.node).is_integer() {
            let raised = self.apply(Op::Max, &[x, low], at)?;
            return self.apply_alone(Op::Min, [raised, high], at);
        }
        let is_below = self.apply(Op::Lt, &[x, low], at)?;
        let raised = self.select(is_below, low, x, at)?;
        let is_above = self.apply(Op::Lt, &[high, raised], at)?;
        self.select(is_above, high, raised, at)
    }
}

//! `#[boundary(..)]` on a `let` in a body.

use super::classes::Class;
use super::ir::{Bounded, Kind};
use super::types::Ty;
use super::{Checked, Checker};
use crate::error::all;
use crate::host::with_numbers;
use crate::parse::{attributes, forms};
use syn::{Expr, ExprCall, ExprLit, Lit};

impl<'a> Checker<'a, '_> {
    pub(super) fn bounded_let(&mut self, call: &'a ExprCall) -> Checked<'a> {
        let arguments: Vec<&'a Expr> = call.args.iter().collect();
        let [Expr::Lit(ExprLit { lit: Lit::Str(name), .. }), value, axes @ ..] = &arguments[..] else {
            return self.errors.refuse(call, "this attribute cannot stand here", "remove it");
        };
        let (value, ty) = self.expr(value)?;
        let mut written: Vec<&Expr> = Vec::new();
        let mut position = |number| {
            written.push(number);
            written.len() - 1
        };
        let rules = match axes {
            [only] if forms::name(only).is_some_and(|rule| rule == "extend") => None,
            _ => {
                ty.leaves().into_iter().try_for_each(|leaf| self.require(leaf, Class::NUMBER, value.source))?;
                let axes = all(axes.iter().map(|axis| attributes::axis_rules(axis, ty.numbers(), self.errors)))?;
                Some(axes.into_iter().map(|sides| with_numbers(sides, &mut position)).collect())
            }
        };
        let numbers = all(written.into_iter().map(|expr| {
            let (number, found) = self.expr(expr)?;
            let expected = if let Ty::Number(_) = found { ty.leaves() } else { vec![&ty] };
            expected.into_iter().try_for_each(|expected| self.expect(&found, expected, expr)).map(|()| number)
        }))?;
        Ok((Kind::Bounded(Box::new(Bounded { value, name: name.value(), attribute: &call.func, rules, numbers })), ty))
    }
}

//! Calls of point functions, of methods, and of `swap`.

use super::ir::{self, Derivative, Kind};
use super::types::{Class, Ty, Var};
use super::{Checked, Checker};
use crate::difference::Difference;
use crate::error::{Fallible, Reported, Source, all, counted, text};
use crate::host::{Binding, HostType, Number, PointSignature, constants};
use crate::limits;
use crate::method::Method;
use crate::parse::forms;
use crate::tree::Tree;
use quote::ToTokens;
use std::rc::Rc;
use stencil_ir::Value;
use syn::{Expr, ExprCall, ExprMethodCall, GenericArgument, PathSegment};

impl<'a> Checker<'a, '_> {
    pub(super) fn call(&mut self, call: &'a ExprCall) -> Checked<'a> {
        if forms::is_assertion(call) {
            return self.assertion(call);
        }
        if forms::is_bounded(call) {
            return self.bounded_let(call);
        }
        if let Some(callee) = forms::callee(call).filter(|_| !self.is_local(&call.func)) {
            match (self.scope.values.get(&callee.ident), difference_called(call), self.scope.swapped(call)) {
                (Some(Binding::Point(signature)), ..) => return self.point_call(call, callee, signature),
                (Some(Binding::Broken), ..) => return Err(Reported),
                (_, Some(difference), _) => return self.difference(call, callee, difference),
                (_, _, Some(operands)) => return self.swap(call, operands),
                _ => {}
            }
        }
        let help = match self.scope.converted_type(call) {
            Some(_) => "in a body, write a plain literal, or convert with `as`",
            None => {
                "a body calls methods such as `x.sqrt()`, and `#[point]` functions of its block or of a `#[shared] use`"
            }
        };
        self.errors.refuse(&call.func, format!("`{}` is not a point function", text(&call.func)), help)
    }

    fn assertion(&mut self, call: &'a ExprCall) -> Checked<'a> {
        let arguments: Vec<&Expr> = call.args.iter().collect();
        let (&condition, rest) = arguments.split_first().ok_or_else(|| {
            self.errors.advise(call, "an assertion takes a condition", "write it as in `assert!(x > 0.0)`")
        })?;
        let checked = self.expr_in(condition, Class::BOOL);
        let literal = rest.first().and_then(|message| syn::parse2::<syn::LitStr>(message.to_token_stream()).ok());
        let message = match (rest, literal.map(|literal| literal.value())) {
            ([], _) => format!("assertion failed: `{}`", text(condition)),
            ([_], Some(message)) if !message.replace("{{", "").contains('{') => {
                message.replace("{{", "{").replace("}}", "}")
            }
            _ => {
                let help = "leave the values out, as in `assert!(x > 0.0, \"x is not positive\")`";
                return self.errors.refuse(rest[0], "in a body, the message of an assertion is plain text", help);
            }
        };
        Ok((Kind::Assertion(Box::new(checked?), message), Ty::unit()))
    }

    fn point_call(&mut self, call: &'a ExprCall, callee: &PathSegment, signature: &PointSignature) -> Checked<'a> {
        self.require_count(&callee.ident, signature.parameters.len(), call.args.len())?;
        let generics = self.generic_arguments(callee, signature.generics)?;
        let arguments = all(call.args.iter().zip(&signature.parameters).map(|(argument, ty)| {
            let expected = self.types.instantiate(ty, &generics).ok_or(Reported)?;
            let checked = self.expr_of(argument, &expected)?;
            Ok(match ty.innermost() {
                HostType::Number(Number::Axis) => ir::Expr { kind: Kind::Axes(Box::new(checked)), source: argument },
                _ => checked,
            })
        }))?;
        let result = self.types.instantiate(&signature.result, &generics).ok_or(Reported)?;
        Ok((Kind::Call { function: signature.position, generics, arguments }, result))
    }

    /// The types that a call gives to a point function's `count` parameters `T: Real`.
    fn generic_arguments(&mut self, callee: &PathSegment, count: usize) -> Fallible<Vec<Var>> {
        let generics: Vec<Var> = (0..count).map(|_| self.types.fresh(Class::FLOAT)).collect();
        let given = forms::generic_arguments(callee);
        if !given.is_empty() && given.len() != count {
            let has = counted(count, "generic parameter", "generic parameters");
            let help = "leave them out, and they are inferred";
            return self.errors.refuse(&callee.arguments, format!("`{}` has {has}", callee.ident), help);
        }
        all(given.into_iter().zip(&generics).map(|(argument, &generic)| match argument {
            GenericArgument::Type(syn::Type::Infer(_)) => Ok(()),
            GenericArgument::Type(ty) => {
                self.annotation(ty).and_then(|found| self.expect(&found, &Ty::Number(generic), ty))
            }
            _ => {
                let help = "name a type, or leave it to be inferred";
                self.errors.refuse(argument, "expected `f32`, `f64` or a `T: Real`", help)
            }
        }))?;
        Ok(generics)
    }

    fn difference(&mut self, call: &'a ExprCall, callee: &PathSegment, difference: Difference) -> Checked<'a> {
        let order = self.order(callee);
        self.require_count(&callee.ident, if difference == Difference::Laplace { 1 } else { 2 }, call.args.len())?;
        let value = self.expr(&call.args[0]);
        let axis = call.args.iter().nth(1).map(|axis| self.axis(axis)).transpose();
        let (value, ty) = value?;
        self.require(ty.innermost(), Class::FLOAT, value.source)?;
        Ok((Kind::Derivative(Box::new(Derivative { difference, order: order?, value, axis: axis? })), ty))
    }

    fn order(&mut self, callee: &PathSegment) -> Fallible<usize> {
        let help = format!("write `{}::<2>`, with a number or a constant of this block", callee.ident);
        let [order] = forms::generic_arguments(callee)[..] else {
            return self.errors.refuse(callee, "a finite difference takes its order of accuracy", help);
        };
        let is_offered = |order: &usize| (2..=limits::ORDER).contains(order) && order.is_multiple_of(2);
        constants::argument(self.scope, order).filter(is_offered).ok_or_else(|| {
            self.errors.advise(order, format!("an order of accuracy is even, from 2 to {}", limits::ORDER), help)
        })
    }

    /// Whether it is a loop index shows only once calls are inlined.
    fn axis(&mut self, axis: &'a Expr) -> Fallible<ir::Expr<'a>> {
        self.expr_in(axis, Class::INDEX)
    }

    fn require_count(&mut self, callee: Source, expected: usize, given: usize) -> Fallible<()> {
        if expected == given {
            return Ok(());
        }
        let help = if given < expected { "pass the arguments that are missing" } else { "remove the extra arguments" };
        let expected = counted(expected, "argument", "arguments");
        self.errors.refuse(callee, format!("`{}` takes {expected}, but is given {given}", text(callee)), help)
    }

    fn swap(&mut self, call: &ExprCall, operands: [&'a Expr; 2]) -> Checked<'a> {
        if self.rank.is_some() {
            return self.errors.refuse(call, "`swap` cannot stand in a `forall`", "write `(a, b) = (b, a);`");
        }
        let [a, b] = operands.map(|operand| {
            let grid = self.grid(operand)?;
            self.require_writable(grid.name).map(|()| grid)
        });
        let grids = [a?, b?];
        if grids[0].ty != grids[1].ty {
            let [a, b] = grids.map(|grid| {
                let cell = self.types.import(&grid.ty.cell()).map(|ty| self.types.spell(&ty)).unwrap_or_default();
                format!("`{}` is a `Grid<{cell}, {}>`", grid.name, grid.ty.rank)
            });
            let help = "convert the cells in a `forall`";
            return self.errors.refuse(call, format!("cannot swap grids of two types: {a}, and {b}"), help);
        }
        self.grid_statements += 1;
        Ok((Kind::Swap(grids), Ty::unit()))
    }

    pub(super) fn method_call(&mut self, call: &'a ExprMethodCall) -> Checked<'a> {
        match call.method.to_string().as_str() {
            "shift" => self.shift(call),
            "shape" => {
                self.require_count(&call.method, 0, call.args.len())?;
                let grid = self.grid(&call.receiver)?;
                let ty = Ty::Array(Rc::new(self.types.number(Number::Size.into())), grid.ty.rank);
                Ok((Kind::Shape(grid), ty))
            }
            "len" => {
                self.require_count(&call.method, 0, call.args.len())?;
                let (_, Ty::Array(_, length)) = self.expr(&call.receiver)? else {
                    return self.errors.refuse(&call.method, "only an array has a `len`", "a grid has a `shape`");
                };
                Ok((Kind::Constant(Tree::Leaf(Value::I64(length as i64))), self.types.number(Number::Size.into())))
            }
            "get" if self.is_grid(&call.receiver) => {
                self.errors.refuse(&call.method, "`get` is for host code", "a body reads a cell as `u[i, j]`")
            }
            name => self.number_method(call, name),
        }
    }

    fn number_method(&mut self, call: &'a ExprMethodCall, name: &str) -> Checked<'a> {
        let receiver = self.expr(&call.receiver);
        let Some(signature) = Method::named(name) else {
            let help = "use another method of numbers, or write it as a `#[point]` function";
            return self.errors.refuse(&call.method, format!("a body has no method `{name}`"), help);
        };
        self.require_count(&call.method, signature.arguments, call.args.len())?;
        let arguments = all(call.args.iter().map(|argument| self.expr(argument)));
        let ((receiver, mut ty), arguments) = (receiver?, arguments?);
        self.require(&ty, signature.receiver.into(), &call.receiver)?;
        let mut operands = vec![receiver];
        for (argument, found) in arguments {
            if signature.method.takes_count() {
                self.require(&found, Class::INTEGER, argument.source)?;
            } else {
                self.expect(&found, &ty, argument.source)?;
                ty = self.types.common(&ty, &found);
            }
            operands.push(argument);
        }
        if name.starts_with("wrapping_") {
            self.wrap(&ty, &call.method);
        }
        let computed = ty.number().ok_or(Reported)?;
        let result = match signature.method {
            Method::SinCos => Ty::Tuple([ty.clone(), ty].into()),
            method if method.is_test() => self.types.number(Class::BOOL),
            _ => ty,
        };
        Ok((Kind::Method(signature.method, computed, operands), result))
    }

    fn shift(&mut self, call: &'a ExprMethodCall) -> Checked<'a> {
        self.require_count(&call.method, 2, call.args.len())?;
        let value = self.expr(&call.receiver);
        let axis = self.axis(&call.args[0]);
        let distance = self.expr_in(&call.args[1], Class::WIDE_INTEGER);
        let (value, ty) = value?;
        Ok((Kind::Shift { value: Box::new(value), axis: Box::new(axis?), distance: Box::new(distance?) }, ty))
    }
}

pub(super) fn difference_called(call: &ExprCall) -> Option<Difference> {
    Difference::named(&forms::callee(call)?.ident.to_string())
}

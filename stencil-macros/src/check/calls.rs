//! Calls of point functions, of methods, and of `swap`.

use super::classes::Class;
use super::ir::{self, Derivative, Kind, Random};
use super::types::{Ty, Var};
use super::{Checked, Checker, Typed};
use crate::difference::Difference;
use crate::error::{Fallible, Reported, Source, all, counted, each, text};
use crate::host::{Binding, HostType, Number, PointSignature, constants};
use crate::limits;
use crate::method::{Distribution, Method};
use crate::parse::forms;
use crate::tree::Tree;
use quote::ToTokens;
use std::rc::Rc;
use stencil_ir::{Op, Type, Value};
use syn::{Expr, ExprCall, ExprMethodCall, GenericArgument, PathSegment};

impl<'a> Checker<'a, '_> {
    pub(super) fn call(&mut self, call: &'a ExprCall) -> Checked<'a> {
        if forms::is_assertion(call) {
            return self.assertion(call);
        }
        if forms::is_bounded(call) {
            return self.bounded_let(call);
        }
        if let Some(callee) = forms::last_segment(&call.func).filter(|_| !self.is_local(&call.func)) {
            match (self.scope.function(&call.func), difference_called(call), self.scope.swapped(call)) {
                (Some(Binding::Point(signature)), ..) => {
                    let arguments = call.args.iter().map(|argument| self.expr(argument)).collect();
                    return self.call_by_path(&call.func, &signature, arguments);
                }
                (Some(Binding::Broken), ..) => return Err(Reported),
                (_, Some(difference), _) => return self.difference(call, callee, difference),
                (_, _, Some(operands)) => return self.swap(call, operands),
                _ if let Some(distribution) = self.distribution(call) => {
                    return self.random(call, callee, distribution);
                }
                _ => {}
            }
        }
        if let Some(value) = self.tuple_struct(call) {
            return value;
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

    pub(super) fn call_by_path(
        &mut self,
        path: &Expr,
        signature: &PointSignature,
        arguments: Vec<Fallible<Typed<'a>>>,
    ) -> Checked<'a> {
        let (callee, owner) = (forms::last_segment(path).ok_or(Reported)?, self.scope.owner(path));
        let owner = owner.and_then(|(owner, _)| self.types.import_open(&owner));
        self.point_call((&callee.ident, &forms::generic_arguments(callee)), owner, signature, arguments)
    }

    /// The `owner` is the type before the `::` of the callee.
    pub(super) fn point_call(
        &mut self,
        (callee, given): (Source, &[&GenericArgument]),
        owner: Option<Ty>,
        signature: &PointSignature,
        arguments: Vec<Fallible<Typed<'a>>>,
    ) -> Checked<'a> {
        self.require_count(callee, signature.parameters.len(), arguments.len())?;
        let generics = self.types.reals(signature.generics);
        self.generic_arguments(callee, given, &generics[signature.outer_generics..])?;
        if let Some((found, expected)) =
            owner.zip(signature.owner.as_ref().and_then(|it| self.types.instantiate(it, &generics)))
        {
            self.expect(&found, &expected, callee)?;
        }
        let arguments = all(arguments.into_iter().zip(&signature.parameters).map(|(argument, ty)| {
            let ((checked, found), expected) = (argument?, self.types.instantiate(ty, &generics).ok_or(Reported)?);
            self.expect(&found, &expected, checked.source)?;
            Ok(match ty.innermost() {
                HostType::Number(Number::Axis) => {
                    ir::Expr { source: checked.source, kind: Kind::Axes(Box::new(checked)) }
                }
                _ => checked,
            })
        }))?;
        let result = self.types.instantiate(&signature.result, &generics).ok_or(Reported)?;
        Ok((Kind::Call { function: signature.position, generics, arguments }, result))
    }

    /// Has a function's parameters `T: Real` take the types that a call has `given`.
    fn generic_arguments(&mut self, callee: Source, given: &[&GenericArgument], generics: &[Var]) -> Fallible<()> {
        if let Some(first) = given.first().filter(|_| given.len() != generics.len()) {
            let has = counted(generics.len(), "generic parameter", "generic parameters");
            let help = "leave them out, and they are inferred";
            return self.errors.refuse(first, format!("`{}` has {has}", text(callee)), help);
        }
        each(given.iter().zip(generics).map(|(argument, &generic)| match argument {
            GenericArgument::Type(syn::Type::Infer(_)) => Ok(()),
            GenericArgument::Type(ty) => {
                self.annotation(ty).and_then(|found| self.expect(&found, &Ty::Number(generic), ty))
            }
            _ => {
                let help = "name a type, or leave it to be inferred";
                self.errors.refuse(argument, "expected `f32`, `f64` or a `T: Real`", help)
            }
        }))
    }

    fn difference(&mut self, call: &'a ExprCall, callee: &PathSegment, difference: Difference) -> Checked<'a> {
        let order = self.order(callee);
        let is_laplace = difference == Difference::Laplace;
        self.require_count(&callee.ident, if is_laplace && call.args.len() < 2 { 1 } else { 2 }, call.args.len())?;
        let value = self.expr(&call.args[0]);
        let axes = call.args.iter().nth(1).map(|it| if is_laplace { self.axes(it) } else { self.axis(it) }).transpose();
        let (value, ty) = value?;
        ty.leaves().into_iter().try_for_each(|leaf| self.require(leaf, Class::FLOAT, value.source))?;
        Ok((Kind::Derivative(Box::new(Derivative { difference, order: order?, value, axes: axes? })), ty))
    }

    /// Host code may have a function of the same name, and Rust then calls that.
    pub(super) fn distribution(&self, call: &ExprCall) -> Option<Distribution> {
        Distribution::named(&forms::callee(call)?.ident.to_string()).filter(|_| !self.is_host_code)
    }

    fn random(&mut self, call: &'a ExprCall, callee: &PathSegment, distribution: Distribution) -> Checked<'a> {
        self.require_count(&callee.ident, 3, call.args.len())?;
        let is_float = distribution != Distribution::Bits;
        let ty = self.types.fresh(if is_float { Class::FLOAT } else { Class::of(Type::U32) });
        self.generic_arguments(&callee.ident, &forms::generic_arguments(callee), &[ty][..usize::from(is_float)])?;
        let (seed, step) =
            (self.expr_in(&call.args[0], Class::of(Type::U32)), self.expr_in(&call.args[1], Class::WIDE_INTEGER));
        let (point, Ty::Array(index, 1..=4)) = self.expr(&call.args[2])? else {
            return self.errors.refuse(
                &call.args[2],
                "a point has 1 to 4 integers",
                "list its indices, as in `[i, j]`",
            );
        };
        self.require(&index, Class::WIDE_INTEGER, point.source)?;
        let result = if is_float { Ty::Number(ty) } else { Ty::Array(Rc::new(Ty::Number(ty)), 4) };
        Ok((Kind::Random(Box::new(Random { distribution, ty, key: [seed?, step?], point })), result))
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

    fn axes(&mut self, axes: &'a Expr) -> Fallible<ir::Expr<'a>> {
        match self.expr(axes)? {
            (checked, Ty::Array(axis, 1..)) => self.require(&axis, Class::INDEX, axes).map(|()| checked),
            _ => self.errors.refuse(axes, "`laplace` takes an array of axes", "list their indices, as in `[j, k]`"),
        }
    }

    pub(super) fn require_count(&mut self, callee: Source, expected: usize, given: usize) -> Fallible<()> {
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
            self.require_writable(operand).map(|()| grid)
        });
        let grids = [a?, b?];
        if grids[0].ty.rank != grids[1].ty.rank || !grids[0].ty.cell.is_like(&grids[1].ty.cell) {
            let [a, b] = grids.map(|grid| {
                let cell = self.types.import(&grid.ty.cell).map(|ty| self.types.spell(&ty)).unwrap_or_default();
                format!("`{}` is a `Grid<{cell}, {}>`", grid.place, grid.ty.rank)
            });
            let help = "convert the cells in a `forall`";
            return self.errors.refuse(call, format!("cannot swap grids of two types: {a}, and {b}"), help);
        }
        self.grid_statements += 1;
        Ok((Kind::Swap(Box::new(grids)), Ty::unit()))
    }

    pub(super) fn method_call(&mut self, call: &'a ExprMethodCall) -> Checked<'a> {
        let name = call.method.to_string();
        match name.as_str() {
            "shift" => return self.shift(call),
            "shape" => {
                self.require_count(&call.method, 0, call.args.len())?;
                let grid = self.grid(&call.receiver)?;
                let ty = Ty::Array(Rc::new(self.types.number(Number::Size.into())), grid.ty.rank);
                return Ok((Kind::Shape(Box::new(grid)), ty));
            }
            "get" if self.is_grid(&call.receiver) => {
                return self.errors.refuse(&call.method, "`get` is for host code", "a body reads a cell as `u[i, j]`");
            }
            _ => {}
        }
        match (self.expr(&call.receiver), name.as_str()) {
            (Ok(receiver), _) if receiver.1.serial().is_some() => self.record_method(call, receiver),
            (receiver, "len") => {
                self.require_count(&call.method, 0, call.args.len())?;
                let (_, Ty::Array(_, length)) = receiver? else {
                    return self.errors.refuse(&call.method, "only an array has a `len`", "a grid has a `shape`");
                };
                Ok((Kind::Constant(Tree::Leaf(Value::I64(length as i64))), self.types.number(Number::Size.into())))
            }
            (receiver, "map") => self.map(call, receiver?),
            (receiver, "sum") => self.fold(call, receiver?, Op::Add),
            (receiver, "min") if call.args.is_empty() => self.fold(call, receiver?, Op::Min),
            (receiver, "max") if call.args.is_empty() => self.fold(call, receiver?, Op::Max),
            (_, "iter" | "into_iter") => {
                let help = "call `map`, `sum`, `min` or `max` on the array itself";
                self.errors.refuse(&call.method, "a body has no iterators", help)
            }
            // It may have been a struct, with methods of any name.
            (Err(reported), name) if Method::named(name).is_none() => Err(reported),
            (receiver, name) => self.number_method(call, receiver, name),
        }
    }

    fn number_method(&mut self, call: &'a ExprMethodCall, receiver: Fallible<Typed<'a>>, name: &str) -> Checked<'a> {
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

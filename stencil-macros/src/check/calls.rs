//! Calls of point functions, of methods, and of `swap`.

use super::Checker;
use super::ir::Kind;
use super::types::{Class, Ty};
use crate::error::{Fallible, Reported, Source, all, counted, text};
use crate::host::{Binding, PointSignature};
use crate::method::Method;
use crate::parse::forms;
use crate::tree::Tree;
use std::rc::Rc;
use stencil_compiler::number::Value;
use syn::{Expr, ExprCall, ExprMethodCall};

const FINITE_DIFFERENCES: [&str; 5] = ["d1", "d2", "laplace", "d1_forward", "d1_backward"];

impl<'a> Checker<'a, '_> {
    pub(super) fn call(&mut self, call: &'a ExprCall) -> Fallible<(Kind<'a>, Ty)> {
        let name = forms::name(&call.func).filter(|_| !self.is_local(&call.func));
        match (name.and_then(|name| self.scope.values.get(name)), forms::swapped(call)) {
            (Some(Binding::Point(signature)), _) => self.point_call(call, signature),
            (Some(Binding::Broken), _) => Err(Reported),
            (_, Some(operands)) => self.swap(call, operands),
            _ if is_finite_difference(&call.func) => Err(self.errors.unsupported(&call.func, "finite differences")),
            _ => Err(self.errors.advise(
                &call.func,
                format!("`{}` is not a point function", text(&call.func)),
                "a body calls the `#[point]` functions of its own `stencil!` block, and methods such as `x.sqrt()`",
            )),
        }
    }

    fn point_call(&mut self, call: &'a ExprCall, signature: &PointSignature) -> Fallible<(Kind<'a>, Ty)> {
        self.require_count(&call.func, signature.parameters.len(), call.args.len())?;
        let arguments = all(call.args.iter().zip(&signature.parameters).map(|(argument, ty)| {
            let expected = self.types.import(ty).ok_or(Reported)?;
            self.expr_of(argument, &expected)
        }))?;
        Ok((Kind::Call(signature.position, arguments), self.types.import(&signature.result).ok_or(Reported)?))
    }

    fn require_count(&mut self, callee: Source, expected: usize, given: usize) -> Fallible<()> {
        if expected == given {
            return Ok(());
        }
        let expected = counted(expected, "argument", "arguments");
        Err(self.errors.report(callee, format!("`{}` takes {expected}, but is given {given}", text(callee))))
    }

    fn swap(&mut self, call: &ExprCall, operands: [&'a Expr; 2]) -> Fallible<(Kind<'a>, Ty)> {
        if self.rank.is_some() {
            return Err(self.errors.advise(call, "`swap` cannot stand in a `forall`", "write `(a, b) = (b, a);`"));
        }
        let [a, b] = operands.map(|operand| {
            let grid = self.grid(operand)?;
            self.require_writable(&grid).map(|()| grid)
        });
        let grids = [a?, b?];
        if grids[0].ty != grids[1].ty {
            let [a, b] =
                grids.map(|grid| format!("`{}` is a `Grid<{}, {}>`", grid.name, grid.ty.element, grid.ty.rank));
            return Err(self.errors.report(call, format!("cannot swap grids of two types: {a}, and {b}")));
        }
        self.grid_statements += 1;
        Ok((Kind::Swap(grids), Ty::unit()))
    }

    pub(super) fn method_call(&mut self, call: &'a ExprMethodCall) -> Fallible<(Kind<'a>, Ty)> {
        match call.method.to_string().as_str() {
            "shift" => self.shift(call),
            "shape" => {
                self.require_count(&call.method, 0, call.args.len())?;
                let grid = self.grid(&call.receiver)?;
                let ty = Ty::Array(Rc::new(self.types.number(Class::INDEX)), grid.ty.rank);
                Ok((Kind::Shape(grid), ty))
            }
            "len" => {
                self.require_count(&call.method, 0, call.args.len())?;
                let (_, Ty::Array(_, length)) = self.expr(&call.receiver)? else {
                    return Err(self.errors.advise(&call.method, "only an array has a `len`", "a grid has a `shape`"));
                };
                Ok((Kind::Constant(Tree::Leaf(Value::I64(length as i64))), self.types.number(Class::INDEX)))
            }
            "get" if self.is_grid(&call.receiver) => {
                Err(self.errors.advise(&call.method, "`get` is for host code", "a body reads a cell as `u[i, j]`"))
            }
            name => self.number_method(call, name),
        }
    }

    fn number_method(&mut self, call: &'a ExprMethodCall, name: &str) -> Fallible<(Kind<'a>, Ty)> {
        let receiver = self.expr(&call.receiver);
        let Some(signature) = Method::named(name) else {
            return Err(self
                .errors
                .report(&call.method, format!("the method `{name}` is not supported yet in a body")));
        };
        self.require_count(&call.method, signature.arguments, call.args.len())?;
        let arguments = all(call.args.iter().map(|argument| self.expr(argument)));
        let ((receiver, ty), arguments) = (receiver?, arguments?);
        self.require(&ty, signature.receiver, &call.receiver)?;
        let mut operands = vec![receiver];
        for (argument, found) in arguments {
            match signature.method.takes_count() {
                true => self.require(&found, Class::INTEGER, argument.source)?,
                false => self.expect(&found, &ty, argument.source)?,
            }
            operands.push(argument);
        }
        let result = if signature.method.is_test() { self.types.number(Class::BOOL) } else { ty };
        Ok((Kind::Method(signature.method, operands), result))
    }

    fn shift(&mut self, call: &'a ExprMethodCall) -> Fallible<(Kind<'a>, Ty)> {
        self.require_count(&call.method, 2, call.args.len())?;
        let value = self.expr(&call.receiver);
        let axis = self.axis_named(&call.args[0]).ok_or_else(|| {
            self.errors.advise(&call.args[0], "expected a loop index", "`x.shift(i, -1)` is `x` at `i - 1`")
        });
        let distance = self.expr_in(&call.args[1], Class::WIDE_INTEGER);
        let (value, ty) = value?;
        Ok((Kind::Shift { value: Box::new(value), axis: axis?, distance: Box::new(distance?) }, ty))
    }
}

fn is_finite_difference(callee: &Expr) -> bool {
    let Expr::Path(path) = callee else { return false };
    path.path.segments.last().is_some_and(|last| FINITE_DIFFERENCES.iter().any(|name| last.ident == name))
}

//! The methods of arrays.

use super::classes::Class;
use super::ir::{self, Form, Kind, Map, Operator};
use super::types::Ty;
use super::{Checked, Checker, Typed};
use crate::error::{Fallible, Reported};
use crate::host::Binding;
use crate::parse::forms;
use crate::tree::Tree;
use std::rc::Rc;
use stencil_ir::Op;
use syn::{Expr, ExprClosure, ExprMethodCall, GenericArgument, ReturnType};

impl<'a> Checker<'a, '_> {
    /// The receiver of `call`, with the type of its items and their number.
    fn array_of(&mut self, call: &ExprMethodCall, receiver: Typed<'a>) -> Fallible<(ir::Expr<'a>, Ty, usize)> {
        match receiver {
            (array, Ty::Array(item, length)) => Ok((array, (*item).clone(), length)),
            (_, other) => {
                let message = format!("`{}()` is for an array, not {}", call.method, self.types.describe(&other));
                self.errors.refuse(&call.method, message, "list the values, as in `[a, b, c]`")
            }
        }
    }

    /// `array.sum()`, `array.min()` or `array.max()`.
    pub(super) fn fold(&mut self, call: &'a ExprMethodCall, receiver: Typed<'a>, op: Op) -> Checked<'a> {
        self.require_count(&call.method, 0, call.args.len())?;
        let (array, item, length) = self.array_of(call, receiver)?;
        if length == 0 {
            let message = format!("an empty array has no `{}`", call.method);
            return self.errors.refuse(&call.receiver, message, "write the value that is meant");
        }
        let number = item.complex_part().filter(|_| op == Op::Add).unwrap_or(item.innermost());
        self.require(number, Class::NUMBER, &call.receiver)?;
        for argument in call.turbofish.iter().flat_map(|list| &list.args) {
            let GenericArgument::Type(ty) = argument else { continue };
            self.annotation(ty).and_then(|expected| self.expect(&item, &expected, ty))?;
        }
        let ty = number.number().ok_or(Reported)?;
        let operator = Operator { op, form: Form::Plain, ty, source: &call.method, right: &call.receiver };
        Ok((Kind::Fold(Box::new(array), operator), item))
    }

    pub(super) fn map(&mut self, call: &'a ExprMethodCall, receiver: Typed<'a>) -> Checked<'a> {
        self.require_count(&call.method, 1, call.args.len())?;
        let ((array, ty, length), function) = (self.array_of(call, receiver)?, forms::unwrapped(&call.args[0]));
        let (item, (body, ty)) = match (function, self.scope.function(function).filter(|_| !self.is_local(function))) {
            (Expr::Closure(closure), _) if closure.inputs.len() == 1 => self.closure(closure, ty)?,
            (_, Some(Binding::Point(signature))) => {
                let local = self.fresh_local();
                let item = (ir::Expr { kind: Kind::Local(local), source: &call.receiver }, ty);
                let (kind, ty) = self.call_by_path(function, &signature, vec![Ok(item)])?;
                (Tree::Leaf(Some(local)), (ir::Expr { kind, source: function }, ty))
            }
            (_, Some(Binding::Broken)) => return Err(Reported),
            _ => {
                let message = "`map` takes a closure of one item, or the name of a point function";
                return self.errors.refuse(function, message, "write `|x| ..`");
            }
        };
        Ok((Kind::Map(Box::new(Map { array, item, body })), self.bounded(Ty::Array(Rc::new(ty), length), call)?))
    }

    fn closure(&mut self, closure: &'a ExprClosure, argument: Ty) -> Fallible<(ir::Pattern, Typed<'a>)> {
        let (scope, outer) = (self.locals.enter(), self.result.take());
        let (parameter, body) =
            (self.bind_typed(&closure.inputs[0], Ok((&argument, closure))), self.expr(&closure.body));
        self.locals.leave(scope);
        self.result = outer;
        if let (ReturnType::Type(_, ty), Ok((_, found))) = (&closure.output, &body) {
            self.annotation(ty).and_then(|expected| self.expect(found, &expected, &closure.body))?;
        }
        Ok((parameter?, body?))
    }
}

//! Leaves to Rust the parts of regions and subscripts that a body cannot express.
//!
//! In `1..cfg.n - 1`, Rust evaluates `cfg.n` before the segment, and the subtraction is in `i64`.

use super::calls::difference_called;
use super::classes::Class;
use super::ir::{self, HostNumber, Kind};
use super::types::Ty;
use super::{Checked, Checker};
use crate::error::Fallible;
use crate::host::{Binding, HostType, Number, Place, Scope, constants};
use crate::method::Method;
use crate::parse::forms;
use crate::scopes::{Key, names_among};
use crate::tree::Tree;
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{BinOp, Expr, Ident, UnOp};

impl<'a> Checker<'a, '_> {
    /// A subscript of an array, or a bound of a region.
    pub(super) fn index(&mut self, expr: &'a Expr) -> Fallible<ir::Expr<'a>> {
        self.integer(expr, false)
    }

    pub(super) fn integer(&mut self, expr: &'a Expr, rounds_down: bool) -> Fallible<ir::Expr<'a>> {
        let outer = std::mem::replace(&mut self.rounds_down, rounds_down);
        let checked = self.hoisting(|checker| checker.expr_in(expr, Class::WIDE_INTEGER));
        self.rounds_down = outer;
        checked
    }

    pub(super) fn hoisting<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.may_hoist, true);
        let checked = self.in_language(check);
        self.may_hoist = outer;
        checked
    }

    /// Whether `expr` is left to Rust. So are the integers of a struct, which then mix with indices whatever their types.
    pub(super) fn is_for_rust(&self, expr: &Expr) -> bool {
        if !self.is_foreign(expr) {
            return false;
        }
        let has_records = |name: &Ident| {
            self.locals.get(name).is_some_and(|local| local.ty.as_ref().is_ok_and(|ty| ty.serial().is_some()))
                || self.scope.type_of_name(name).has_records()
                || self.scope.aliases.get(name).is_some_and(HostType::has_records)
        };
        if !matches!(expr, Expr::Match(_)) && !names_among(expr.to_token_stream()).iter().any(has_records) {
            return true;
        }
        let may_be_integer = match self.scope.type_of(expr).referent() {
            HostType::Number(number) => number.is_integer(),
            other => other.unusable_part().is_some(),
        };
        let mut cells = Cells { checker: self, are_read: false };
        cells.visit_expr(expr);
        may_be_integer && !cells.are_read && self.local_in(expr).is_none()
    }

    /// Whether only Rust can evaluate the outermost step of `expr`.
    fn is_foreign(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Path(_) if self.is_local(expr) || self.is_grid(expr) => false,
            Expr::Path(path) => match forms::name(expr).and_then(|name| self.scope.values.get(name)) {
                Some(Binding::Variable(ty)) => ty.unusable_part().is_some() || ty.has_records(),
                Some(Binding::Foreign) => true,
                Some(_) => false,
                None => constants::of_standard_library(&path.path).is_none(),
            },
            Expr::Field(_) if self.is_grid(expr) => false,
            Expr::Field(field) => self.is_foreign(forms::unwrapped(&field.base)),
            Expr::Index(index) => self.is_foreign(forms::unwrapped(&index.expr)),
            Expr::Unary(unary) => !matches!(unary.op, UnOp::Neg(_)) && self.is_foreign(forms::unwrapped(&unary.expr)),
            // Only Rust knows the width in which it shifts.
            Expr::Binary(shift) if matches!(shift.op, BinOp::Shl(_)) => {
                self.has_foreign_part(&shift.left) && self.local_in(expr).is_none()
            }
            // What is converted need not be an integer, so it cannot be passed in parts.
            Expr::Cast(cast) => self.has_foreign_part(&cast.expr),
            Expr::MethodCall(call) if call.method == "shape" => !self.is_grid(&call.receiver),
            Expr::MethodCall(call) if call.method == "shift" => false,
            Expr::MethodCall(call) if is_of_arrays(call) => self.is_foreign(forms::unwrapped(&call.receiver)),
            Expr::MethodCall(call) => match Method::named(&call.method.to_string()) {
                Some(known) if known.method.depends_on_range() => {
                    self.local_in(expr).is_none() && !self.is_grid(&call.receiver)
                }
                Some(_) => self.is_foreign(forms::unwrapped(&call.receiver)),
                None => true,
            },
            Expr::Call(call) => {
                let called = self.scope.function(&call.func);
                !matches!(called, Some(Binding::Point(_) | Binding::Broken))
                    && difference_called(call).is_none()
                    && (self.distribution(call).is_none() || self.local_in(expr).is_none())
            }
            Expr::Macro(_) | Expr::Try(_) | Expr::Range(_) | Expr::Match(_) => true,
            _ => false,
        }
    }

    fn has_foreign_part(&self, expr: &Expr) -> bool {
        match forms::unwrapped(expr) {
            Expr::Binary(binary) => self.has_foreign_part(&binary.left) || self.has_foreign_part(&binary.right),
            Expr::Unary(unary) => self.has_foreign_part(&unary.expr),
            expr @ Expr::MethodCall(call) => {
                self.is_foreign(expr)
                    || call.args.iter().chain([&*call.receiver]).any(|part| self.has_foreign_part(part))
            }
            expr => self.is_foreign(expr),
        }
    }

    pub(super) fn hoist(&mut self, expr: &'a Expr) -> Checked<'a> {
        let (tokens, mut key) = (expr.to_token_stream(), Key::of(expr));
        if let Some(local) = self.local_in(expr) {
            let message = format!("only the host can evaluate `{key}`, and it does not know `{local}`");
            return self.errors.refuse(expr, message, "a body can use arrays, grids and point functions");
        }
        if !is_pure(expr) {
            // Two calls may give two numbers.
            self.host_calls.push(expr);
            key = Key::made_up(format!("{key} #{}", self.host_calls.len()));
        }
        let mut used = Places { scope: self.scope, found: &mut self.reads };
        used.visit_expr(expr);
        let ty = match self.scope.type_of(expr) {
            HostType::Number(number) if number.is_converted() => self.types.fresh(number.into()),
            _ => self.types.fresh(Number::AnyInteger.into()),
        };
        Ok((Kind::Host(Tree::Leaf(HostNumber { tokens, key, ty, is_converted: true })), Ty::Number(ty)))
    }

    /// The first name in `expr` that only a body knows.
    fn local_in(&self, expr: &Expr) -> Option<Ident> {
        names_among(expr.to_token_stream()).into_iter().find(|name| self.locals.get(name).is_some())
    }
}

/// Looks for what only a body can do: to read a cell, or to call a point function.
struct Cells<'c, 'a, 's> {
    checker: &'c Checker<'a, 's>,
    are_read: bool,
}

impl Visit<'_> for Cells<'_, '_, '_> {
    fn visit_expr(&mut self, expr: &Expr) {
        let checker = self.checker;
        match expr {
            Expr::Reference(_) => {}
            Expr::MethodCall(call)
                if checker.is_grid(&call.receiver) && GRID_METHODS.iter().any(|it| call.method == it) => {}
            Expr::MethodCall(call)
                if checker
                    .scope
                    .type_of(&call.receiver)
                    .serial()
                    .is_some_and(|it| !checker.scope.methods.get(it, &call.method.to_string()).is_empty()) =>
            {
                self.are_read = true;
            }
            _ if checker.is_grid(expr) || matches!(checker.scope.function(expr), Some(Binding::Point(_))) => {
                self.are_read = true
            }
            _ => visit::visit_expr(self, expr),
        }
    }
}

/// Lists the places of the host that an expression may read.
struct Places<'p> {
    scope: &'p Scope,
    found: &'p mut Vec<Place>,
}

impl Visit<'_> for Places<'_> {
    fn visit_expr(&mut self, expr: &Expr) {
        match self.scope.place(expr) {
            Some(known) => self.found.push(known.place),
            None => visit::visit_expr(self, expr),
        }
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.found.extend(names_among(call.tokens.clone()).iter().map(Place::of));
    }
}

/// Those by which host code may come to an integer.
const GRID_METHODS: [&str; 6] = ["shape", "share", "get", "to_vec", "read_part", "device"];

fn is_of_arrays(call: &syn::ExprMethodCall) -> bool {
    call.args.is_empty() && ["len", "sum", "min", "max"].iter().any(|name| call.method == name)
}

/// Whether `expr` has no effect, and gives one value whatever grid statements run before it.
fn is_pure(expr: &Expr) -> bool {
    match forms::unwrapped(expr) {
        Expr::Path(_) | Expr::Lit(_) => true,
        Expr::Field(field) => is_pure(&field.base),
        Expr::Index(index) => is_pure(&index.expr) && is_pure(&index.index),
        Expr::Cast(cast) => is_pure(&cast.expr),
        Expr::Unary(unary) => is_pure(&unary.expr),
        Expr::Binary(binary) => is_pure(&binary.left) && is_pure(&binary.right),
        Expr::MethodCall(call) => {
            let name = call.method.to_string();
            let is_known = matches!(name.as_str(), "len" | "shape" | "div_ceil");
            (is_known || Method::named(&name).is_some()) && is_pure(&call.receiver) && call.args.iter().all(is_pure)
        }
        _ => false,
    }
}

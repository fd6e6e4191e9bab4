//! Leaves to Rust the parts of regions and subscripts that a body cannot express.
//!
//! In `1..cfg.n - 1`, Rust evaluates `cfg.n` before the segment, and the subtraction is in `i64`.

use super::Checker;
use super::calls::difference_called;
use super::ir::{self, HostNumber, Kind};
use super::types::{Class, Ty};
use crate::constants;
use crate::error::{Fallible, text};
use crate::host::{Binding, HostType};
use crate::method::Method;
use crate::parse::forms;
use crate::tree::Tree;
use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{Expr, Ident, UnOp};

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
        let checked = check(self);
        self.may_hoist = outer;
        checked
    }

    /// Whether only Rust can evaluate the outermost step of `expr`.
    pub(super) fn is_foreign(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Path(_) if self.is_local(expr) || self.is_grid(expr) => false,
            Expr::Path(path) => match forms::name(expr).and_then(|name| self.scope.values.get(name)) {
                Some(Binding::Variable(ty)) => !matches!(ty.unusable_part(), HostType::Number(_)),
                Some(_) => false,
                None => constants::of_standard_library(&path.path).is_none(),
            },
            Expr::Field(field) => self.is_foreign(forms::unwrapped(&field.base)),
            Expr::Index(index) => self.is_foreign(forms::unwrapped(&index.expr)),
            Expr::Unary(unary) => matches!(unary.op, UnOp::Deref(_)) && self.is_foreign(forms::unwrapped(&unary.expr)),
            // What is converted need not be an integer, so it cannot be passed in parts.
            Expr::Cast(cast) => self.has_foreign_part(&cast.expr),
            Expr::MethodCall(call) if call.method == "shape" => !self.is_grid(&call.receiver),
            Expr::MethodCall(call) if call.method == "shift" => false,
            Expr::MethodCall(call) if call.method == "len" => self.is_foreign(forms::unwrapped(&call.receiver)),
            Expr::MethodCall(call) => match Method::named(&call.method.to_string()) {
                Some(known) if known.method.depends_on_range() => {
                    self.local_in(expr).is_none() && !self.is_grid(&call.receiver)
                }
                Some(_) => self.is_foreign(forms::unwrapped(&call.receiver)),
                None => true,
            },
            Expr::Call(call) => {
                let called =
                    forms::callee(call).map(|callee| &callee.ident).and_then(|name| self.scope.values.get(name));
                !matches!(called, Some(Binding::Point(_) | Binding::Broken)) && difference_called(call).is_none()
            }
            Expr::Macro(_) | Expr::Try(_) | Expr::Match(_) => true,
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

    pub(super) fn hoist(&mut self, expr: &'a Expr) -> Fallible<(Kind<'a>, Ty)> {
        let (tokens, mut key) = (expr.to_token_stream(), text(expr));
        if let Some(local) = self.local_in(expr) {
            let message = format!("only the host can evaluate `{key}`, and it does not know `{local}`");
            return Err(self.errors.advise(expr, message, "a body can use arrays, grids and point functions"));
        }
        if !is_pure(expr) {
            // Two calls may give two numbers.
            self.host_calls.push(expr);
            key = format!("{key} #{}", self.host_calls.len());
        }
        self.reads.extend(names_among(tokens.clone()));
        let ty = self.types.fresh(Class::INDEX);
        Ok((Kind::Host(Tree::Leaf(HostNumber { tokens, key, ty, is_size: true })), Ty::Number(ty)))
    }

    /// The first name in `expr` that only a body knows.
    fn local_in(&self, expr: &Expr) -> Option<Ident> {
        names_among(expr.to_token_stream()).into_iter().find(|name| self.locals.get(name).is_some())
    }
}

/// The names among some tokens, but for those of fields and methods.
fn names_among(tokens: TokenStream) -> Vec<Ident> {
    let mut dots = 0;
    let names = tokens.into_iter().flat_map(|token| {
        let is_member = dots == 1;
        dots = if matches!(&token, TokenTree::Punct(punct) if punct.as_char() == '.') { dots + 1 } else { 0 };
        match token {
            TokenTree::Ident(name) if !is_member => vec![name.unraw()],
            TokenTree::Group(group) => names_among(group.stream()),
            _ => Vec::new(),
        }
    });
    names.collect()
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

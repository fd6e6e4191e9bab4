//! Lifts the expressions that the runtime computes just as Rust would.
//!
//! `(rr / first).sqrt() < config.tolerance` becomes `(v0 / v1).sqrt() < v2`, where Rust passes `config.tolerance` for `v2`.
//! `x.exp()` is not lifted: Rust's is another function than ours.

use super::draft::{Formula, Lifted, SlotId};
use super::lifter::{Lifter, Name};
use crate::error::line;
use crate::host::{Binding, HostType, Number, constants};
use crate::method::Method;
use crate::names::hidden;
use crate::parse::forms;
use crate::tree::Tree;
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use stencil_ir::Op;
use syn::{BinOp, Block, Expr, ExprCast, ExprField, ExprMethodCall, Lit, Member, Stmt, UnOp};

/// Where the calls in an expression go. There is none in a part that may be skipped.
type Before<'l> = Option<&'l mut Lifted>;

/// The formula of a value of type `ty` that is in `slots`.
pub(super) fn spelled(slots: &Tree<SlotId>, ty: &HostType) -> TokenStream {
    let items = slots.items().iter().enumerate().map(|(position, item)| spelled(item, &ty.component(position)));
    match (slots, ty.referent()) {
        (Tree::Leaf(slot), _) => slot.name().into_token_stream(),
        (_, HostType::Array(..)) => quote!([#(#items),*]),
        _ => quote!((#(#items,)*)),
    }
}

pub(super) fn formula(tokens: TokenStream, source: &dyn ToTokens) -> Option<Formula> {
    Some(Formula { expr: syn::parse2(tokens).ok()?, line: line(source) })
}

/// Whether `expr` is a variable, a constant or a field. Reading one has no effect, and cannot panic.
pub(super) fn is_place(expr: &Expr) -> bool {
    match forms::unwrapped(expr) {
        Expr::Path(_) => true,
        Expr::Field(field) => is_place(&field.base),
        Expr::Unary(unary) => matches!(unary.op, UnOp::Deref(_)) && is_place(&unary.expr),
        _ => false,
    }
}

/// Likewise of the lengths and conversions of those.
pub(super) fn is_harmless(expr: &Expr) -> bool {
    match forms::unwrapped(expr) {
        Expr::Cast(cast) => is_harmless(&cast.expr),
        Expr::MethodCall(call) => {
            (call.method == "len" || call.method == "shape") && call.args.is_empty() && is_place(&call.receiver)
        }
        other => is_place(other),
    }
}

impl Lifter<'_> {
    /// The tokens of a formula. The programs that it calls are inlined `before` it.
    pub(super) fn number(&mut self, expr: &Expr, mut before: Before<'_>) -> Option<TokenStream> {
        Some(match expr {
            Expr::Lit(literal) if matches!(literal.lit, Lit::Bool(_) | Lit::Int(_) | Lit::Float(_)) => quote!(#literal),
            Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => {
                let inner = self.number(expr, before)?;
                quote!((#inner))
            }
            Expr::Path(path) if constants::of_standard_library(&path.path).is_some() => quote!(#path),
            Expr::Path(_) => self.named(expr)?,
            Expr::Field(field) => self.member(expr, field, before)?,
            Expr::Index(index)
                if !matches!(self.scope.type_of(&index.expr).referent(), HostType::Array(_, Some(_))) =>
            {
                return None;
            }
            Expr::Index(index) => {
                let (array, position) =
                    (self.number(&index.expr, before.as_deref_mut())?, self.number(&index.index, before)?);
                quote!(#array[#position])
            }
            Expr::Unary(syn::ExprUnary { op: UnOp::Deref(_), expr: inner, .. }) => match self.scope.type_of(inner) {
                HostType::Reference { .. } => self.number(inner, before)?,
                _ => return None,
            },
            Expr::Unary(syn::ExprUnary { op, expr, .. }) => {
                let operand = self.number(expr, before)?;
                quote!(#op #operand)
            }
            Expr::Binary(binary) if !forms::is_compound_assignment(&binary.op) => {
                let (left, op) = (self.number(&binary.left, before.as_deref_mut())?, binary.op);
                let right =
                    self.number(&binary.right, before.filter(|_| !matches!(op, BinOp::And(_) | BinOp::Or(_))))?;
                quote!(#left #op #right)
            }
            Expr::Cast(cast) => self.cast(expr, cast, before)?,
            Expr::Tuple(syn::ExprTuple { elems, .. }) | Expr::Array(syn::ExprArray { elems, .. }) => {
                let items =
                    elems.iter().map(|item| self.number(item, before.as_deref_mut())).collect::<Option<Vec<_>>>()?;
                if let Expr::Tuple(_) = expr { quote!((#(#items,)*)) } else { quote!([#(#items),*]) }
            }
            Expr::Repeat(array) => {
                let (item, length) = (self.number(&array.expr, before)?, constants::length(self.scope, &array.len)?);
                quote!([#item; #length])
            }
            Expr::Range(_) => {
                let bounds = forms::bounds(expr).filter(|bounds| !bounds.inclusive)?;
                let (start, end) =
                    (self.number(bounds.start, before.as_deref_mut())?, self.number(bounds.end, before)?);
                quote!((#start, #end))
            }
            Expr::MethodCall(call) => self.method(expr, call, before)?,
            Expr::If(choice) => {
                let (condition, then) = (self.number(&choice.cond, before)?, self.branch(&choice.then_branch)?);
                let otherwise = self.number(&choice.else_branch.as_ref()?.1, None)?;
                quote!((if #condition { #then } else { #otherwise }))
            }
            Expr::Block(block) if block.label.is_none() => self.branch(&block.block)?,
            // `T::of(0.5)`
            Expr::Call(call) if call.args.iter().all(|argument| matches!(argument, Expr::Lit(_))) => {
                self.passed(expr, &self.scope.converted_type(call)?)?
            }
            Expr::Try(attempt) => {
                let (slots, ty) = self.call(&attempt.expr, before?)?;
                spelled(&slots, &ty)
            }
            _ => return None,
        })
    }

    fn branch(&mut self, block: &Block) -> Option<TokenStream> {
        let [Stmt::Expr(value, None)] = &block.stmts[..] else { return None };
        self.number(value, None).map(|value| quote!((#value)))
    }

    /// Has Rust evaluate `expr`, of type `ty`, whenever the script starts or goes on.
    fn passed(&mut self, expr: &Expr, ty: &HostType) -> Option<TokenStream> {
        let place = if let Expr::Cast(_) = expr { quote!((#expr)) } else { quote!(#expr) };
        self.slots_at(&place, ty).map(|slots| spelled(&slots, ty))
    }

    fn named(&mut self, expr: &Expr) -> Option<TokenStream> {
        let name = forms::name(expr);
        if let Some(Name::Local(declared)) = name.and_then(|name| self.names.get(name)) {
            return Some(spelled(&declared.slots, &declared.ty));
        }
        match name.and_then(|name| self.scope.values.get(name)).cloned() {
            Some(constant @ Binding::Constant(..)) if !self.scope.may_be_shadowed => {
                let own = hidden(&format!("constant_{}", self.slots.constants.len()));
                self.slots.constants.push((own.clone(), constant));
                Some(quote!(#own))
            }
            Some(Binding::Variable(HostType::Unknown) | Binding::Foreign) | None => {
                self.passed(expr, &HostType::Number(Number::Any))
            }
            Some(Binding::Variable(ty) | Binding::Constant(ty, _)) => self.passed(expr, &ty),
            Some(_) => None,
        }
    }

    fn member(&mut self, expr: &Expr, field: &ExprField, before: Before<'_>) -> Option<TokenStream> {
        let position = match (self.scope.type_of(&field.base).referent(), &field.member) {
            (HostType::Tuple(_), Member::Unnamed(position)) => position.clone(),
            (HostType::Range { .. }, Member::Named(end)) => usize::from(end == "end").into(),
            (HostType::Unknown | HostType::Struct(_), _) if is_place(expr) => {
                let ty = match self.scope.type_of(expr) {
                    HostType::Unknown | HostType::Unsupported(_) => HostType::Number(Number::Any),
                    known => known,
                };
                return self.passed(expr, &ty);
            }
            _ => return None,
        };
        let whole = self.number(&field.base, before)?;
        Some(quote!(#whole.#position))
    }

    fn cast(&mut self, expr: &Expr, cast: &ExprCast, before: Before<'_>) -> Option<TokenStream> {
        let ty = self.scope.read_type(&cast.ty);
        if is_harmless(expr)
            && matches!(
                self.scope.type_of(&cast.expr),
                HostType::Unknown | HostType::Unsupported(_) | HostType::Enum(_)
            )
        {
            return self.passed(expr, &ty);
        }
        let name = match ty {
            HostType::Number(Number::Exact(ty)) => format_ident!("{ty}"),
            HostType::Number(Number::Size) => format_ident!("usize"),
            HostType::Number(Number::SignedSize) => format_ident!("isize"),
            _ => return None,
        };
        let operand = self.number(&cast.expr, before)?;
        Some(quote!((#operand as #name)))
    }

    fn method(&mut self, expr: &Expr, call: &ExprMethodCall, mut before: Before<'_>) -> Option<TokenStream> {
        let (name, receiver) = (&call.method, self.scope.type_of(&call.receiver));
        match (name.to_string().as_str(), receiver.referent()) {
            ("clone", HostType::Range { .. }) => return self.number(&call.receiver, before),
            ("len", HostType::Array(_, Some(length))) if is_place(&call.receiver) => return Some(quote!(#length)),
            _ if is_harmless(expr) => return self.passed(expr, &self.scope.type_of(expr)),
            _ => {}
        }
        let method = Method::named(&name.to_string())?.method;
        if matches!(method, Method::SinCos | Method::Plain(Op::Call(_) | Op::Library(_))) || call.turbofish.is_some() {
            return None;
        }
        let operands = [&*call.receiver].into_iter().chain(&call.args).map(|it| self.number(it, before.as_deref_mut()));
        let operands = operands.collect::<Option<Vec<_>>>()?;
        let (receiver, arguments) = operands.split_first()?;
        Some(quote!(#receiver.#name(#(#arguments),*)))
    }
}

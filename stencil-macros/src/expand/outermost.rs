//! Has a program wait for its devices before it returns, unless another has called it.
//!
//! ```text
//! { ..; return x; ..; y }    becomes    { let call = ProgramCall::enter(); call.leave({ ..; return call.leave(x); ..; y }) }
//! ```
//!
//! A closure around the body would change what it may borrow and coerce, and when its arguments are dropped.

use super::private;
use crate::names::hidden;
use proc_macro2::TokenTree;
use quote::quote;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, ExprAsync, ExprClosure, ExprReturn, Ident, Item, Stmt};

/// The expanded `body` of a program that is neither `const` nor `async`, within a call.
pub fn within_call(runtime: &TokenTree, body: &mut Block) {
    let (rt, call) = (private(runtime), hidden("call"));
    // Expansions are plain tokens, which a visitor does not enter.
    let Ok(mut inner) = syn::parse2::<Block>(quote!(#body)) else { return };
    Returns(&call).visit_block_mut(&mut inner);
    let tokens = quote! {
        let #call = #rt::ProgramCall::enter();
        #call.leave(if true #inner else { #rt::never() })
    };
    *body = Block { brace_token: Default::default(), stmts: vec![Stmt::Expr(Expr::Verbatim(tokens), None)] };
}

struct Returns<'a>(&'a Ident);

impl VisitMut for Returns<'_> {
    fn visit_expr_return_mut(&mut self, exit: &mut ExprReturn) {
        visit_mut::visit_expr_return_mut(self, exit);
        if let (Returns(call), Some(value)) = (self, &mut exit.expr) {
            **value = Expr::Verbatim(quote!(#call.leave(#value)));
        }
    }

    // These have a `return` of their own.
    fn visit_expr_closure_mut(&mut self, _: &mut ExprClosure) {}
    fn visit_expr_async_mut(&mut self, _: &mut ExprAsync) {}
    fn visit_item_mut(&mut self, _: &mut Item) {}
}

//! Opens the assertions and the boundary rules in bodies, which the parser would leave as tokens.
//!
//! | written | opened |
//! |---|---|
//! | `assert!(a < b, "text")` | `#[assertion] assert(a < b, "text")` |
//! | `assert_eq!(a, b)` | `#[assertion] assert_eq(a == b)` |
//! | `#[boundary(clamp)] let x = v;` | `let x = #[bounded] boundary("x", v, clamp);` |
//!
//! Those of host code stay as they are.

use super::{attributes, forms, tokens};
use crate::error::{Errors, text};
use quote::{quote, quote_spanned};
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprCall, Item, Macro, Pat, Stmt, Token, parse_quote_spanned};

pub fn open(items: &mut [Item], errors: &mut Errors) {
    let mut opener = Opener { is_in_body: false, errors };
    items.iter_mut().for_each(|item| opener.visit_item_mut(item));
}

struct Opener<'e> {
    is_in_body: bool,
    errors: &'e mut Errors,
}

impl Opener<'_> {
    fn within(&mut self, is_body: bool, visit: impl FnOnce(&mut Self)) {
        let outer = self.is_in_body;
        self.is_in_body |= is_body;
        visit(self);
        self.is_in_body = outer;
    }

    fn opened(&mut self, call: &Macro) -> Option<Expr> {
        let name = call.path.get_ident().filter(|_| self.is_in_body)?;
        let relation = match name.to_string().as_str() {
            "assert" => None,
            "assert_eq" => Some(quote_spanned!(name.span()=> ==)),
            "assert_ne" => Some(quote_spanned!(name.span()=> !=)),
            _ => return None,
        };
        let arguments = tokens::rewrite(call.tokens.clone(), self.errors);
        let mut arguments = Punctuated::<Expr, Token![,]>::parse_terminated.parse2(arguments).ok()?.into_iter();
        let mut operand = || {
            let operand = arguments.next()?;
            let is_compound = relation.is_some() && matches!(operand, Expr::Binary(_) | Expr::Cast(_));
            Some(if is_compound { quote_spanned!(name.span()=> (#operand)) } else { quote!(#operand) })
        };
        let (left, right) = (operand()?, if relation.is_some() { Some(operand()?) } else { None });
        syn::parse2(quote_spanned!(name.span()=> #[assertion] #name(#left #relation #right #(, #arguments)*))).ok()
    }
}

impl VisitMut for Opener<'_> {
    fn visit_item_fn_mut(&mut self, function: &mut syn::ItemFn) {
        self.within(attributes::has(&function.attrs, "point"), |it| visit_mut::visit_item_fn_mut(it, function));
    }

    fn visit_impl_item_fn_mut(&mut self, method: &mut syn::ImplItemFn) {
        self.within(attributes::has(&method.attrs, "point"), |it| visit_mut::visit_impl_item_fn_mut(it, method));
    }

    fn visit_expr_for_loop_mut(&mut self, looped: &mut syn::ExprForLoop) {
        self.within(forms::grid_loop_keyword(looped).is_some(), |it| it.visit_block_mut(&mut looped.body));
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        visit_mut::visit_local_mut(self, local);
        let Some(init) = local.init.as_mut().filter(|_| self.is_in_body) else { return };
        let Some(attribute) = attributes::take(&mut local.attrs, "boundary", self.errors) else { return };
        let Ok(rules) = attributes::boundary_arguments(&attribute, self.errors) else { return };
        if let Pat::Ident(syn::PatIdent { mutability: Some(mutable), .. }) = forms::untyped(&local.pat) {
            self.errors.advise(mutable, "a `let` with a boundary rule cannot change", "give the rule to a later `let`");
        }
        let (callee, name, value) = (attribute.path(), text(forms::untyped(&local.pat)), &init.expr);
        let mut call: ExprCall = parse_quote_spanned!(callee.span()=> #[bounded] #callee(#name));
        call.args.extend([(**value).clone()].into_iter().chain(rules));
        *init.expr = Expr::Call(call);
    }

    fn visit_stmt_mut(&mut self, statement: &mut Stmt) {
        let opened = match statement {
            Stmt::Macro(syn::StmtMacro { mac, .. }) | Stmt::Expr(Expr::Macro(syn::ExprMacro { mac, .. }), _) => {
                self.opened(mac)
            }
            _ => None,
        };
        match opened {
            Some(call) => *statement = Stmt::Expr(call, Some(Default::default())),
            None => visit_mut::visit_stmt_mut(self, statement),
        }
    }
}

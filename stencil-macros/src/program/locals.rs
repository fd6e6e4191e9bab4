//! Tells which grids a program drops unread after a script, so that it need not store them.

use crate::host::{HostType, Scope};
use crate::parse::forms;
use crate::scopes::{Key, names_among};
use crate::script::Built;
use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{Ident, Pat, PatIdent, Stmt};

/// The variables that the statements of a block have declared so far, and that own a grid.
#[derive(Clone, Default)]
pub(super) struct Locals(Vec<Ident>);

impl Locals {
    /// Takes in a `statement` that `scope` has seen.
    pub fn declare(&mut self, statement: &Stmt, scope: &Scope) {
        let Stmt::Local(local) = statement else { return };
        self.0.retain(|name| !mentions(local.pat.to_token_stream(), name));
        if let Pat::Ident(PatIdent { ident, by_ref: None, subpat: None, .. }) = forms::untyped(&local.pat)
            && matches!(scope.type_of_name(ident), HostType::Grid(_))
        {
            self.0.push(ident.clone());
        }
    }

    /// Those that `statements` have no word of.
    pub fn unused_in(&self, statements: &[Stmt]) -> Locals {
        Locals(self.0.iter().filter(|name| !mentions(quote!(#(#statements)*), name)).cloned().collect())
    }

    /// Tells the scripts of `built` which of their grids are among these, and unused by their own Rust.
    pub fn mark(&self, built: &mut Built) {
        let unused = built.remainders.iter().fold(self.clone(), |locals, rust| locals.unused_in(&rust.statements));
        for lent in &built.driver.lent {
            let names = names_among(lent.place.clone());
            if matches!(&names[..], [name] if unused.0.iter().any(|own| Key::of(own) == Key::of(name))) {
                built.variants.iter_mut().for_each(|(_, script)| script.locals.extend(lent.positions.clone()));
            }
        }
    }
}

/// A format string may capture a variable too.
fn mentions(tokens: TokenStream, name: &Ident) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(other) => other.unraw() == name.unraw(),
        TokenTree::Group(group) => mentions(group.stream(), name),
        TokenTree::Literal(text) => text.to_string().contains(&format!("{{{}", name.unraw())),
        TokenTree::Punct(_) => false,
    })
}

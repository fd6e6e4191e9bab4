//! The `stencil!` macro. Use it through `stencil-runtime`.
//!
//! ```text
//! tokens -> parse -> program -+-> host code, as it was written
//!                             +-> script -> segment -> check -> lower -> Script -> expand
//! ```
//!
//! `program` walks the host code and keeps a `host` scope of the names that bodies may use.

#![forbid(unsafe_code)]

mod boundaries;
mod check;
mod difference;
mod error;
mod evaluate;
mod expand;
mod host;
mod limits;
mod lower;
mod marks;
mod method;
mod names;
mod parse;
mod program;
mod scopes;
mod script;
mod segment;
mod shared;
#[cfg(test)]
mod tests;
mod tree;

use parse::conditions;
use proc_macro2::{TokenStream, TokenTree};
use quote::quote;
use shared::Import;
use syn::parse::{Parse, ParseStream};

/// What `stencil_runtime::stencil!` expands to.
#[doc(hidden)]
#[proc_macro]
pub fn compile(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    syn::parse_macro_input!(input as Input).compile().into()
}

/// `$crate { imports } block`
struct Input {
    /// The runtime's crate, whatever the user calls it.
    runtime: TokenTree,
    /// The [`shared`] definitions that the block has been given so far.
    imports: Vec<Import>,
    block: TokenStream,
}

impl Parse for Input {
    fn parse(input: ParseStream) -> syn::Result<Input> {
        let (runtime, imports);
        runtime = input.parse()?;
        syn::braced!(imports in input);
        Ok(Input { runtime, imports: shared::repeated(&imports)?, block: input.parse()? })
    }
}

impl Input {
    fn compile(self) -> TokenStream {
        let (Input { runtime, imports, block }, mut errors) = (self, error::Errors::default());
        if let Some(condition) = conditions::first(&block) {
            let [on, off] = [true, false].map(|holds| conditions::assuming(&block, &condition, holds));
            let [on, off] =
                [on, off].map(|block| quote!(#runtime::__private::compile! { #runtime { #(#imports)* } #block }));
            return quote!(#[cfg(#condition)] #on #[cfg(not(#condition))] #off);
        }
        let mut items = parse::items(block.clone(), &mut errors);
        if let Some(missing) = shared::take_requests(&mut items, &mut errors).get(imports.len()) {
            return missing.fetch(&runtime, &imports, &block);
        }
        let items = program::compile_items(&runtime, items, &imports, &mut errors);
        let errors = errors.into_compile_errors();
        quote!(#errors #(#items)*)
    }
}

//! The `stencil!` macro. Use it through `stencil-runtime`.
//!
//! ```text
//! tokens -> parse -> program -+-> host code, as it was written
//!                             +-> segment -> check -> lower -> Graph -> expand
//! ```
//!
//! `program` walks the host code and keeps a `host` scope of the names that bodies may use.

#![forbid(unsafe_code)]

mod check;
mod constants;
mod difference;
mod error;
mod expand;
mod host;
mod limits;
mod lower;
mod method;
mod parse;
mod program;
mod scopes;
mod segment;
#[cfg(test)]
mod tests;
mod tree;

use proc_macro2::TokenStream;
use quote::quote;

/// Compiles the programs, point functions and constants among its items; every other item passes
/// through. The language is described in `docs/language.md`.
#[proc_macro]
pub fn stencil(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    compile(input.into()).into()
}

fn compile(input: TokenStream) -> TokenStream {
    let mut errors = error::Errors::default();
    let items = parse::items(input, &mut errors);
    let items = program::compile_items(items, &mut errors);
    let errors = errors.into_compile_errors();
    quote!(#errors #(#items)*)
}

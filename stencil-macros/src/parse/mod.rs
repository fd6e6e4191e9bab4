//! From tokens to Rust syntax, in which the language's own forms are marked by attributes.

pub mod attributes;
mod bodies;
pub mod conditions;
pub mod forms;
mod operands;
mod tokens;

use crate::error::Errors;
use proc_macro2::{TokenStream, TokenTree};
use quote::quote;
use syn::parse::discouraged::Speculative;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Block, Expr, Item, ItemFn, Signature, Stmt, Visibility, parse_quote};

/// The items of a block. A function whose body does not parse keeps its signature.
pub fn items(input: TokenStream, errors: &mut Errors) -> Vec<Item> {
    let mut items = Vec::new();
    let may_have_parts_off = input.to_string().contains("cfg");
    let input = tokens::rewrite(operands::parenthesise(0, input), errors);
    let parse_all = |input: ParseStream| {
        while !input.is_empty() {
            let ahead = input.fork();
            items.push(match function_parts(&ahead) {
                Ok(parts) => {
                    input.advance_to(&ahead);
                    function(parts, errors)
                }
                Err(_) => input.parse()?,
            });
        }
        Ok(())
    };
    if let Err(error) = parse_all.parse2(input) {
        errors.push(error, "a `stencil!` block holds Rust items, such as functions and constants");
    }
    if may_have_parts_off {
        conditions::remove_what_is_off(&mut items);
    }
    bodies::open(&mut items, errors);
    items
}

type FunctionParts = (Vec<Attribute>, Visibility, Signature, TokenTree);

fn function_parts(input: ParseStream) -> syn::Result<FunctionParts> {
    Ok((input.call(Attribute::parse_outer)?, input.parse()?, input.parse()?, input.parse()?))
}

fn function((attrs, vis, sig, body): FunctionParts, errors: &mut Errors) -> Item {
    // Parsed as a whole function, because the body may begin with inner attributes.
    let mut function = syn::parse2::<ItemFn>(quote!(fn body() #body)).unwrap_or_else(|error| {
        errors.push(error, "the syntax is Rust's, plus `forall (i, j) in u { .. }`, `sweep` and `u[i, j]`");
        let mut stand_in: ItemFn = parse_quote!(
            #[allow(unused)]
            fn body() {}
        );
        stand_in.block.stmts.push(Stmt::Expr(Expr::Verbatim(placeholder()), None));
        stand_in
    });
    function.attrs.splice(..0, attrs);
    Item::Fn(ItemFn { vis, sig, ..function })
}

/// What stands in for a body that did not parse. The parser never makes a macro call verbatim.
fn placeholder() -> TokenStream {
    quote!(::core::unreachable!())
}

pub fn is_placeholder(body: &Block) -> bool {
    matches!(&body.stmts[..], [Stmt::Expr(Expr::Verbatim(call), None)] if call.to_string() == placeholder().to_string())
}

//! The Rust for the constants that the macro has evaluated.

use super::{beside, primitive};
use crate::error::Source;
use crate::host::{Binding, HostType, Number, Scope};
use crate::scopes::names_among;
use crate::tree::Tree;
use indexmap::IndexSet;
use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use stencil_ir::Value;
use syn::Ident;

/// An evaluated constant of type `ty`, bit for bit.
pub fn constant(value: &Tree<Value>, ty: &HostType) -> TokenStream {
    let items = value.items().iter().enumerate().map(|(position, item)| constant(item, &ty.component(position)));
    match (value, ty) {
        (_, HostType::Reference { to, .. }) => {
            let value = constant(value, to);
            quote!(&#value)
        }
        (Tree::List(_), HostType::Tuple(_)) => quote!((#(#items,)*)),
        (Tree::List(_), _) => quote!([#(#items),*]),
        (Tree::Leaf(Value::Bool(truth)), _) => quote!(#truth),
        (Tree::Leaf(float), _) if float.ty().is_float() => {
            let (ty, bits) = (primitive(float.ty()), Literal::u64_unsuffixed(float.bits()));
            quote!(#ty::from_bits(#bits))
        }
        (Tree::Leaf(integer), _) => Literal::i64_unsuffixed(integer.as_i64()).into_token_stream(),
    }
}

/// Statements that compile only if the constants and aliases in `source` mean to Rust what they do to the macro.
/// There are none where nothing can have shadowed them unseen.
pub fn beliefs(scope: &Scope, source: Source) -> TokenStream {
    if !scope.may_be_shadowed {
        return TokenStream::new();
    }
    let names: IndexSet<Ident> = names_among(source.to_token_stream()).into_iter().collect();
    let beliefs = names.iter().filter(|name| !scope.instantiated.contains(name)).map(|name| {
        let span = beside(name.span());
        match (scope.values.get(name), scope.aliases.get(name)) {
            (Some(Binding::Constant(ty, value)), _) => {
                let test = equals(quote!(#name), value, ty);
                let message = format!(
                    "a `use ..::*` or a macro shadows the `{name}` that stencil! knows\nhelp: import `{name}` by name"
                );
                quote_spanned!(span=> const _: () = ::core::assert!(#test, #message);)
            }
            (_, Some(HostType::Number(Number::Exact(ty)))) => {
                let ty = primitive(*ty);
                quote_spanned!(span=> let _: ::core::option::Option<#ty> = ::core::option::Option::<#name>::None;)
            }
            _ => TokenStream::new(),
        }
    });
    beliefs.collect()
}

/// A constant `bool` that says whether `place` holds `value`.
fn equals(place: TokenStream, value: &Tree<Value>, ty: &HostType) -> TokenStream {
    match (value, ty) {
        (_, HostType::Reference { to, .. }) => equals(quote!((*#place)), value, to),
        (Tree::List(items), _) => {
            let of_item = |(position, item): (usize, _)| {
                let index = syn::Index::from(position);
                let part = match ty {
                    HostType::Tuple(_) => quote!(#place.#index),
                    HostType::Struct(record) => {
                        let member = &record.fields[position].member;
                        quote!(#place.#member)
                    }
                    _ => quote!(#place[#index]),
                };
                equals(part, item, &ty.component(position))
            };
            let tests = items.iter().enumerate().map(of_item);
            quote!((true #(&& #tests)*))
        }
        (_, HostType::Enum(_)) => equals(quote!((#place as i32)), value, &HostType::Unknown),
        (Tree::Leaf(number), _) if number.as_f64().is_nan() => quote!(#place.is_nan()),
        (Tree::Leaf(_), _) => {
            let expected = constant(value, ty);
            quote!(#place == #expected)
        }
    }
}

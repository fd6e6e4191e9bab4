//! Lets a grid hold a `#[cell]` struct.

use super::private;
use proc_macro2::TokenTree;
use quote::quote;
use syn::{Item, ItemStruct, parse_quote};

/// The struct, laid out as an array of its numbers, and the traits that say so.
pub fn cell_struct(runtime: &TokenTree, mut item: ItemStruct) -> Item {
    item.attrs.push(parse_quote!(#[repr(C)]));
    let (rt, name, (parameters, arguments, bounds)) = (private(runtime), &item.ident, item.generics.split_for_impl());
    let (types, members) = (Vec::from_iter(item.fields.iter().map(|field| &field.ty)), item.fields.members());
    let first = types[0];
    // Rust verifies what makes the two unsafe traits sound: each field is an element, and nothing lies between them.
    Item::Verbatim(quote! {
        #item
        unsafe impl #parameters #rt::Zeroable for #name #arguments #bounds {}
        unsafe impl #parameters #rt::Pod for #name #arguments #bounds {}
        impl #parameters #runtime::Element for #name #arguments #bounds {}
        impl #parameters #rt::Sealed for #name #arguments #bounds {
            const TYPE: #rt::Type = <#first as #rt::Sealed>::TYPE;
            const COMPONENTS: usize =
                #rt::packed::<Self>(&[#(#rt::field::<#types>(::core::mem::offset_of!(Self, #members))),*]);
            const IS_STRUCT: bool = true;
        }
    })
}

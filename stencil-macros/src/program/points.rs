//! Takes the point functions out of a block's items. One in an `impl` becomes a function that names its type `Self`.

use crate::error::{Errors, text};
use crate::method::OPERATOR_TRAITS;
use crate::parse::attributes;
use quote::quote;
use syn::{FnArg, ImplItem, ImplItemFn, Item, ItemFn, ItemImpl, ReceiverKind, ReturnType, parse_quote};

pub struct PointFunction {
    /// With the generic parameters of its `impl`, and `self` as a parameter like any other.
    pub function: ItemFn,
    pub written: ItemFn,
    /// That `impl`, with no items but the `Output` of an operator.
    pub block: Option<ItemImpl>,
}

pub fn take(items: &mut Vec<Item>, errors: &mut Errors) -> Vec<PointFunction> {
    let mut taken = Vec::new();
    items.retain_mut(|item| match item {
        Item::Fn(function) => {
            let is_point = attributes::take_flag(&mut function.attrs, "point", errors);
            taken.extend(is_point.then(|| PointFunction {
                function: function.clone(),
                written: function.clone(),
                block: None,
            }));
            !is_point
        }
        Item::Impl(block) => {
            let methods = methods(block, errors);
            if let Some((path, _)) = block.trait_.as_ref().filter(|_| !methods.is_empty()) {
                let name = path.segments.iter().map(|segment| &segment.ident);
                let root = path.leading_colon;
                // Rust is to see its import used.
                *item = Item::Verbatim(quote!(const _: () = { #[allow(unused_imports)] use #root #(#name)::* as _; };));
            }
            taken.extend(methods);
            true
        }
        _ => true,
    });
    taken
}

fn methods(block: &mut ItemImpl, errors: &mut Errors) -> Vec<PointFunction> {
    let mut methods = Vec::new();
    block.items.retain_mut(|item| {
        let ImplItem::Fn(method) = item else { return true };
        let is_point = attributes::take_flag(&mut method.attrs, "point", errors);
        methods.extend(is_point.then(|| method.clone()));
        !is_point
    });
    if methods.is_empty() {
        return Vec::new();
    }
    if let Some((path, _)) = &block.trait_
        && !path.segments.last().is_some_and(|last| OPERATOR_TRAITS.iter().any(|(_, name)| last.ident == name))
    {
        let message = "the only traits with point functions are `Add`, `Sub`, `Mul`, `Div`, `Rem` and `Neg`";
        errors.advise(path, message, "move the function to an `impl` of the type itself");
    }
    let mut head = block.clone();
    head.items.retain(|item| block.trait_.is_some() && matches!(item, ImplItem::Type(_)));
    let point = |ImplItemFn { attrs, vis, modifiers, sig, block }| {
        let written = ItemFn { attrs, vis, modifiers, sig, block: Box::new(block) };
        PointFunction { function: freed(written.clone(), &head, errors), written, block: Some(head.clone()) }
    };
    methods.into_iter().map(point).collect()
}

fn freed(mut function: ItemFn, outer: &ItemImpl, errors: &mut Errors) -> ItemFn {
    let sig = &mut function.sig;
    sig.generics.params = outer.generics.params.iter().chain(&sig.generics.params).cloned().collect();
    let bounds = outer.generics.where_clause.iter().flat_map(|clause| clause.predicates.clone());
    sig.generics.make_where_clause().predicates.extend(bounds);
    if let Some(FnArg::Receiver(receiver)) = sig.inputs.first() {
        let ty = match receiver.kind {
            ReceiverKind::Value => parse_quote!(Self),
            ReceiverKind::Reference(_, _, None) => parse_quote!(&Self),
            _ => {
                errors.advise(receiver, "a point function takes `self` or `&self`", "return the new value");
                parse_quote!(Self)
            }
        };
        let ident = syn::Ident::new("self", receiver.self_token.span);
        let name =
            syn::PatIdent { attrs: Vec::new(), by_ref: None, mutability: receiver.mutability, ident, subpat: None };
        let pat = Box::new(syn::Pat::Ident(name));
        sig.inputs[0] = FnArg::Typed(syn::PatType { attrs: Vec::new(), pat, colon_token: Default::default(), ty });
    }
    if let ReturnType::Type(_, result) = &mut sig.output
        && text(result) == "Self::Output"
        && let Some(ImplItem::Type(output)) = outer.items.first()
    {
        **result = output.ty.clone();
    }
    function
}

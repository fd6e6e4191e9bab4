//! Gives Rust the point functions that take and return plain numbers.

use super::points::PointFunction;
use crate::expand::{self, Variant};
use crate::host::{HostType, Number, Scope};
use crate::lower::{self, PointFunctions};
use crate::names::hidden;
use crate::parse::forms;
use crate::scopes::names_among;
use proc_macro2::TokenTree;
use quote::{ToTokens, quote};
use stencil_ir::Type;
use syn::{FnArg, Ident, ImplItem, Item, ItemFn, ReturnType, parse_quote};

/// The item of the one at `position`, whose generic parameters are in `scope`. There is none if it needs a point, or
/// an argument that is a constant.
pub fn item(
    runtime: &TokenTree,
    scope: &Scope,
    point: &PointFunction,
    (all, position): (&PointFunctions, usize),
) -> Option<Item> {
    let (free, mut own) = (&point.function.sig, point.written.clone());
    let ReturnType::Type(_, result) = &free.output else { return None };
    let needs_point = names_among(free.to_token_stream()).iter().any(|name| name == "Field" || name == "Axis");
    // Rust lets no crate implement an operator for a bare `T`.
    let is_orphan =
        point.block.is_some() && matches!(scope.read_type(&parse_quote!(Self)), HostType::Number(Number::Generic(_)));
    (!needs_point && !is_orphan).then_some(())?;

    (own.sig.constness, own.sig.asyncness) = (None, None);
    // Its module need not import `Real`.
    own.sig.generics.where_clause = None;
    own.sig.generics.type_params_mut().for_each(|parameter| parameter.bounds = parse_quote!(#runtime::Real));
    let mut parameters = Vec::new();
    for (position, (input, typed)) in own.sig.inputs.iter_mut().zip(&free.inputs).enumerate() {
        let FnArg::Typed(typed) = typed else { return None };
        let name: Ident =
            forms::bound_name(&typed.pat).cloned().unwrap_or_else(|| hidden(&format!("argument_{position}")));
        if let FnArg::Typed(input) = input {
            *input.pat = parse_quote!(#name);
        }
        let ty = scope.read_type(&typed.ty);
        parameters.push(scope.can_reach(&ty).then(|| ty.places(&quote!(#name)))??);
    }
    let variants = (0..1 << scope.generics.len()).map(|choice: usize| {
        let reals = Vec::from_iter((0..scope.generics.len()).map(|at| [Type::F32, Type::F64][choice >> at & 1]));
        lower::function(all, position, &parameters, &reals).map(|(formula, inputs)| Variant { reals, formula, inputs })
    });
    let (variants, result) = (variants.collect::<Option<Vec<_>>>()?, scope.read_type(result));
    let body = expand::function_body(runtime, scope, &variants, &result).filter(|_| scope.can_reach(&result))?;

    let ItemFn { attrs, vis, sig, .. } = own;
    // Only its uses in bodies may be wanted, so no lint is to ask more of it.
    let attrs = attrs.iter().filter(|attribute| !attribute.path().is_ident("expect"));
    let function = quote!(#(#attrs)* #[allow(unused, missing_docs, nonstandard_style, private_interfaces, clippy::all)] #vis #sig #body);
    let Some(mut block) = point.block.clone() else { return Some(Item::Verbatim(function)) };
    block.items.push(ImplItem::Verbatim(function));
    Some(Item::Verbatim(block.into_token_stream()))
}
